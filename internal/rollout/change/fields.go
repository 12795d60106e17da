package change

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
)

// Masked stands in for a Secret's value in a [Field].
const Masked = "***"

// Field is one field that a write would change. Old or New is nil where the field is absent.
type Field struct {
	Path string `json:"path"`
	Old  any    `json:"old,omitempty"`
	New  any    `json:"new,omitempty"`
}

// jsonObject is a decoded JSON object. Objects may be of any kind, so no Go type fits.
type jsonObject = map[string]any

type compareOptions struct {
	kind schema.GroupKind
	// afterIsManifest is true if the new state is a bare manifest. That lacks the server's defaults, so a field that
	// is missing from it has not necessarily been removed.
	afterIsManifest bool
}

// compare returns the fields in which two whole objects differ, apart from status and the server's bookkeeping.
func compare(before, after *kube.Object, options compareOptions) ([]Field, error) {
	oldContent, err := comparableContent(before)
	if err != nil {
		return nil, err
	}
	newContent, err := comparableContent(after)
	if err != nil {
		return nil, err
	}
	c := comparison{compareOptions: options}
	c.compareValues("", oldContent, newContent)
	return c.fields, nil
}

func comparableContent(obj *kube.Object) (jsonObject, error) {
	var content jsonObject
	if err := obj.Decode(&content); err != nil {
		return nil, err
	}
	delete(content, "status")
	metadata, _ := content["metadata"].(jsonObject)
	for _, name := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"} {
		delete(metadata, name)
	}
	annotations, _ := metadata["annotations"].(jsonObject)
	// The API server counts the changes of a DaemonSet's template here.
	delete(annotations, appsv1.DeprecatedTemplateGeneration)
	return content, nil
}

// comparison collects the differences between two states of an object.
type comparison struct {
	compareOptions
	fields []Field
}

func (c *comparison) compareValues(path string, before, after any) {
	if reflect.DeepEqual(before, after) || (after == nil && c.afterIsManifest) {
		return
	}
	oldObject, wasObject := before.(jsonObject)
	newObject, isObject := after.(jsonObject)
	oldList, wasList := before.([]any)
	newList, isList := after.([]any)
	switch {
	case wasObject && isObject:
		c.compareObjects(path, oldObject, newObject)
	case (wasObject || isObject) && c.showsEachKey(path):
		c.compareObjects(path, oldObject, newObject)
	case wasList && isList:
		c.compareLists(path, oldList, newList)
	default:
		c.add(path, before, after)
	}
}

// showsEachKey reports whether a map that appears or disappears as a whole is still listed key by key. In a Secret,
// that lets the keys show while the values are masked.
func (c *comparison) showsEachKey(path string) bool {
	return c.kind == kinds.Secret || path == "metadata.annotations" || path == "metadata.labels"
}

func (c *comparison) compareObjects(path string, before, after jsonObject) {
	names := sets.KeySet(before).Union(sets.KeySet(after))
	for _, name := range sets.List(names) {
		c.compareValues(childPath(path, name), before[name], after[name])
	}
}

func childPath(path, name string) string {
	if name == "" || strings.ContainsAny(name, ". []") {
		return fmt.Sprintf("%s[%q]", path, name)
	}
	return strings.TrimPrefix(path+"."+name, ".")
}

// compareLists pairs the items of two lists by name if they all have one, and otherwise by position.
func (c *comparison) compareLists(path string, before, after []any) {
	oldNames, oldAreNamed := itemNames(before)
	newNames, newAreNamed := itemNames(after)
	if !oldAreNamed || !newAreNamed {
		c.compareByPosition(path, before, after)
		return
	}

	names := slices.Clone(oldNames)
	for _, name := range newNames {
		if !slices.Contains(oldNames, name) {
			names = append(names, name)
		}
	}
	countBefore := len(c.fields)
	for _, name := range names {
		oldItem := itemAt(before, slices.Index(oldNames, name))
		newItem := itemAt(after, slices.Index(newNames, name))
		c.compareValues(fmt.Sprintf("%s[name=%s]", path, name), oldItem, newItem)
	}
	onlyOrderDiffers := len(c.fields) == countBefore && !slices.Equal(oldNames, newNames)
	if onlyOrderDiffers {
		c.add(path+"[*].name", oldNames, newNames)
	}
}

// compareByPosition first sets aside the items that both lists end with, so that an item which is inserted in the
// middle does not make every later one differ.
func (c *comparison) compareByPosition(path string, before, after []any) {
	for len(before) > 0 && len(after) > 0 && reflect.DeepEqual(before[len(before)-1], after[len(after)-1]) {
		before = before[:len(before)-1]
		after = after[:len(after)-1]
	}
	for i := range max(len(before), len(after)) {
		c.compareValues(fmt.Sprintf("%s[%d]", path, i), itemAt(before, i), itemAt(after, i))
	}
}

// itemAt returns nil for a position that the list does not have.
func itemAt(list []any, i int) any {
	if i < 0 || i >= len(list) {
		return nil
	}
	return list[i]
}

// itemNames returns the name of each item. ok is false unless every item has a name of its own.
func itemNames(list []any) (names []string, ok bool) {
	names = []string{}
	for _, item := range list {
		fields, _ := item.(jsonObject)
		name, _ := fields["name"].(string)
		if name == "" || slices.Contains(names, name) {
			return nil, false
		}
		names = append(names, name)
	}
	return names, true
}

func (c *comparison) add(path string, before, after any) {
	// kubectl keeps a copy of a Secret's data in an annotation.
	holdsData := strings.HasPrefix(path, "data") || strings.Contains(path, corev1.LastAppliedConfigAnnotation)
	field := Field{Path: path, Old: before, New: after}
	if c.kind == kinds.Secret && holdsData {
		field = field.Masked()
	}
	c.fields = append(c.fields, field)
}

// Masked returns the field without its values. It still shows whether the field is added or removed.
func (f Field) Masked() Field { return Field{Path: f.Path, Old: mask(f.Old), New: mask(f.New)} }

func mask(value any) any {
	if value == nil {
		return nil
	}
	return Masked
}
