package cvoctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/blang/semver/v4"
	configv1 "github.com/openshift/api/config/v1"
	"github.com/spf13/cobra"

	"cvo.dev/cluster-version-operator/internal/clusterversion/advisor"
	"cvo.dev/cluster-version-operator/internal/clusterversion/precondition"
	"cvo.dev/cluster-version-operator/internal/clusterversion/request"
	"cvo.dev/cluster-version-operator/internal/clusterversion/settings"
	"cvo.dev/cluster-version-operator/internal/cvoctl/overview"
	"cvo.dev/cluster-version-operator/internal/cvoctl/screen"
	"cvo.dev/cluster-version-operator/internal/cvoctl/update"
	"cvo.dev/cluster-version-operator/internal/release/releaseimage"
	"cvo.dev/cluster-version-operator/internal/release/version"
	"cvo.dev/cluster-version-operator/pkg/api/v1alpha1"
)

type updateOptions struct {
	requestOptions
	wish     update.Wish
	now      bool
	schedule bool
	force    bool
	clear    bool
	refresh  bool
}

// wishFlags are those that ask for an update, and requestFlags those that mean nothing without one of them.
var (
	wishFlags    = []string{"to", "to-latest", "to-image"}
	requestFlags = []string{"waive", "wait", "now", "schedule", "force", "dry-run", "allow-not-recommended"}
)

func newUpdateCommand() *cobra.Command {
	o := &updateOptions{}
	cmd := &cobra.Command{
		Use:   "update [--to VERSION | --to-latest | --to-image IMAGE]",
		Short: "List a cluster's updates, or request one",
		Long: `With no flags, list the releases that the cluster can update to, and their risks.
Otherwise show what an update would change and what its preconditions say, ask, and
request it. A version that is several updates away becomes the cluster's target,
and the operator walks the shortest recommended path there.

` + exitCodesOfWaiting,
		Example: `  cvoctl update
  cvoctl update --to 1.2.0 --wait

  # Outside a window, and although an admin gate has not been acknowledged
  cvoctl update --to-latest --now --waive AdminAckRequired`,
		Args: versionIsAFlag,
		RunE: o.run,
	}
	o.addFlags(cmd)
	return cmd
}

// versionIsAFlag refuses arguments, and says where a version goes.
func versionIsAFlag(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("update takes no argument such as %q; name a version with --to", args[0])
	}
	return nil
}

func (o *updateOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.wish.Version, "to", "", "Version to update to.")
	flags.BoolVar(&o.wish.Latest, "to-latest", false, "Take the highest of the direct updates that are recommended.")
	flags.StringVar(&o.wish.Image, "to-image", "", "Release image to update to. It need not be in the update graph.")
	flags.BoolVar(&o.wish.AllowNotRecommended, "allow-not-recommended", false, "Take an update in spite of its risks.")
	flags.BoolVar(&o.now, "now", false, "Start even outside a window, or in a freeze.")
	flags.BoolVar(&o.schedule, "schedule", false, "Outside a window, or in a freeze, start as soon as that is allowed.")
	flags.BoolVar(&o.force, "force", false, "Waive the signature, and every precondition but the schedule.")
	flags.BoolVar(&o.clear, "clear", false, "Withdraw the request that has not started, and remove the target.")
	flags.BoolVar(&o.refresh, "refresh", false, "Have the operator read the update graph first. A request always does.")
	o.requestOptions.addFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive(append(slices.Clone(wishFlags), "clear")...)
	cmd.MarkFlagsMutuallyExclusive("now", "schedule")
}

func (o *updateOptions) hasWish() bool {
	return o.wish.Version != "" || o.wish.Image != "" || o.wish.Latest
}

