package syncworker

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// concurrency bounds the syncs that a worker has in flight, not counting the slow ones.
	concurrency = 16
	// A sync is slow after slowSync. It is then most likely waiting for a webhook or an aggregated API, which is no
	// reason for other objects to wait. maxInFlight bounds all syncs, in case the API server itself is slow.
	slowSync    = time.Second
	maxInFlight = 8 * concurrency

	// A manifest takes many times its size in memory while it is applied. So those of more than largeBytes, which are
	// nearly always CRDs, have a limit of their own: together they may have maxLargeBytes. One that is over that limit
	// by itself runs without the others. Such a sync counts as slow after slowLargeSync.
	largeBytes    = 64 << 10
	maxLargeBytes = 1 << 20
	slowLargeSync = 5 * time.Second
)

// syncLimiter bounds the syncs that run at once. It is safe for concurrent use.
type syncLimiter struct {
	// slots is a semaphore of size concurrency, and inFlight one of size maxInFlight.
	slots    chan struct{}
	inFlight chan struct{}
	large    *semaphore.Weighted
}

func newSyncLimiter() *syncLimiter {
	return &syncLimiter{
		slots:    make(chan struct{}, concurrency),
		inFlight: make(chan struct{}, maxInFlight),
		large:    semaphore.NewWeighted(maxLargeBytes),
	}
}

// reserve waits until there is room for one more sync.
func (l *syncLimiter) reserve() {
	l.inFlight <- struct{}{}
	l.slots <- struct{}{}
}

// begin takes up a reservation, for a sync that is likely to apply a manifest of a given size. It returns when that may
// start, or ctx has ended. Call end after the sync.
func (l *syncLimiter) begin(ctx context.Context, size int) (end func()) {
	if size <= largeBytes {
		freeSlot := atLatestAfter(slowSync, func() { <-l.slots })
		return func() {
			freeSlot()
			<-l.inFlight
		}
	}

	<-l.slots
	<-l.inFlight
	weight := int64(min(size, maxLargeBytes))
	if err := l.large.Acquire(ctx, weight); err != nil {
		return func() {}
	}
	return atLatestAfter(slowLargeSync, func() { l.large.Release(weight) })
}

// atLatestAfter calls release once: after a delay, or when the function that it returns is called, if that is sooner.
func atLatestAfter(delay time.Duration, release func()) func() {
	release = sync.OnceFunc(release)
	timer := time.AfterFunc(delay, release)
	return func() {
		timer.Stop()
		release()
	}
}
