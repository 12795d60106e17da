package apply

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
)

// Receipt describes those parts of a live object that are held to its manifest. To compare two receipts is to compare
// the API server's output with the API server's output, so defaults and mutating webhooks never look like drift.
type Receipt struct {
	// UID and ResourceVersion are those of the object that was described.
	UID             types.UID
	ResourceVersion string

	// generation is the object's, or zero if that does not change along with the content.
	generation int64
	metadata   heldMetadata
	// content is a digest of the held fields outside metadata.
	content Digest
	// ownership is a digest of the fields that we own, and of the policy for all the others.
	ownership Digest
}

// Receipt describes live, which must be whole.
func (d *Desired) Receipt(live *kube.Object) (Receipt, error) {
	receipt, err := d.receiptOfMetadata(live)
	if err != nil {
		return Receipt{}, err
	}
	var content jsonObject
	if err := live.Decode(&content); err != nil {
		return Receipt{}, err
	}
	// Kinds without a spec, such as PriorityClass, can have a generation that never moves.
	if _, hasSpec := content["spec"]; hasSpec && countsGenerations(d.kind) {
		receipt.generation = live.Generation
	}
	delete(content, "metadata")
	receipt.content, err = digestOf(d.policy.heldPart(nil, content, d.object.Object))
	return receipt, err
}

// groupsWithGenerations are the built-in API groups whose objects get a new generation with each change of their spec.
var groupsWithGenerations = []string{
	"admissionregistration.k8s.io",
	"apps",
	"batch",
	"flowcontrol.apiserver.k8s.io",
	"policy",
}

// countsGenerations reports whether the API server is known to keep the generation of a kind up to date. A Service, for
// one, keeps whichever its creator has sent.
func countsGenerations(kind schema.GroupKind) bool {
	switch {
	case kind == kinds.APIService:
		return false
	case kind == kinds.NetworkPolicy, !hasGoType(kind):
		return true
	default:
		return slices.Contains(groupsWithGenerations, kind.Group)
	}
}

// receiptOfMetadata returns those parts of a receipt for which live need not be whole.
func (d *Desired) receiptOfMetadata(live *kube.Object) (Receipt, error) {
	ownership, err := d.ownershipDigest(live)
	if err != nil {
		return Receipt{}, err
	}
	wanted := heldMetadata{
		Labels:      d.object.GetLabels(),
		Annotations: d.object.GetAnnotations(),
		Owners:      d.object.GetOwnerReferences(),
	}
	return Receipt{
		UID:             live.UID,
		ResourceVersion: live.ResourceVersion,
		metadata:        wanted.valuesIn(live),
		ownership:       ownership,
	}, nil
}

// Matches reports whether two receipts for one manifest describe the same state.
func (r Receipt) Matches(other Receipt) bool {
	return r.UID == other.UID && r.content == other.content && equality.Semantic.DeepEqual(r.metadata, other.metadata)
}

// Renewed returns the receipt of a later state that matches r. It goes on describing the fields that the apply gave us,
// so that a seal does not fit once we have lost one, such as a finalizer.
func (r Receipt) Renewed(later Receipt) Receipt {
	later.ownership = r.ownership
	return later
}

// Covers reports whether live's metadata alone proves that the receipt still describes it. If not, the object may or
// may not have drifted, and only a new receipt can tell.
func (r Receipt) Covers(live *kube.Object) bool {
	if live == nil || live.UID != r.UID || live.DeletionTimestamp != nil {
		return false
	}
	if live.ResourceVersion == r.ResourceVersion {
		return true
	}
	sameContent := r.generation > 0 && live.Generation == r.generation
	if !sameContent || live.OlderThan(r.ResourceVersion) {
		return false
	}
	return equality.Semantic.DeepEqual(r.metadata, r.metadata.valuesIn(live))
}

// heldMetadata holds the labels, annotations and owners that a manifest names. Its fields are exported so that
// [equality.Semantic] can compare them, and so that they can be hashed.
type heldMetadata struct {
	Labels      map[string]string       `json:"labels,omitempty"`
	Annotations map[string]string       `json:"annotations,omitempty"`
	Owners      []metav1.OwnerReference `json:"owners,omitempty"`
}

// valuesIn returns what live has for the keys and owners that h names.
func (h heldMetadata) valuesIn(live *kube.Object) heldMetadata {
	notHeld := func(owner metav1.OwnerReference) bool {
		return !slices.ContainsFunc(h.Owners, func(held metav1.OwnerReference) bool { return held.UID == owner.UID })
	}
	return heldMetadata{
		Labels:      onlyKeysOf(h.Labels, live.Labels),
		Annotations: onlyKeysOf(h.Annotations, live.Annotations),
		Owners:      slices.DeleteFunc(slices.Clone(live.OwnerReferences), notHeld),
	}
}

// onlyKeysOf returns the entries of values whose keys are also in held.
func onlyKeysOf(held, values map[string]string) map[string]string {
	picked := maps.Clone(values)
	maps.DeleteFunc(picked, func(key, _ string) bool {
		_, isHeld := held[key]
		return !isHeld
	})
	return picked
}

// heldPart returns the part of a live value that is held to the manifest. live and want are the values at p in the live
// object and in the manifest.
func (pol policy) heldPart(p path, live, want any) any {
	if pol.enforces(p) && !pol.variesBelow(p) {
		return live
	}
	switch live := live.(type) {
	case jsonObject:
		wanted, _ := want.(jsonObject)
		held := jsonObject{}
		for name, value := range live {
			field := p.child(name)
			if pol.ceded.contain(field) {
				continue
			}
			_, inManifest := wanted[name]
			if inManifest || pol.enforces(field) || pol.exclusive.anyBelow(field) {
				held[name] = pol.heldPart(field, value, wanted[name])
			}
		}
		return held
	case []any:
		if !pol.variesBelow(p) {
			return live
		}
		held := make([]any, len(live))
		for i, item := range live {
			held[i] = pol.heldPart(p.child(anyItem), item, nil)
		}
		return held
	default:
		return live
	}
}
