package syncworker

import (
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"cvo.dev/cluster-version-operator/internal/clusterversion/pause"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/internal/rollout/progress"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// readyStep is a step whose prerequisites in the plan have all passed.
type readyStep struct {
	step *plan.Step
	// passed is closed when the step has passed too, which makes the steps after it ready.
	passed chan struct{}
}

// syncResult is what one sync found out about the object of a step.
type syncResult struct {
	step *plan.Step
	// problem is nil if all is well.
	problem *progress.Problem
	// requestFailed is true if the problem is a failed request, and false if it comes from a health check.
	requestFailed bool
	// deleting is true if the step is a tombstone whose object is not gone yet.
	deleting bool
}

// isLike reports whether two results that have a problem are timed as one.
func (r syncResult) isLike(other syncResult) bool {
	return r.requestFailed == other.requestFailed && r.problem.Object == other.problem.Object
}

// problemKey is what has at most one problem at a time: an object, or a step that runs hooks.
type problemKey struct {
	object payload.ID
	phase  plan.Phase
}

// pauseState is all that decides where a paused update stops. The zero value is no pause.
type pauseState struct {
	request pause.Request
	// reached is the furthest file that any process has begun in this update.
	reached string
}

// walk is the state of one pass through a plan. A step is first ready, then started, and then passed. It is done as
// it passes, unless its object has yet to become ready. A walk does no I/O and reads no clock.
type walk struct {
	manifests []*payload.Manifest

	// ready holds the steps that are ready and have not started.
	ready []readyStep
	// started holds the steps that have started and have not passed.
	started map[plan.StepKey]readyStep
	// unsynced holds the started steps that have had no result yet.
	unsynced sets.Set[plan.StepKey]
	// awaited holds the steps that have passed and are not done.
	awaited sets.Set[plan.StepKey]
	// lastStageOfRunLevel holds, for each stage, the last of the stages that follow it at the same run level.
	lastStageOfRunLevel map[int]int
	// remaining counts the steps that have not passed.
	remaining int
	// complete turns true when, for the first time, every step has passed and no problem blocks. It stays true.
	complete bool

	// problems holds the latest result of each object that has a problem, whether its step has passed or not.
	problems map[problemKey]syncResult
	// deleting holds the objects of tombstones that are not gone yet, by the index of their step.
	deleting map[int]payload.ID

	// reached is the furthest file that this walk has begun.
	reached string
	// pauseIndex is the index of the first step that a pause keeps from starting. Without a pause it is past the end.
	pauseIndex int

	// limit says how far this operator may take the release.
	limit limit
	// irreversible is nil except in an update.
	irreversible *irreversibleGate
	// rollback is nil except in a rollback.
	rollback *plan.Rollback

	// timings is nil while reconciling, which has no order to time.
	timings *timings
}

// newWalk returns the walk of a plan that was made from manifests in some mode.
func newWalk(mode plan.Mode, manifests []*payload.Manifest, steps *plan.Plan, limit limit) *walk {
	w := &walk{
		manifests: manifests,
		started:   map[plan.StepKey]readyStep{},
		unsynced:  sets.New[plan.StepKey](),
		remaining: steps.Len(),
		complete:  steps.Len() == 0 && limit.problem == nil,
		awaited:   sets.New[plan.StepKey](),
		limit:     limit,

		lastStageOfRunLevel: plan.LastStageOfRunLevel(steps),
		problems:            map[problemKey]syncResult{},
		deleting:            map[int]payload.ID{},
		pauseIndex:          len(manifests),
	}
	if mode != plan.Reconciling {
		w.timings = newTimings(steps, plan.ClusterOperatorsToPrecreate(manifests))
	}
	return w
}

func (w *walk) addReady(ready readyStep) { w.ready = append(w.ready, ready) }

// setPause sets, moves or lifts the pause.
func (w *walk) setPause(state pauseState) {
	w.pauseIndex = state.request.StopIndex(w.manifests, max(w.reached, state.reached))
}

func (w *walk) isPaused(ready readyStep) bool { return ready.step.Index >= w.pauseIndex }

// startSteps marks the ready steps that may start as started, and returns them.
//
// A pause blocks a step. So does an object of an earlier stage that has turned bad since it passed: after a
// restart the walk would stop at that object, and a restart must make no difference.
func (w *walk) startSteps(now time.Time) []*plan.Step {
	if len(w.ready) == 0 {
		return nil
	}
	lastOpenStage := w.lastOpenStage()
	w.irreversible.clear()
	var starting []*plan.Step
	var blocked []readyStep
	for _, ready := range w.ready {
		step := ready.step
		if step.Stage > lastOpenStage || w.isPaused(ready) || w.limit.stops(step) || w.irreversible.holds(step) {
			blocked = append(blocked, ready)
			continue
		}
		w.started[step.Key()] = ready
		w.unsynced.Insert(step.Key())
		w.reached = max(w.reached, step.File)
		if w.timings != nil {
			w.timings.stepStarted(step, now)
		}
		starting = append(starting, step)
	}
	w.ready = blocked
	return starting
}

// lastOpenStage returns the last stage whose steps the problems so far allow to start.
func (w *walk) lastOpenStage() int {
	last := math.MaxInt
	for _, result := range w.problems {
		switch result.problem.Effect {
		case progress.BlocksDependents:
			last = min(last, result.step.Stage)
		case progress.BlocksNextRunLevel:
			last = min(last, w.lastStageOfRunLevel[result.step.Stage])
		case progress.BlocksCompletion, progress.BlocksNothing:
		}
	}
	return last
}

// record takes in the result of a sync, and reports whether it is the one that completes the release.
func (w *walk) record(result syncResult, now time.Time) (completed bool) {
	step := result.step
	w.unsynced.Delete(step.Key())
	if result.deleting {
		w.deleting[step.Index] = step.ID
	} else {
		delete(w.deleting, step.Index)
	}
	w.recordProblem(result, now)
	if result.problem == nil || result.problem.Effect != progress.BlocksDependents {
		w.pass(step)
		if result.problem == nil || result.problem.Effect != progress.BlocksNextRunLevel {
			w.finish(step, now)
		}
	}

	if w.complete || w.remaining > 0 || w.limit.problem != nil || w.countBlockers() > 0 {
		return false
	}
	w.complete = true
	return true
}

// recordProblem dates a problem from when the object first had one. Failed requests and health checks are timed
// separately, so that one failed request in a long wait does not count as a long outage.
func (w *walk) recordProblem(result syncResult, now time.Time) {
	id := problemKey{object: result.step.ID, phase: result.step.Phase}
	if result.problem == nil {
		delete(w.problems, id)
		return
	}
	result.problem.RunLevel = result.step.RunLevel
	result.problem.Since = now
	if earlier, found := w.problems[id]; found && earlier.isLike(result) {
		result.problem.Since = earlier.problem.Since
	}
	w.problems[id] = result
}

// pass lets the walk go on beyond a step. It does nothing for a step that has passed before.
func (w *walk) pass(step *plan.Step) {
	started, found := w.started[step.Key()]
	if !found {
		return
	}
	delete(w.started, step.Key())
	w.remaining--
	w.awaited.Insert(step.Key())
	close(started.passed)
}

// finish counts a step that has passed as done. It does nothing for a step that is done already.
func (w *walk) finish(step *plan.Step, now time.Time) {
	if !w.awaited.Has(step.Key()) {
		return
	}
	w.awaited.Delete(step.Key())
	if w.timings != nil {
		w.timings.stepDone(step, now)
	}
}

// countBlockers counts the problems that keep the release from completing.
func (w *walk) countBlockers() int {
	count := 0
	for _, result := range w.problems {
		if result.problem.Effect != progress.BlocksNothing {
			count++
		}
	}
	return count
}

// countDone counts the manifests that are done. One that has no step is done from the start, and a step that runs hooks
// counts in their place.
func (w *walk) countDone() int {
	outstanding := w.remaining + w.awaited.Len()
	if !w.complete {
		// A step that blocks only completion is finished, but the count must not reach the total while it is waited on.
		outstanding = max(outstanding, w.countBlockers())
	}
	return max(len(w.manifests)-outstanding, 0)
}

// isAtLimit reports whether the walk has done all that this operator may do of a release which it cannot finish.
func (w *walk) isAtLimit() bool {
	if w.limit.problem == nil || len(w.started) > 0 {
		return false
	}
	isStopped := func(ready readyStep) bool { return w.limit.stops(ready.step) }
	return w.remaining == 0 || slices.ContainsFunc(w.ready, isStopped)
}

// report returns the state of the walk as data that other goroutines may keep.
func (w *walk) report() progress.Report {
	report := progress.Report{
		Done:       w.countDone(),
		AllPassed:  w.remaining == 0,
		Complete:   w.complete,
		Reached:    w.reached,
		Unrecorded: w.irreversible.unrecorded(),
	}
	if i := slices.IndexFunc(w.ready, w.isPaused); i >= 0 && w.awaited.Len() == 0 {
		report.PausedBefore = w.ready[i].step.RunLevel
	}
	isAtLimit := w.isAtLimit()
	// With none of these, the walk is only between one step and the next.
	hasReasonToRest := report.AllPassed || len(w.problems) > 0 || report.PausedBefore != "" || isAtLimit
	report.Idle = w.unsynced.Len() == 0 && hasReasonToRest

	inPayloadOrder := func(a, b syncResult) int { return plan.Compare(*a.step, *b.step) }
	for _, result := range slices.SortedFunc(maps.Values(w.problems), inPayloadOrder) {
		report.Problems = append(report.Problems, *result.problem)
	}
	if isAtLimit {
		report.Problems = append(report.Problems, *w.limit.problem)
	}
	for _, index := range slices.Sorted(maps.Keys(w.deleting)) {
		report.Deleting = append(report.Deleting, w.deleting[index])
	}
	if w.timings != nil {
		w.timings.addTo(&report)
	}
	return report
}
