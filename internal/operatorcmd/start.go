package operatorcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/serve"
	"cvo.dev/cluster-version-operator/pkg/cvo"
)

type startOptions struct {
	kubeconfig   string
	releaseImage string
	nodeName     string
	alwaysEnable []string
	serving      serve.Options
}

func newStart() *cobra.Command {
	var o startOptions
	cmd := &cobra.Command{
		Use:   "start",
		Short: "Run the operator",
		Long: `Run the operator. It waits for its Lease, and then applies the release that the
ClusterVersion records, or its own if the cluster is new.

Environment:
  PAYLOAD_OVERRIDE   directory with manifests/ and release-manifests/ (default /)
  CLUSTER_PROFILE    profile that manifests must be included in (default self-managed-high-availability)
  EXCLUDE_MANIFESTS  leaves out manifests annotated exclude.release.openshift.io/<value>
  CVO_NAMESPACE      namespace of the Lease and Events (default ` + cvo.DefaultNamespace + `)
  CVO_NAME           name of the ClusterVersion and the Lease (default ` + cvo.DefaultName + `)
  NODE_NAME          default of --node-name`,
		Example: `  PAYLOAD_OVERRIDE=./1.0.0 cluster-version-operator start --kubeconfig ~/.kube/config \
    --release-image registry.example.com/platform:1.0.0 --node-name laptop --listen=`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "Kubeconfig file. Without it, kubectl's rules apply, and then the pod's service account.")
	flags.StringVar(&o.releaseImage, "release-image", "", "Pull spec of the release image that this operator came from. Required.")
	flags.StringVar(&o.nodeName, "node-name", os.Getenv("NODE_NAME"), "Node that the operator runs on. It is only logged.")
	flags.StringSliceVar(&o.alwaysEnable, "always-enable-capabilities", nil, "Capabilities that are enabled whatever the ClusterVersion says.")
	o.serving.AddFlags(flags)
	return cmd
}

func (o *startOptions) run(ctx context.Context) error {
	if o.releaseImage == "" {
		return errors.New("--release-image is required")
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return fmt.Errorf("loading the kubeconfig: %w", err)
	}
	config.UserAgent = Name

	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	root := payloadRoot()
	opts := cvo.Options{
		Config: config, ReleaseImage: o.releaseImage, Payload: os.DirFS(root), Registerer: registry,
		Namespace: os.Getenv("CVO_NAMESPACE"), Name: os.Getenv("CVO_NAME"),
		Profile: os.Getenv("CLUSTER_PROFILE"), Exclude: os.Getenv("EXCLUDE_MANIFESTS"),
	}
	for _, name := range o.alwaysEnable {
		opts.AlwaysEnable = append(opts.AlwaysEnable, configv1.ClusterVersionCapability(name))
	}

	klog.FromContext(ctx).Info("Starting", "releaseImage", o.releaseImage, "payload", root, "node", o.nodeName)
	stopServing, err := o.serving.Start(ctx, config, registry)
	if err != nil {
		return err
	}
	defer stopServing()
	return cvo.Run(ctx, opts)
}

func payloadRoot() string { return cmp.Or(os.Getenv("PAYLOAD_OVERRIDE"), "/") }
