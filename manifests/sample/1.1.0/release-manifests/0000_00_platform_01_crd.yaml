apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dashboards.sample.example.com
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
spec:
  group: sample.example.com
  scope: Namespaced
  names: {kind: Dashboard, plural: dashboards}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              title: {type: string}
              theme: {type: string}
