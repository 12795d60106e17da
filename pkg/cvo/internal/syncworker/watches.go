package syncworker

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/apply"
	"cvo.dev/cluster-version-operator/internal/rollout/change"
	"cvo.dev/cluster-version-operator/internal/rollout/health"
)

// listingTimeout is how long objects wait for the first listing of their watch. Going ahead without it is safe, but
// costs two more requests for each object.
const listingTimeout = 2 * time.Second

// rewakeDelay is how long a watch that lacks an object which exists is left alone.
const rewakeDelay = 5 * time.Second

// watches queues a worker's objects when they change. Objects of one scope share a watch. It is safe for concurrent
// use.
type watches struct {
	start   watchFunc
	enqueue func(*object)

	mu      sync.Mutex
	byScope map[kube.Scope]*sharedWatch
}

// sharedWatch is one watch and the objects that it serves.
type sharedWatch struct {
	watchCache
	startedAt time.Time
	// slowListingLog has a slow listing logged only once, however many objects wait for it.
	slowListingLog sync.Once
	// subscribers is guarded by the mutex of [watches].
	subscribers map[types.NamespacedName][]*object
}

func newWatches(start watchFunc, enqueue func(*object)) *watches {
	return &watches{start: start, enqueue: enqueue, byScope: map[kube.Scope]*sharedWatch{}}
}

// scopeFor returns the least that must be watched to hold a target. lacksLabel says that the object is known to
// have lost the label that it would be selected by.
func scopeFor(target *change.Target, lacksLabel bool) kube.Scope {
	step := target.Step
	kind := step.ID.GroupKind()
	if step.CreateOnly() || step.Tombstone() {
		// Such an object may have been there before us, and then has no label to select it by.
		scope := target.Ref.MetadataScope()
		// Whether a Job has expired depends on its last status.
		scope.Whole = kind == kinds.Job
		return scope
	}
	scope := kube.Scope{Resource: target.Ref.Resource, Labels: apply.ManagedSelector}
	if lacksLabel {
		scope = target.Ref.MetadataScope()
	}
	// Metadata is enough to notice drift. A health check needs the status, but CRDs are too large to keep.
	scope.Whole = health.IsCheckedKind(step.Manifest) && kind != kinds.CustomResourceDefinition
	return scope
}

// subscribe has obj queued on each change of the object at key in scope.
func (w *watches) subscribe(obj *object, scope kube.Scope, key types.NamespacedName) *sharedWatch {
	w.mu.Lock()
	defer w.mu.Unlock()
	shared := w.byScope[scope]
	if shared == nil {
		shared = &sharedWatch{startedAt: time.Now(), subscribers: map[types.NamespacedName][]*object{}}
		notify := func(key types.NamespacedName, last *kube.Object) { w.changed(shared, key, last) }
		shared.watchCache = w.start(scope, notify)
		w.byScope[scope] = shared
	}
	if !slices.Contains(shared.subscribers[key], obj) {
		shared.subscribers[key] = append(shared.subscribers[key], obj)
	}
	return shared
}

// changed takes one call from a watch. last is nil after a listing, in which any object may have changed.
func (w *watches) changed(shared *sharedWatch, key types.NamespacedName, last *kube.Object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if last == nil {
		for _, objects := range shared.subscribers {
			for _, obj := range objects {
				w.enqueue(obj)
			}
		}
		return
	}
	for _, obj := range shared.subscribers[key] {
		if last.Whole() {
			obj.lastSeen.Store(last)
		}
		w.enqueue(obj)
	}
}

// awaitListing returns once the first listing has been tried, or has taken [listingTimeout].
func (s *sharedWatch) awaitListing(ctx context.Context) {
	// Later on, both of the cases below are ready, and select would pick either.
	select {
	case <-s.Tried():
		return
	default:
	}
	select {
	case <-s.Tried():
	case <-time.After(time.Until(s.startedAt.Add(listingTimeout))):
		s.slowListingLog.Do(func() {
			klog.FromContext(ctx).V(2).Info("The API server is slow to list this kind; reading its objects one by one")
		})
	case <-ctx.Done():
	}
}

// wakeLater is for a watch that lacks an object which exists. Its list may have reached a server that did not have the
// resource yet, and it would then wait for an API to appear. The next list queues the object again, hence the delay.
func (s *sharedWatch) wakeLater() { time.AfterFunc(rewakeDelay, s.Wake) }
