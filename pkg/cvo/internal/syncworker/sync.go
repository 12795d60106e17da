package syncworker

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/apply"
	"cvo.dev/cluster-version-operator/internal/rollout/change"
	"cvo.dev/cluster-version-operator/internal/rollout/inject"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/internal/rollout/progress"
)

// syncer syncs one object at a time. It is safe for concurrent use on different objects.
type syncer struct {
	assignment *assignment

	executor   executor
	recorder   recorder
	watches    *watches
	dependents *dependents
	apis       apis
	apiWaiters *apiWaiters
	discovery  discovery
	diagnoser  diagnoser
	receipts   *receiptKeeper
	// rehearsal is [Config.Rehearsal].
	rehearsal bool
	// operators holds a component's ClusterOperators under the index of its first step.
	operators map[int][]precreatedOperator
	crds      *crdProgress
}

// syncRequest asks for one sync of one object.
type syncRequest struct {
	object *object
	step   *plan.Step
	// mode is the worker's now. It differs from the assignment's startMode once the release is complete.
	mode      plan.Mode
	injection *inject.Config
}

// isFirst reports whether the step's one-time work is still to be done.
func (r syncRequest) isFirst() bool { return r.object.syncedStep != r.step }

// syncOutcome is how a sync ended, apart from any error.
type syncOutcome struct {
	// problem is what is still wrong with the object, or nil.
	problem *progress.Problem
	// requeueAt is when to sync the object again even if it does not change, or zero.
	requeueAt time.Time
}

// objectSync is one sync in progress. [objectSync.run] is its outline, and each of the files apis.go, resume.go,
// drift.go, health.go, diagnosis.go, rerun.go, tombstone.go, precreate.go, crd.go, establish.go and handover.go has
// one of its steps.
type objectSync struct {
	*syncer
	syncRequest
	target *change.Target
	// watch is the one that reports the object's changes.
	watch *sharedWatch
	// fetched is the object, if this sync has read it because the watch had not listed yet. It is nil otherwise.
	fetched   *kube.Object
	requeueAt time.Time
}

// sync brings an object in line with its step. If nothing has changed since the last sync, it makes no request.
func (s *syncer) sync(ctx context.Context, request syncRequest) (syncOutcome, error) {
	o := &objectSync{syncer: s, syncRequest: request}
	startedAt := time.Now()
	problem, err := o.run(ctx)
	o.followAPI(startedAt, err)
	if apierrors.IsNotFound(err) {
		// The kind may be gone, or be served in another way.
		s.executor.InvalidateDiscovery(request.step)
	}
	return syncOutcome{problem: problem, requeueAt: o.requeueAt}, err
}

func (o *objectSync) run(ctx context.Context) (*progress.Problem, error) {
	if o.isFirst() && o.mode != plan.Reconciling {
		o.precreateOperators(ctx)
	}
	if o.step.Tombstone() {
		return nil, o.syncTombstone(ctx)
	}

	var err error
	o.target, err = o.executor.Locate(ctx, o.step, *o.injection)
	if err != nil {
		return nil, err
	}
	if !o.target.Served() {
		return nil, o.doWithoutKind(ctx)
	}
	o.watch = o.startWatching(ctx, o.object, o.target)
	if err := o.noticeNewManifest(); err != nil {
		return nil, err
	}

	if o.object.applied == nil {
		if err := o.resumeFromReceipt(ctx); err != nil {
			return nil, err
		}
	}

	problem, err := o.converge(ctx)
	if err == nil && problem == nil && o.object.applied != nil {
		problem, err = o.checkHealth(ctx)
	}
	o.setHealthy(err == nil && problem == nil)
	if err != nil {
		return nil, err
	}
	return problem, o.storeReceipt()
}

// requeueBy asks for another sync no later than a given time.
func (o *objectSync) requeueBy(at time.Time) {
	if o.requeueAt.IsZero() || at.Before(o.requeueAt) {
		o.requeueAt = at
	}
}

// startWatching has obj queued on each change from now on.
func (o *objectSync) startWatching(ctx context.Context, obj *object, target *change.Target) *sharedWatch {
	lacksLabel := obj.applied != nil && obj.applied.lacksLabel
	watch := o.watches.subscribe(obj, scopeFor(target, lacksLabel), target.Ref.NamespacedName)
	// During an install an object is most likely absent, and need not wait for the listing to say so.
	if o.mode != plan.Initializing {
		watch.awaitListing(ctx)
	}
	return watch
}

