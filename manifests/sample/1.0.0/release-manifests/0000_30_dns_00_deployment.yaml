apiVersion: apps/v1
kind: Deployment
metadata:
  name: dns-operator
  namespace: sample-platform
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
    config.openshift.io/inject-proxy: main
spec:
  selector:
    matchLabels: {app: dns-operator}
  template:
    metadata:
      labels: {app: dns-operator}
    spec:
      containers:
      - name: main
        image: registry.example.com/sample/dns-operator:1.0.0
        env:
        - {name: RELEASE_VERSION, value: 1.0.0}
