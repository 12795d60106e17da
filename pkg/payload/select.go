package payload

import (
	"cmp"
	"encoding/base64"
	"hash/fnv"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/openshift/library-go/pkg/manifest"
	"k8s.io/apimachinery/pkg/util/sets"
)

// DefaultProfile is the cluster profile that applies when none is named.
const DefaultProfile = manifest.DefaultClusterProfile

// Filter describes a cluster, as far as the choice of manifests depends on it.
// The zero value is a default cluster with every capability.
type Filter struct {
	// Profile is matched against include.release.openshift.io/ annotations.
	// Empty means [DefaultProfile].
	Profile string
	// Exclude, if set, is matched against exclude.release.openshift.io/ annotations.
	Exclude string
	// FeatureSet is the cluster's feature set. Empty is the default one.
	FeatureSet configv1.FeatureSet
	// FeatureGates names the gates that are on.
	FeatureGates []string
	// Capabilities, if not nil, leaves out objects that need an unknown or
	// disabled capability.
	Capabilities *configv1.ClusterVersionCapabilitiesStatus
	// Overrides leaves out the objects that it marks as unmanaged.
	Overrides []configv1.ComponentOverride
}

// Selection is the part of a release that is meant for one cluster.
type Selection struct {
	// Managed holds the manifests to act on, in payload order. One identity
	// may occur more than once.
	Managed []*Manifest
	// Unmanaged holds the manifests that only a capability or an override
	// leaves out, in payload order.
	Unmanaged []*Manifest
	// Hash covers both lists, in the format of ClusterVersion status.versionHash.
	Hash string
}

// Len returns the number of manifests, managed or not.
func (s Selection) Len() int { return len(s.Managed) + len(s.Unmanaged) }

// Select returns the manifests that f includes.
func (r *Release) Select(f Filter) Selection {
	profile := cmp.Or(f.Profile, DefaultProfile)
	featureSet := string(f.FeatureSet)
	gates := sets.New(f.FeatureGates...)
	var exclude *string
	if f.Exclude != "" {
		exclude = &f.Exclude
	}

	var s Selection
	hash := fnv.New64()
	for _, m := range r.Manifests {
		if m.header.Include(exclude, &featureSet, &profile, nil, nil, gates, &r.major) != nil {
			continue
		}
		hash.Write(m.raw)
		if m.header.Include(nil, nil, nil, f.Capabilities, f.Overrides, nil, nil) == nil {
			s.Managed = append(s.Managed, m)
		} else {
			s.Unmanaged = append(s.Unmanaged, m)
		}
	}
	s.Hash = base64.URLEncoding.EncodeToString(hash.Sum(nil))
	return s
}
