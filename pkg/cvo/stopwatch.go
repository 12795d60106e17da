package cvo

import (
	"time"

	"cvo.dev/cluster-version-operator/internal/kinds"
	"cvo.dev/cluster-version-operator/internal/plan"
	"cvo.dev/cluster-version-operator/internal/progress"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// stopwatch times the run levels and ClusterOperators of a walk. An operator
// starts when its component does. A nil stopwatch times nothing.
type stopwatch struct {
	levels, operators progress.Spans
	// remaining counts each run level's steps that have not passed.
	remaining  map[string]int
	components map[int][]*payload.Manifest
}

func newStopwatch(steps *plan.Plan, components map[int][]*payload.Manifest) *stopwatch {
	s := &stopwatch{levels: progress.Spans{}, operators: progress.Spans{}, remaining: map[string]int{}, components: components}
	for _, step := range steps.All() {
		s.remaining[step.RunLevel]++
	}
	return s
}

func isGate(step *plan.Step) bool {
	return step.ID.GroupKind() == kinds.ClusterOperator && !step.Tombstone()
}

func (s *stopwatch) started(step *plan.Step, at time.Time) {
	if s == nil {
		return
	}
	if step.RunLevel != "" {
		s.levels.Start(step.RunLevel, at)
	}
	for _, operator := range s.components[step.Index] {
		s.operators.Start(operator.ID.Name, at)
	}
	if isGate(step) {
		s.operators.Start(step.ID.Name, at)
	}
}

func (s *stopwatch) passed(step *plan.Step, at time.Time) {
	if s == nil {
		return
	}
	if s.remaining[step.RunLevel]--; s.remaining[step.RunLevel] == 0 && step.RunLevel != "" {
		s.levels.Finish(step.RunLevel, at)
	}
	if isGate(step) {
		s.operators.Finish(step.ID.Name, at)
	}
}
