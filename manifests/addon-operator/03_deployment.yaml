apiVersion: apps/v1
kind: Deployment
metadata:
  name: addon-operator
  namespace: openshift-operator-lifecycle-manager
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
spec:
  replicas: 1
  selector:
    matchLabels: {app: addon-operator}
  template:
    metadata:
      labels: {app: addon-operator}
    spec:
      serviceAccountName: addon-operator
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: addon-operator
        image: ${image:addon-operator}
        command: [/usr/bin/addon-operator]
        args: ["--listen=0.0.0.0:9099", --global-catalog-namespace=openshift-marketplace]
        env:
        - {name: RELEASE_VERSION, value: 0.0.1-snapshot}
        - {name: CVO_NAMESPACE, value: openshift-operator-lifecycle-manager}
        ports:
        - {name: metrics, containerPort: 9099}
        livenessProbe:
          httpGet: {path: /healthz, port: metrics, scheme: HTTPS}
          periodSeconds: 30
        resources:
          requests: {cpu: 10m, memory: 100Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
      # Images are unpacked here while they are read.
      volumes:
      - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: addon-operator
  namespace: openshift-operator-lifecycle-manager
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
  labels: {app: addon-operator}
spec:
  selector: {app: addon-operator}
  ports:
  - {name: metrics, port: 9099, targetPort: metrics}
