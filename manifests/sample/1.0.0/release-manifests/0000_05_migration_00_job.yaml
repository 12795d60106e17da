# This Job needs the network of run level 20. An install creates it and goes on.
# An update runs it again, because its image changed, and waits for it.
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  namespace: sample-platform
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: registry.example.com/sample/migrate:1.0.0
