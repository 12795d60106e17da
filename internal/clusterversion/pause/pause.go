// Package pause reads an admin's request to pause updates, and decides at which manifest a paused update stops.
//
// An update stops only at a boundary, which is the first manifest of a run level. A run level that has begun is
// always finished.
package pause

import (
	"regexp"
	"slices"

	configv1 "github.com/openshift/api/config/v1"

	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

const (
	// Annotation on the ClusterVersion pauses updates. Its value is the run level to stop before, or [Next]. Any other
	// value counts as Next, so that a typo still pauses.
	Annotation = "cvo.dev/pause"
	// Next is the value of [Annotation] that stops an update at the first boundary that it comes to.
	Next = "next"
)

var runLevelPattern = regexp.MustCompile(`^[0-9]{1,16}$`)

// IsRunLevel reports whether text has the form of a run level.
func IsRunLevel(text string) bool { return runLevelPattern.MatchString(text) }

// Request is an admin's request to pause updates. The zero value requests no pause.
type Request struct {
	Paused bool
	// Before is the run level to stop before, or empty for the next boundary.
	Before string
}

// From returns the request in the [Annotation] of cv.
func From(cv *configv1.ClusterVersion) Request {
	value, paused := cv.Annotations[Annotation]
	if !IsRunLevel(value) {
		return Request{Paused: paused}
	}
	return Request{Paused: true, Before: value}
}

// Describe says where the request stops an update, as a phrase for messages.
func (r Request) Describe() string {
	if r.Before == "" {
		return "at the next run-level boundary"
	}
	return "before run level " + r.Before
}

// StopIndex returns the index of the first manifest that must not start, or len(manifests) if all may start. reached is
// the path of the furthest file that the update has begun, in this process or an earlier one. Paths sort in payload
// order.
func (r Request) StopIndex(manifests []*payload.Manifest, reached string) int {
	hold := len(manifests)
	if !r.Paused {
		return hold
	}
	// The operator's own manifests come first in a payload whatever their run level, so the levels do not rise
	// throughout. Searching from the end finds the earliest boundary that no manifest which must run comes after.
	for i, manifest := range slices.Backward(manifests) {
		hasBegun := manifest.File <= reached
		if hasBegun || r.letsRun(manifest.RunLevel) {
			break
		}
		if isBoundary(manifests, i) {
			hold = i
		}
	}
	return hold
}

// letsRun reports whether runLevel is below the one that the request stops before, when both are read as numbers. It
// is false if either is empty.
func (r Request) letsRun(runLevel string) bool {
	if runLevel == "" || r.Before == "" {
		return false
	}
	return plan.CompareRunLevels(runLevel, r.Before) < 0
}

// isBoundary reports whether manifest i starts a run level. Files without a run level neither start nor end one.
func isBoundary(manifests []*payload.Manifest, i int) bool {
	runLevel := manifests[i].RunLevel
	if runLevel == "" {
		return false
	}
	for _, earlier := range slices.Backward(manifests[:i]) {
		if earlier.RunLevel != "" {
			return earlier.RunLevel != runLevel
		}
	}
	return true
}
