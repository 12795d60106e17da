package cvoctl

import (
	"context"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/clusterversion/settings"
	"cvo.dev/cluster-version-operator/internal/cvoctl/cli"
	"cvo.dev/cluster-version-operator/internal/cvoctl/preview"
	"cvo.dev/cluster-version-operator/internal/cvoctl/screen"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/release/builder"
	"cvo.dev/cluster-version-operator/internal/release/releaseimage"
	"cvo.dev/cluster-version-operator/internal/release/signature"
	"cvo.dev/cluster-version-operator/internal/rollout/prune"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// The exit codes by which diff reports its result. It exits with 0 if nothing would change.
const (
	exitDiffChanges cli.ExitCode = 1
	exitDiffRefused cli.ExitCode = 2
)

type diffOptions struct {
	full     bool
	image    diffImageFlag
	source   sourceFlags
	settings settingsFlags
	cluster  clusterFlags
	output   outputFlags
}

func newDiffCommand() *cobra.Command {
	o := &diffOptions{}
	cmd := &cobra.Command{
		Use:   "diff RELEASE",
		Short: "Show what a release would change in a cluster",
		Long: `Take the operator's steps for a release as server-side dry runs, and list what would
be created, changed, recreated, deleted or refused. It writes nothing, but needs
the rights to write. The values of Secrets are masked. The cluster needs no operator.
The release is rendered with the cluster's settings, unless flags change them.
The exit code is 0 for no change, 1 for changes, and 2 for a refusal or an error.
` + releaseForms,
		Example: `  cvoctl diff registry.example.com/platform:1.1.0

  # The objects that would be refused
  cvoctl diff releases/1.1.0 -o json | jq '.objects[] | select(.action == "refused")'`,
		Args: exactlyOneRelease,
		RunE: o.run,
	}
	o.addFlags(cmd)
	cli.ReserveExitCodeOne(cmd)
	return cmd
}

func (o *diffOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&o.full, "full", false, "Show every changed field, and values in full.")
	flags.Var(
		&o.image,
		"image",
		"Pull spec that a folder will be published as, for manifests that name their release. "+
			"As NAME=PULLSPEC, a component's image in a source folder.",
	)
	o.source.addVersionFlag(cmd, "Version to build a source folder as. The default is the cluster's.")
	o.source.addChartFlags(cmd)
	o.source.registry.addFlags(cmd)
	o.settings.addFlags(cmd)
	o.cluster.addFlags(cmd)
	o.output.addFlags(cmd)
}

func (o *diffOptions) run(cmd *cobra.Command, args []string) error {
	result, err := o.preview(cmd, args[0])
	if err != nil {
		return err
	}
	printText := func(s *screen.Screen) { result.Print(s, o.full) }
	if err := o.output.print(cmd, result, printText); err != nil {
		return err
	}
	switch {
	case result.Refuses():
		return exitDiffRefused
	case result.Changes():
		return exitDiffChanges
	default:
		return nil
	}
}

// preview works out what the release that arg names would do to the cluster.
func (o *diffOptions) preview(cmd *cobra.Command, arg string) (preview.Result, error) {
	ctx := cmd.Context()
	// A mistyped argument is found before the cluster is asked.
	if _, err := parseReleaseArgument(arg); err != nil {
		return preview.Result{}, err
	}
	client, err := o.cluster.kubeconfig.operatorClient()
	if err != nil {
		return preview.Result{}, err
	}
	cluster, err := preview.Read(ctx, client, o.cluster.namespace, o.cluster.name)
	if err != nil {
		return preview.Result{}, err
	}
	current := cluster.ClusterVersion.Status.Desired
	o.source.registry.useMirrorOf(cluster.Requested.Spec)
	o.source.options.Images = o.image.components
	o.source.architectures = runningArchitectures(ctx, client, o.cluster.namespace)
	opened, err := o.source.open(cmd, arg, current.Version)
	if err != nil {
		return preview.Result{}, err
	}
	defer opened.close()
	release, err := loadForDiff(opened, payload.LoadOptions{Image: o.image.release, Profile: cluster.Profile}, current)
	if err != nil {
		return preview.Result{}, err
	}

	if o.settings.areGiven() {
		spec, err := o.settings.over(cluster.Requested.Spec, release)
		if err != nil {
			return preview.Result{}, err
		}
		proposed := settings.From(settings.NewObject(o.cluster.name, spec))
		if cluster.Requested, err = proposed.ReadSecrets(ctx, client, o.cluster.namespace); err != nil {
			return preview.Result{}, err
		}
	}

	loadCurrent := func() (*payload.Release, error) {
		return loadReleaseImage(ctx, o.source.registry.access(), current.Image, cluster.Profile)
	}
	result, err := cluster.Preview(ctx, release, loadCurrent)
	if err != nil {
		return preview.Result{}, err
	}
	if opened.built != nil && !opened.built.TrustsAnybody() {
		// The flags of a build will bring the keys, so they are no leftover.
		result.Leftovers = slices.DeleteFunc(result.Leftovers, holdsKeysOfBuild)
	}
	if release.Image == releaseimage.Unpublished {
		const note = "This release is not published, so " + releaseimage.Unpublished +
			" stands in for its image. --image names another."
		result.Notes = append(result.Notes, note)
	}
	result.Notes = append(result.Notes, helmNotes(ctx, client, release)...)
	return result, nil
}

// holdsKeysOfBuild reports whether an object is the ConfigMap that release build makes for its flags, such as --public-key.
func holdsKeysOfBuild(leftover prune.Leftover) bool {
	return leftover.ID() == signature.BuiltKeysID(install.Namespace)
}

// runningArchitectures returns those that the cluster's operator has been built for, as far as that can be read. A
// source folder is built for the same, so that the operator's Deployment does not show as changed.
func runningArchitectures(ctx context.Context, client *kube.Client, namespace string) []string {
	ref := kube.NewRef(kinds.Deployments, namespace, install.OperatorName)
	deployment, _ := kube.Fetch[appsv1.Deployment](ctx, client, ref)
	if deployment == nil {
		return nil
	}
	return builder.ArchitecturesOf(deployment.Spec.Template.Spec)
}

// loadForDiff loads the release to compare with a cluster that runs current.
//
// A directory with the cluster's own version may be the very release that the cluster runs. Unless opts names an
// image, it is loaded with the cluster's image, so that manifests which name their release do not show as changed.
func loadForDiff(opened *openedRelease, opts payload.LoadOptions, current configv1.Release) (*payload.Release, error) {
	release, err := opened.load(opts)
	if err != nil {
		return nil, err
	}
	if release.Image != releaseimage.Unpublished || release.Version != current.Version {
		return release, nil
	}
	opts.Image = current.Image
	return opened.load(opts)
}

// diffImageFlag is diff's --image, which takes the image of the release as well as those of its components.
type diffImageFlag struct {
	release    string
	components map[string]string
}

// String implements pflag.Value.
func (f *diffImageFlag) String() string { return f.release }

// Type implements pflag.Value.
func (f *diffImageFlag) Type() string { return "string" }

// Set implements pflag.Value. A pull spec never has an equals sign or a comma.
func (f *diffImageFlag) Set(value string) error {
	for item := range strings.SplitSeq(value, ",") {
		name, pullSpec, isComponent := strings.Cut(item, "=")
		if !isComponent {
			f.release = item
			continue
		}
		if f.components == nil {
			f.components = map[string]string{}
		}
		f.components[name] = pullSpec
	}
	return nil
}
