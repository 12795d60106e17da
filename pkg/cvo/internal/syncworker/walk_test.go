package syncworker

import (
	"testing"
	"time"

	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/internal/rollout/progress"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// walkOf returns the walk of an update, and its steps in payload order.
func walkOf(t *testing.T, manifests files) (*walk, []readyStep) {
	release := payloadtest.Load(t, "1.0.0", manifests)
	graph := plan.New(plan.Updating, release.Manifests)
	var steps []readyStep
	for _, step := range plan.Steps(graph) {
		steps = append(steps, readyStep{step: &step, passed: make(chan struct{})})
	}
	return newWalk(plan.Updating, release.Manifests, graph, limit{}), steps
}

func (r readyStep) healthy() syncResult { return syncResult{step: r.step} }

func (r readyStep) withProblem(effect progress.Effect) syncResult {
	return syncResult{step: r.step, problem: &progress.Problem{Effect: effect}}
}

func TestWhatAProblemHoldsBack(t *testing.T) {
	for name, test := range map[string]struct {
		result   func(readyStep) syncResult
		passes   bool
		complete bool
	}{
		"no problem": {result: readyStep.healthy, passes: true, complete: true},
		"one that blocks later steps": {
			result: func(r readyStep) syncResult { return r.withProblem(progress.BlocksDependents) },
		},
		"one that blocks nothing": {
			result:   func(r readyStep) syncResult { return r.withProblem(progress.BlocksNothing) },
			passes:   true,
			complete: true,
		},
		"one that blocks only completion": {
			result: func(r readyStep) syncResult { return r.withProblem(progress.BlocksCompletion) },
			passes: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, steps := walkOf(t, files{"app.yaml": payloadtest.ConfigMap("app", "1")})
			w.addReady(steps[0])
			w.startSteps(epoch)
			if w.report().Idle {
				t.Error("the walk is idle before the step has been synced")
			}
			completed := w.record(test.result(steps[0]), epoch)
			if report := w.report(); report.AllPassed != test.passes || completed != test.complete || !report.Idle {
				t.Errorf("completed is %t, and the report is %+v", completed, report)
			}
			if allAreDone := w.report().Done == 1; allAreDone != completed {
				t.Errorf("completed is %t, and %d of 1 are done", completed, w.report().Done)
			}
		})
	}
}

func TestLaterStagesWaitWhileAnEarlierOneHasTurnedBad(t *testing.T) {
	w, steps := walkOf(t, twoLevels("1"))
	first, second := steps[0], steps[1]
	w.addReady(first)
	w.startSteps(epoch)
	w.record(first.healthy(), epoch)
	w.record(first.withProblem(progress.BlocksDependents), epoch)
	w.addReady(second)
	if started := w.startSteps(epoch); len(started) > 0 || w.report().Done != 1 {
		t.Fatalf("started %v, and reports %+v", started, w.report())
	}

	w.record(first.withProblem(progress.BlocksNothing), epoch)
	if started := w.startSteps(epoch); len(started) != 1 {
		t.Fatal("a problem that blocks nothing held the step back")
	}
	w.record(first.withProblem(progress.BlocksDependents), epoch)
	if w.record(second.healthy(), epoch) || !w.report().AllPassed {
		t.Fatalf("want the walk finished and the release not complete: %+v", w.report())
	}
	if !w.record(first.healthy(), epoch) || w.report().Done != 2 {
		t.Fatalf("not complete: %+v", w.report())
	}
}

func TestWaitsAndFailedRequestsAreTimedSeparately(t *testing.T) {
	w, steps := walkOf(t, files{"app.yaml": payloadtest.ConfigMap("app", "1")})
	for i, sync := range []struct {
		requestFailed bool
		since         time.Duration
	}{
		{requestFailed: false, since: 0},
		{requestFailed: false, since: 0},
		{requestFailed: true, since: 2},
		{requestFailed: true, since: 2},
		{requestFailed: false, since: 4},
	} {
		result := steps[0].withProblem(progress.BlocksDependents)
		result.requestFailed = sync.requestFailed
		w.record(result, epoch.Add(time.Duration(i)))
		if got := w.report().Problems[0].Since.Sub(epoch); got != sync.since {
			t.Errorf("result %d: the problem dates from %d, want %d", i, got, sync.since)
		}
	}
}

func TestAnOperatorIsTimedFromTheStartOfItsComponent(t *testing.T) {
	w, steps := walkOf(t, files{"0000_10_app_all.yaml": payloadtest.Component("app", "1")})
	now := epoch
	for i, took := range []time.Duration{time.Second, 5 * time.Second} {
		w.addReady(steps[i])
		w.startSteps(now)
		now = now.Add(took)
		w.record(steps[i].healthy(), now)
	}

	report := w.report()
	whole := progress.Span{Started: epoch, Finished: epoch.Add(6 * time.Second)}
	if report.Operators["app"] != whole || report.RunLevels["10"] != whole {
		t.Errorf("the operators are %v, and the run levels %v", report.Operators, report.RunLevels)
	}
	expectEqual(t, "the counts", report.Counts, progress.LevelCount{Name: "10", Done: 2, Total: 2})
	expectEqual(t, "the lanes", report.Lanes, progress.Lane{
		LaneID:        steps[0].step.Lane(),
		Span:          whole,
		Slowest:       `clusteroperator "app"`,
		SlowestMillis: 5000,
	})
}
