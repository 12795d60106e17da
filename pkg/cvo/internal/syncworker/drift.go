package syncworker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/backoff"
	"cvo.dev/cluster-version-operator/internal/rollout/apply"
	"cvo.dev/cluster-version-operator/internal/rollout/change"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/internal/rollout/progress"
)

// drift is a difference between an object and the receipt of its last apply.
type drift struct {
	// deleted is true if the object is gone, or is being deleted.
	deleted bool
	// receipt describes the object as it was found, unless it was deleted.
	receipt apply.Receipt
	// manager is the field manager that made the change, or [backoff.UnknownManager].
	manager string
}

// repairDrift decides whether an object has drifted since it was applied, and if so puts it back. cached is the
// watch's copy, or nil.
func (o *objectSync) repairDrift(ctx context.Context, cached *kube.Object) (*progress.Problem, error) {
	applied := o.object.applied
	// This is the common case, and it costs no request.
	if applied.receipt.Covers(cached) || (o.step.CreateOnly() && change.Exists(cached)) {
		return nil, nil
	}
	// The object is queued again when the watch reports our own write.
	if o.object.confirmed && o.watch.IsBehind(applied.receipt.ResourceVersion) {
		return nil, nil
	}
	live, err := o.wholeCopy(ctx, cached)
	if err != nil {
		return nil, err
	}
	if !change.Exists(live) {
		return o.repairDeletion(ctx, live)
	}
	if cached == nil {
		o.watch.wakeLater()
	}
	if o.step.CreateOnly() {
		return nil, nil
	}

	desired, err := o.target.Desired()
	if err != nil {
		return nil, err
	}
	found, drifted, err := findDrift(desired, applied.receipt, live)
	if err != nil {
		return nil, err
	}
	if drifted {
		return o.repair(ctx, live, found)
	}
	// What changed is not ours to hold, such as the status.
	applied.receipt = applied.receipt.Renewed(found.receipt)
	return nil, o.observe(live)
}

// findDrift compares a whole object with the receipt of its last apply.
func findDrift(desired *apply.Desired, applied apply.Receipt, live *kube.Object) (found drift, drifted bool, _ error) {
	receipt, err := desired.Receipt(live)
	if err != nil {
		return drift{}, false, err
	}
	if receipt.Matches(applied) {
		return drift{receipt: receipt}, false, nil
	}
	return drift{receipt: receipt, manager: cmp.Or(desired.ChangedBy(live), backoff.UnknownManager)}, true, nil
}

// findDriftBeforeStart says what the first apply after a restart had to put back. No receipt fits the object then, so
// only a deletion, or another field manager's mark on one of our fields, shows drift. before is the copy from before
// the apply, or nil if there was none at hand.
func findDriftBeforeStart(desired *apply.Desired, before *kube.Object, action change.Action) (drift, bool) {
	if action == change.Created {
		return drift{deleted: true, manager: backoff.UnknownManager}, true
	}
	if action == change.Unchanged || before == nil {
		return drift{}, false
	}
	manager := desired.ChangedBy(before)
	return drift{manager: manager}, manager != ""
}

// wholeCopy returns a whole copy of the object that is no older than its last apply, or nil if it is absent. That the
// watch lacks an object proves nothing, because the watch also lacks one that has only lost its label.
func (o *objectSync) wholeCopy(ctx context.Context, cached *kube.Object) (*kube.Object, error) {
	if cached != nil && cached.Whole() && !cached.OlderThan(o.object.applied.receipt.ResourceVersion) {
		return cached, nil
	}
	return o.executor.Get(ctx, o.target)
}

// repairDeletion creates the object again, unless it is meant to be gone, as a Job that has expired is.
func (o *objectSync) repairDeletion(ctx context.Context, live *kube.Object) (*progress.Problem, error) {
	need, err := change.Decide(o.mode, o.step, change.Facts{Live: live, LastSeen: o.object.lastSeenOfApplied()})
	if err != nil {
		return nil, err
	}
	if need == change.Nothing {
		o.object.applied.observed = nil
		return nil, nil
	}
	if failure, err := o.awaitRerun(); err != nil || failure != nil {
		return failure, err
	}
	return o.repair(ctx, live, drift{deleted: true, manager: backoff.UnknownManager})
}

// repair applies the manifest over live, unless the object's repairs are being slowed down.
func (o *objectSync) repair(ctx context.Context, live *kube.Object, found drift) (*progress.Problem, error) {
	repairs := &o.object.repairs
	if allowedAt := repairs.NextAllowed(); allowedAt.After(time.Now()) {
		o.requeueBy(allowedAt)
		// The object stays wrong for now, and the walk still needs to know how it stands.
		return o.checkHealth(ctx)
	}
	problem, err := o.apply(ctx, live)
	if err != nil {
		return nil, err
	}
	// If the apply has left the object as it was found, the change was one that others may make.
	if !found.deleted && found.receipt.Matches(o.object.applied.receipt) {
		return problem, nil
	}

	o.recorder.driftRepaired(o.step.ID, found)
	repairs.Add(found.manager, time.Now())
	if repairs.Count == backoff.ImmediateRepairs {
		o.recorder.driftContested(o.conflictMessage())
	}
	return problem, nil
}

// recordDriftBeforeStart reports the drift that an object's first apply has repaired, if any.
func (o *objectSync) recordDriftBeforeStart(desired *apply.Desired, before *kube.Object, action change.Action) {
	// In the other modes, an object is expected to differ from its manifest.
	if o.assignment.startMode != plan.Reconciling {
		return
	}
	// The creation of an object that may be new is a repair only if a receipt shows that it has existed.
	_, hasReceipt := o.receipts.get(o.step.ID)
	if action == change.Created && o.assignment.mayBeNew(o.step.Manifest) && !hasReceipt {
		return
	}
	if found, drifted := findDriftBeforeStart(desired, before, action); drifted {
		o.recorder.driftRepaired(o.step.ID, found)
	}
}

// conflictProblem returns the problem of an object that another client keeps changing, or nil.
func (o *objectSync) conflictProblem() *progress.Problem {
	repairs := &o.object.repairs
	if !repairs.InConflict(time.Now()) {
		return nil
	}
	o.requeueBy(repairs.ResetsAt())
	return &progress.Problem{
		Object:  o.step.ID,
		Reason:  progress.ResourceConflict,
		Effect:  progress.BlocksNothing,
		Message: o.conflictMessage(),
	}
}

func (o *objectSync) conflictMessage() string {
	const format = "Could not update %s (%d of %d): %s keeps changing it; " +
		"stop that client, or list the object as unmanaged in spec.overrides"
	manager := backoff.DescribeManager(o.object.repairs.Manager)
	return fmt.Sprintf(format, o.step.ID, o.step.Index+1, o.assignment.selection.Len(), manager)
}
