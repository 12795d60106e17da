package lint

import (
	"fmt"
	"path"
	"slices"

	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// defaultRunLevel is the run level for components that need nothing special. Below it, a platform brings up its own
// base.
const defaultRunLevel = "50"

// checkFileNames finds the file names that do not give the order which their author probably meant.
func (l *linter) checkFileNames() {
	// previous is the first manifest of the latest file that has a run level.
	var previous *payload.Manifest
	for _, m := range firstOfEachFile(l.release.Manifests) {
		if m.RunLevel == "" {
			l.report(at(m), Finding{
				Rule:     "file-name",
				Severity: Warning,
				Message:  "is in a file with no run level and component, so in an update nothing runs beside it",
				Fix:      "Name the file 0000_<run level>_<component>_<rest>.",
			})
			continue
		}
		sameDirectory := previous != nil && path.Dir(previous.File) == path.Dir(m.File)
		if sameDirectory && plan.CompareRunLevels(m.RunLevel, previous.RunLevel) < 0 {
			l.report(at(m), Finding{
				Rule:     "run-level-width",
				Severity: Warning,
				Message:  fmt.Sprintf("is at run level %s, which sorts after %s", m.RunLevel, previous.RunLevel),
				Fix:      "Give all run levels the same number of digits.",
			})
		}
		previous = m
	}
}

// firstOfEachFile returns the first manifest of each file. manifests are in payload order.
func firstOfEachFile(manifests []*payload.Manifest) []*payload.Manifest {
	sameFile := func(a, b *payload.Manifest) bool { return a.File == b.File }
	return slices.CompactFunc(slices.Clone(manifests), sameFile)
}

// checkEarlyJobs finds the Jobs that run before the platform's own base is up.
func (l *linter) checkEarlyJobs() {
	for _, m := range l.selection.Managed {
		isJob := m.ID.GroupKind() == kinds.Job && !m.Tombstone() && !m.IsHook()
		isEarly := m.RunLevel != "" && plan.CompareRunLevels(m.RunLevel, defaultRunLevel) < 0
		if isJob && isEarly {
			l.report(at(m), Finding{
				Rule:     "early-job",
				Severity: Warning,
				Message: "is at run level " + m.RunLevel + ": an install does not wait for it, " +
					"and an update holds everything later until it succeeds",
				Fix: "Move it to run level 50 or later, " +
					"unless it can run on the old release and nothing needs it at install.",
			})
		}
	}
}
