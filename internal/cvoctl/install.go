package cvoctl

import (
	"errors"
	"fmt"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"cvo.dev/cluster-version-operator/internal/apply"
	"cvo.dev/cluster-version-operator/internal/installer"
	"cvo.dev/cluster-version-operator/internal/kube"
)

type installOptions struct {
	release   string
	spec      configv1.ClusterVersionSpec
	print     bool
	timeout   time.Duration
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
}

func newInstall() *cobra.Command {
	o := installOptions{rules: clientcmd.NewDefaultClientConfigLoadingRules()}
	cmd := &cobra.Command{
		Use:   "install --release IMAGE",
		Short: "Put the operator on a cluster, and wait for it to install a release",
		Long: `Create the operator's CRDs, account and Deployment and the ClusterVersion, and wait
until the release has completed. Running it again is safe. The first release is
trusted as given: its keys verify the ones that follow.`,
		Example: `  cvoctl install --release registry.example.com/platform:1.0.0 \
    --upstream https://updates.example.com/graph --channel stable

  # Print the objects instead of applying them
  cvoctl install --release registry.example.com/platform:1.0.0 --print`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.release, "release", "", "Release image to install. Required.")
	flags.StringVar((*string)(&o.spec.Upstream), "upstream", "", "URL of the update graph.")
	flags.StringVar(&o.spec.Channel, "channel", "", "Update channel.")
	flags.BoolVar(&o.print, "print", false, "Print the objects as YAML, and contact no cluster.")
	flags.DurationVar(&o.timeout, "timeout", time.Hour, "How long to wait. 0 means not at all.")
	flags.StringVar(&o.rules.ExplicitPath, "kubeconfig", "", "Kubeconfig file.")
	flags.StringVar(&o.overrides.CurrentContext, "context", "", "Context of the kubeconfig to use.")
	return cmd
}

func (o *installOptions) run(cmd *cobra.Command) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	if o.release == "" {
		return errors.New("--release is required")
	}
	release, err := pullRelease(ctx, o.release)
	if err != nil {
		return err
	}
	objects, err := installer.Objects(release, o.spec)
	if err != nil {
		return err
	}
	if o.print {
		for _, obj := range objects {
			text, err := yaml.Marshal(obj.Object)
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "---\n%s", text)
		}
		return nil
	}

	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(o.rules, &o.overrides).ClientConfig()
	if err != nil {
		return fmt.Errorf("loading the kubeconfig: %w", err)
	}
	client, err := kube.NewClient(config, apply.FieldManager)
	if err != nil {
		return err
	}
	if err := installer.Install(ctx, client, release, objects, out); err != nil || o.timeout <= 0 {
		return err
	}
	return installer.Wait(ctx, client, o.timeout, out)
}
