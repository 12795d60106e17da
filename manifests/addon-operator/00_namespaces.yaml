apiVersion: v1
kind: Namespace
metadata:
  name: openshift-operator-lifecycle-manager
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
---
# Every namespace sees the catalogs in this one.
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-marketplace
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
