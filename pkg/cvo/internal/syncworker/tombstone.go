package syncworker

import (
	"context"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/rollout/apply"
	"cvo.dev/cluster-version-operator/internal/rollout/change"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
)

// syncTombstone syncs an object whose manifest asks for it to be deleted. The step does not wait for the object to go.
// The object is watched until it has, though, because an unfinished deletion blocks the next minor update.
func (o *objectSync) syncTombstone(ctx context.Context) error {
	obj := o.object
	obj.applied = nil
	obj.digest = apply.Digest{}
	o.receipts.forget(o.step.ID)
	finished := !o.isFirst() && !obj.deleting
	// An install has no earlier release, whose deletions could be unfinished.
	if finished || o.assignment.startMode == plan.Initializing {
		return nil
	}

	var err error
	o.target, err = o.executor.Locate(ctx, o.step, *o.injection)
	if err != nil {
		return err
	}
	live, err := o.deleteOnce(ctx)
	if err != nil {
		return err
	}
	obj.syncedStep = o.step
	obj.deleting = live != nil && live.DeletionTimestamp != nil
	if obj.deleting {
		o.watches.subscribe(obj, scopeFor(o.target, false), o.target.Ref.NamespacedName)
	}
	return nil
}

// deleteOnce returns the object as it is afterwards, or nil if it is gone. Only the step's first sync may delete it.
func (o *objectSync) deleteOnce(ctx context.Context) (*kube.Object, error) {
	if o.isFirst() {
		result, err := o.executor.Sync(ctx, o.mode, o.target, change.Known{})
		if err != nil || result.Action != change.Deleted {
			return result.Object, err
		}
	}
	return o.executor.Get(ctx, o.target)
}
