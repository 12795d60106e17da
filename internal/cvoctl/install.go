package cvoctl

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/spf13/cobra"

	"cvo.dev/cluster-version-operator/internal/cvoctl/installer"
	"cvo.dev/cluster-version-operator/internal/cvoctl/overview"
	"cvo.dev/cluster-version-operator/internal/cvoctl/screen"
	"cvo.dev/cluster-version-operator/internal/release/imageref"
	"cvo.dev/cluster-version-operator/internal/release/updategraph"
	"cvo.dev/cluster-version-operator/internal/rollout/inject"
	"cvo.dev/cluster-version-operator/pkg/api/v1alpha1"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

type installOptions struct {
	releaseImage string
	upstream     string
	standalone   bool
	// installer is filled partly by flags, and partly by run.
	installer  installer.Options
	settings   settingsFlags
	trust      trustFlags
	registry   registryFlags
	printOnly  bool
	timeout    time.Duration
	kubeconfig kubeconfigFlags
	output     outputFlags
}

func newInstallCommand() *cobra.Command {
	o := &installOptions{}
	cmd := &cobra.Command{
		Use:   "install --release IMAGE",
		Short: "Put the operator on a cluster, and wait for it to install a release",
		Long: `Create the operator's CRDs, account and Deployment and the ClusterVersion, and wait
until the release has completed. Running it again is safe. The first release is
verified with --public-key, or else trusted as given. Its keys verify the ones that
follow. --ca-file, --insecure and --mirror also go into the cluster's settings.`,
		Example: `  cvoctl install --release registry.example.com/platform:1.0.0 --public-key cosign.pub \
    --upstream oci://registry.example.com/platform --channel stable

  # With the values of this cluster
  cvoctl install --release registry.example.com/platform:1.0.0 --values eu.yaml --set replicas=3
  # On nodes that have no pod network yet
  cvoctl install --release registry.example.com/platform:1.0.0 --host-network

  # Print the objects instead of applying them
  cvoctl install --release registry.example.com/platform:1.0.0 --print`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	o.addFlags(cmd)
	return cmd
}

func (o *installOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.releaseImage, "release", "", "Release image to install. Required.")
	flags.StringVar(&o.upstream, "upstream", "", upstreamUsage)
	flags.StringVar(&o.installer.Spec.Channel, "channel", "", "Update channel.")
	flags.BoolVar(&o.installer.HostNetwork, "host-network", false,
		"Run the operator on the host's network, so that the release can bring the pod network.")
	flags.StringVar(&o.installer.APIServerURL, "api-server-url", "",
		"Address at which the operator reaches the API server, where Services do not work yet.")
	flags.BoolVar(&o.standalone, "standalone", false,
		"Run the operator in --operator-image, and never the one in a release.")
	flags.StringVar(&o.installer.OperatorImage, "operator-image", "",
		"Image of a standalone operator. Any image from cvoctl release build will do.")
	flags.BoolVar(&o.printOnly, "print", false, "Print the objects, as YAML or JSON, and contact no cluster.")
	flags.DurationVar(&o.timeout, "timeout", time.Hour, "How long to wait. 0 means not at all.")
	o.settings.addFlags(cmd)
	o.trust.addFlags(cmd, "the release")
	o.registry.addFlags(cmd)
	o.registry.addMirrorFlag(cmd, "Where release import has put the release. The cluster pulls from there alone.")
	o.kubeconfig.addFlags(cmd)
	o.output.addFlags(cmd)
}

func (o *installOptions) run(cmd *cobra.Command, _ []string) error {
	if o.releaseImage == "" {
		return errors.New("--release is required")
	}
	if err := checkUpstream(o.upstream); err != nil {
		return err
	}
	if o.standalone != (o.installer.OperatorImage != "") {
		return errors.New("--standalone and --operator-image go together")
	}
	if err := checkAPIServerURL(o.installer.APIServerURL); err != nil {
		return err
	}
	ctx := cmd.Context()
	release, err := o.load(cmd)
	if err != nil {
		return err
	}
	o.installer.Spec.Upstream = configv1.URL(o.upstream)
	o.installer.Warn = func(warning string) { printWarnings(cmd, warning) }
	if o.settings.areGiven() || o.registry.areGiven() {
		o.installer.ChangeSettings = func(existing v1alpha1.SettingsSpec) (v1alpha1.SettingsSpec, error) {
			spec, err := o.settings.over(existing, release)
			spec.Registry = o.registry.over(spec.Registry, o.registryHosts(release, spec.Registry))
			return spec, err
		}
	}

	if o.printOnly {
		objects, err := o.installer.Objects(release)
		if err != nil {
			return err
		}
		return printObjects(cmd.OutOrStdout(), objects, o.output.isJSON())
	}

	client, err := o.kubeconfig.operatorClient()
	if err != nil {
		return err
	}
	progress := o.output.progressWriter(cmd)
	if err := o.installer.Install(ctx, client, release, progress); err != nil {
		return err
	}
	if o.timeout > 0 {
		if err := installer.Wait(ctx, client, o.timeout, progress); err != nil {
			return err
		}
	}
	for _, note := range helmNotes(ctx, client, release) {
		screen.New(progress).Paragraph("", screen.Yellow.Of("Note: %s", note))
	}

	if !o.output.isData() {
		return nil
	}
	snapshot, err := overview.DefaultCluster(client).Read(ctx)
	if err != nil {
		return err
	}
	return o.output.printData(cmd, overview.Of(snapshot, time.Now()))
}

// checkAPIServerURL accepts a URL with a host, or nothing.
func checkAPIServerURL(text string) error {
	if _, ok := inject.ParseAPIServerURL(text); text != "" && !ok {
		return fmt.Errorf("--api-server-url takes a URL such as https://api.example.com:6443, and not %q", text)
	}
	return nil
}

// load pulls the release, and verifies it if the flags name a signer.
func (o *installOptions) load(cmd *cobra.Command) (*payload.Release, error) {
	spec, err := o.trust.spec()
	if err := cmp.Or(o.trust.refuseEmpty(cmd), err); err != nil {
		return nil, err
	}
	access := o.registry.access()
	release, err := loadReleaseImage(cmd.Context(), access, o.releaseImage, payload.DefaultProfile)
	if err != nil || spec.IsEmpty() {
		return release, err
	}
	if err := verifyRelease(cmd.Context(), access, release, spec); err != nil {
		return nil, err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Verified %s (%s)\n", release.Version, release.Image)
	return release, nil
}

// registryHosts returns the hosts that the operator will ask for releases and for the update graph.
func (o *installOptions) registryHosts(release *payload.Release, registry v1alpha1.Registry) []string {
	mirror := imageref.Mirror(cmp.Or(string(o.registry.mirror), registry.Mirror))
	pullSpecs := []string{release.Image}
	if repository, isInRegistry := updategraph.RepositoryOf(o.upstream); isInRegistry {
		pullSpecs = append(pullSpecs, repository)
	}
	var hosts []string
	for _, pullSpec := range pullSpecs {
		if reference, err := imageref.Parse(mirror.Image(pullSpec)); err == nil {
			hosts = append(hosts, reference.Host())
		}
	}
	return hosts
}
