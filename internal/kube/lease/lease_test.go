package lease_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/lease"
	"cvo.dev/cluster-version-operator/internal/kube/watch"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

// candidate is one process in an election.
type candidate struct {
	// write makes a write that must pass the candidate's fence.
	write func() error
	// leading receives the context of the candidate's work, once it is the leader.
	leading <-chan context.Context
}

func TestALeaderThatCannotRenewStopsAndIsFenced(t *testing.T) {
	bed := testbed.Start(t, sandbox.Options{})
	bed.As("test").Create(payloadtest.ConfigMap("work", ""))
	ref := bed.Ref("v1 ConfigMap default/work")
	ctx, cancel := context.WithCancel(t.Context())
	watcher := watch.NewWatcher(ctx, bed.Client)
	var running sync.WaitGroup
	defer watcher.Wait()
	defer running.Wait()
	defer cancel()
	timing := lease.Timing{
		Duration:      4 * time.Second,
		RenewDeadline: 3 * time.Second,
		RetryPeriod:   200 * time.Millisecond,
	}

	// join enters a candidate into the election. It renews the Lease through config, but writes directly to the server.
	join := func(config *rest.Config) candidate {
		var fence lease.Fence
		election, err := lease.New(config, types.NamespacedName{Namespace: "default", Name: "lease"}, timing, &fence)
		testbed.Must(t, err)
		fenced := rest.CopyConfig(bed.Config)
		fenced.Wrap(fence.Wrap)
		client, err := kube.NewClient(fenced, "worker")
		testbed.Must(t, err)

		leading := make(chan context.Context, 1)
		work := func(ctx context.Context) error {
			leading <- ctx
			<-ctx.Done()
			return ctx.Err()
		}
		running.Go(func() {
			if err := election.Run(ctx, watcher, work); err != nil && !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
		})
		write := func() error {
			_, err := client.Patch(ctx, ref, struct{}{})
			return err
		}
		return candidate{write: write, leading: leading}
	}

	proxy := bed.Proxy()
	first := join(proxy.Config)
	firstWork := <-first.leading
	second := join(bed.Config)
	testbed.Must(t, first.write())
	if err := second.write(); !errors.Is(err, lease.ErrLost) {
		t.Errorf("the standby's write returned %v", err)
	}

	proxy.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusBadGateway)
	})
	<-second.leading
	// This is the write of a process that has not yet noticed that it was replaced.
	if err := first.write(); !errors.Is(err, lease.ErrLost) {
		t.Errorf("the old leader's write returned %v", err)
	}
	testbed.Must(t, second.write())
	<-firstWork.Done()
	if cause := context.Cause(firstWork); !errors.Is(cause, lease.ErrLost) {
		t.Errorf("the old leader's work ended with %v", cause)
	}
}

func TestALeaderWhoseWatchesGoSilentListsAgain(t *testing.T) {
	bed := testbed.Start(t, sandbox.Options{})
	const id = "v1 ConfigMap default/watched"
	bed.As("test").Create(payloadtest.ConfigMap("watched", ""))
	proxy := bed.Proxy()
	proxy.SilenceWatches()
	ctx := t.Context()
	watcher := proxy.Watcher(t)
	ref := bed.Ref(id)
	source := watcher.Watch(ctx, ref.Scope(), watch.NewSignal().Notify)
	<-source.Tried()
	bed.Delete(id)

	timing := lease.Timing{Duration: time.Minute, RenewDeadline: 50 * time.Second, RetryPeriod: 500 * time.Millisecond}
	key := types.NamespacedName{Namespace: "default", Name: "lease"}
	election, err := lease.New(proxy.Config, key, timing, &lease.Fence{})
	testbed.Must(t, err)
	testbed.Must(t, election.Run(ctx, watcher, func(context.Context) error {
		testbed.Eventually(t, func() error {
			if obj, _ := source.Get(ref.NamespacedName); obj != nil {
				return errors.New("the deleted object is still in the source")
			}
			return nil
		})
		return nil
	}))
}
