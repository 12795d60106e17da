// Package uninstall takes the operator off a cluster, and if asked the release too.
package uninstall

import (
	"cmp"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/release/signature"
	"cvo.dev/cluster-version-operator/internal/rollout/prune"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// Options says what is to be removed.
type Options struct {
	// Namespace is the operator's, and Name is that of the ClusterVersion.
	Namespace string
	Name      string
	// DeleteRelease removes the release's objects too, but for those that hold data.
	DeleteRelease bool
	// DeleteData removes those as well.
	DeleteData bool
}

// Plan is what an uninstall does, apart from deleting the ClusterVersion and the operator's records.
type Plan struct {
	// Delete is in the order of deletion.
	Delete []prune.Leftover `json:"delete"`
	// Keep lists what was asked to go and stays, each with the reason.
	Keep []prune.Leftover `json:"keep"`
	// Running counts the objects of the release that were not asked to go.
	Running int `json:"leftRunning"`
	// NamespaceKept says why the operator's namespace stays. It is empty if that is deleted, last of all.
	NamespaceKept string `json:"namespaceKept,omitempty"`

	// overrides are those that the plan honours.
	overrides []configv1.ComponentOverride
}

// newPlan decides what becomes of the installed objects, which are in payload order. namespaceHasClaims says whether
// there is any volume claim in the operator's namespace.
func newPlan(installed []prune.Leftover, namespaceHasClaims bool, options Options) Plan {
	plan := Plan{Delete: []prune.Leftover{}, Keep: []prune.Leftover{}}
	ownNamespace := payload.ID{Kind: kinds.Namespace.Kind, Name: options.Namespace}
	stays := whatStays(installed, options)
	for _, object := range slices.Backward(installed) {
		if object.ID() == ownNamespace {
			plan.NamespaceKept = object.ReasonToKeep
			continue
		}
		if !options.asksFor(object) {
			plan.Running++
			continue
		}
		object.ReasonToKeep = cmp.Or(options.reasonToKeep(object), stays.reasonToKeep(object.ID()))
		if object.ReasonToKeep == "" {
			plan.Delete = append(plan.Delete, object)
		} else {
			plan.Keep = append(plan.Keep, object)
		}
	}
	// The operator goes first, so that it cannot put anything back.
	slices.SortStableFunc(plan.Delete, func(a, b prune.Leftover) int { return rank(a) - rank(b) })

	switch {
	case stays.namespaces.Has(options.Namespace):
		plan.NamespaceKept = "an object of the release is in it"
	case namespaceHasClaims && !options.DeleteData:
		plan.NamespaceKept = "a volume claim is in it"
	}
	return plan
}

func (o Options) asksFor(object prune.Leftover) bool {
	// The keys come with the release's manifests, but only the operator has a use for them.
	keys := signature.BuiltKeysID(o.Namespace)
	return o.DeleteRelease || object.Own || object.ID() == keys
}

// reasonToKeep says why an object stays for its own sake. It returns "" if there is no such reason.
func (o Options) reasonToKeep(object prune.Leftover) string {
	if object.ReasonToKeep == "" && kinds.HoldsData(object.ID().GroupKind()) && !o.DeleteData {
		return "deleting it would destroy data"
	}
	return object.ReasonToKeep
}

// staying holds the namespaces and the API groups of the objects that stay.
type staying struct {
	namespaces sets.Set[string]
	groups     sets.Set[string]
}

func whatStays(installed []prune.Leftover, options Options) staying {
	stays := staying{namespaces: sets.New[string](), groups: sets.New[string]()}
	for _, object := range installed {
		if !options.asksFor(object) || options.reasonToKeep(object) != "" {
			stays.namespaces.Insert(object.Namespace)
			stays.groups.Insert(object.ID().Group)
		}
	}
	return stays
}

// reasonToKeep says why deleting a Namespace or a CRD could take an object that is to stay. It returns "" if it cannot.
func (s staying) reasonToKeep(id payload.ID) string {
	switch {
	case id.GroupKind() == kinds.Namespace && s.namespaces.Has(id.Name):
		return "an object in it stays"
	case id.GroupKind() == kinds.CustomResourceDefinition && s.groups.Has(schema.ParseGroupResource(id.Name).Group):
		return "an object of its API group stays"
	default:
		return ""
	}
}

func rank(object prune.Leftover) int {
	if object.IsOperator() {
		return 0
	}
	return 1
}