func (o *updateOptions) validate(cmd *cobra.Command) error {
	// A script's empty variable must not turn a request into a listing that succeeds.
	for _, name := range slices.Concat(wishFlags, requestFlags) {
		if cmd.Flags().Changed(name) && o.clear {
			return fmt.Errorf("--%s does not go with --clear", name)
		}
		if cmd.Flags().Changed(name) && !o.hasWish() {
			return fmt.Errorf("--%s needs a release: give --to VERSION, --to-latest or --to-image IMAGE", name)
		}
	}
	o.wish.Version = strings.TrimPrefix(o.wish.Version, "v")
	if _, err := semver.Parse(o.wish.Version); cmd.Flags().Changed("to") && err != nil {
		return fmt.Errorf("--to takes a version such as 1.2.3, and not %q; an image goes to --to-image", o.wish.Version)
	}
	if o.wish.Image != "" && !isFullPullSpec(o.wish.Image) {
		return fmt.Errorf(
			"--to-image takes an image such as registry.example.com/platform:1.2.3, and not %q",
			o.wish.Image,
		)
	}
	return nil
}

func (o *updateOptions) run(cmd *cobra.Command, _ []string) error {
	if err := o.validate(cmd); err != nil {
		return err
	}
	cluster, err := o.observe(cmd.Context())
	if err != nil {
		return err
	}
	if o.clear {
		return o.withdraw(cmd, cluster)
	}
	if o.now {
		o.waive = append(o.waive, precondition.Schedule)
	}
	if !o.force && update.IsHopUnderWay(cluster.Snapshot, o.wish.Version) {
		return o.followTarget(cmd, cluster)
	}
	if o.refresh || (o.hasWish() && !o.dryRun) {
		if cluster, err = refreshGraph(cmd, cluster); err != nil {
			return err
		}
	}
	offers := update.OffersOf(cluster.ClusterVersion, cluster.record.Ahead)
	if !o.hasWish() {
		offers.Notices = overview.Of(cluster.Snapshot, time.Now()).Remarks()
		return o.output.print(cmd, offers, offers.Print)
	}

	if err := o.pinImage(cmd.Context(), cluster); err != nil {
		return err
	}
	result := requestResult{From: offers.Version}
	choice, err := o.wish.Choose(offers, cluster.ClusterVersion.Status.History)
	if errors.Is(err, update.ErrUpToDate) {
		o.screen(cmd).Line(screen.Plain.Of("No update from %s is recommended", offers.Version))
		choice = update.Choice{Release: cluster.ClusterVersion.Status.Desired}
	} else if err != nil {
		return o.stop(cmd, result, failWith(overview.Refused, err))
	}
	result.Version = choice.Release.Version
	result.Image = choice.Release.Image
	result.Path = choice.Path
	if choice.Release.Image == cluster.ClusterVersion.Status.Desired.Image {
		return o.followAccepted(cmd, cluster, result)
	}
	return o.request(cmd, cluster, choice, result)
}

// refreshGraph has the operator read the update graph, and returns the cluster as it is afterwards. Otherwise a release
// could be offered for minutes after it has been withdrawn, and be missing for as long after it has been published.
func refreshGraph(cmd *cobra.Command, cluster observedCluster) (observedCluster, error) {
	if !cluster.keepsRecord || !cluster.HasOperator(time.Now()) {
		return cluster, nil
	}
	ctx := cmd.Context()
	annotations := map[string]*string{advisor.RefreshAnnotation: new(time.Now().UTC().Format(time.RFC3339Nano))}
	annotated, err := request.Annotate(ctx, cluster.Client, cluster.metadata(), annotations)
	if err != nil {
		return cluster, err
	}
	isAnswered := func(cv *configv1.ClusterVersion) bool {
		_, isAsked := cv.Annotations[advisor.RefreshAnnotation]
		return !isAsked && cv.Generation >= annotated.Generation
	}
	if !cluster.await(ctx, isAnswered) {
		printWarnings(cmd, "the operator has not read the update graph in time, so its last answer is used")
	}
	return observe(ctx, cluster.Cluster)
}

