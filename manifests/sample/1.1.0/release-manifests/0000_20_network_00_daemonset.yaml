apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: network-agent
  namespace: sample-platform
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
    cvo.dev/wait-for-rollout: "true"
spec:
  selector:
    matchLabels: {app: network-agent}
  template:
    metadata:
      labels: {app: network-agent}
    spec:
      containers:
      - name: main
        image: registry.example.com/sample/network-agent:1.1.0
        env:
        - {name: RELEASE_VERSION, value: 1.1.0}
