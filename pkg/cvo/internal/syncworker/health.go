package syncworker

import (
	"cmp"
	"context"
	"time"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/change"
	"cvo.dev/cluster-version-operator/internal/rollout/health"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/internal/rollout/progress"
)

// checkHealth returns the problem, if any, of an object whose manifest has been applied. Package health has the rules,
// among them that a Job is never waited for at install.
func (o *objectSync) checkHealth(ctx context.Context) (*progress.Problem, error) {
	isChecked := health.IsChecked(o.step.Manifest) && (!o.rehearsal || !health.NeedsController(o.step.Manifest))
	if !isChecked {
		return o.conflictProblem(), nil
	}
	if err := o.refreshObserved(ctx); err != nil {
		return nil, err
	}
	applied := o.object.applied
	if applied.observed == nil {
		return o.conflictProblem(), nil
	}
	if applied.crd.phase == health.CRDNamesAccepted {
		if err := o.nudgeIfStuck(ctx); err != nil {
			return nil, err
		}
	}

	problem, err := o.judgeWithPods(ctx)
	o.waitWhileOthersAdvance(problem)
	// A conflict blocks nothing, and so must not hide a problem that does.
	return cmp.Or(problem, o.conflictProblem()), err
}

// judgeWithPods judges the object by its own status first, and reads its pods only if that leaves a doubt.
func (o *objectSync) judgeWithPods(ctx context.Context) (*progress.Problem, error) {
	state := &o.object.applied.diagnosis
	problem, err := o.judge(health.Findings{})
	looksReady := problem == nil
	if err == nil && !looksReady {
		problem, err = o.judge(o.diagnose(ctx))
	}
	if err != nil || problem != nil {
		state.settled = false
		return problem, err
	}

	settled, err := o.isSettled(ctx)
	if err != nil {
		return nil, err
	}
	if !settled {
		// The cause of an earlier crash stands until the pods have outlasted it.
		findings := state.findings
		findings.Unsettled = true
		return o.judge(findings)
	}
	if looksReady {
		*state = diagnosisState{settled: state.settled}
	}
	return nil, nil
}

// judge returns the problem, if any, of the object as it was last observed.
func (o *objectSync) judge(findings health.Findings) (*progress.Problem, error) {
	problem, err := health.CheckWith(o.mode, *o.step, o.object.applied.observed, findings)
	if err != nil {
		return nil, change.Invalid(o.step.Manifest, err)
	}
	if problem != nil {
		return problem, nil
	}
	problem, err = o.awaitHandover()
	if problem != nil {
		health.AddCause(problem, findings)
	}
	return problem, err
}

// refreshObserved takes in a newer status from the watch. Only a copy that still matches the manifest counts, so the
// status of an earlier spec, or of one that has drifted, never lets a step pass.
func (o *objectSync) refreshObserved(ctx context.Context) error {
	applied := o.object.applied
	// A CRD stays established, and reading one can cost megabytes.
	if applied.crd.phase == health.CRDEstablished {
		return nil
	}
	if applied.observed == nil {
		return o.observeFirst(ctx)
	}
	live := o.cached()
	if !o.matchesManifest(live) || !applied.observed.OlderThan(live.ResourceVersion) {
		return nil
	}
	// In an update a run level waits for each CRD, and only a few are new.
	if o.mode == plan.Initializing && o.step.ID.GroupKind() == kinds.CustomResourceDefinition {
		if skipRead, err := o.consultDiscovery(ctx); err != nil || skipRead {
			return err
		}
	}
	if !live.Whole() {
		var err error
		live, err = o.executor.Get(ctx, o.target)
		if err != nil || !o.matchesManifest(live) {
			return err
		}
	}
	return o.observe(live)
}

// matchesManifest reports whether live is known to be as it was applied. A create-only object may be anything.
func (o *objectSync) matchesManifest(live *kube.Object) bool {
	return o.object.applied.receipt.Covers(live) || (o.step.CreateOnly() && change.Exists(live))
}

// observeFirst reads an object that no apply has returned whole. It is create-only, or an earlier worker applied it for
// a release in which it had no check.
func (o *objectSync) observeFirst(ctx context.Context) error {
	// A Job that is not observed has expired.
	if o.step.ID.GroupKind() == kinds.Job {
		return nil
	}
	live, err := o.executor.Get(ctx, o.target)
	if err != nil || live == nil {
		return err
	}
	return o.observe(live)
}

// observe keeps what the health check needs of a whole object, if it has a check.
func (o *objectSync) observe(live *kube.Object) error {
	if !health.IsChecked(o.step.Manifest) {
		return nil
	}
	// Applying a create-only object that exists gives back no more than the watch had.
	if !live.Whole() {
		return nil
	}
	applied := o.object.applied
	if o.step.ID.GroupKind() != kinds.CustomResourceDefinition {
		applied.observed = live
		return nil
	}
	summary, phase, err := health.SummarizeCRD(live)
	if err != nil {
		return err
	}
	if phase > applied.crd.phase {
		o.crds.advanced(time.Now())
	}
	applied.observed = summary
	applied.crd.phase = phase
	return nil
}
