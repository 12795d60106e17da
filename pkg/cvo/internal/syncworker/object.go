package syncworker

import (
	"sync/atomic"
	"time"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/backoff"
	"cvo.dev/cluster-version-operator/internal/rollout/apply"
	"cvo.dev/cluster-version-operator/internal/rollout/inject"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
)

// object is what a worker knows about one object of the release. It is the item of the work queue.
//
// Any goroutine may use the atomic fields. The others belong to the goroutine that has taken the object from the queue,
// and the queue never hands it to two at once.
type object struct {
	// step is the latest step that the walk has started for the object, or nil. A release may define an object twice.
	step atomic.Pointer[plan.Step]
	// lastSeen is the latest whole copy from a watch, even if the object has been deleted since.
	lastSeen atomic.Pointer[kube.Object]
	// failing is true if the last sync ended in an error.
	failing atomic.Bool
	// schemaChangedAt is when the release last changed the CRD of the object's kind, or nil.
	schemaChangedAt atomic.Pointer[time.Time]

	// syncedStep is the step whose one-time work is done. While it differs from step, a sync is the step's first.
	syncedStep *plan.Step
	// digest identifies the manifest of syncedStep with injection in it.
	digest    apply.Digest
	injection *inject.Config
	// applied is nil until the manifest with that digest has been applied.
	applied *appliedState
	// confirmed is true once this worker has seen that the live object matches applied. It is false for what was
	// inherited from an earlier worker or process.
	confirmed bool
	// healthy is true if the last sync that got as far as the object found nothing wrong.
	healthy bool
	// deleting is true while the object of a tombstone is not gone yet.
	deleting bool
	repairs  backoff.Repairs
	// rerunDelay is how long after its removal a Job that has failed and expired is run again. It is zero at first.
	rerunDelay time.Duration
}

// appliedState is what is known of an object since its manifest was last applied.
type appliedState struct {
	// receipt describes the object as it was after the apply. Drift is a departure from it.
	receipt apply.Receipt
	// at is when the apply began. It is zero if that was in an earlier process.
	at time.Time
	// droppedFields is true if the API server did not know some of the manifest's fields.
	droppedFields bool
	// schemaVersion is what [objectSync.schemaVersion] was before such an apply.
	schemaVersion string
	// isAutoscaled is true if the apply kept an autoscaler's replicas.
	isAutoscaled bool
	// lacksLabel is true if the object came back without the label that it is watched by. A webhook may remove that.
	lacksLabel bool
	// observed is the latest copy for the health check. It is nil if the object has no check.
	observed  *kube.Object
	diagnosis diagnosisState

	// Each of these is used for one kind of object only.
	crd      crdState
	handover handoverState
	// expiredAt is when a Job that had failed was found to be gone, or zero.
	expiredAt time.Time
}

// inherit takes over what a stopped worker knew of the same object. If the manifest is the same, that saves the apply.
func (o *object) inherit(from *object) {
	o.digest = from.digest
	o.applied = from.applied
	o.lastSeen.Store(from.lastSeen.Load())
	o.schemaChangedAt.Store(from.schemaChangedAt.Load())
}

// sizeToApply returns the size of the object's manifest, or zero if that is known to be applied or is not due yet.
func (o *object) sizeToApply() int {
	step := o.step.Load()
	if step == nil || (o.applied != nil && o.syncedStep == step) {
		return 0
	}
	return step.Size()
}

// lastSeenOfApplied returns lastSeen, unless that is a copy of an object that was made from another manifest.
func (o *object) lastSeenOfApplied() *kube.Object {
	lastSeen := o.lastSeen.Load()
	if lastSeen == nil || o.applied == nil || o.applied.receipt.UID != lastSeen.UID {
		return nil
	}
	return lastSeen
}
