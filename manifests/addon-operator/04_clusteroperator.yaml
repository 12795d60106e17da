apiVersion: config.openshift.io/v1
kind: ClusterOperator
metadata:
  name: operator-lifecycle-manager
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
status:
  versions:
  - {name: operator, version: 0.0.1-snapshot}
  relatedObjects:
  - {group: "", resource: namespaces, name: openshift-operator-lifecycle-manager}
