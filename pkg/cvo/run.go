package cvo

import (
	"context"
	"fmt"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/clusterversion/clusterstate"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/lease"
	"cvo.dev/cluster-version-operator/internal/kube/watch"
	"cvo.dev/cluster-version-operator/internal/rollout/apply"
	"cvo.dev/cluster-version-operator/internal/telemetry/events"
	"cvo.dev/cluster-version-operator/internal/telemetry/metrics"
	"cvo.dev/cluster-version-operator/pkg/cvo/internal/accept"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// Run waits for the operator's Lease and then manages the cluster, until ctx ends or the Lease is lost. Both return
// nil, once all work has stopped and the Lease is released. Trouble with the cluster is retried and reported in status.
// An error means that the options or the payload are unusable, or that Kubernetes is too old. Nothing has been written
// then.
//
// Run logs through the logger in ctx.
func Run(ctx context.Context, opts Options) error {
	opts.setDefaults()
	if err := opts.validate(); err != nil {
		return err
	}

	// Every request but the Lease's own goes through the fence, which refuses writes unless the Lease is held.
	var fence lease.Fence
	p := &process{options: opts, config: rest.CopyConfig(opts.Config), metrics: metrics.New()}
	p.config.Wrap(p.metrics.CountRequests)
	p.config.Wrap(fence.Wrap)
	var err error
	p.client, err = kube.NewClient(p.config, apply.FieldManager)
	if err != nil {
		return err
	}
	p.ownRelease, err = loadOwnRelease(ctx, opts)
	if err != nil {
		return err
	}
	if err := p.awaitAPIServer(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	if opts.OnReady != nil {
		opts.OnReady()
	}

	// The watcher outlives ctx, because shutting down still needs it.
	watchCtx, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	p.watcher = watch.NewWatcher(watchCtx, p.client)
	defer p.watcher.Wait()
	defer stopWatching()

	leaseName := types.NamespacedName{Namespace: opts.Namespace, Name: opts.Name}
	election, err := lease.New(opts.Config, leaseName, leaseTiming(ctx, p.client), &fence)
	if err != nil {
		return err
	}
	return election.Run(ctx, p.watcher, p.lead)
}

// process is what an operator sets up before it has the Lease.
type process struct {
	options Options
	config  *rest.Config
	client  *kube.Client
	watcher *watch.Watcher
	metrics *metrics.Metrics
	// kubernetesVersion is the API server's minor version, as the process found it at its start.
	kubernetesVersion string
	// ownRelease is the release that the operator came with, until lead hands it on.
	ownRelease *payload.Release
}

// lead runs the operator for as long as it holds the Lease. It is called again after etcd has been restored, and
// then starts from nothing.
func (p *process) lead(ctx context.Context) error {
	recorder, err := events.NewRecorder(ctx, p.config, p.options.Namespace)
	if err != nil {
		return err
	}
	if registerer := p.options.Registerer; registerer != nil {
		if err := registerer.Register(p.metrics); err != nil {
			return fmt.Errorf("registering metrics: %w", err)
		}
		defer registerer.Unregister(p.metrics)
	}
	own, err := p.takeOwnRelease(ctx)
	if err != nil {
		return err
	}
	newOperator(ctx, p, own, recorder).run(ctx)
	return nil
}

// takeOwnRelease returns the release that the operator came with, and keeps no copy. A release takes tens of megabytes,
// which must be free to go when the cluster moves on.
func (p *process) takeOwnRelease(ctx context.Context) (*payload.Release, error) {
	own := p.ownRelease
	p.ownRelease = nil
	if own != nil {
		return own, nil
	}
	return loadOwnRelease(ctx, p.options)
}

func loadOwnRelease(ctx context.Context, options Options) (*payload.Release, error) {
	if options.Payload == nil {
		return &payload.Release{Release: configv1.Release{Image: options.ReleaseImage}}, nil
	}
	own, err := accept.Load(ctx, options.Payload, options.ReleaseImage, options.selector())
	if err != nil {
		return nil, fmt.Errorf("loading the payload: %w", err)
	}
	return own, nil
}

// leaseTiming allows for longer outages where the control plane is one node.
func leaseTiming(ctx context.Context, client *kube.Client) lease.Timing {
	infrastructure, err := kube.Fetch[configv1.Infrastructure](ctx, client, clusterstate.InfrastructureRef)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Could not read the cluster's topology; using the default lease timing")
	}
	if infrastructure != nil && infrastructure.Status.ControlPlaneTopology == configv1.SingleReplicaTopologyMode {
		return lease.SingleNode
	}
	return lease.Default
}