// pinImage turns a tag into a digest, since that is what a signature is for.
func (o *updateOptions) pinImage(ctx context.Context, cluster observedCluster) error {
	if o.wish.Image == "" || releaseimage.Digest(o.wish.Image) != "" {
		return nil
	}
	if cluster.Settings != nil {
		o.registry.useMirrorOf(cluster.Settings.Spec)
	}
	pinned, err := o.registry.access().Pin(ctx, o.wish.Image)
	if err != nil {
		return fmt.Errorf("looking up the digest of %s: %w; name the image by its digest instead", o.wish.Image, err)
	}
	o.wish.Image = pinned
	return nil
}

// followAccepted is for a wish that needs no request, so that a script can run the same command again.
func (o *updateOptions) followAccepted(cmd *cobra.Command, cluster observedCluster, result requestResult) error {
	current := overview.Of(cluster.Snapshot, time.Now())
	o.wait.enabled = o.wait.enabled && !o.dryRun
	// A wait starts by showing the same.
	if !o.wait.enabled {
		o.screen(cmd).Paragraph("", screen.Bold.Of("%s", current.Message))
	}
	if cluster.OpenRequest() != nil || version.IsHigher(current.Target, current.Version) {
		printWarnings(cmd, "another release is still to come; cvoctl update --clear withdraws that")
	}
	return o.finish(cmd, cluster, cluster.goalOf(result.Image), result)
}

// followTarget is for a wish that the cluster is on its way to already. A request for it would interrupt the hop.
func (o *updateOptions) followTarget(cmd *cobra.Command, cluster observedCluster) error {
	target := o.wish.Version
	history := cluster.ClusterVersion.Status.History
	o.screen(cmd).Line(screen.Bold.Of("The cluster is on its way to %s, by way of %s", target, history[0].Version))
	if len(o.waive) > 0 && !o.dryRun {
		waiver := request.Waiver{Release: target, Names: o.waive}
		if _, err := request.Annotate(
			cmd.Context(),
			cluster.Client,
			cluster.metadata(),
			waiver.Annotation(),
		); err != nil {
			return err
		}
	}
	o.wait.enabled = o.wait.enabled && !o.dryRun
	goal := update.Goal{Target: target, Before: history[1]}
	return o.finish(cmd, cluster, goal, requestResult{From: history[0].Version, Version: target})
}

// withdraw is update --clear.
func (o *updateOptions) withdraw(cmd *cobra.Command, cluster observedCluster) error {
	ctx := cmd.Context()
	var sentences []string
	// The target goes first, or the operator would make its request again.
	if target := cluster.Updates().Target; target != "" {
		if _, err := cluster.setTarget(ctx, ""); err != nil {
			return err
		}
		sentences = append(sentences, "The target "+target+" is removed.")
	}
	if _, err := (request.Submission{Waiver: &request.Waiver{}}).Send(
		ctx,
		cluster.Client,
		cluster.metadata(),
	); err != nil {
		return err
	}
	if open := cluster.OpenRequest(); open != nil {
		sentences = append(sentences, "The request for "+cmp.Or(open.Version, open.Image)+" is withdrawn.")
	} else if cluster.HasInvalidRequest() {
		sentences = append(sentences, "The invalid request is removed.")
	}
	if len(sentences) == 0 {
		sentences = append(sentences, "No request was waiting.")
	}
	current := overview.Of(cluster.Snapshot, time.Now())
	if current.State.IsUpdate() {
		sentences = append(
			sentences,
			"The update to "+current.Version+" has started; see cvoctl pause and cvoctl rollback.",
		)
	}
	return o.output.print(cmd, requestResult{From: current.Version}, func(s *screen.Screen) {
		s.Line(screen.Plain.Of("%s", strings.Join(sentences, " ")))
	})
}

// setTarget returns the generation of the settings afterwards. The empty version removes the target.
func (c observedCluster) setTarget(ctx context.Context, target string) (int64, error) {
	edit := func(updates *v1alpha1.Updates) { updates.Target = target }
	stored, err := settings.ChangeUpdates(ctx, c.Client, c.Namespace, c.Name, edit)
	if err != nil {
		return 0, err
	}
	return stored.Generation, nil
}
