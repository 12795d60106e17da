package rehearse

import (
	"reflect"
	"testing"
	"time"

	"cvo.dev/cluster-version-operator/internal/clusterversion/timeline"
	"cvo.dev/cluster-version-operator/internal/release/updategraph"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// errorText returns the text of an error, or nothing for nil.
func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func TestAPhaseEndsWhenItCompletesStaysFailedOrTimesOut(t *testing.T) {
	const (
		delay   = 5 * time.Second
		timeout = time.Minute
	)
	tests := []struct {
		name       string
		state      phaseState
		reportFile string
		wantDone   bool
		wantErr    string
	}{
		{name: "under way", state: phaseState{unchangedFor: timeout, elapsed: timeout}},
		{name: "completed", state: phaseState{completed: true}, wantDone: true},
		{name: "completed late", state: phaseState{completed: true, elapsed: 2 * timeout}, wantDone: true},
		{name: "the result waits for the verdict", state: phaseState{completed: true, isPending: true}},
		{name: "a report waits for the timeline", state: phaseState{completed: true}, reportFile: "a.html"},
		{
			name:       "a report has its timeline",
			state:      phaseState{completed: true, timelineComplete: true},
			reportFile: "a.html",
			wantDone:   true,
		},
		{
			name:       "a report does not wait for ever",
			state:      phaseState{completed: true, unchangedFor: quietPeriod + time.Second},
			reportFile: "a.html",
			wantDone:   true,
		},
		{name: "a failure may still clear", state: phaseState{failure: "broken", unchangedFor: delay + quietPeriod}},
		{
			name:    "a failure that stays",
			state:   phaseState{failure: "broken", unchangedFor: delay + quietPeriod + time.Second},
			wantErr: "broken",
		},
		{
			name:    "a timeout gives the progress",
			state:   phaseState{message: "halfway", elapsed: 2 * timeout},
			wantErr: "it did not complete within 1m0s: halfway",
		},
		{
			name:    "a timeout prefers a failure",
			state:   phaseState{failure: "broken", message: "halfway", elapsed: 2 * timeout},
			wantErr: "it did not complete within 1m0s: broken",
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			done, err := tt.state.isDone(Options{Delay: delay, Timeout: timeout, ReportFile: tt.reportFile})
			if done != tt.wantDone || errorText(err) != tt.wantErr {
				t.Errorf("got %t and %q, want %t and %q", done, errorText(err), tt.wantDone, tt.wantErr)
			}
		})
	}
}

func TestAFaultMustNameAnObjectOfTheRelease(t *testing.T) {
	loaded := payloadtest.Load(t, "1.0.0", payloadtest.Files{
		"0000_10_dns_00.yaml": payloadtest.Operator("dns", "1"),
		"0000_10_web_00.yaml": payloadtest.Operator("web", "1") + payloadtest.Deployment("shop", "1"),
	})
	rel := &release{version: loaded.Version, selection: loaded.Select(payload.Filter{})}
	tests := []struct {
		name    string
		faults  Faults
		wantErr string
	}{
		{name: "no faults"},
		{name: "known operators", faults: Faults{Hang: []string{"dns"}, Degrade: []string{"web"}}},
		{name: "a workload", faults: Faults{Hang: []string{"shop", "deployment/shop"}}},
		{
			name:    "a workload of another kind",
			faults:  Faults{Hang: []string{"statefulset/shop"}},
			wantErr: `1.0.0 has no ClusterOperator or workload named "statefulset/shop"; it has: dns, web, shop`,
		},
		{
			name:    "a mistyped operator",
			faults:  Faults{Degrade: []string{"wbe"}},
			wantErr: `1.0.0 has no ClusterOperator named "wbe"; it has: dns, web`,
		},
		{
			name:    "the name of another kind",
			faults:  Faults{FailJob: []string{"dns"}},
			wantErr: `1.0.0 has no Job named "dns"; it has: none`,
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, err := tt.faults.resolve(rel)
			if got := errorText(err); got != tt.wantErr {
				t.Errorf("the error is %q, want %q", got, tt.wantErr)
			}
		})
	}
}

func TestOnlyAWaitForAFaultyObjectCountsAsAFailure(t *testing.T) {
	waits := []timeline.Wait{
		{Object: payload.ID{Group: "batch", Kind: "Job", Name: "dns"}, Message: "the Job"},
		{
			Object:  payload.ID{Group: "config.openshift.io", Kind: "ClusterOperator", Name: "dns"},
			Message: "the operator",
		},
	}
	loaded := payloadtest.Load(t, "1.0.0", payloadtest.Files{
		"a.yaml": payloadtest.Operator("dns", "1") + payloadtest.Operator("web", "1") + payloadtest.Job("dns", "1"),
	})
	tests := []struct {
		faults Faults
		want   string
	}{
		{faults: Faults{Hang: []string{"web"}}, want: ""},
		{faults: Faults{Hang: []string{"dns"}}, want: "the operator"},
		{faults: Faults{Hang: []string{"dns"}, FailJob: []string{"dns"}}, want: "the Job"},
	}
	for _, tt := range tests {
		resolved, err := tt.faults.resolve(&release{selection: loaded.Select(payload.Filter{})})
		if err != nil {
			t.Fatal(err)
		}
		if got := resolved.firstCausedWait(waits); got != tt.want {
			t.Errorf("with %+v the failure is %q, want %q", tt.faults, got, tt.want)
		}
	}
}

func TestTheUpdateGraphHasAnEdgeOnlyBetweenTwoVersions(t *testing.T) {
	first := &release{version: "1.0.0", image: "first"}
	firstNode := updategraph.Node{Version: "1.0.0", Payload: "first"}
	onlyFirst := updategraph.Graph{Nodes: []updategraph.Node{firstNode}, Edges: [][]int{}}
	tests := []struct {
		name     string
		releases []*release
		want     updategraph.Graph
	}{
		{name: "an install", releases: []*release{first}, want: onlyFirst},
		{name: "a rebuild", releases: []*release{first, {version: "1.0.0", image: "rebuilt"}}, want: onlyFirst},
		{
			name:     "an update",
			releases: []*release{first, {version: "1.1.0", image: "second"}},
			want: updategraph.Graph{
				Nodes: []updategraph.Node{firstNode, {Version: "1.1.0", Payload: "second"}},
				Edges: [][]int{{0, 1}},
			},
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := updateGraphOf(tt.releases); !reflect.DeepEqual(got, tt.want) {
				t.Errorf("got %+v, want %+v", got, tt.want)
			}
		})
	}
}

func TestPathsAreQuotedOnlyIfAShellNeedsIt(t *testing.T) {
	for word, want := range map[string]string{
		"/tmp/sandbox-1/kube_config.yaml": "/tmp/sandbox-1/kube_config.yaml",
		"/tmp/two words":                  "'/tmp/two words'",
		"/tmp/$HOME":                      "'/tmp/$HOME'",
		"/tmp/it's":                       `'/tmp/it'\''s'`,
	} {
		if got := shellQuote(word); got != want {
			t.Errorf("shellQuote(%q) = %s, want %s", word, got, want)
		}
	}
}
