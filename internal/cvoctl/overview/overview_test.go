package overview

import (
	"slices"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/clusterversion/timeline"
	"cvo.dev/cluster-version-operator/internal/rollout/progress"
)

// at returns the time that is some seconds into a test.
func at(seconds int) time.Time {
	return time.Unix(1e9+int64(seconds), 0)
}

func span(from, to int) progress.Span {
	return progress.Span{Started: at(from), Finished: at(to)}
}

// partialEntry returns an entry of the history whose image has the same name as its version.
func partialEntry(version string, started int) configv1.UpdateHistory {
	return configv1.UpdateHistory{
		Version:     version,
		Image:       version,
		State:       configv1.PartialUpdate,
		StartedTime: metav1.NewTime(at(started)),
	}
}

func completedEntry(version string, started, completed int) configv1.UpdateHistory {
	entry := partialEntry(version, started)
	entry.State = configv1.CompletedUpdate
	entry.CompletionTime = ptr.To(metav1.NewTime(at(completed)))
	return entry
}

// timelineUpdate returns the timeline's record of an entry of the history.
func timelineUpdate(entry configv1.UpdateHistory, runLevels progress.Spans) timeline.Update {
	return timeline.Update{Image: entry.Image, Started: entry.StartedTime, RunLevels: runLevels}
}

func snapshotWithHistory(history ...configv1.UpdateHistory) Snapshot {
	return Snapshot{ClusterVersion: &configv1.ClusterVersion{Status: configv1.ClusterVersionStatus{History: history}}}
}

func TestTheStateFollowsTheHistory(t *testing.T) {
	installed := completedEntry("1", 0, 10)
	partial := partialEntry("2", 20)
	paused := []status.Condition{{Type: status.Paused, Status: configv1.ConditionTrue}}
	tests := []struct {
		name       string
		history    []configv1.UpdateHistory
		conditions []status.Condition
		want       State
	}{
		{name: "no history", want: Waiting},
		{name: "the first release", history: []configv1.UpdateHistory{partial}, want: Installing},
		{name: "a second try", history: []configv1.UpdateHistory{partial, partialEntry("1", 0)}, want: Installing},
		{name: "an update", history: []configv1.UpdateHistory{partial, installed}, want: Updating},
		{name: "a pause", history: []configv1.UpdateHistory{partial, installed}, conditions: paused, want: Paused},
		{name: "nothing to pause", history: []configv1.UpdateHistory{installed}, conditions: paused, want: Completed},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			snapshot := snapshotWithHistory(tt.history...)
			snapshot.ClusterVersion.Status.Conditions = tt.conditions
			if got := Of(snapshot, at(30)).State; got != tt.want {
				t.Errorf("the state is %s, want %s", got, tt.want)
			}
		})
	}
}

func TestATimelineThatTrailsTheStatusIsIgnored(t *testing.T) {
	partial := partialEntry("2", 0)
	completed := completedEntry("2", 0, 10)
	tests := []struct {
		name          string
		entry         configv1.UpdateHistory
		timelineImage string
		timelineTotal int
		wantWaits     int
	}{
		{name: "both are under way", entry: partial, timelineImage: "2", timelineTotal: 5, wantWaits: 1},
		{name: "it has an earlier release", entry: partial, timelineImage: "1", timelineTotal: 5, wantWaits: 0},
		{name: "it misses the completion", entry: completed, timelineImage: "2", timelineTotal: 5, wantWaits: 0},
		{name: "both have completed", entry: completed, timelineImage: "2", timelineTotal: 0, wantWaits: 1},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			snapshot := snapshotWithHistory(tt.entry)
			snapshot.Timeline.Present = timeline.Present{
				Image: tt.timelineImage,
				Total: tt.timelineTotal,
				Waits: []timeline.Wait{{Message: "not ready"}},
			}
			if got := len(Of(snapshot, at(30)).Waits); got != tt.wantWaits {
				t.Errorf("there are %d waits, want %d", got, tt.wantWaits)
			}
		})
	}
}

func TestAnExpiredLeaseIsLoggedOnce(t *testing.T) {
	snapshot := snapshotWithHistory(completedEntry("1", 0, 10))
	snapshot.Lease = &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{
		HolderIdentity:       ptr.To("a"),
		RenewTime:            ptr.To(metav1.NewMicroTime(at(100))),
		LeaseDurationSeconds: ptr.To[int32](60),
	}}
	var log ChangeLog
	var counts []int
	for _, now := range []int{150, 170, 180} {
		counts = append(counts, len(log.NewLines(Of(snapshot, at(now)))))
	}
	if want := []int{0, 1, 0}; !slices.Equal(counts, want) {
		t.Errorf("the numbers of new lines are %v, want %v", counts, want)
	}
}

func TestAReleasedLeaseIsNoticedOnlyIfNoOperatorTakesOver(t *testing.T) {
	snapshot := snapshotWithHistory(completedEntry("1", 0, 10))
	snapshot.Lease = &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{
		RenewTime: ptr.To(metav1.NewMicroTime(at(100))),
	}}
	for now, want := range map[int]int{130: 0, 170: 1} {
		if notices := Of(snapshot, at(now)).Notices; len(notices) != want {
			t.Errorf("at %d s, the notices are %q, want %d", now, notices, want)
		}
	}
}
