package payload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"cvo.dev/cluster-version-operator/pkg/decode"
)

const (
	// maxListValues limits the values in a List, with all its items.
	maxListValues = 3 * decode.MaxObjectValues
	// maxListDepth limits Lists within Lists, each of which holds a copy of its items while they are read.
	maxListDepth = 3
)

// fileNamePattern captures the run level and the component in the name of a file.
var fileNamePattern = regexp.MustCompile(`^0000_([0-9]+)_([a-zA-Z0-9]+(?:-[a-zA-Z0-9]+)*)_`)

// Parse reads the objects of one YAML or JSON file, whose text is UTF-8. Each item of a List becomes a manifest of its
// own. No two objects of the file may have the same [ID]. An error is a [*FileError].
func Parse(file string, text []byte) ([]*Manifest, error) {
	p := parser{file: file, lineOf: map[ID]int{}}
	for document, err := range decode.Split(bytes.NewReader(text), decode.MaxDocumentBytes) {
		if err == nil {
			err = p.addDocument(document)
		}
		if err != nil {
			return nil, &FileError{File: file, Line: document.Line, Err: err}
		}
	}
	return p.manifests, nil
}

// ParseTemplate is [Parse] for a file of [OperatorDir]. It renders the file as a release in image would be, for the
// default profile.
func ParseTemplate(file string, text []byte, image string) ([]*Manifest, error) {
	rendered, err := renderTemplate(file, text, templateValues{ReleaseImage: image, ClusterProfile: DefaultProfile})
	if err != nil {
		return nil, fileError(file, err)
	}
	return Parse(file, rendered)
}

// parser collects the manifests of one file.
type parser struct {
	file      string
	manifests []*Manifest
	lineOf    map[ID]int
	// footprint is the memory that the manifests take.
	footprint int
}

func (p *parser) addDocument(document decode.Document) error {
	for value, err := range document.JSON() {
		if err != nil {
			return err
		}
		if string(value) == "null" {
			continue
		}
		if err := p.addObjectOrList(document.Line, value, 0); err != nil {
			return err
		}
	}
	return nil
}

// addObjectOrList adds the manifest for a JSON object or, if that is a List, those for its items. depth is the number
// of Lists around it.
func (p *parser) addObjectOrList(line int, raw []byte, depth int) error {
	if raw[0] != '{' {
		return errors.New("the document is not an object")
	}
	values, err := decode.CountValues(raw, maxListValues)
	if err != nil {
		return err
	}
	var object struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Items           json.RawMessage   `json:"items"`
	}
	if err := utiljson.Unmarshal(raw, &object); err != nil {
		return fmt.Errorf("reading the type and metadata (labels and annotations must be quoted strings): %w", err)
	}
	// The suffix alone does not make a typed list such as ConfigMapList, because the kind of an object may have it too.
	isTypedList := strings.HasSuffix(object.Kind, "List") && object.Metadata.Name == "" && object.Items != nil
	if object.Kind == "List" || isTypedList {
		return p.addListItems(line, object.Items, depth+1)
	}

	m, err := newManifest(object.TypeMeta, object.Metadata, raw)
	if err != nil {
		return err
	}
	if values > decode.MaxObjectValues {
		return fmt.Errorf("%s is past the limit of %d values", m.ID, decode.MaxObjectValues)
	}
	m.File = p.file
	m.Line = line
	m.RunLevel, m.Component = parseFileName(p.file)
	return p.add(m)
}

// addListItems adds the manifests in the field items of a List. raw is nil if the List has no such field.
func (p *parser) addListItems(line int, raw json.RawMessage, depth int) error {
	if depth > maxListDepth {
		return fmt.Errorf("the Lists are nested past the limit of %d levels", maxListDepth)
	}
	if raw == nil {
		return nil
	}
	var items []json.RawMessage
	if err := json.Unmarshal(raw, &items); err != nil {
		return fmt.Errorf("items: %w", err)
	}
	for i, item := range items {
		if err := p.addObjectOrList(line, item, depth); err != nil {
			return fmt.Errorf("items[%d]: %w", i, err)
		}
	}
	return nil
}

func (p *parser) add(m *Manifest) error {
	if firstLine, repeated := p.lineOf[m.ID]; repeated {
		return fmt.Errorf("%s is already defined on line %d", m.ID, firstLine)
	}
	p.footprint += m.footprint()
	if p.footprint > MaxFileBytes {
		return fmt.Errorf("once it is decoded, %w", errFileTooLarge)
	}
	p.lineOf[m.ID] = m.Line
	p.manifests = append(p.manifests, m)
	return nil
}

// newManifest returns the manifest of an object that has a type and a name. The caller fills in where it came from.
func newManifest(typeMeta metav1.TypeMeta, metadata metav1.ObjectMeta, raw []byte) (*Manifest, error) {
	switch {
	case typeMeta.Kind == "":
		return nil, errors.New("the object has no kind")
	case typeMeta.APIVersion == "":
		return nil, fmt.Errorf("the %s has no apiVersion", typeMeta.Kind)
	case metadata.Name == "":
		return nil, fmt.Errorf("the %s has no metadata.name", typeMeta.Kind)
	}
	groupVersion, err := schema.ParseGroupVersion(typeMeta.APIVersion)
	if err != nil {
		return nil, fmt.Errorf("apiVersion: %w", err)
	}
	id := ID{Group: groupVersion.Group, Kind: typeMeta.Kind, Namespace: metadata.Namespace, Name: metadata.Name}
	m := &Manifest{
		ID:          id,
		APIVersion:  typeMeta.APIVersion,
		raw:         compress(raw),
		annotations: metadata.Annotations,
	}

	// library-go's Manifest has private fields, which only its UnmarshalJSON can set.
	header, err := json.Marshal(metav1.PartialObjectMetadata{
		TypeMeta:   typeMeta,
		ObjectMeta: metav1.ObjectMeta{Namespace: id.Namespace, Name: id.Name, Annotations: m.annotations},
	})
	if err != nil {
		return nil, err
	}
	if err := m.header.UnmarshalJSON(header); err != nil {
		return nil, err
	}
	// Nothing reads the copy of the JSON that it keeps.
	m.header.Raw = nil
	return m, nil
}

// parseFileName returns the run level and the component that the name of a file gives, if it gives any.
func parseFileName(file string) (runLevel, component string) {
	match := fileNamePattern.FindStringSubmatch(path.Base(file))
	if match == nil {
		return "", ""
	}
	return match[1], match[2]
}
