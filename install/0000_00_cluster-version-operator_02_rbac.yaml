apiVersion: v1
kind: ServiceAccount
metadata:
  name: cluster-version-operator
  namespace: openshift-cluster-version
  annotations:
    include.release.openshift.io/{{.ClusterProfile}}: "true"
---
# A release may hold any object, RBAC included, so nothing less will do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cluster-version-operator
  annotations:
    include.release.openshift.io/{{.ClusterProfile}}: "true"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
- {kind: ServiceAccount, namespace: openshift-cluster-version, name: cluster-version-operator}
---
# Bind this to the account that Prometheus runs as.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cluster-version-metrics-reader
  annotations:
    include.release.openshift.io/{{.ClusterProfile}}: "true"
rules:
- {nonResourceURLs: [/metrics], verbs: [get]}
