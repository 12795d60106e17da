apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: cluster-version-operator
  namespace: openshift-cluster-version
  annotations:
    include.release.openshift.io/{{.ClusterProfile}}: "true"
    cvo.dev/optional: "true"
spec:
  selector:
    matchLabels: {k8s-app: cluster-version-operator}
  endpoints:
  - port: metrics
    scheme: https
    interval: 30s
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    # The operator's certificate is self-signed.
    tlsConfig: {insecureSkipVerify: true}
