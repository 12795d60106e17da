package lint

import (
	"fmt"
	"slices"

	configv1 "github.com/openshift/api/config/v1"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/release/signature"
	"cvo.dev/cluster-version-operator/internal/rollout/lockout"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// checkForwardReferences finds the objects that an update reaches before it has created their Namespace or CRD.
func (l *linter) checkForwardReferences() {
	exists := l.existingPrerequisites()
	providers := plan.Providers(l.steps)
	for _, step := range plan.Steps(l.plan) {
		// A step that runs hooks has the prerequisites of each.
		reported := map[plan.Prerequisite]bool{}
		for _, required := range step.Prerequisites() {
			provider, provided := providers[required]
			// An optional object can do without its kind, but not without its namespace.
			canDoWithout := step.Optional() && required.Namespace == ""
			if provided && !exists[required] && !step.WaitsFor(provider) && !canDoWithout && !reported[required] {
				reported[required] = true
				l.reportForwardReference(step, required, provider)
			}
		}
	}
}

// existingPrerequisites returns the namespaces and kinds that a cluster at the old release has. Those are what that
// release provides, and also what it needs, whoever created them.
func (l *linter) existingPrerequisites() map[plan.Prerequisite]bool {
	exists := map[plan.Prerequisite]bool{}
	for _, m := range l.Old.Select(l.filter()).Managed {
		if provided, ok := plan.Provides(m); ok {
			exists[provided] = true
		}
		if m.Optional() {
			continue
		}
		for _, required := range plan.Requires(m) {
			exists[required] = true
		}
	}
	return exists
}

func (l *linter) reportForwardReference(step plan.Step, required plan.Prerequisite, provider plan.Step) {
	severity := Warning
	outcome := "fails until that has been applied beside it"
	if provider.WaitsFor(step) {
		severity = Error
		outcome = "never gets past it"
	}
	l.report(at(step.Manifest), Finding{
		Rule:     "forward-reference",
		Severity: severity,
		Message: fmt.Sprintf("does not come after its new %s (%s), so the update from %s %s",
			required, provider.Place(), l.Old.Version, outcome),
		Fix: "Move that to an earlier run level, or to an earlier file of this component.",
	})
}

func (l *linter) checkLockout() {
	if found := lockout.Find(l.Old.Select(l.filter()).Managed, l.selection.Managed); found != nil {
		l.report(at(found.Manifest), Finding{
			Rule:     "lockout",
			Severity: Error,
			Message:  found.Cause + ", which would leave the operator without its rights",
			Fix:      "Give the operator its rights with a binding of a new name, earlier in the release.",
		})
	}
}

// checkChanges compares each object of the old release with what becomes of it.
func (l *linter) checkChanges() {
	selected := map[payload.ID]*payload.Manifest{}
	for _, step := range l.steps {
		selected[step.ID] = step.Manifest
	}
	inRelease := map[payload.ID]bool{}
	for _, m := range l.release.Manifests {
		inRelease[m.ID] = true
	}
	// A plan for reconciling has only the last manifest of each object, which is the one that the cluster is at.
	for _, step := range plan.Steps(plan.New(plan.Reconciling, l.Old.Select(l.filter()).Managed)) {
		old := step.Manifest
		if old.Tombstone() {
			continue
		}
		if next := selected[old.ID]; next != nil {
			l.checkChange(old, next)
		} else if old.ID != signature.BuiltKeysID(install.Namespace) {
			l.reportVanished(old, inRelease[old.ID])
		}
	}
}

// checkChange compares the manifests of one object in the old release and in the next.
func (l *linter) checkChange(old, next *payload.Manifest) {
	if next.Tombstone() || next.CreateOnly() {
		return
	}
	l.checkImmutableFields(old, next)
	if next.ID.GroupKind() == kinds.CustomResourceDefinition {
		l.checkCRDVersions(old, next)
	}
	if plan.IsGate(next) {
		l.checkStaleGate(old, next)
	}
}

// reportVanished reports an object that the release neither keeps nor deletes. forOtherClusters is true if the release
// still has it for another profile or feature set.
func (l *linter) reportVanished(old *payload.Manifest, forOtherClusters bool) {
	fix := `Keep its manifest for one release with the annotation ` + payload.DeleteAnnotation + `: "true"`
	canBePruned := !kinds.HoldsData(old.ID.GroupKind()) && !old.CreateOnly() && !forOtherClusters
	if canBePruned {
		fix += ", or rely on pruning"
	}
	l.findings = append(l.findings, Finding{
		Rule:     "vanished",
		Severity: Warning,
		File:     old.File,
		InOld:    true,
		Line:     old.Line,
		Message: fmt.Sprintf("%s is in %s, and neither kept nor deleted by %s, so it stays on updated clusters",
			old.ID, l.Old.Version, l.release.Version),
		Fix: fix + ".",
	})
}

// checkStaleGate finds a ClusterOperator that is already at its expected versions when the update begins.
func (l *linter) checkStaleGate(old, next *payload.Manifest) {
	if l.Old.Version == l.release.Version {
		return
	}
	var before, after configv1.ClusterOperator
	if old.Decode(&before) != nil || next.Decode(&after) != nil {
		return
	}
	if len(after.Status.Versions) > 0 && slices.Equal(before.Status.Versions, after.Status.Versions) {
		l.report(at(next, "status", "versions"), Finding{
			Rule:     "stale-gate",
			Severity: Warning,
			Message:  "expects the same versions as in " + l.Old.Version + ", so the update does not wait for it",
			Fix:      "Expect the release's version.",
		})
	}
}
