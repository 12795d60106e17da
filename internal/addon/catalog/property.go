package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"go.yaml.in/yaml/v3"
)

// Property is a fact about a bundle.
type Property struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

// Properties is the form in which plans and ClusterServiceVersions carry them.
type Properties struct {
	Properties []Property `json:"properties"`
}

// UnmarshalYAML keeps the text of a bare number, since version 4.10 is not 4.1.
func (p *Property) UnmarshalYAML(node *yaml.Node) error {
	var raw struct {
		Type  string
		Value yaml.Node
	}
	err := node.Decode(&raw)
	p.Type = raw.Type
	if err != nil || p.isBulky() {
		return err
	}
	if text := []byte(raw.Value.Value); raw.Value.ShortTag() == "!!float" && json.Valid(text) {
		p.Value = text
		return nil
	}
	var value any
	if err = raw.Value.Decode(&value); err == nil {
		p.Value, err = json.Marshal(value)
	}
	return err
}

// API is a kind at a version.
type API struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
}

// String gives the form that an OperatorGroup's annotation has.
func (a API) String() string { return a.Kind + "." + a.Version + "." + a.Group }

// Traits is what resolution needs to know of a bundle.
type Traits struct {
	Package  string
	Version  semver.Version
	Provides []API
	Requires []Requirement
	// Refusal says why the bundle is never chosen, if that is so.
	Refusal string

	release string
}

// Requirement asks for an API, or else for a package.
type Requirement struct {
	API     API
	Package string

	versions  semver.Range
	rangeText string
}

// MetBy reports whether a bundle meets the requirement.
func (r Requirement) MetBy(t Traits) bool {
	if r.Package != "" {
		return t.Package == r.Package && r.versions(t.Version)
	}
	return slices.Contains(t.Provides, r.API)
}

func (r Requirement) String() string {
	if r.Package != "" {
		return fmt.Sprintf("the package %s %s", r.Package, r.rangeText)
	}
	return "the API " + r.API.String()
}

// TraitsOf interprets properties. Those of unknown types mean nothing here.
func TraitsOf(properties []Property) (Traits, error) {
	var t Traits
	for _, p := range properties {
		if err := t.add(p); err != nil {
			return t, fmt.Errorf("property %s: %w", p.Type, err)
		}
	}
	return t, nil
}

func (t *Traits) add(p Property) (err error) {
	switch p.Type {
	case "olm.package":
		return t.addPackage(p.Value)
	case "olm.gvk", "olm.gvk.required":
		var api API
		if err := json.Unmarshal(p.Value, &api); err != nil || api.Kind == "" || api.Version == "" {
			return errors.Join(errors.New("it needs a group, a version and a kind"), err)
		}
		if p.Type == "olm.gvk" {
			t.Provides = append(t.Provides, api)
		} else {
			t.Requires = append(t.Requires, Requirement{API: api})
		}
	case "olm.package.required":
		var value struct{ PackageName, VersionRange string }
		if err := json.Unmarshal(p.Value, &value); err != nil || value.PackageName == "" {
			return errors.Join(errors.New("it needs a packageName and a versionRange"), err)
		}
		r := Requirement{Package: value.PackageName, rangeText: value.VersionRange}
		if r.versions, err = parseRange(value.VersionRange); err != nil {
			return err
		}
		t.Requires = append(t.Requires, r)
	case "olm.constraint", "olm.label.required":
		t.Refusal = "has the property " + p.Type + ", which is not supported"
	case "olm.deprecated":
		t.Refusal = "has the property olm.deprecated, which forbids choosing it"
	}
	return nil
}

func (t *Traits) addPackage(raw json.RawMessage) (err error) {
	var value struct {
		PackageName, Version string
		Release              json.RawMessage
	}
	if t.Package != "" {
		return errors.New("it is repeated")
	}
	if err := json.Unmarshal(raw, &value); err != nil {
		return err
	}
	t.Package = value.PackageName
	t.release = string(value.Release)
	if t.Version, err = semver.Parse(value.Version); err != nil {
		return fmt.Errorf("version %q: %w", value.Version, err)
	}
	return nil
}

// parseRange guards a library that panics on some malformed ranges, or returns a function that does.
func parseRange(text string) (versions semver.Range, err error) {
	defer func() {
		if recover() != nil {
			versions = nil
			err = fmt.Errorf("%q is not a range of versions", text)
		}
	}()
	for alternative := range strings.SplitSeq(text, "||") {
		if strings.TrimSpace(alternative) == "" {
			return nil, fmt.Errorf("%q is not a range of versions", text)
		}
		if versions, err = semver.ParseRange(alternative); err != nil {
			return nil, fmt.Errorf("range %q: %w", text, err)
		}
		versions(semver.Version{})
	}
	return semver.ParseRange(text)
}
