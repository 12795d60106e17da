// Package watch keeps sets of objects in memory, and says when they change.
//
// A [Watcher] is like an informer factory, and a [Source] like an informer. They differ in what applying a release
// needs: a resource that is not served counts as empty and is picked up as soon as it is, and each source can
// be stopped, or made to list again.
package watch

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
)

// Watcher starts sources and owns their goroutines. It is safe for concurrent use.
type Watcher struct {
	client *kube.Client
	// crds and apiServices hold the metadata of every CRD and APIService.
	crds        *Source
	apiServices *Source
	running     sync.WaitGroup

	mu sync.Mutex
	// sources holds the running sources.
	sources []*Source
	// apiListeners holds the functions that were given to [Watcher.WatchAPIs].
	apiListeners map[*func(group string)]struct{}
	// untilRestored holds the contexts that [Watcher.UntilRestored] has handed out, each with the function that ends
	// it.
	untilRestored map[context.Context]context.CancelCauseFunc
}

// NewWatcher returns a watcher that notices new APIs until ctx ends.
func NewWatcher(ctx context.Context, client *kube.Client) *Watcher {
	w := &Watcher{
		client:        client,
		apiListeners:  map[*func(string)]struct{}{},
		untilRestored: map[context.Context]context.CancelCauseFunc{},
	}
	w.crds = newSource(w, kube.Scope{Resource: kinds.CustomResourceDefinitions}, w.crdChanged)
	w.apiServices = newSource(w, kube.Scope{Resource: kinds.APIServices}, w.apiServiceChanged)
	w.start(ctx, w.crds)
	w.start(ctx, w.apiServices)
	return w
}

// Watch returns a source that follows scope until ctx ends.
//
// The source calls notify after each change, with the object's key and its last known state. For a deletion, that is
// the state in which the object was deleted. After each list, any object may have changed, and notify is called once
// with a zero key and a nil object. Calls come one at a time, and must not block.
func (w *Watcher) Watch(
	ctx context.Context,
	scope kube.Scope,
	notify func(key types.NamespacedName, last *kube.Object),
) *Source {
	source := newSource(w, scope, notify)
	w.start(ctx, source)
	return source
}

// Wait returns once every source has stopped. A source stops only when its context ends.
func (w *Watcher) Wait() { w.running.Wait() }

// RelistAll has every source list its scope again, and start a new watch. Call it on evidence that watches have gone
// silent without failing.
func (w *Watcher) RelistAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, source := range w.sources {
		source.relist()
	}
}

func (w *Watcher) start(ctx context.Context, source *Source) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sources = append(w.sources, source)
	w.running.Go(func() {
		source.run(ctx)
		w.remove(source)
	})
}

func (w *Watcher) remove(source *Source) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sources = slices.DeleteFunc(w.sources, func(other *Source) bool { return other == source })
}
