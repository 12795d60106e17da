# This component is real: its program is examples/storage-operator.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: storage-operator
  namespace: sample-platform
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: storage-operator
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
rules:
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, create, patch]}
- {apiGroups: [config.openshift.io], resources: [clusteroperators], verbs: [get, create]}
- {apiGroups: [config.openshift.io], resources: [clusteroperators/status], resourceNames: [storage], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: storage-operator
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: storage-operator}
subjects:
- {kind: ServiceAccount, namespace: sample-platform, name: storage-operator}
