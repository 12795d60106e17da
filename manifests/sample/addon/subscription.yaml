apiVersion: v1
kind: Namespace
metadata:
  name: greeter
---
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata:
  name: greeter
  namespace: greeter
spec:
  targetNamespaces: [greeter]
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata:
  name: greeter
  namespace: greeter
spec:
  name: greeter
  source: sample
  sourceNamespace: openshift-marketplace
  channel: stable
  startingCSV: greeter.v0.1.0
