package payload

import (
	"cmp"
	"errors"
	"slices"
)

// A release is the same for every cluster. To render it is to make the copy that one cluster gets, with that cluster's
// values and patches in it. The copy shares the manifests that are not changed.

// WithManifests returns a copy of the release that is rendered to the given manifests.
func (r *Release) WithManifests(manifests []*Manifest) *Release {
	rendered := *r
	rendered.Manifests = manifests
	rendered.unrendered = r.Unrendered()
	return &rendered
}

// Unrendered returns the release as it was loaded. That is r itself, unless r comes from [Release.WithManifests].
func (r *Release) Unrendered() *Release { return cmp.Or(r.unrendered, r) }

// Confidential returns, sorted, the [Manifest.Confidential] texts of all manifests.
func (r *Release) Confidential() []string {
	var texts []string
	for _, m := range r.Manifests {
		texts = append(texts, m.Confidential...)
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// WithJSON returns a copy of the manifest that is rendered to the given object. It has the same place in the release.
func (m *Manifest) WithJSON(object []byte) (*Manifest, error) {
	parsed, err := Parse(m.File, object)
	if fileErr, ok := errors.AsType[*FileError](err); ok {
		return nil, fileErr.Err
	}
	if len(parsed) != 1 {
		return nil, errors.New("the result is not one object")
	}

	rendered := parsed[0]
	rendered.Line = m.Line
	rendered.RunLevel = m.RunLevel
	rendered.Component = m.Component
	rendered.IgnoredFields = slices.Clone(m.IgnoredFields)
	rendered.Confidential = slices.Clone(m.Confidential)
	rendered.features = m.features
	rendered.unrendered = m.Unrendered()
	return rendered, nil
}

// Copy returns a copy of the manifest, whose exported fields may be set for one cluster.
func (m *Manifest) Copy() *Manifest {
	rendered := *m
	rendered.IgnoredFields = slices.Clone(m.IgnoredFields)
	rendered.Confidential = slices.Clone(m.Confidential)
	rendered.unrendered = m.Unrendered()
	return &rendered
}

// AsCreateOnly returns a copy of the manifest whose object is left alone once it exists.
func (m *Manifest) AsCreateOnly() *Manifest {
	kept := m.Copy()
	kept.createOnly = true
	return kept
}

// Unrendered returns the manifest as it was loaded. That is m itself, unless m is a copy.
func (m *Manifest) Unrendered() *Manifest { return cmp.Or(m.unrendered, m) }

// Equal reports whether two manifests ask for the same.
func (m *Manifest) Equal(other *Manifest) bool {
	return m.raw == other.raw && slices.Equal(m.IgnoredFields, other.IgnoredFields)
}
