package cvoctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cvo.dev/cluster-version-operator/internal/clusterversion/pause"
	"cvo.dev/cluster-version-operator/internal/clusterversion/policy"
	"cvo.dev/cluster-version-operator/internal/clusterversion/precondition"
	"cvo.dev/cluster-version-operator/internal/clusterversion/request"
	"cvo.dev/cluster-version-operator/internal/clusterversion/rollback"
	"cvo.dev/cluster-version-operator/internal/cvoctl/overview"
	"cvo.dev/cluster-version-operator/internal/cvoctl/screen"
	"cvo.dev/cluster-version-operator/internal/cvoctl/update"
	"cvo.dev/cluster-version-operator/internal/release/version"
)

// request takes a choice from its preview to its outcome.
func (o *updateOptions) request(
	cmd *cobra.Command,
	cluster observedCluster,
	choice update.Choice,
	result requestResult,
) error {
	if cmd.Flags().Changed("waive") && !cluster.keepsRecord {
		return errOldOperator("--waive")
	}
	if o.force && choice.Target() != "" {
		return fmt.Errorf("--force is for one update, and %s takes %d", choice.Target(), len(choice.Path))
	}
	const rollsBack = false
	o.showDiff(cmd, &result, rollsBack)
	hold := o.holdOf(cluster)
	if hold != nil {
		result.NotBefore = hold.Until
	}
	s := o.screen(cmd)
	for _, note := range notesOnUpdate(cluster, choice, result.Version, hold) {
		s.Paragraph("", screen.Yellow.Of("%s", note))
	}
	waiverErr := o.checkWaivers(result.Diff)
	if waiverErr != nil && choice.Target() != "" {
		// A later hop may fail for a reason that the first does not.
		printWarnings(cmd, waiverErr.Error())
		waiverErr = nil
	}
	err := cmp.Or(waiverErr, checkDiff(result.Diff, o.force), o.checkObjects(result), o.checkHold(hold, choice))
	if err != nil || o.dryRun {
		return o.stop(cmd, result, err)
	}

	s.Line(screen.Bold.Of("%s", describeChoice(result)))
	if err := o.confirm(cmd, cluster); err != nil {
		return o.stop(cmd, result, err)
	}
	goal, err := o.write(cmd.Context(), cluster, choice, result)
	if err != nil {
		return err
	}
	result.Requested = true
	return o.finish(cmd, cluster, goal, result)
}

// holdOf returns why the cluster's schedule would not let the update start now, or nil.
func (o *updateOptions) holdOf(cluster observedCluster) *policy.Hold {
	// A policy that does not parse is the zero value, and the preview says that the settings are refused.
	rules, _ := policy.Parse(cluster.Updates())
	if slices.Contains(o.waive, precondition.Schedule) {
		return nil
	}
	return rules.Schedule.HoldAt(time.Now())
}

// checkHold has an admin say what is to become of a direct request that may not start now. A target always waits.
func (o *updateOptions) checkHold(hold *policy.Hold, choice update.Choice) error {
	if hold == nil || o.schedule || choice.Target() != "" {
		return nil
	}
	err := errors.New("nothing was requested; give --schedule to have it start then, or --now to start it at once")
	return failWith(overview.Refused, err)
}

// checkObjects refuses an update that would start, and then stop at an object.
func (o *updateOptions) checkObjects(result requestResult) error {
	if result.Diff == nil || !result.Diff.RefusesContent() {
		return nil
	}
	err := errors.New("nothing was requested, because the API server would refuse an object; --skip-diff goes ahead")
	return failWith(overview.Refused, err)
}

// notesOnUpdate returns what else an admin should know before they agree. to is the version of the first release.
func notesOnUpdate(cluster observedCluster, choice update.Choice, to string, hold *policy.Hold) []string {
	var notes []string
	cv := cluster.ClusterVersion
	rolledBack := rollback.RolledBack(cv.Status.History)
	if rolledBack.Has(to) && version.IsHigher(to, cv.Status.Desired.Version) {
		notes = append(notes, to+" has been rolled back on this cluster.")
	}
	if open := cluster.OpenRequest(); open != nil && open.Image != choice.Release.Image {
		notes = append(notes, "This replaces the request for "+cmp.Or(open.Version, open.Image)+".")
	}
	switch target := cluster.Updates().Target; {
	case target == "" || target == cmp.Or(choice.Target(), to):
	case choice.Target() != "" || version.IsHigher(to, target):
		notes = append(notes, "This replaces the target "+target+".")
	case rolledBack.Has(target), !version.IsHigher(target, cv.Status.Desired.Version):
		notes = append(notes, "The target "+target+" stays, and is not taken again.")
	default:
		notes = append(notes, "The target "+target+" stays, and the cluster goes on to it afterwards.")
	}
	if len(choice.Path) > 1 {
		notes = append(notes, "Only the first hop is shown. A later one may have a step that cannot be rolled back.")
	}
	if open := cluster.OpenRequest(); open != nil && open.Image == choice.Release.Image {
		notes = append(
			notes,
			"An earlier request for "+to+" stands even if you stop here. cvoctl update --clear withdraws it.",
		)
	}
	if paused := pause.From(cv); paused.Paused {
		notes = append(notes, "The update will hold "+paused.Describe()+", until cvoctl resume.")
	}
	if hold != nil {
		notes = append(
			notes,
			fmt.Sprintf("No update may start until %s, because %s.", hold.Until.Format(time.RFC3339), hold.Cause),
		)
	}
	return notes
}

func describeChoice(result requestResult) string {
	if len(result.Path) == 0 {
		return fmt.Sprintf("Update from %s to %s", result.From, cmp.Or(result.Version, result.Image))
	}
	last := len(result.Path) - 1
	return fmt.Sprintf(
		"Update from %s to %s, by way of %s",
		result.From,
		result.Path[last],
		strings.Join(result.Path[:last], ", "),
	)
}

// write makes the request, or sets the target.
func (o *updateOptions) write(
	ctx context.Context,
	cluster observedCluster,
	choice update.Choice,
	result requestResult,
) (update.Goal, error) {
	if choice.Target() != "" {
		return o.writeTarget(ctx, cluster, choice.Target())
	}
	if target := cluster.Updates().Target; target != "" && version.IsHigher(result.Version, target) {
		if _, err := cluster.setTarget(ctx, ""); err != nil {
			return update.Goal{}, err
		}
	}
	return cluster.submit(ctx, request.Request{Version: result.Version, Image: result.Image, Force: o.force}, o.waive)
}

// writeTarget leaves the requests to the operator. An admin's own would go before those, and so is withdrawn.
func (o *updateOptions) writeTarget(ctx context.Context, cluster observedCluster, target string) (update.Goal, error) {
	generation, err := cluster.setTarget(ctx, target)
	if err != nil {
		return update.Goal{}, err
	}
	waiver := request.Waiver{Release: target, Names: o.waive}
	if open := cluster.OpenRequest(); open != nil && !open.Automatic {
		_, err = request.Submission{Waiver: &waiver}.Send(ctx, cluster.Client, cluster.metadata())
	} else {
		_, err = request.Annotate(ctx, cluster.Client, cluster.metadata(), waiver.Annotation())
	}
	return update.Goal{Target: target, Generation: generation, Before: cluster.ClusterVersion.Status.History[0]}, err
}
