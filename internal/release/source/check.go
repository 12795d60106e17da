package source

import (
	"errors"
	"slices"
	"strings"

	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/release/values"
	"cvo.dev/cluster-version-operator/pkg/api/v1alpha1"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// check refuses the objects that no release may have, and warns of those that the author may not have meant.
func (c *component) check() error {
	var errs []error
	for _, m := range c.objects {
		if m.ID.GroupKind() == kinds.ClusterVersion {
			const problem = "a ClusterVersion is never part of a release; cvoctl install creates it"
			errs = append(errs, &payload.FileError{File: m.File, Err: errors.New(problem)})
		}
		if m.ID.GroupKind() == v1alpha1.SettingsKind.GroupKind() {
			const problem = "a ClusterVersionSettings is never part of a release; each cluster has its own"
			errs = append(errs, &payload.FileError{File: m.File, Err: errors.New(problem)})
		}
		if c.opts.CheckManifest != nil {
			if err := c.opts.CheckManifest(m); err != nil {
				errs = append(errs, faultIn(m, err))
			}
		}
		if err := m.CheckHook(); err != nil && isHook(m) {
			c.warn(m.Place(), "%s: %v", m.ID, err)
		}
		if keys := keysWithValues(m); len(keys) > 0 {
			const format = "%s carries the value of %s, which everyone who can pull the release image can read; " +
				"make it a value, create the Secret in each cluster, or list its passwords in the annotation %s"
			c.warn(m.Place(), format, m.ID, strings.Join(keys, ", "), payload.GenerateAnnotation)
		}
	}
	return errors.Join(errs...)
}

// keysWithValues returns, sorted, the keys of a Secret that are not empty and take no value from the cluster. It
// returns nil for any other kind.
func keysWithValues(m *payload.Manifest) []string {
	if m.ID.GroupKind() != kinds.Secret {
		return nil
	}
	// The Go type would refuse a value that is not valid, and such a value is published all the same.
	var secret struct {
		Data       map[string]any `json:"data"`
		StringData map[string]any `json:"stringData"`
	}
	_ = m.Decode(&secret)
	var keys []string
	for _, data := range []map[string]any{secret.Data, secret.StringData} {
		for key, value := range data {
			text, _ := value.(string)
			if value != nil && value != "" && len(values.Used(text)) == 0 {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
