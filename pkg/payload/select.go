package payload

import (
	"cmp"
	"encoding/base64"
	"hash/fnv"
	"path"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/openshift/library-go/pkg/manifest"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// DefaultProfile is the cluster profile that applies when none is named.
const DefaultProfile = manifest.DefaultClusterProfile

// ProfileAnnotationPrefix starts the annotation that includes an object in a cluster profile. The profile's name
// follows.
const ProfileAnnotationPrefix = "include.release.openshift.io/"

// Profiles returns, sorted, the cluster profiles that any manifest in [ReleaseDir] is included in. Those in
// [OperatorDir] do not count, because a template can put itself in whichever profile it is rendered for.
func (r *Release) Profiles() []string {
	profiles := sets.New[string]()
	for _, m := range r.Manifests {
		for key, value := range m.annotations {
			profile, isProfile := strings.CutPrefix(key, ProfileAnnotationPrefix)
			if isProfile && value == "true" && path.Dir(m.File) != OperatorDir {
				profiles.Insert(profile)
			}
		}
	}
	return sets.List(profiles)
}

// Filter describes a cluster, as far as the choice of manifests depends on it. The zero value is a default cluster with
// every capability.
type Filter struct {
	// Profile is the cluster profile. Only objects with the annotation include.release.openshift.io/<Profile> are
	// selected. Empty means [DefaultProfile].
	Profile string
	// Exclude, if set, leaves out the objects with the annotation exclude.release.openshift.io/<Exclude>.
	Exclude string
	// FeatureSet is the cluster's feature set. Empty is the default one.
	FeatureSet configv1.FeatureSet
	// FeatureGates names the feature gates that are on.
	FeatureGates []string
	// Capabilities, if not nil, makes the objects that need an unknown or disabled capability unmanaged.
	Capabilities *configv1.ClusterVersionCapabilitiesStatus
	// Overrides is the ClusterVersion's spec.overrides, with which an admin makes single objects unmanaged.
	Overrides []configv1.ComponentOverride
	// WithoutOperator makes the release's own operator unmanaged, for a cluster that runs another. That is its
	// Deployment, and the NetworkPolicies in [OperatorDir], which were written for that Deployment's pod.
	WithoutOperator bool
}

// Selection is the part of a release that is meant for one cluster.
type Selection struct {
	// Managed holds the manifests to act on, in payload order. Several of them may have the same [ID].
	Managed []*Manifest
	// Unmanaged holds the manifests that would be managed but for a capability or an override, in payload order.
	Unmanaged []*Manifest
	// Hash identifies the content of both lists, in the format of a ClusterVersion's status.versionHash. It is taken
	// before the release is rendered, so it gives away nothing about a cluster's values.
	Hash string
}

// Len returns the number of manifests, managed or not.
func (s Selection) Len() int { return len(s.Managed) + len(s.Unmanaged) }

// Select returns the manifests that are meant for the cluster that f describes.
func (r *Release) Select(f Filter) Selection {
	featureGates := sets.New(f.FeatureGates...)
	var selection Selection
	hash := fnv.New64()
	for _, m := range r.Manifests {
		if !f.selects(m, featureGates, r.majorVersion) {
			continue
		}
		hash.Write(m.JSON())
		if f.manages(m) {
			selection.Managed = append(selection.Managed, m)
		} else {
			selection.Unmanaged = append(selection.Unmanaged, m)
		}
	}
	selection.Hash = base64.URLEncoding.EncodeToString(hash.Sum(nil))
	if r.unrendered != nil {
		selection.Hash = r.unrendered.Select(f).Hash
	}
	return selection
}

// selects reports whether a manifest is meant for this kind of cluster at all. library-go has the rules, and skips each
// check whose argument is nil.
func (f Filter) selects(m *Manifest, featureGates sets.Set[string], majorVersion uint64) bool {
	profile := cmp.Or(f.Profile, DefaultProfile)
	featureSet := string(f.FeatureSet)
	var exclude *string
	if f.Exclude != "" {
		exclude = &f.Exclude
	}
	return m.header.Include(exclude, &featureSet, &profile, nil, nil, featureGates, &majorVersion) == nil
}

// manages reports whether the cluster's capabilities and overrides let the operator act on a manifest.
func (f Filter) manages(m *Manifest) bool {
	if f.WithoutOperator && runsOperator(m) {
		return false
	}
	return m.header.Include(nil, nil, nil, f.Capabilities, f.Overrides, nil, nil) == nil
}

// runsOperator reports whether a manifest is one of those that [Filter.WithoutOperator] leaves out.
func runsOperator(m *Manifest) bool {
	switch m.ID.GroupKind() {
	case schema.GroupKind{Group: "apps", Kind: "Deployment"}:
		return m.ID.Name == "cluster-version-operator"
	case schema.GroupKind{Group: "networking.k8s.io", Kind: "NetworkPolicy"}:
		return path.Dir(m.File) == OperatorDir && !m.Tombstone()
	default:
		return false
	}
}
