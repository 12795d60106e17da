apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: greeter.v0.2.0
spec:
  displayName: Greeter
  version: 0.2.0
  installModes:
  - {type: OwnNamespace, supported: true}
  - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned:
    - {name: greetings.sample.example.com, version: v1, kind: Greeting}
  install:
    strategy: deployment
    spec:
      permissions:
      - serviceAccountName: greeter
        rules:
        - {apiGroups: [sample.example.com], resources: [greetings], verbs: [get, list, watch]}
      deployments:
      - name: greeter
        spec:
          selector:
            matchLabels: {app: greeter}
          template:
            metadata:
              labels: {app: greeter}
            spec:
              serviceAccountName: greeter
              containers:
              - {name: main, image: "registry.example.com/sample/greeter:0.2.0"}
