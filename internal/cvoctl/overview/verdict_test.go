package overview

import (
	"errors"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/pkg/api/v1alpha1"
)

func TestAClusterIsDoneOnlyIfNothingIsLeftToDo(t *testing.T) {
	// A condition that is put first hides the one of the same type.
	with := func(conditionType configv1.ClusterStatusConditionType, value configv1.ConditionStatus) func(*Snapshot) {
		return func(s *Snapshot) {
			conditions := &s.ClusterVersion.Status.Conditions
			*conditions = append([]status.Condition{{Type: conditionType, Status: value}}, *conditions...)
		}
	}
	withSettings := func(observedGeneration int64, conditions ...metav1.Condition) func(*Snapshot) {
		return func(s *Snapshot) {
			s.Settings = &v1alpha1.ClusterVersionSettings{}
			s.Settings.Generation = 2
			s.Settings.Status.ObservedGeneration = observedGeneration
			s.Settings.Status.Conditions = conditions
		}
	}
	releasedAt := func(seconds int) func(*Snapshot) {
		return func(s *Snapshot) { s.Lease.Spec.RenewTime = new(metav1.NewMicroTime(at(seconds))) }
	}
	ready := metav1.Condition{Type: v1alpha1.Ready, Status: metav1.ConditionTrue}
	unready := metav1.Condition{Type: v1alpha1.Ready, Status: metav1.ConditionFalse}
	stalled := func(reason v1alpha1.UpdatesReason) metav1.Condition {
		return metav1.Condition{Type: v1alpha1.Stalled, Status: metav1.ConditionTrue, Reason: string(reason)}
	}

	for name, test := range map[string]struct {
		change func(*Snapshot)
		want   Verdict
	}{
		"it has completed":                {change: func(*Snapshot) {}, want: Done},
		"its settings are ready":          {change: withSettings(2, ready), want: Done},
		"it is progressing":               {change: with(configv1.OperatorProgressing, configv1.ConditionTrue), want: Pending},
		"a request is being checked":      {change: with(status.ReleaseAccepted, configv1.ConditionUnknown), want: Pending},
		"a request has not been seen":     {change: func(s *Snapshot) { s.ClusterVersion.Generation++ }, want: Pending},
		"a target has not been seen":      {change: withSettings(1, ready), want: Pending},
		"a target is on its way":          {change: withSettings(2, unready), want: Pending},
		"its settings may not be read":    {change: func(s *Snapshot) { s.SettingsErr = errors.New("forbidden") }, want: Pending},
		"a request is refused":            {change: with(status.ReleaseAccepted, configv1.ConditionFalse), want: Refused},
		"a request is invalid":            {change: with(status.Invalid, configv1.ConditionTrue), want: Refused},
		"no path leads to the target":     {change: withSettings(2, unready, stalled(v1alpha1.UpdatesNoPath)), want: Refused},
		"the target has been rolled back": {change: withSettings(2, unready, stalled(v1alpha1.UpdatesRolledBack)), want: Failing},
		"it is failing":                   {change: with(status.Failing, configv1.ConditionTrue), want: Failing},
		"the operator has just stopped":   {change: releasedAt(10), want: Pending},
		"it stopped long ago":             {change: releasedAt(-100), want: Failing},
		"no operator runs":                {change: func(s *Snapshot) { s.Lease = nil }, want: Failing},
	} {
		snapshot := snapshotWithHistory(completedEntry("1.0.0", 0, 10))
		snapshot.Lease = &coordinationv1.Lease{}
		with(configv1.OperatorProgressing, configv1.ConditionFalse)(&snapshot)
		with(status.ReleaseAccepted, configv1.ConditionTrue)(&snapshot)
		test.change(&snapshot)
		if got, summary := judge(snapshot, at(20)); got != test.want {
			t.Errorf("%s: the verdict is %s (%s), and not %s", name, got, summary, test.want)
		}
	}
}
