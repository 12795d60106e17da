apiVersion: apps/v1
kind: Deployment
metadata:
  name: storage-operator
  namespace: sample-platform
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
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
        image: registry.example.com/sample/storage-operator:1.1.0
        env:
        - {name: RELEASE_VERSION, value: 1.1.0}
