package timeline

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/rollout/progress"
)

// storeWrite is one write that a store has made.
type storeWrite struct {
	after time.Duration
	done  int
}

// pacing says how the requests of a store are answered.
type pacing struct {
	readTakes time.Duration
	// failedWrites is how many writes fail before one succeeds.
	failedWrites int
}

// writesOf runs a store on a virtual clock for as long as use takes and a minute more, and returns its writes.
func writesOf(t *testing.T, pace pacing, use func(store *Store, add func(done int))) []storeWrite {
	var writes []storeWrite
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		read := func(context.Context) (Record, error) {
			<-time.After(pace.readTakes)
			return Record{}, nil
		}
		write := func(_ context.Context, data map[string]string) error {
			done := Parse(&corev1.ConfigMap{Data: data}).Present.Done
			writes = append(writes, storeWrite{after: time.Since(start), done: done})
			if len(writes) <= pace.failedWrites {
				return errors.New("the server is down")
			}
			return nil
		}
		store := newStore(read, write, func() {})
		ctx, cancel := context.WithCancel(klog.NewContext(t.Context(), logr.Discard()))
		var running sync.WaitGroup
		running.Go(func() { store.Run(ctx) })
		synctest.Wait()

		history := []configv1.UpdateHistory{{Image: "image", State: configv1.PartialUpdate}}
		use(store, func(done int) {
			store.Add(history, &status.Work{Managed: 100, Report: progress.Report{Done: done}})
			synctest.Wait()
		})
		<-time.After(time.Minute)
		cancel()
		running.Wait()
	})
	return writes
}

func TestWhenTheStoreWrites(t *testing.T) {
	burst := func(_ *Store, add func(int)) {
		for done := 1; done <= 3; done++ {
			add(done)
		}
	}
	for name, test := range map[string]struct {
		pace pacing
		use  func(*Store, func(int))
		want []storeWrite
	}{
		"never, with nothing to add": {use: func(*Store, func(int)) {}},
		"at once, and then after an interval": {
			use:  burst,
			want: []storeWrite{{after: 0, done: 1}, {after: writeInterval, done: 3}},
		},
		"at once for a caller who waits": {
			use: func(store *Store, add func(int)) {
				burst(store, add)
				store.Flush(context.Background())
			},
			want: []storeWrite{{after: 0, done: 1}, {after: 0, done: 3}},
		},
		"after a slow read, which keeps no caller waiting": {
			pace: pacing{readTakes: 30 * time.Second},
			use:  burst,
			want: []storeWrite{{after: 30 * time.Second, done: 3}},
		},
		"again after a failure": {
			pace: pacing{failedWrites: 1},
			use:  func(_ *Store, add func(int)) { add(1) },
			want: []storeWrite{{after: 0, done: 1}, {after: retryDelay, done: 1}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := writesOf(t, test.pace, test.use); !slices.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}
