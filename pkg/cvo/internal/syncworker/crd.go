package syncworker

// This file works around two ways in which the API server lags behind a write to a CRD.

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"cvo.dev/cluster-version-operator/internal/rollout/health"
	"cvo.dev/cluster-version-operator/internal/rollout/progress"
)

// schemaLag is how long the API server may go on using a CRD's old schema. Nothing in the API says when it has
// switched, and until then it drops the fields of a custom resource that only the new schema has.
const schemaLag = time.Second

// reapplyAt returns when to apply again an object that lost fields to a schema which may have been the old one. It
// returns zero if there is no need.
func (o *object) reapplyAt() time.Time {
	changedAt := o.schemaChangedAt.Load()
	if o.applied == nil || !o.applied.droppedFields || changedAt == nil {
		return time.Time{}
	}
	settledAt := changedAt.Add(schemaLag)
	if !o.applied.at.Before(settledAt) {
		return time.Time{}
	}
	return settledAt
}

// awaitSchema returns a problem, and so blocks the step, while the object is due to be applied again.
func (o *objectSync) awaitSchema() *progress.Problem {
	reapplyAt := o.object.reapplyAt()
	if reapplyAt.IsZero() {
		return nil
	}
	o.requeueBy(reapplyAt)
	return &progress.Problem{
		Object:   o.step.ID,
		Reason:   progress.CRDNotEstablished,
		Patience: progress.Forever,
		Message:  fmt.Sprintf("%s has fields that may need the new schema of its kind", o.step.ID),
	}
}

// catchUpWithSchema applies the object again once the new schema of its kind must be in use.
func (o *objectSync) catchUpWithSchema(ctx context.Context) (*progress.Problem, error) {
	if reapplyAt := o.object.reapplyAt(); !reapplyAt.IsZero() && !time.Now().Before(reapplyAt) {
		return o.apply(ctx, o.cached())
	}
	return o.awaitSchema(), nil
}

const (
	// establishLag is a little more than a highly available control plane takes to establish a CRD.
	establishLag = 6 * time.Second
	// nudgeInterval is the least time between two nudges of one CRD.
	nudgeInterval = time.Minute
)

// crdState is how far the API server has got with one CRD.
type crdState struct {
	phase health.CRDPhase
	// discoveryDeadline is the earliest time to stop waiting for discovery to list the CRD, or zero.
	discoveryDeadline time.Time
	// nudgeAt is when to nudge the CRD if it is still not established.
	nudgeAt time.Time
}

// crdProgress remembers when any CRD last came closer to being established. It is safe for concurrent use.
type crdProgress struct {
	advancedAt atomic.Pointer[time.Time]
}

func newCRDProgress(now time.Time) *crdProgress {
	p := &crdProgress{}
	p.advanced(now)
	return p
}

func (p *crdProgress) advanced(now time.Time) { p.advancedAt.Store(&now) }

// idleFor returns how long ago a CRD last advanced.
func (p *crdProgress) idleFor() time.Duration { return time.Since(*p.advancedAt.Load()) }

// stuckAt returns when a CRD that is not established counts as stuck. While other CRDs advance, the API server is only
// working through its queue.
func (p *crdProgress) stuckAt() time.Time { return p.advancedAt.Load().Add(establishLag) }

// waitWhileOthersAdvance keeps a CRD that is not established from counting as a failure, for as long as it is not stuck.
// problem may be nil.
func (o *objectSync) waitWhileOthersAdvance(problem *progress.Problem) {
	// A clash of names has no patience.
	if problem == nil || problem.Reason != progress.CRDNotEstablished || problem.Patience == 0 {
		return
	}
	if stuckAt := o.crds.stuckAt(); time.Now().Before(stuckAt) {
		problem.Patience = progress.Forever
		o.requeueBy(stuckAt)
	}
}

// nudgeIfStuck causes an update event for a CRD whose names are accepted and that stays unestablished.
//
// The API server establishes a CRD only on an update event. If it is killed in the middle of that, the CRD waits five
// minutes for a resync. See updateCustomResourceDefinition in k8s.io/apiextensions-apiserver.
func (o *objectSync) nudgeIfStuck(ctx context.Context) error {
	applied := o.object.applied
	if stuckAt := o.crds.stuckAt(); stuckAt.After(applied.crd.nudgeAt) {
		applied.crd.nudgeAt = stuckAt
	}
	if time.Now().Before(applied.crd.nudgeAt) {
		o.requeueBy(applied.crd.nudgeAt)
		return nil
	}
	if err := o.executor.Nudge(ctx, o.target); err != nil {
		return err
	}
	applied.crd.nudgeAt = time.Now().Add(nudgeInterval)
	return nil
}
