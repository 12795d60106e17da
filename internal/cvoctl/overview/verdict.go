package overview

import (
	"cmp"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/pkg/api/v1alpha1"
)

// Verdict says whether a cluster is as it has been asked to be.
type Verdict string

const (
	// Done means that everything that has been asked for has completed.
	Done Verdict = "Done"
	// Pending means that something has yet to, and is expected to get there by itself.
	Pending Verdict = "Pending"
	// Refused means that a request, a target or the settings cannot go ahead.
	Refused Verdict = "Refused"
	// Failing means that the release is failing, that the way to the target has been rolled back, or that no operator runs.
	Failing Verdict = "Failing"
	// Unreachable means that the cluster could not be asked.
	Unreachable Verdict = "Unreachable"
)

// judge returns the verdict on a snapshot, and a sentence that explains it.
func judge(snapshot Snapshot, now time.Time) (Verdict, string) {
	cv := snapshot.ClusterVersion
	conditions := cv.Status.Conditions
	progressing := status.Find(conditions, configv1.OperatorProgressing)
	accepted := status.Find(conditions, status.ReleaseAccepted)
	invalid := status.Find(conditions, status.Invalid)
	settingsVerdict, settingsSummary := judgeSettings(snapshot)
	switch {
	case status.IsFailing(conditions):
		return Failing, status.Find(conditions, status.Failing).Message
	case cv.Status.ObservedGeneration == cv.Generation && accepted.Status == configv1.ConditionFalse:
		return Refused, accepted.Message
	case invalid.Status == configv1.ConditionTrue:
		return Refused, invalid.Message
	case settingsVerdict == Failing, settingsVerdict == Refused:
		return settingsVerdict, settingsSummary
	case stateOf(cv) != Completed, progressing.Status != configv1.ConditionFalse:
		return Pending, progressing.Message
	case isChangingHands(snapshot.Lease, now):
		return Pending, "The operator has stopped, and the next one has not started yet"
	case !snapshot.HasOperator(now):
		return Failing, "No operator is running"
	case accepted.Status != configv1.ConditionTrue:
		return Pending, accepted.Message
	case cv.Status.ObservedGeneration != cv.Generation:
		return Pending, "The operator has not seen the latest request yet"
	default:
		return settingsVerdict, cmp.Or(settingsSummary, snapshot.NextUpdate().Message, progressing.Message)
	}
}

// judgeSettings is [judge] for the settings alone. The sentence is empty if they are done.
func judgeSettings(snapshot Snapshot) (Verdict, string) {
	object := snapshot.Settings
	if snapshot.SettingsErr != nil {
		return Pending, "The settings may have a target, and cannot be read: " + snapshot.SettingsErr.Error()
	}
	if object == nil {
		if deleted := status.Find(
			snapshot.ClusterVersion.Status.Conditions,
			status.SettingsAccepted,
		); deleted.Type != "" {
			return Refused, deleted.Message
		}
		return Done, ""
	}
	ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.Ready)
	stalled := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.Stalled)
	switch {
	case ready == nil, object.Status.ObservedGeneration != object.Generation:
		return Pending, "The operator has not seen the latest settings yet"
	case stalled != nil && stalled.Reason == string(v1alpha1.UpdatesRolledBack):
		return Failing, stalled.Message
	case stalled != nil:
		return Refused, stalled.Message
	case ready.Status != metav1.ConditionTrue:
		return Pending, ready.Message
	default:
		return Done, ""
	}
}