// cached returns the watch's copy of the object, or nil if it has none.
func (o *objectSync) cached() *kube.Object {
	cached, _ := o.watch.Get(o.target.Ref.NamespacedName)
	return cached
}

// bestCopy returns the object as this sync has read it or else as the watch has it, or nil. It makes no request.
func (o *objectSync) bestCopy() *kube.Object {
	return cmp.Or(o.fetched, o.cached())
}

// isListed reports whether the watch has listed, so that it has the object if that exists.
func (o *objectSync) isListed() bool {
	_, listed := o.watch.Get(o.target.Ref.NamespacedName)
	return listed
}

// noticeNewManifest forgets what was applied if the step or the injection now gives another manifest.
func (o *objectSync) noticeNewManifest() error {
	obj := o.object
	if !o.isFirst() && obj.injection == o.injection {
		return nil
	}
	desired, err := o.target.Desired()
	if err != nil {
		return err
	}
	digest, err := desired.Digest()
	if err != nil {
		return err
	}
	if digest != obj.digest {
		obj.digest = digest
		obj.applied = nil
		obj.confirmed = false
	}
	obj.syncedStep = o.step
	obj.injection = o.injection
	obj.deleting = false
	return nil
}

// converge applies the manifest if it has not been, and otherwise repairs any drift.
func (o *objectSync) converge(ctx context.Context) (*progress.Problem, error) {
	if o.object.applied == nil {
		return o.apply(ctx, o.bestCopy())
	}
	if o.object.confirmed && !o.isListed() {
		// The watch's first listing will queue the object again.
		return nil, nil
	}
	problem, err := o.repairDrift(ctx, o.bestCopy())
	if err != nil || problem != nil {
		return problem, err
	}
	o.object.confirmed = true
	return o.catchUpWithSchema(ctx)
}

// apply writes the manifest, unless the step turns out to need nothing. live is the best copy at hand, or nil.
func (o *objectSync) apply(ctx context.Context, live *kube.Object) (*progress.Problem, error) {
	startedAt := time.Now()
	schemaVersion := o.schemaVersion()
	known := change.Known{Live: live, LastSeen: o.object.lastSeenOfApplied()}
	result, err := o.executor.Sync(ctx, o.mode, o.target, known)
	if err != nil || result.Action == change.Skipped {
		return nil, err
	}
	desired, err := o.target.Desired()
	if err != nil {
		return nil, err
	}

	klog.FromContext(ctx).V(2).Info("Applied the object", "action", result.Action)
	if o.object.applied == nil {
		o.recorder.serverWarnings(ctx, o.step.ID, result)
		o.recordDriftBeforeStart(desired, live, result.Action)
	}
	if live == nil {
		// The kind is evidently served, so a watch that is waiting for it can start.
		o.watch.Wake()
	}
	if result.Action == change.Configured && o.step.ID.GroupKind() == kinds.CustomResourceDefinition {
		o.dependents.schemaChanged(o.step.Manifest, time.Now())
	}

	applied, err := o.stateAfterApply(desired, result.Object)
	if err != nil {
		return nil, err
	}
	applied.at = startedAt
	applied.droppedFields = result.DroppedFields
	if result.DroppedFields {
		applied.schemaVersion = schemaVersion
	}
	o.object.applied = applied
	o.object.confirmed = true
	if !o.step.CreateOnly() && !apply.HasManagedLabel(result.Object) {
		o.object.applied.lacksLabel = true
		o.watch = o.startWatching(ctx, o.object, o.target)
	}
	if err := o.observe(result.Object); err != nil {
		return nil, err
	}
	return o.awaitSchema(), nil
}

// stateAfterApply describes an object that has just been applied. Of a create-only object, only its existence is held.
func (o *objectSync) stateAfterApply(desired *apply.Desired, live *kube.Object) (*appliedState, error) {
	if o.step.CreateOnly() {
		return &appliedState{receipt: apply.Receipt{UID: live.UID, ResourceVersion: live.ResourceVersion}}, nil
	}
	receipt, err := desired.Receipt(live)
	if err != nil {
		return nil, err
	}
	isAutoscaled, err := desired.HasOtherReplicas(live)
	return &appliedState{receipt: receipt, isAutoscaled: isAutoscaled}, err
}

// setHealthy notes how the sync went. When a Namespace or CRD turns healthy, the objects that need it are retried.
func (o *objectSync) setHealthy(healthy bool) {
	turnedHealthy := healthy && !o.object.healthy
	o.object.healthy = healthy
	if turnedHealthy {
		o.dependents.retryFailing(o.step.Manifest)
	}
}
