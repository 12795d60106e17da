package payload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/openshift/library-go/pkg/manifest"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Annotations that change how a manifest is applied.
const (
	// CreateOnlyAnnotation, when "true", has the object created when absent and
	// never updated.
	CreateOnlyAnnotation = "release.openshift.io/create-only"
	// DeleteAnnotation, which must be "true", has an update delete the object.
	DeleteAnnotation = "release.openshift.io/delete"
	// OptionalAnnotation, when "true", has the object applied only while the
	// cluster has the CRD of its kind.
	OptionalAnnotation = "cvo.dev/optional"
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

// Manifest is one object of a payload. It keeps the object as JSON, which is
// several times smaller than its decoded form.
type Manifest struct {
	// ID is the object's identity, as written.
	ID ID
	// APIVersion is the object's apiVersion, as written.
	APIVersion string
	// File is the path from the payload's root.
	File string
	// Line is the line of File on which the object's document starts.
	Line int
	// RunLevel and Component come from a file name of the form
	// 0000_<run level>_<component>_<rest>. Both are empty for any other name.
	RunLevel, Component string

	raw         []byte
	annotations map[string]string
	// header holds only the type and metadata, which is all that matching reads.
	header manifest.Manifest
}

// GroupVersionKind returns the object's type and API version.
func (m *Manifest) GroupVersionKind() schema.GroupVersionKind { return m.header.GVK }

// Annotation returns the value of an annotation, and whether it is set.
func (m *Manifest) Annotation(key string) (string, bool) {
	value, ok := m.annotations[key]
	return value, ok
}

// CreateOnly reports whether the object is left alone once it exists.
func (m *Manifest) CreateOnly() bool { return m.annotations[CreateOnlyAnnotation] == "true" }

// Optional reports whether the object is applied only where its kind is served.
func (m *Manifest) Optional() bool { return m.annotations[OptionalAnnotation] == "true" }

// Tombstone reports whether the manifest asks for the object to be deleted.
func (m *Manifest) Tombstone() bool { return m.annotations[DeleteAnnotation] == "true" }

// Capabilities returns the capabilities that the object needs.
func (m *Manifest) Capabilities() []configv1.ClusterVersionCapability {
	return m.header.GetManifestCapabilities()
}

// JSON returns a copy of the whole object.
func (m *Manifest) JSON() []byte { return bytes.Clone(m.raw) }

// Object decodes a fresh copy of the object, which the caller may change.
func (m *Manifest) Object() (*unstructured.Unstructured, error) {
	obj := &unstructured.Unstructured{}
	return obj, m.Decode(&obj.Object)
}

// Decode fills a Go type from the object, ignoring fields that the type lacks.
func (m *Manifest) Decode(into any) error {
	if err := utiljson.Unmarshal(m.raw, into); err != nil {
		return &FileError{File: m.File, Line: m.Line, Err: err}
	}
	return nil
}

var fileNamePattern = regexp.MustCompile(`^0000_([0-9]+)_([a-zA-Z0-9]+(?:-[a-zA-Z0-9]+)*)_`)

// newManifests reads one JSON object, or the items of a list.
func newManifests(file string, line int, raw []byte) ([]*Manifest, error) {
	if raw[0] != '{' {
		return nil, errors.New("the document is not an object")
	}
	var doc struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Items           json.RawMessage   `json:"items"`
	}
	if err := utiljson.Unmarshal(raw, &doc); err != nil {
		return nil, fmt.Errorf("reading the type and metadata (labels and annotations must be quoted strings): %w", err)
	}
	switch {
	case doc.Kind == "List", strings.HasSuffix(doc.Kind, "List") && doc.Metadata.Name == "" && doc.Items != nil:
		return listItems(file, line, doc.Items)
	case doc.Kind == "":
		return nil, errors.New("the object has no kind")
	case doc.APIVersion == "":
		return nil, fmt.Errorf("the %s has no apiVersion", doc.Kind)
	case doc.Metadata.Name == "":
		return nil, fmt.Errorf("the %s has no metadata.name", doc.Kind)
	}
	gv, err := schema.ParseGroupVersion(doc.APIVersion)
	if err != nil {
		return nil, fmt.Errorf("apiVersion: %w", err)
	}

	m := &Manifest{
		ID:          ID{Group: gv.Group, Kind: doc.Kind, Namespace: doc.Metadata.Namespace, Name: doc.Metadata.Name},
		APIVersion:  doc.APIVersion,
		File:        file,
		Line:        line,
		raw:         raw,
		annotations: doc.Metadata.Annotations,
	}
	if match := fileNamePattern.FindStringSubmatch(path.Base(file)); match != nil {
		m.RunLevel, m.Component = match[1], match[2]
	}
	header, err := json.Marshal(metav1.PartialObjectMetadata{
		TypeMeta:   doc.TypeMeta,
		ObjectMeta: metav1.ObjectMeta{Namespace: m.ID.Namespace, Name: m.ID.Name, Annotations: m.annotations},
	})
	if err != nil {
		return nil, err
	}
	if err := m.header.UnmarshalJSON(header); err != nil {
		return nil, err
	}
	m.header.Raw = nil
	return []*Manifest{m}, nil
}

func listItems(file string, line int, raw json.RawMessage) ([]*Manifest, error) {
	var items []json.RawMessage
	if raw != nil {
		if err := json.Unmarshal(raw, &items); err != nil {
			return nil, fmt.Errorf("items: %w", err)
		}
	}
	var manifests []*Manifest
	for i, item := range items {
		found, err := newManifests(file, line, item)
		if err != nil {
			return nil, fmt.Errorf("items[%d]: %w", i, err)
		}
		manifests = append(manifests, found...)
	}
	return manifests, nil
}
