# The program of this component is examples/storage-operator. An update waits until that reports the new version.
apiVersion: cvo.dev/v1alpha1
kind: Component
namespace: storage
