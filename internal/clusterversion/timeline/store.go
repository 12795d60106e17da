package timeline

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/kube/watch"
)

const (
	// writeInterval is the least time between two writes, unless somebody is waiting for one.
	writeInterval = 3 * time.Second
	// retryDelay is the time after a request that failed.
	retryDelay = 10 * time.Second
)

// Store is the only writer of a record. Its requests are all made by [Store.Run], so a ConfigMap that is slow to
// answer keeps nobody else waiting. It is safe for concurrent use.
type Store struct {
	read   func(context.Context) (Record, error)
	write  func(context.Context, map[string]string) error
	notify func()

	changed watch.Signal
	// flushes carries a channel for each caller of Flush, which is closed after the next write.
	flushes chan chan struct{}

	mu sync.Mutex
	// record is the latest record, saved or not. It lacks what earlier processes wrote until loaded is true.
	record Record
	loaded bool
	// early holds what was added before that: the latest sample of each update, from before and after it completed.
	early []sample
}

// sample is the argument of one call of [Store.Add].
type sample struct {
	history []configv1.UpdateHistory
	work    *status.Work
	at      time.Time
}

// supersedes reports whether s says all that an earlier sample does. An update gets into the record only by a sample
// from before it completed.
func (s sample) supersedes(earlier sample) bool {
	return s.history[0].Image == earlier.history[0].Image && s.history[0].State == earlier.history[0].State
}

// NewStore returns the store of the record in the ConfigMap at ref. It calls notify once it has read that.
func NewStore(client *kube.Client, ref kube.Ref, notify func()) *Store {
	read := func(ctx context.Context) (Record, error) { return Read(ctx, client, ref) }
	write := func(ctx context.Context, data map[string]string) error {
		_, err := client.Apply(ctx, ref, corev1.ConfigMap{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: kinds.ConfigMap.Kind},
			ObjectMeta: metav1.ObjectMeta{Name: ref.Name},
			Data:       data,
		})
		if err != nil {
			return fmt.Errorf("writing configmap %q: %w", ref.NamespacedName, err)
		}
		return nil
	}
	return newStore(read, write, notify)
}

func newStore(
	read func(context.Context) (Record, error),
	write func(context.Context, map[string]string) error,
	notify func(),
) *Store {
	return &Store{
		read:    read,
		write:   write,
		notify:  notify,
		changed: watch.NewSignal(),
		flushes: make(chan chan struct{}),
	}
}

// Latest returns the record, whether or not it has been saved. The caller must not change it.
func (s *Store) Latest() Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record
}

// Add records what work says about the newest entry of history. The caller must not change either afterwards.
func (s *Store) Add(history []configv1.UpdateHistory, work *status.Work) {
	s.mu.Lock()
	defer s.mu.Unlock()
	added := sample{history: history, work: work, at: time.Now()}
	if s.loaded {
		s.record = s.record.merge(added.history, added.work, added.at)
		s.changed.Raise()
		return
	}
	if last := len(s.early) - 1; last >= 0 && added.supersedes(s.early[last]) {
		s.early = s.early[:last]
	}
	s.early = append(s.early, added)
}

// Flush returns once an attempt has been made to write all that has been added, or when ctx ends.
func (s *Store) Flush(ctx context.Context) {
	done := make(chan struct{})
	select {
	case s.flushes <- done:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// Run reads the record that earlier processes left, and then writes each change, until ctx ends.
func (s *Store) Run(ctx context.Context) {
	// saved is the data of the ConfigMap in the cluster, or nil until that has been read.
	var saved map[string]string
	// flushed is the channel of the caller who is waiting for this round, or nil.
	var flushed chan struct{}
	for ctx.Err() == nil {
		stored, err := s.sync(ctx, saved)
		wrote := saved != nil && !maps.Equal(stored, saved)
		saved = stored
		if flushed != nil {
			close(flushed)
		}

		var delay time.Duration
		switch {
		case err != nil && ctx.Err() == nil:
			klog.FromContext(ctx).Error(err, "Could not record the timeline; trying again")
			delay = retryDelay
			s.changed.Raise()
		case wrote:
			delay = writeInterval
		}
		flushed = s.awaitWork(ctx, delay)
	}
}

// awaitWork returns when the record has changed and a delay has passed, or at once for a caller of Flush, whose channel
// it returns.
func (s *Store) awaitWork(ctx context.Context, delay time.Duration) chan struct{} {
	delayed := time.After(delay)
	var changed watch.Signal
	for {
		select {
		case <-delayed:
			changed = s.changed
		case <-changed:
			return nil
		case flushed := <-s.flushes:
			return flushed
		case <-ctx.Done():
			return nil
		}
	}
}

// sync reads the record if saved is nil, and writes it if it differs from what the cluster has. It returns what the
// cluster has afterwards, also with an error.
func (s *Store) sync(ctx context.Context, saved map[string]string) (map[string]string, error) {
	if saved == nil {
		var err error
		saved, err = s.load(ctx)
		if err != nil {
			return nil, err
		}
	}
	data, err := s.encode()
	if err != nil || maps.Equal(data, saved) {
		return saved, err
	}
	if err := s.write(ctx, data); err != nil {
		return saved, err
	}
	return data, nil
}

// load returns the data that the cluster has, and adds to the record what has been waiting for it.
func (s *Store) load(ctx context.Context) (map[string]string, error) {
	record, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	saved, err := record.encode()
	if err != nil {
		return nil, err
	}
	defer s.notify()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, added := range s.early {
		record = record.merge(added.history, added.work, added.at)
	}
	s.record = record
	s.loaded = true
	s.early = nil
	return saved, nil
}

func (s *Store) encode() (map[string]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record.encode()
}
