package watch

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"cvo.dev/cluster-version-operator/internal/kube"
)

// errWatchInterrupted ends a reflector whose watch has failed, or has not ended on time. The source then lists again.
var errWatchInterrupted = errors.New("the watch was interrupted")

const (
	// earlyTolerance allows for a server whose clock runs faster than this process's.
	earlyTolerance = time.Second
	// lateFactor is by how much a watch may outlast its timeout before it counts as hung.
	lateFactor = 1.1
)

// listWatch is how a reflector reads a scope.
type listWatch struct{ *cache.ListWatch }

func newListWatch(client *kube.Client, scope kube.Scope) listWatch {
	listScope := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		// A reflector's first list accepts an answer of any age, which could be older than what the store already
		// holds. An empty resource version asks for the latest state.
		options.ResourceVersion = ""
		return client.List(ctx, scope, options)
	}
	// A reflector resumes a watch from the last resource version that it saw. If etcd has been restored meanwhile, that
	// version is in the future, and the server accepts the watch and stays silent. So only a watch that the server has
	// ended at its timeout is resumed.
	var previous timedWatch
	watchScope := func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		if previous.cancel != nil && !previous.finish() {
			return nil, errWatchInterrupted
		}
		timeout := time.Duration(ptr.Deref(options.TimeoutSeconds, 0)) * time.Second
		ctx, previous = startTimedWatch(ctx, timeout)
		return client.Watch(ctx, scope, options)
	}
	return listWatch{ListWatch: &cache.ListWatch{ListWithContextFunc: listScope, WatchFuncWithContext: watchScope}}
}

// IsWatchListSemanticsUnSupported tells the reflector not to try a streaming list. Scopes are small, and on a server
// without that feature each would cost a failed request.
func (listWatch) IsWatchListSemanticsUnSupported() bool { return true }

// timedWatch is the span of time in which the server should end a watch.
type timedWatch struct {
	earliestEnd time.Time
	latestEnd   time.Time
	cancel      context.CancelFunc
}

// startTimedWatch returns a context that cuts a watch off if the server does not. A proxy may hold one open for ever.
func startTimedWatch(ctx context.Context, timeout time.Duration) (context.Context, timedWatch) {
	now := time.Now()
	latestEnd := now.Add(time.Duration(lateFactor * float64(timeout)))
	ctx, cancel := context.WithDeadline(ctx, latestEnd)
	return ctx, timedWatch{earliestEnd: now.Add(timeout - earlyTolerance), latestEnd: latestEnd, cancel: cancel}
}

// finish releases the context of a watch that has just ended, and reports whether it has ended on time.
func (w timedWatch) finish() bool {
	w.cancel()
	now := time.Now()
	return !now.Before(w.earliestEnd) && now.Before(w.latestEnd)
}
