package overview

import (
	"strconv"
	"strings"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/clusterversion/timeline"
	"cvo.dev/cluster-version-operator/internal/cvoctl/screen"
	"cvo.dev/cluster-version-operator/internal/rollout/progress"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

func clusterOperator(name string, conditions ...status.Condition) *configv1.ClusterOperator {
	return &configv1.ClusterOperator{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     configv1.ClusterOperatorStatus{Conditions: conditions},
	}
}

// trueSince returns a condition that became true some seconds into the test.
func trueSince(conditionType configv1.ClusterStatusConditionType, seconds int) status.Condition {
	return status.Condition{
		Type:               conditionType,
		Status:             configv1.ConditionTrue,
		LastTransitionTime: metav1.NewTime(at(seconds)),
		Message:            "two\nlines",
	}
}

// tenRunLevels returns run levels of which three are done, two are under way and five are pending.
func tenRunLevels() []RunLevel {
	levels := make([]RunLevel, 10)
	for i := range levels {
		levels[i] = RunLevel{Name: strconv.Itoa(10 + i), Total: 1}
	}
	for i := range 3 {
		levels[i].Done = 1
		levels[i].Span = span(10*i, 10*i+10)
	}
	levels[3].Started = at(30)
	levels[4].Started = at(40)
	return levels
}

func TestAnOverviewPrintsTheMostUrgentPartsFirst(t *testing.T) {
	degraded := trueSince(configv1.OperatorDegraded, 0)
	jobID := payload.ID{Kind: "Job", Name: "migrate"}
	tests := []struct {
		name     string
		overview Overview
		want     string
	}{
		{
			name:     "a refused first release",
			overview: Overview{State: Waiting, Refusal: "unsigned"},
			want:     "The operator has not taken up a release yet\n\nRefused: unsigned\n",
		},
		{
			name: "an update, whose many run levels are grouped",
			overview: Overview{
				At:        at(60),
				State:     Updating,
				From:      "1",
				Version:   "2",
				Span:      progress.Span{Started: at(0)},
				Done:      3,
				Total:     10,
				Estimate:  &Estimate{RemainingSeconds: 30, Updates: 1},
				RunLevels: tenRunLevels(),
				Waits: []timeline.Wait{
					{Object: jobID, RunLevel: "13", Since: at(30), Message: "running"},
				},
				MoreWaits: 2,
			},
			want: `Updating from 1 to 2, started 60s ago
############----------------------------  30%  3 of 10 manifests
About 30s left, judging by 1 earlier update

Waiting for
  job "migrate", run level 13, for 30s
    running
  and 2 more

RUN LEVEL  STATE    MANIFESTS  TIME
10 to 12   done     3 of 3     30s
13         working  0 of 1     30s
14         working  0 of 1     20s
15 to 19   pending  0 of 5
`,
		},
		{
			name: "operators that need attention, with the problem that wins a tie",
			overview: Overview{
				At:      at(60),
				State:   Completed,
				Version: "1",
				Span:    span(0, 20),
				Operators: summarizeOperators([]*configv1.ClusterOperator{
					clusterOperator("a", trueSince(configv1.OperatorAvailable, 0)),
					clusterOperator("b"),
					clusterOperator("c", degraded, trueSince(configv1.OperatorProgressing, 0)),
					clusterOperator("d", degraded, trueSince(configv1.OperatorAvailable, 10)),
				}),
			},
			want: `Cluster version is 1, installed in 20s, 40s ago

OPERATOR  VERSION  HEALTH     LAST TRANSITION
c         -        Degraded   Degraded=True 60s ago: two lines
d         -        Degraded   Available=True 50s ago: two lines
b         -        Unknown    none
a         -        Available  Available=True 60s ago
`,
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var out strings.Builder
			tt.overview.Print(screen.New(&out))
			if out.String() != tt.want {
				t.Errorf("got:\n%s\nwant:\n%s", out.String(), tt.want)
			}
		})
	}
}

func TestAFailingUpdateHasNoEstimate(t *testing.T) {
	for failure, want := range map[string]bool{"": true, "the job has failed": false} {
		var out strings.Builder
		Overview{State: Updating, Failure: failure, Estimate: &Estimate{Updates: 4}}.PrintProgress(screen.New(&out))
		if got := strings.Contains(out.String(), "judging by 4 earlier updates"); got != want {
			t.Errorf("with the failure %q, got:\n%s", failure, out.String())
		}
	}
}
