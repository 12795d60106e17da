# A static pod for an installer's bootstrap machine, where no Deployment can run yet.
apiVersion: v1
kind: Pod
metadata:
  name: bootstrap-cluster-version-operator
  namespace: openshift-cluster-version
spec:
  hostNetwork: true
  containers:
  - name: cluster-version-operator
    image: "{{.ReleaseImage}}"
    command: [/usr/bin/cluster-version-operator]
    args: [start, "--release-image={{.ReleaseImage}}", --listen=, --kubeconfig=/etc/kubernetes/kubeconfig, --v=2]
    env:
    - {name: CLUSTER_PROFILE, value: "{{.ClusterProfile}}"}
    securityContext: {runAsUser: 0} # only root can read the kubeconfig
    volumeMounts:
    - {name: kubeconfig, mountPath: /etc/kubernetes/kubeconfig, readOnly: true}
  volumes:
  - name: kubeconfig
    hostPath: {path: /etc/kubernetes/kubeconfig, type: File}
