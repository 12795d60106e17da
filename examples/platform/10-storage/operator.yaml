apiVersion: v1
kind: ServiceAccount
metadata: {name: storage-operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: storage-operator}
rules:
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, create, patch]}
- {apiGroups: [config.openshift.io], resources: [clusteroperators], verbs: [get, create]}
- {apiGroups: [config.openshift.io], resources: [clusteroperators/status], resourceNames: [storage], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: storage-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: storage-operator}
subjects:
- {kind: ServiceAccount, namespace: storage, name: storage-operator}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: storage-operator}
spec:
  selector:
    matchLabels: {app: storage-operator}
  template:
    metadata:
      labels: {app: storage-operator}
    spec:
      serviceAccountName: storage-operator
      containers:
      - name: main
        image: registry.example.com/sample/storage-operator:0.0.1-snapshot
        env:
        - {name: RELEASE_VERSION, value: 0.0.1-snapshot}
---
apiVersion: config.openshift.io/v1
kind: ClusterOperator
metadata: {name: storage}
status:
  versions:
  - {name: operator, version: 0.0.1-snapshot}
