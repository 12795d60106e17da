package apply

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
)

// Desired is a manifest that has been made ready to apply.
type Desired struct {
	ref        kube.Ref
	kind       schema.GroupKind
	object     *unstructured.Unstructured
	policy     policy
	createOnly bool
	// ignored and confidential are as in [Options].
	ignored      []Pointer
	confidential []string
	// manager is the field manager that the manifest is applied as. Comments call it "we".
	manager string
}

// Options says how a manifest is applied.
type Options struct {
	// Owner becomes the object's owner, unless the manifest names owners of other kinds. The zero value adds none.
	Owner metav1.OwnerReference
	// CreateOnly has the object created when it is absent, and otherwise left alone. The object gets no [ManagedLabel],
	// and Owner is not its controller.
	CreateOnly bool
	// Unheld is for an object that is written once and never repaired, as a hook is. It gets no [ManagedLabel].
	Unheld bool
	// Manager is the client's field manager, if that is not [FieldManager]. The object is then no part of a release,
	// and gets no [ManagedLabel].
	Manager string
	// Ignored lists, as JSON pointers, fields that are set when the object is created and are then left to others.
	Ignored []string
	// Confidential lists texts in the object that no error or warning may quote.
	Confidential []string
}

// NewDesired prepares obj for applying at ref. It changes obj and keeps it, so the caller must not use it again.
func NewDesired(ref kube.Ref, obj *unstructured.Unstructured, opts Options) (*Desired, error) {
	d := &Desired{
		ref:          ref,
		kind:         obj.GroupVersionKind().GroupKind(),
		object:       obj,
		createOnly:   opts.CreateOnly,
		manager:      cmp.Or(opts.Manager, FieldManager),
		confidential: opts.Confidential,
	}
	obj.SetNamespace(ref.Namespace)
	if err := normalize(obj); err != nil {
		return nil, err
	}
	// The policy is chosen before empty fields are dropped, because it depends on which fields the manifest names.
	d.policy = policyFor(obj)
	if hasGoType(d.kind) {
		dropEmpty(obj.Object)
	}

	// The hash is taken before the label, the owner and the ignored fields are added, so that only a new manifest means
	// a new Job.
	if d.kind == kinds.Job {
		digest, err := d.Digest()
		if err != nil {
			return nil, err
		}
		setAnnotation(obj, hashAnnotation, hex.EncodeToString(digest[:]))
	}
	if !opts.CreateOnly && !opts.Unheld && opts.Manager == "" {
		if err := unstructured.SetNestedField(obj.Object, "true", "metadata", "labels", ManagedLabel); err != nil {
			return nil, err
		}
	}
	d.setOwner(opts.Owner)
	return d, d.ignore(opts.Ignored)
}

// setOwner does what [Options.Owner] describes. An object is never made its own owner.
func (d *Desired) setOwner(owner metav1.OwnerReference) {
	isSelf := d.kind.Kind == owner.Kind && d.ref.Name == owner.Name
	if owner.UID == "" || isSelf {
		return
	}
	ofSameKind := func(named metav1.OwnerReference) bool { return named.Kind == owner.Kind }
	owners := slices.DeleteFunc(d.object.GetOwnerReferences(), ofSameKind)
	if len(owners) == 0 {
		if !d.createOnly {
			owner.Controller = new(true)
		}
		owners = append(owners, owner)
	}
	d.object.SetOwnerReferences(owners)
}

// OnlyCreate returns a copy of d that leaves an existing object alone.
func (d *Desired) OnlyCreate() *Desired {
	copied := *d
	copied.createOnly = true
	return &copied
}

// Digest is the SHA-256 hash of some JSON.
type Digest [sha256.Size]byte

// Digest identifies what would be applied.
func (d *Desired) Digest() (Digest, error) {
	if len(d.ignored) > 0 {
		return digestOf([]any{d.object.Object, d.ignored})
	}
	return digestOf(d.object.Object)
}

// Creation returns what is sent when the object is created.
func (d *Desired) Creation() (*unstructured.Unstructured, error) { return d.requestBody(nil) }

func digestOf(content any) (Digest, error) {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(content); err != nil {
		return Digest{}, fmt.Errorf("encoding the object: %w", err)
	}
	return Digest(hash.Sum(nil)), nil
}

// requestBody returns what to send, given the live object or nil. It is the manifest, plus the placement that others
// added, and without the ceded fields if the object exists.
func (d *Desired) requestBody(live *kube.Object) (*unstructured.Unstructured, error) {
	body := d.object.DeepCopy()
	if err := d.mergePlacement(body, live); err != nil {
		return nil, err
	}
	if live == nil {
		return body, nil
	}
	if err := d.renewPodDefaults(body, live); err != nil {
		return nil, err
	}
	if err := d.keepExpandedClaim(body, live); err != nil {
		return nil, err
	}
	if err := d.keepChecksums(body, live); err != nil {
		return nil, err
	}
	if err := d.keepProviderExemptions(body, live); err != nil {
		return nil, err
	}
	// A Job without a hash was created by someone else, and only the API server can tell whether it has our template.
	// So the template is sent, although it is ceded.
	if d.kind == kinds.Job && live.Annotations[hashAnnotation] == "" {
		return body, nil
	}
	for _, field := range d.policy.ceded {
		field.visit(body.Object, func(parent jsonObject, name string) { delete(parent, name) })
	}
	return body, d.keepIgnored(body, live)
}

// isJobOfAnotherManifest reports whether live is a Job that we created from a different manifest.
func (d *Desired) isJobOfAnotherManifest(live *kube.Object) bool {
	hash := live.Annotations[hashAnnotation]
	return d.kind == kinds.Job && hash != "" && hash != d.object.GetAnnotations()[hashAnnotation]
}

func setAnnotation(obj *unstructured.Unstructured, key, value string) {
	annotations := obj.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[key] = value
	obj.SetAnnotations(annotations)
}
