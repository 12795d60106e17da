# Files in manifests/ are templates.
apiVersion: v1
kind: ConfigMap
metadata:
  name: release
  namespace: openshift-cluster-version
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
data:
  image: "{{.ReleaseImage}}"
  profile: "{{.ClusterProfile}}"
