package apply

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"cvo.dev/cluster-version-operator/internal/kube/kinds"
)

// writableMetadata are the fields of metadata that a manifest may set. A manifest that was exported from a cluster has
// others too, which only the API server sets.
var writableMetadata = []string{"name", "namespace", "labels", "annotations", "ownerReferences", "finalizers"}

// stringMapFields are the names of the fields that map arbitrary keys to strings.
var stringMapFields = []string{"labels", "annotations", "data", "binaryData"}

// normalize rewrites those parts of a manifest that a create accepts, but that an apply refuses or gets wrong.
func normalize(obj *unstructured.Unstructured) error {
	delete(obj.Object, "status")
	metadata, _ := obj.Object["metadata"].(jsonObject)
	maps.DeleteFunc(metadata, func(name string, _ any) bool { return !slices.Contains(writableMetadata, name) })
	dropEmpty(metadata)

	switch obj.GroupVersionKind().GroupKind() {
	case kinds.ClusterOperator:
		// The spec is required and has no fields. Real manifests omit it.
		obj.Object["spec"] = jsonObject{}
	case kinds.Deployment, kinds.StatefulSet:
		// The default is spelled out so that we own it. If nobody owned replicas, the API server would record no
		// manager when someone scales the workload, and there would be nothing to claim.
		if spec, ok := obj.Object["spec"].(jsonObject); ok && spec["replicas"] == nil {
			spec["replicas"] = int64(1)
		}
	case kinds.NetworkPolicy:
		spellOutPolicyTypes(obj.Object)
	case kinds.Secret:
		return moveStringData(obj.Object)
	}
	return nil
}

// moveStringData moves a Secret's stringData into its data. The API server would do so only after recording ownership,
// and a key that a later manifest renames would then never be removed.
func moveStringData(secret jsonObject) error {
	stringData, ok := secret["stringData"].(jsonObject)
	if !ok {
		return nil
	}
	data, ok := secret["data"].(jsonObject)
	if !ok {
		data = jsonObject{}
	}
	for key, value := range stringData {
		text, ok := value.(string)
		if !ok && value != nil {
			return fmt.Errorf("stringData key %q is not a string: put its value in quotes", key)
		}
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	secret["data"] = data
	delete(secret, "stringData")
	return nil
}

// hasGoType reports whether the API server reads a kind into a Go type, where null, an empty list and an absent field
// are all the same.
func hasGoType(kind schema.GroupKind) bool { return kinds.HasGoTypes(kind.Group) }

// dropEmpty removes nulls, empty lists and empty string maps from decoded JSON. The API server does not store them, so
// each apply would count as a change.
func dropEmpty(node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			dropEmpty(item)
		}
	case jsonObject:
		for name, child := range node {
			list, isList := child.([]any)
			entries, isObject := child.(jsonObject)
			isStringMap := isObject && slices.Contains(stringMapFields, name)
			switch {
			case child == nil, isList && len(list) == 0, isStringMap && len(entries) == 0:
				delete(node, name)
			case isStringMap:
				replaceNullsWithEmptyStrings(entries)
			default:
				dropEmpty(child)
			}
		}
	}
}

// replaceNullsWithEmptyStrings reads a bare "key:" in a string map as a create does.
func replaceNullsWithEmptyStrings(stringMap jsonObject) {
	for key, value := range stringMap {
		if value == nil {
			stringMap[key] = ""
		}
	}
}
