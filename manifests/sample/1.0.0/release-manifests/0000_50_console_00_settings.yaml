# The admin's to edit: it is created once, and never updated.
apiVersion: v1
kind: ConfigMap
metadata:
  name: console-settings
  namespace: sample-platform
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
    capability.openshift.io/name: Console
    release.openshift.io/create-only: "true"
data:
  banner: Welcome
