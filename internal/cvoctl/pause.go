package cvoctl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/ptr"

	"cvo.dev/cluster-version-operator/internal/clusterversion/pause"
	"cvo.dev/cluster-version-operator/internal/cvoctl/overview"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
)

type pauseOptions struct {
	beforeRunLevel string
	annotate       annotateOptions
}

func newPauseCommand() *cobra.Command {
	o := &pauseOptions{}
	cmd := &cobra.Command{
		Use:   "pause [--before LEVEL]",
		Short: "Hold an update between run levels",
		Long: `Hold the present update, or the next, at a run-level boundary. A run level that has
begun is finished first. The pause lasts until cvoctl resume, through restarts of
the operator, and drift in the finished run levels is still repaired.`,
		Example: `  cvoctl pause

  # Let the next update do the control plane, and hold it before the rest
  cvoctl pause --before 50`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	o.addFlags(cmd)
	return cmd
}

func (o *pauseOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.beforeRunLevel, "before", "", "Run level to hold before. The default is the next one.")
	o.annotate.addFlags(cmd)
}

func (o *pauseOptions) run(cmd *cobra.Command, _ []string) error {
	if cmd.Flags().Changed("before") && !pause.IsRunLevel(o.beforeRunLevel) {
		return fmt.Errorf("--before is %q, and a run level is a number such as 50", o.beforeRunLevel)
	}
	return o.annotate.apply(cmd, annotationChange{
		key:     pause.Annotation,
		value:   ptr.To(cmp.Or(o.beforeRunLevel, pause.Next)),
		message: o.message,
		warning: o.warning,
	})
}

// message says which update will pause, and where.
func (o *pauseOptions) message(before overview.Snapshot) string {
	place := pause.Request{Paused: true, Before: o.beforeRunLevel}.Describe()
	if overview.Of(before, time.Now()).State.IsUpdate() {
		return "The update will hold " + place + ", or as soon after as it still can. cvoctl resume lets it go on."
	}
	message := "No update is under way. The next will hold " + place + ", unless cvoctl resume comes first."
	if o.beforeRunLevel != "" {
		message += " Once it has started, drift is repaired only in its finished run levels."
	}
	return message
}

// warning says if the run level is one that the cluster's release does not have. The next release may, so the pause is
// set all the same.
func (o *pauseOptions) warning(before overview.Snapshot) string {
	return checkRunLevel(o.beforeRunLevel, before.RunLevels())
}

// checkRunLevel returns a warning if a run level is not among known, which is sorted by number.
func checkRunLevel(runLevel string, known []string) string {
	next, isKnown := slices.BinarySearchFunc(known, runLevel, plan.CompareRunLevels)
	if runLevel == "" || len(known) == 0 || isKnown {
		return ""
	}
	effect := "holds nothing"
	if next < len(known) {
		effect = "holds before " + known[next]
	}
	const format = "the cluster's release has no run level %s, so with its levels this pause %s; they are: %s"
	return fmt.Sprintf(format, runLevel, effect, strings.Join(known, ", "))
}
