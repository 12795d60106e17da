package payload

import (
	"fmt"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/openshift/library-go/pkg/manifest"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Annotations that change how a manifest is applied.
const (
	// CreateOnlyAnnotation, when "true", means that the object is created if it is absent, and is never updated.
	CreateOnlyAnnotation = "release.openshift.io/create-only"
	// DeleteAnnotation, whose value must be "true", means that an update deletes the object.
	DeleteAnnotation = "release.openshift.io/delete"
	// OptionalAnnotation, when "true", means that the object is applied only while the cluster has its kind's CRD.
	OptionalAnnotation = "cvo.dev/optional"
	// WhenAnnotation holds a CEL expression about a cluster's values. In a release that requires [Values], the object
	// is left out where that is false.
	WhenAnnotation = "cvo.dev/when"
	// IrreversibleAnnotation says why an update cannot be rolled back once it has begun to apply the object.
	IrreversibleAnnotation = "cvo.dev/irreversible"
)

// ID is the identity of an object, whatever its API version.
type ID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// GroupKind returns the object's type.
func (id ID) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: id.Group, Kind: id.Kind}
}

// Path returns namespace/name, or just the name if there is no namespace.
func (id ID) Path() string {
	if id.Namespace == "" {
		return id.Name
	}
	return id.Namespace + "/" + id.Name
}

// String names the object for a person, as in: deployment "dns/operator".
func (id ID) String() string {
	return fmt.Sprintf("%s %q", strings.ToLower(id.Kind), id.Path())
}

// Manifest is one object of a payload. It keeps the object as compressed JSON, which is many times smaller than its
// decoded form.
type Manifest struct {
	// ID is the object's identity, as written.
	ID ID
	// APIVersion is the object's apiVersion, as written.
	APIVersion string
	// File is the path from the payload's root.
	File string
	// Line is the line of File on which the object's document starts.
	Line int
	// RunLevel and Component come from a file name of the form 0000_<run level>_<component>_<rest>, and are empty for
	// any other name. An update applies lower run levels first, and the components of one run level in parallel.
	RunLevel, Component string
	// IgnoredFields lists, as JSON pointers, the fields that are set when the object is created and are then left to
	// others. Only a manifest that has been rendered for a cluster has any.
	IgnoredFields []string
	// Confidential lists the texts in the object that are, or contain, a value from a Secret. They must never be
	// shown. Only a manifest that has been rendered for a cluster has any.
	Confidential []string

	// raw is the whole object, as JSON.
	raw         compressed
	annotations map[string]string
	// createOnly is true in a copy from [Manifest.AsCreateOnly].
	createOnly bool
	// features are those that the manifest's release requires.
	features []Feature
	// header is the object for library-go. It has only the type and metadata, which are all that a [Filter] looks at.
	header manifest.Manifest
	// unrendered is the manifest that this one was rendered from, or nil.
	unrendered *Manifest
}

// footprint estimates the memory that the manifest takes if its JSON does not shrink. Its annotations are also kept as
// two maps.
func (m *Manifest) footprint() int {
	const manifestBytes, mapEntryBytes = 1500, 100
	size := manifestBytes + m.Size()
	for key, value := range m.annotations {
		size += 2 * (mapEntryBytes + len(key) + len(value))
	}
	return size
}

// Place returns "file:line", or only the file if Line is zero.
func (m *Manifest) Place() string {
	if m.Line == 0 {
		return m.File
	}
	return fmt.Sprintf("%s:%d", m.File, m.Line)
}

// GroupVersionKind returns the object's type and API version.
func (m *Manifest) GroupVersionKind() schema.GroupVersionKind { return m.header.GVK }

// Annotation returns the value of an annotation, and whether it is set.
func (m *Manifest) Annotation(key string) (string, bool) {
	value, ok := m.annotations[key]
	return value, ok
}

// CreateOnly reports whether the object is left alone once it exists.
func (m *Manifest) CreateOnly() bool {
	return m.createOnly || m.annotations[CreateOnlyAnnotation] == "true"
}

// Irreversible returns the value of [IrreversibleAnnotation], and whether it marks the object. Any value but "false"
// does, so that a mistake never allows a rollback.
func (m *Manifest) Irreversible() (reason string, marked bool) {
	reason, annotated := m.annotations[IrreversibleAnnotation]
	return reason, annotated && reason != "false"
}

// Optional reports whether the object is applied only where its kind is served.
func (m *Manifest) Optional() bool { return m.annotations[OptionalAnnotation] == "true" }

// Tombstone reports whether the manifest asks for the object to be deleted.
func (m *Manifest) Tombstone() bool { return m.annotations[DeleteAnnotation] == "true" }

// Capabilities returns the capabilities that the object needs.
func (m *Manifest) Capabilities() []configv1.ClusterVersionCapability {
	return m.header.GetManifestCapabilities()
}

// Size returns the length of the object as JSON.
func (m *Manifest) Size() int { return m.raw.size }

// JSON returns a copy of the whole object, as JSON.
func (m *Manifest) JSON() []byte { return m.raw.expand() }

// Object decodes a fresh copy of the object, which the caller may change.
func (m *Manifest) Object() (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	err := m.Decode(&object.Object)
	return object, err
}

// Decode fills a Go type from the object, ignoring fields that the type lacks. An error is a [*FileError].
func (m *Manifest) Decode(into any) error {
	if err := utiljson.Unmarshal(m.JSON(), into); err != nil {
		return &FileError{File: m.File, Line: m.Line, Err: err}
	}
	return nil
}
