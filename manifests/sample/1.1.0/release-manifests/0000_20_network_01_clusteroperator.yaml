apiVersion: config.openshift.io/v1
kind: ClusterOperator
metadata:
  name: network
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
status:
  versions:
  - {name: operator, version: 1.1.0}
  relatedObjects:
  - {group: "", resource: namespaces, name: sample-platform}
