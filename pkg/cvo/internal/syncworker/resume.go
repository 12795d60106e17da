package syncworker

import (
	"context"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/apply"
	"cvo.dev/cluster-version-operator/internal/rollout/change"
	"cvo.dev/cluster-version-operator/internal/rollout/health"
	"cvo.dev/cluster-version-operator/internal/rollout/receipts"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// canUseReceipt reports whether a receipt can stand in for applying a manifest. A create-only object needs none. A
// receipt says nothing of the copy of a Secret's generated values, which each apply makes sure of.
func canUseReceipt(manifest *payload.Manifest) bool {
	return !manifest.CreateOnly() && !change.HasGeneratedKeys(manifest)
}

// isSameSchema reports whether a kind is known to have the fields that it had when a receipt was made. The versions are
// those of its CRD. A built-in kind changes only with Kubernetes, but nothing says when an aggregated API does.
func isSameSchema(group, then, now string) bool {
	return then == now && (now != "" || kinds.IsBuiltIn(group))
}

// resumeFromReceipt takes over the receipt that an earlier process has left, if that is for this very manifest and
// object. The object then counts as applied, and whatever has happened to it since is found as any drift is.
func (o *objectSync) resumeFromReceipt(ctx context.Context) error {
	entry, found := o.receipts.get(o.step.ID)
	if !found || !canUseReceipt(o.step.Manifest) {
		return nil
	}
	if entry.DroppedFields && !isSameSchema(o.step.ID.Group, entry.Schema, o.schemaVersion()) {
		return nil
	}
	// An install does not usually wait for the listing, but this object is most likely there.
	o.watch.awaitListing(ctx)
	if !o.isListed() {
		// The API server is slow to list. A read costs it less than a write, and shows who has changed the object.
		var err error
		if o.fetched, err = o.executor.Get(ctx, o.target); err != nil {
			return err
		}
	}
	live := o.bestCopy()
	// An object that has lost its label needs another watch, which only an apply starts.
	if live == nil || !apply.HasManagedLabel(live) {
		return nil
	}
	desired, err := o.target.Desired()
	if err != nil {
		return err
	}
	receipt, fits, err := desired.Unseal(entry.SealedReceipt, o.object.digest, live)
	if err != nil || !fits {
		return err
	}

	applied := &appliedState{receipt: receipt, droppedFields: entry.DroppedFields, schemaVersion: entry.Schema}
	if entry.Established && o.isStillEstablished(ctx) {
		applied.crd.phase = health.CRDEstablished
	}
	o.object.applied = applied
	if !receipt.Covers(live) {
		return nil
	}
	return o.observe(live)
}

// mustBeAppliedAgain reports whether the next process should apply an object even if nothing changes. Its autoscaler may
// be gone by then. Fields that were dropped just after its CRD had changed may have met the old schema.
func (o *object) mustBeAppliedAgain() bool {
	return o.applied.isAutoscaled || (o.applied.droppedFields && o.schemaChangedAt.Load() != nil)
}

// storeReceipt hands the receipt of an object that has been applied to the keeper, for the next process.
func (o *objectSync) storeReceipt() error {
	applied := o.object.applied
	if applied == nil || !canUseReceipt(o.step.Manifest) {
		return nil
	}
	if o.object.mustBeAppliedAgain() {
		o.receipts.forget(o.step.ID)
		return nil
	}
	sealed, err := applied.receipt.Seal(o.object.digest)
	if err != nil {
		return err
	}
	entry := receipts.Entry{
		SealedReceipt: sealed,
		Established:   applied.crd.phase == health.CRDEstablished,
		DroppedFields: applied.droppedFields,
		Schema:        applied.schemaVersion,
	}
	o.receipts.put(o.step.ID, entry, !applied.at.IsZero())
	return nil
}

// storePrecreatedReceipt stores the receipt of an object that was created early, so that its own step need not apply it.
func (o *objectSync) storePrecreatedReceipt(target *change.Target, created *kube.Object) error {
	desired, err := target.Desired()
	if err != nil {
		return err
	}
	digest, err := desired.Digest()
	if err != nil {
		return err
	}
	receipt, err := desired.Receipt(created)
	if err != nil {
		return err
	}
	sealed, err := receipt.Seal(digest)
	if err != nil {
		return err
	}
	o.receipts.put(target.Step.ID, receipts.Entry{SealedReceipt: sealed}, true)
	return nil
}

// schemaVersion identifies the state of the CRD of the object's kind. It is empty if the kind has none.
func (o *objectSync) schemaVersion() string {
	return o.apis.SchemaVersion(o.target.Ref.Resource.GroupResource())
}
