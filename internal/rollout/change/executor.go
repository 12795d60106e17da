package change

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/rollout/apply"
	"cvo.dev/cluster-version-operator/internal/rollout/inject"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
)

// Action is what a sync did to an object, or in a dry run what it would do.
type Action string

// The actions. Unchanged means that the manifest was applied and made no difference, and Skipped that nothing was
// written because the step needs [Nothing].
const (
	Created           = Action(apply.Created)
	Configured        = Action(apply.Configured)
	Recreated         = Action(apply.Recreated)
	Unchanged         = Action(apply.Unchanged)
	Deleted    Action = "deleted"
	Skipped    Action = "skipped"
)

// Result is the outcome of a sync that succeeded.
type Result struct {
	Action Action
	// Object is the object after a write. For Deleted and Skipped it is the object as it was found, or nil.
	Object *kube.Object
	// Warnings are the API server's.
	Warnings []string
	// DroppedFields is true if the API server left out fields of the manifest that it does not know.
	DroppedFields bool
	// Fields lists what would change. Only a dry run fills it in.
	Fields []Field
}

// Known is what the caller of [Executor.Sync] already knows about an object.
type Known struct {
	// Live is the object, or nil if it is thought to be absent. It may be only metadata, and out of date: a wrong copy
	// costs two requests and does no harm.
	Live *kube.Object
	// Fresh is true if Live is the whole object, or its absence, as the API server has just reported it.
	Fresh bool
	// LastSeen is as in [Facts].
	LastSeen *kube.Object
}

// Executor takes the steps of a release in one cluster. It is safe for concurrent use.
type Executor struct {
	client *kube.Client
	// namespace is the operator's. It has the copies of generated values.
	namespace string
}

// NewExecutor returns the executor of the operator in a namespace. With a client from [kube.Client.DryRun] it reports
// what it would do, and the API server stores nothing.
func NewExecutor(client *kube.Client, namespace string) *Executor {
	return &Executor{client: client, namespace: namespace}
}

// Locate finds out where the object of a step lives. A kind that is not served is no error here, because some steps
// can do without it.
func (e *Executor) Locate(ctx context.Context, step *plan.Step, injection inject.Config) (*Target, error) {
	locate := e.client.Locate
	if step.Tombstone() {
		// The version that the object was made in may have gone since, and any will do to delete it.
		locate = e.client.LocateAfresh
	}
	ref, err := locate(ctx, step.GroupVersionKind(), step.ID.Namespace, step.ID.Name)
	if err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	return &Target{Step: step, Ref: ref, NotServed: err, Injection: injection}, nil
}

// Get reads the whole object of a target. It returns nil if the object or its kind is absent.
func (e *Executor) Get(ctx context.Context, target *Target) (*kube.Object, error) {
	if !target.Served() {
		return nil, nil
	}
	return e.client.Get(ctx, target.Ref)
}

// Sync decides what a target needs, and does it. In a dry run, known must be fresh.
func (e *Executor) Sync(ctx context.Context, mode plan.Mode, target *Target, known Known) (Result, error) {
	facts := Facts{KindMissing: !target.Served(), Live: known.Live, LastSeen: known.LastSeen}
	need, err := Decide(mode, target.Step, facts)
	if err != nil {
		return Result{}, err
	}
	// A write finds out by itself if the caller's copy was wrong, but doing nothing would not. A watch misses an object
	// that has only lost its label, for example.
	if need == Nothing && !known.Fresh {
		known.Live, err = e.Get(ctx, target)
		if err != nil {
			return Result{}, err
		}
		known.Fresh = true
		return e.Sync(ctx, mode, target, known)
	}

	switch need {
	case Write:
		return e.write(ctx, target, known.Live)
	case Delete:
		klog.FromContext(ctx).V(2).Info("Deleting the object")
		if err := e.client.Delete(ctx, target.Ref, ""); err != nil {
			return Result{}, err
		}
		return Result{Action: Deleted, Object: known.Live}, nil
	default:
		return Result{Action: Skipped, Object: known.Live}, nil
	}
}

func (e *Executor) write(ctx context.Context, target *Target, live *kube.Object) (Result, error) {
	if !target.Served() {
		return Result{}, target.NotServed
	}
	desired, err := e.desiredForWrite(ctx, target)
	if err != nil {
		return Result{}, err
	}
	applied, err := apply.Apply(ctx, e.client, desired, live)
	if err != nil {
		return Result{}, err
	}
	result := resultOf(applied)
	if e.client.IsDryRun() {
		return withFields(result, target, live)
	}
	if result.Action == Created {
		e.copyRelatedObjects(ctx, target, result.Object)
	}
	return result, nil
}

func resultOf(applied apply.Result) Result {
	return Result{
		Action:        Action(applied.Action),
		Object:        applied.Object,
		Warnings:      applied.Warnings,
		DroppedFields: applied.DroppedFields(),
	}
}

// withFields completes the result of a dry run. A real write shows that it changed something by a new resource version.
// A dry run gets none, so the content has to tell.
func withFields(result Result, target *Target, before *kube.Object) (Result, error) {
	// Somebody may have created the object since it was found absent. There is then nothing to compare with either.
	if before == nil || result.Action == Created {
		result.Action = Created
		return result, nil
	}
	options := compareOptions{kind: target.Step.ID.GroupKind(), afterIsManifest: result.Action == Recreated}
	fields, err := compare(before, result.Object, options)
	if err != nil {
		return Result{}, err
	}
	result.Fields = fields
	switch {
	case result.Action == Recreated:
		return result, nil
	case len(fields) > 0:
		result.Action = Configured
	default:
		result.Action = Unchanged
	}
	return result, nil
}

// InvalidateDiscovery makes the next [Executor.Locate] of a step's kind ask the API server again.
func (e *Executor) InvalidateDiscovery(step *plan.Step) {
	e.client.InvalidateDiscovery(step.GroupVersionKind().GroupVersion())
}
