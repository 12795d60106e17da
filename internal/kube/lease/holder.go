package lease

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/kube/watch"
)

// holderWatch follows who holds a Lease.
type holderWatch struct {
	// current returns the holder's identity, which is empty if the Lease is free or does not exist. known is false
	// until the Lease has been read.
	current func() (identity string, known bool)
	// relistUnlessAt has every watch of the process list again, unless this one shows the Lease at a resource version.
	relistUnlessAt func(ctx context.Context, resourceVersion string)
	// changed has a value to receive after each change of the Lease.
	changed <-chan struct{}
}

// watchHolder watches the Lease at key until ctx ends.
func watchHolder(ctx context.Context, watcher *watch.Watcher, key types.NamespacedName) holderWatch {
	changed := watch.NewSignal()
	ref := kube.Ref{Resource: kinds.Leases, NamespacedName: key}
	source := watcher.Watch(ctx, ref.Scope(), changed.Notify)
	current := func() (string, bool) {
		obj, synced := source.Get(key)
		if obj == nil {
			return "", synced
		}
		lease, err := kube.As[coordinationv1.Lease](obj)
		if err != nil {
			return "", false
		}
		return ptr.Deref(lease.Spec.HolderIdentity, ""), true
	}
	relistUnlessAt := func(ctx context.Context, resourceVersion string) {
		if obj, _ := source.Get(key); obj == nil || obj.ResourceVersion != resourceVersion {
			klog.FromContext(ctx).Info("The watch of the lease has gone silent; listing everything again", "lease", key)
			watcher.RelistAll()
		}
	}
	return holderWatch{current: current, relistUnlessAt: relistUnlessAt, changed: changed}
}
