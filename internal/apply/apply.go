package apply

import (
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cvo.dev/cluster-version-operator/internal/kube"
)

// Action is what an apply did.
type Action string

// The actions.
const (
	Created    Action = "created"
	Configured Action = "configured"
	Recreated  Action = "recreated"
	Unchanged  Action = "unchanged"
)

// Result is the outcome of a successful apply.
type Result struct {
	Action Action
	// Object is the object afterwards. It is whole unless it was create-only and existed.
	Object *kube.Object
	// Warnings are the API server's.
	Warnings []string
}

// DroppedFields reports whether the server left out fields that it does not know.
func (r Result) DroppedFields() bool {
	for _, warning := range r.Warnings {
		if strings.HasPrefix(warning, "unknown field ") {
			return true
		}
	}
	return false
}

// ErrTerminating means that the object is being deleted. It can be created
// again once it is gone.
var ErrTerminating = errors.New("the object is being deleted, and will be created again once it is gone")

// maxAttempts bounds the retries when others write the object at the same time.
const maxAttempts = 5

// Apply makes the live object match d.
//
// hint is the caller's idea of that object: whole, metadata only, or nil if it
// is thought absent. A wrong hint costs two requests and does no harm.
func Apply(ctx context.Context, client *kube.Client, d *Desired, hint *kube.Object) (Result, error) {
	var result Result
	ctx = kube.CollectWarnings(ctx, &result.Warnings)
	a := applier{client: client, Desired: d}
	live, err := hint, error(nil)
	if live != nil && (live.DeletionTimestamp != nil || !live.Whole() && d.policy.podSpec != nil) {
		live, err = client.Get(ctx, d.ref)
	}
	for attempt := 1; err == nil; attempt++ {
		result.Object, err = a.converge(ctx, live)
		if err == nil {
			result.Action = actionBetween(live, result.Object)
			for i, warning := range result.Warnings {
				result.Warnings[i] = d.redactText(warning)
			}
			return result, nil
		}
		if attempt < maxAttempts && isOutdated(err, live) {
			live, err = client.Get(ctx, d.ref)
		}
	}
	return Result{}, d.redact(err)
}

// isOutdated reports whether err means that the object is not in the state live.
func isOutdated(err error, live *kube.Object) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || live != nil && apierrors.IsNotFound(err)
}

func actionBetween(before, after *kube.Object) Action {
	switch {
	case before == nil:
		return Created
	case before.UID != after.UID:
		return Recreated
	case before.ResourceVersion != after.ResourceVersion:
		return Configured
	}
	return Unchanged
}

type applier struct {
	*Desired
	client *kube.Client
}

func (a applier) converge(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	switch {
	case live == nil:
		return a.create(ctx)
	case live.DeletionTimestamp != nil:
		return nil, ErrTerminating
	case a.createOnly:
		return live, nil
	case a.supersedes(live):
		return a.recreate(ctx, live)
	}
	updated, err := a.update(ctx, live)
	if isFieldError(err) {
		return a.resolveRefusal(ctx, live, err)
	}
	return updated, err
}

func (a applier) create(ctx context.Context) (*kube.Object, error) {
	created, err := a.write(ctx, nil)
	if err != nil || a.createOnly {
		return created, err
	}
	created, _, err = a.claimFields(ctx, created)
	return created, err
}

func (a applier) update(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	live, _, err := a.claimFields(ctx, live)
	if err != nil {
		return nil, err
	}
	// If someone wiped managedFields, it takes a write to learn what is not ours.
	for range 2 {
		if live, err = a.write(ctx, live); err != nil {
			return nil, err
		}
		var taken bool
		if live, taken, err = a.claimFields(ctx, live); err != nil || !taken {
			break
		}
	}
	return live, err
}

// claimFields stores [Desired.claim], and reports whether other managers lost fields.
func (a applier) claimFields(ctx context.Context, live *kube.Object) (*kube.Object, bool, error) {
	c, err := a.claim(live)
	if err != nil || !c.changed {
		return live, false, err
	}
	patch := tree{"metadata": tree{"resourceVersion": live.ResourceVersion, "managedFields": c.entries}}
	live, err = a.client.Patch(ctx, a.ref, patch)
	return live, c.taken, err
}

// write sends the manifest, on condition that the object is still in the state live.
func (a applier) write(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	body, err := a.body(live)
	if err != nil {
		return nil, err
	}
	written, err := a.send(ctx, body, live)
	if apierrors.IsInvalid(err) {
		if filled, ok := withZeroValues(body); ok {
			return a.send(ctx, filled, live)
		}
	}
	return written, err
}

// noVersion is a resource version that no object has, since etcd's first write
// gets 2. An apply that creates ignores the version in its body, so with this
// one it can create and never update. Unlike a create request, it is not held
// for two seconds when the CRD is new, and it records ownership as an apply.
const noVersion = "1"

func (a applier) send(ctx context.Context, body *unstructured.Unstructured, live *kube.Object) (*kube.Object, error) {
	body.SetResourceVersion(noVersion)
	if live != nil {
		body.SetResourceVersion(live.ResourceVersion)
	}
	written, err := a.client.Apply(ctx, a.ref, body.Object)
	body.SetResourceVersion("")
	switch {
	case live == nil && isUntypable(err):
		return a.client.Create(ctx, a.ref, body.Object)
	case live != nil && (isUntypable(err) || apierrors.IsInvalid(err)):
		return a.replace(ctx, body, live)
	}
	return written, err
}

// isUntypable reports whether the server could not fit a manifest to its
// schema, because of an unknown field or a repeated list key. It answers with
// a bare 500, so only the text tells.
func isUntypable(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Code == 500 && strings.Contains(status.ErrStatus.Message, "failed to create typed ")
}

// replace writes body with a plain update.
func (a applier) replace(ctx context.Context, body *unstructured.Unstructured, live *kube.Object) (*kube.Object, error) {
	whole := live
	if !live.Whole() {
		var err error
		if whole, err = a.client.Get(ctx, a.ref); err != nil {
			return nil, err
		}
		if whole == nil {
			return nil, apierrors.NewNotFound(a.ref.Resource.GroupResource(), a.ref.Name)
		}
	}
	content, err := a.policy.overlayOn(whole, body.Object)
	if err != nil {
		return nil, err
	}
	merged := unstructured.Unstructured{Object: content}
	merged.SetResourceVersion(live.ResourceVersion)
	return a.client.Update(ctx, a.ref, merged.Object)
}
