apiVersion: sample.example.com/v1
kind: Dashboard
metadata:
  name: overview
  namespace: sample-platform
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
    capability.openshift.io/name: Console
spec:
  title: Overview
  theme: dark
