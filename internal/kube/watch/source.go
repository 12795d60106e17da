package watch

import (
	"context"
	"math"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/kube"
)

// retryBackoff paces a source's attempts to list and watch. It is quicker than an informer's, which would leave drift
// unseen for up to a minute after the API server restarts.
var retryBackoff = wait.Backoff{
	Duration: 50 * time.Millisecond,
	Factor:   2,
	Jitter:   0.5,
	Cap:      4 * time.Second,
	Steps:    math.MaxInt,
}

// minNotServedDelay is the least time between two lists of a resource that should be served, and is not.
const minNotServedDelay = time.Second

// Source is an in-memory copy of the objects in one scope, which a watch keeps up to date. It is safe for concurrent
// use.
type Source struct {
	watcher *Watcher
	scope   kube.Scope
	store   store
	// wake ends the wait between two attempts.
	wake Signal
	// tried is closed, by markTried, when the first list has succeeded or failed.
	tried     chan struct{}
	markTried func()

	mu sync.Mutex
	// cancelAttempt ends the latest attempt to list and watch.
	cancelAttempt context.CancelFunc
}

func newSource(watcher *Watcher, scope kube.Scope, notify func(types.NamespacedName, *kube.Object)) *Source {
	s := &Source{
		watcher:       watcher,
		scope:         scope,
		wake:          NewSignal(),
		tried:         make(chan struct{}),
		cancelAttempt: func() {},
	}
	s.markTried = sync.OnceFunc(func() { close(s.tried) })
	s.store.notify = func(key types.NamespacedName, last *kube.Object) {
		s.markTried()
		notify(key, last)
	}
	s.store.restored = func() { watcher.restored(s) }
	return s
}

// Get returns the object with the given key, or nil if the scope has none. Until the scope has been listed, synced is
// false, and a nil object does not mean that there is none.
func (s *Source) Get(key types.NamespacedName) (obj *kube.Object, synced bool) {
	return s.store.get(key)
}

// IsBehind reports whether the source has yet to learn of the write that gave an object in its scope a resource version.
func (s *Source) IsBehind(version string) bool { return s.store.isBehind(version) }

// List returns every object, in no particular order.
func (s *Source) List() []*kube.Object { return s.store.list() }

// Tried returns a channel that is closed once the first attempt to list the scope has succeeded or failed.
func (s *Source) Tried() <-chan struct{} { return s.tried }

// Wake makes a source that is waiting to try again do so at once. Call it on evidence that the resource is served. It
// does not disturb a source that is watching.
func (s *Source) Wake() { s.wake.Raise() }

// relist ends the current watch, and has the source list its scope again at once.
func (s *Source) relist() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancelAttempt()
	s.Wake()
}

// resourceName returns the resource as "<plural>.<group>".
func (s *Source) resourceName() string { return s.scope.Resource.GroupResource().String() }

// run keeps the store up to date until ctx ends.
func (s *Source) run(ctx context.Context) {
	logger := klog.FromContext(ctx).WithValues("resource", s.resourceName())
	backoff := retryBackoff
	for ctx.Err() == nil {
		started := time.Now()
		err := s.listAndWatch(ctx)
		if time.Since(started) > retryBackoff.Cap {
			// An attempt that lasted this long was working, so its end is not one more of a series of failures.
			backoff = retryBackoff
		}
		delay := backoff.Step()
		retry := time.After(delay)

		switch {
		case apierrors.IsNotFound(err):
			// The resource is not served, so it has no objects.
			s.store.replace(nil, "")
			// The watcher wakes the source when a CRD or an APIService for it appears or changes.
			retry = nil
			if s.watcher.shouldBeServed(s.scope.Resource) {
				// The server may lag behind the last change, or a proxy may have answered in its place.
				retry = time.After(max(delay, minNotServedDelay))
			}
		case err != nil && ctx.Err() == nil:
			logger.V(2).Info("Watch failed, and will be tried again", "err", err)
		}
		s.markTried()

		select {
		case <-ctx.Done():
		case <-retry:
		case <-s.wake:
			backoff = retryBackoff
		}
	}
}

// listAndWatch lists the scope, and then watches it until that fails or [Source.relist] is called.
func (s *Source) listAndWatch(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.mu.Lock()
	s.cancelAttempt = cancel
	s.mu.Unlock()

	// A reflector logs every watch that is dropped. That is routine, so its logger is a verbose one.
	logger := klog.FromContext(ctx).V(3)
	options := cache.ReflectorOptions{
		Logger:          &logger,
		Name:            s.resourceName(),
		TypeDescription: s.resourceName(),
		Backoff:         new(retryBackoff),
	}
	reflector := cache.NewReflectorWithOptions(newListWatch(s.watcher.client, s.scope), nil, &s.store, options)
	return reflector.ListAndWatchWithContext(klog.NewContext(ctx, logger))
}
