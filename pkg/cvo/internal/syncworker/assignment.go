package syncworker

import (
	"cmp"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"cvo.dev/cluster-version-operator/internal/clusterversion/clusterstate"
	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/rollout/health"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// assignment is what one worker applies. It never changes: other manifests need another worker.
type assignment struct {
	// release is rendered with the settings in force.
	release   *payload.Release
	selection payload.Selection
	// settled holds the manifests that a rollout of other settings leaves as they are.
	settled plan.Settled
	// confidential lists what comes from Secrets, in the manifests and in the objects that they replace.
	confidential []string
	// isOwn is true if the release is the one that this operator came with.
	isOwn bool
	// eventSubject is the ClusterVersion.
	eventSubject metav1.OwnerReference
	// startMode is the one that the worker starts in.
	startMode plan.Mode
	// rollback is set if the worker starts by taking the cluster back from a later release.
	rollback *plan.Rollback
	// optedOut lists the objects that the release exempts from their health check.
	optedOut []payload.ID
	// wasUnmanaged holds the objects that the assignment before this one left alone.
	wasUnmanaged sets.Set[payload.ID]
	// mayFollowOverrides is true if an override may have been lifted while no operator ran. Nothing says which one.
	mayFollowOverrides bool
}

// isOf reports whether the assignment is of a release, whatever the settings that the two are rendered with.
func (a *assignment) isOf(release *payload.Release) bool {
	return a.release.Unrendered() == release.Unrendered()
}

func (a *assignment) plan() *plan.Plan {
	if a.rollback != nil {
		return plan.NewRollback(a.selection.Managed)
	}
	return plan.New(a.startMode, a.selection.Managed)
}

// mayBeNew reports whether an object can have been absent all along, although the release has completed. An optional
// one is first created when its kind appears, and an unmanaged one when its override is lifted.
func (a *assignment) mayBeNew(manifest *payload.Manifest) bool {
	return manifest.Optional() || a.wasUnmanaged.Has(manifest.ID) || a.mayFollowOverrides
}

// completionMessage claims no more than has been checked.
func (a *assignment) completionMessage() string {
	if a.release.Requires(payload.Health) && len(a.optedOut) == 0 {
		return "Every manifest is applied and healthy"
	}
	return "Every manifest is applied"
}

func optedOut(manifests []*payload.Manifest) []payload.ID {
	var ids []payload.ID
	for _, m := range manifests {
		if health.IsOptedOut(m) && !m.Tombstone() && !m.IsHook() {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// assigner works out which assignment a cluster needs. It does no I/O. The zero value has no assignment.
type assigner struct {
	current *assignment
	// filter is the latest filter that is known to select the current assignment's manifests.
	filter payload.Filter
	// selected is what that filter selects. After a rollback, the assignment has less.
	selected payload.Selection
}

// assign makes the current assignment that of target under filter. It keeps the same one if the manifests are the
// same. walkComplete says whether the current assignment's worker has completed it.
func (a *assigner) assign(cv *configv1.ClusterVersion, target Target, filter payload.Filter, walkComplete bool) {
	release := target.Release
	subject := clusterstate.OwnerReference(cv)
	sameRelease := a.current != nil && a.current.isOf(release) && a.current.eventSubject == subject
	sameSettings := sameRelease && a.current.release == release
	if sameSettings && equality.Semantic.DeepEqual(a.filter, filter) {
		return
	}
	selection := release.Select(filter)
	if sameSettings && sameManifests(a.selected, selection) {
		a.filter = filter
		return
	}

	situation := clusterstate.Situation(cv.Status.History, release.Release)
	filterBefore := filter
	switch {
	case sameRelease:
		wasInterrupted := a.current.startMode == plan.Updating && !walkComplete
		situation.AddsComponents = wasInterrupted || addsComponents(release, a.filter, filter)
		filterBefore = a.filter
	case a.current == nil:
		situation.AddsComponents = addsComponentsAtStart(cv, release, filter)
	}
	var settled plan.Settled
	confidential := release.Confidential()
	if a.current != nil {
		confidential = append(confidential, a.current.release.Confidential()...)
	}
	if situation.AtRelease && target.Baseline != nil {
		situation.ChangesSettings = true
		settled = plan.FindSettled(target.Baseline.Select(filterBefore).Managed, selection.Managed)
		confidential = append(confidential, target.Baseline.Confidential()...)
	}
	wasUnmanaged := sets.New[payload.ID]()
	for _, manifest := range a.selected.Unmanaged {
		wasUnmanaged.Insert(manifest.ID)
	}
	a.selected = selection
	var rollback *plan.Rollback
	if target.Rollback != nil {
		alreadyApplied := selection.Managed
		if situation.ChangesRelease() {
			rollback = target.Rollback
		} else {
			alreadyApplied = cmp.Or(target.Baseline, release).Select(filterBefore).Managed
		}
		selection = plan.SelectForRollback(selection, alreadyApplied)
	}
	mayFollowOverrides := a.current == nil && mayHaveLostOverrides(cv)
	a.current = &assignment{
		rollback:           rollback,
		release:            release,
		isOwn:              target.IsOwn,
		confidential:       confidential,
		settled:            settled,
		selection:          selection,
		eventSubject:       subject,
		startMode:          situation.Mode(),
		optedOut:           optedOut(selection.Managed),
		wasUnmanaged:       wasUnmanaged,
		mayFollowOverrides: mayFollowOverrides,
	}
	a.filter = filter
}

func sameManifests(a, b payload.Selection) bool {
	return a.Hash == b.Hash && slices.Equal(a.Managed, b.Managed)
}

// addsComponents reports whether the filter after selects manifests that the filter before did not. An object whose
// override has been lifted does not count: it has been running all along.
func addsComponents(release *payload.Release, before, after payload.Filter) bool {
	before.Overrides = after.Overrides
	selectedBefore := sets.New(release.Select(before).Managed...)
	return !selectedBefore.HasAll(release.Select(after).Managed...)
}

// addsComponentsAtStart reports whether components were being added when the last process ended, or have been asked
// for since. Status is all that is left of that process.
func addsComponentsAtStart(cv *configv1.ClusterVersion, release *payload.Release, filter payload.Filter) bool {
	if status.Find(cv.Status.Conditions, configv1.OperatorProgressing).Status == configv1.ConditionTrue {
		return true
	}
	if cv.Status.ObservedGeneration == cv.Generation {
		return false
	}
	recorded := filter
	recorded.Capabilities = &cv.Status.Capabilities
	return addsComponents(release, recorded, filter)
}

// mayHaveLostOverrides reports whether the status may be that of an earlier spec with an override. Upgradeable is False
// while there is one.
func mayHaveLostOverrides(cv *configv1.ClusterVersion) bool {
	upgradeable := status.Find(cv.Status.Conditions, configv1.OperatorUpgradeable)
	return cv.Status.ObservedGeneration != cv.Generation && upgradeable.Status == configv1.ConditionFalse
}
