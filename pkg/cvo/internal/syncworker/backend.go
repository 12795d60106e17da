package syncworker

import (
	"context"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/watch"
	"cvo.dev/cluster-version-operator/internal/rollout/change"
	"cvo.dev/cluster-version-operator/internal/rollout/diagnose"
	"cvo.dev/cluster-version-operator/internal/rollout/hook"
	"cvo.dev/cluster-version-operator/internal/rollout/inject"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/internal/rollout/prune"
	"cvo.dev/cluster-version-operator/internal/rollout/receipts"
)

// backend is every way in which a worker reaches the API server.
type backend struct {
	executor  executor
	watch     watchFunc
	apis      apis
	discovery discovery
	inventory inventory
	receipts  receiptStore
	diagnoser diagnoser
	hooks     hooks
}

// executor reads and writes the objects of a release. [change.Executor] documents the methods.
type executor interface {
	Locate(context.Context, *plan.Step, inject.Config) (*change.Target, error)
	InvalidateDiscovery(*plan.Step)
	Get(context.Context, *change.Target) (*kube.Object, error)
	Sync(context.Context, plan.Mode, *change.Target, change.Known) (change.Result, error)
	CreateIfAbsent(context.Context, *change.Target) (change.Result, error)
	Nudge(context.Context, *change.Target) error
}

// watchFunc starts a watch that ends with the worker. watch.Watcher.Watch documents the callback.
type watchFunc func(kube.Scope, func(types.NamespacedName, *kube.Object)) watchCache

// watchCache is the memory of one watch. watch.Source documents the methods.
type watchCache interface {
	Get(types.NamespacedName) (obj *kube.Object, synced bool)
	IsBehind(version string) bool
	Tried() <-chan struct{}
	Wake()
}

// apis knows of the CRDs and the APIServices. watch.Watcher documents the methods.
type apis interface {
	WatchAPIs(context.Context, func(group string))
	HasCRD(schema.GroupResource) bool
	SchemaVersion(schema.GroupResource) string
}

// discovery says what the API server serves. [kube.Client] documents the method.
type discovery interface {
	DiscoverAll(ctx context.Context, maxAge time.Duration) (kube.ServedAPIs, error)
}

// diagnoser finds out why an object is not ready. [diagnose.Diagnoser] documents the methods.
type diagnoser interface {
	Diagnose(context.Context, schema.GroupKind, *kube.Object) (diagnose.Diagnosis, error)
	SettlesAt(context.Context, schema.GroupKind, *kube.Object) (time.Time, error)
	DeletePod(context.Context, *corev1.Pod) error
}

// hooks runs hooks. [hook.Runner] documents Advance.
type hooks interface {
	Advance(context.Context, hook.Request) (hook.Status, error)
	// WatchObject raises a signal whenever an object may have changed, until the context ends.
	WatchObject(context.Context, kube.Ref, watch.Signal)
}

// inventory stores the list of the objects that releases have had, and finds and deletes those that are left over.
type inventory interface {
	Load(context.Context) (prune.Inventory, error)
	Save(context.Context, prune.Inventory) error
	Find(context.Context, prune.Inventory, *configv1.ClusterVersion) ([]prune.Leftover, error)
	Delete(context.Context, prune.Leftover) error
}

// receiptStore keeps receipts from one process to the next. [receipts.Store] documents the methods.
type receiptStore interface {
	Open(context.Context) (map[receipts.Key]receipts.Entry, error)
	Save(context.Context, map[receipts.Key]receipts.Entry) error
}

// connect returns the backend of a real cluster. Its watches end with ctx.
func connect(ctx context.Context, config Config) backend {
	return backend{
		executor: change.NewExecutor(config.Client, config.Namespace),
		watch: func(scope kube.Scope, notify func(types.NamespacedName, *kube.Object)) watchCache {
			return config.Watcher.Watch(ctx, scope, notify)
		},
		apis:      config.Watcher,
		discovery: config.Client,
		diagnoser: diagnose.Diagnoser{Client: config.Client},
		hooks: clusterHooks{
			Runner:  hook.NewRunner(config.Client, config.Namespace, config.Name),
			watcher: config.Watcher,
		},
		inventory: clusterInventory{
			Store:  prune.NewStore(config.Client, config.Namespace, config.Name),
			client: config.Client,
		},
		receipts: &receipts.Store{
			Client:     config.Client,
			Ref:        receipts.Ref(config.Namespace, config.Name),
			Kubernetes: config.KubernetesVersion,
		},
	}
}

type clusterHooks struct {
	*hook.Runner
	watcher *watch.Watcher
}

func (c clusterHooks) WatchObject(ctx context.Context, ref kube.Ref, changed watch.Signal) {
	c.watcher.Watch(ctx, ref.MetadataScope(), changed.Notify)
}

type clusterInventory struct {
	prune.Store
	client *kube.Client
}

func (c clusterInventory) Find(
	ctx context.Context,
	inventory prune.Inventory,
	cv *configv1.ClusterVersion,
) ([]prune.Leftover, error) {
	return inventory.Find(ctx, c.client, cv)
}

func (c clusterInventory) Delete(ctx context.Context, leftover prune.Leftover) error {
	return leftover.Delete(ctx, c.client)
}
