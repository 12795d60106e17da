// Package lease elects a leader among the copies of a process, so that only one of them works at a time.
//
// It is client-go's leader election plus a watch on the Lease. With the watch, a standby takes over as soon as the
// Lease is released, and a leader stops as soon as someone else holds it, although renewals are rare. A [Fence] blocks
// the writes of a leader that has not yet noticed that it was replaced.
//
// The leader's renewals are also a heartbeat for its watches. If they do not come back through the watch of the Lease,
// the others cannot be trusted either, and all of them list again.
package lease

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/google/uuid"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"cvo.dev/cluster-version-operator/internal/kube/watch"
)

// ErrLost means that this process does not hold the Lease, and must write nothing more. It is the cause with which the
// leader's context ends when the Lease is lost, and the error of a write that a [Fence] blocks.
var ErrLost = errors.New("the lease was lost")

const (
	// requestTimeout keeps one request that hangs from using up all the time for a renewal.
	requestTimeout = 10 * time.Second

	// The recheck interval is how long a standby gives its elector to acquire a free Lease, before it starts a new one.
	// It doubles with each new elector, so that a slow API server still gets the time to answer.
	firstRecheckInterval = 2 * time.Second
	maxRecheckInterval   = 3 * requestTimeout
)

// Timing paces an election.
type Timing struct {
	// Duration is how long a standby waits for a leader that has gone silent.
	Duration time.Duration
	// RenewDeadline is how long a leader that cannot renew carries on.
	RenewDeadline time.Duration
	// RetryPeriod is the time between renewals.
	RetryPeriod time.Duration
}

// These are OpenShift's timings. They let a leader keep the Lease through a restart of the API server, which takes
// longer on a cluster of a single node.
var (
	Default    = Timing{Duration: 137 * time.Second, RenewDeadline: 107 * time.Second, RetryPeriod: 26 * time.Second}
	SingleNode = Timing{Duration: 270 * time.Second, RenewDeadline: 240 * time.Second, RetryPeriod: 60 * time.Second}
)

// Election is one process's part in the election for one Lease.
type Election struct {
	key      types.NamespacedName
	timing   Timing
	identity string
	fence    *Fence
	client   coordinationclient.CoordinationV1Interface
}

// New returns an election for the Lease at key, which keeps fence open while this process holds the Lease. config
// must not be wrapped by fence, or the Lease could never be acquired.
func New(config *rest.Config, key types.NamespacedName, timing Timing, fence *Fence) (*Election, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("naming the lease holder: %w", err)
	}
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	client, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("setting up the lease client: %w", err)
	}
	return &Election{
		key:      key,
		timing:   timing,
		fence:    fence,
		identity: hostname + "_" + uuid.NewString(),
		client:   client,
	}, nil
}

// Run waits for the Lease, calls work, and releases the Lease when work has returned. It renews the Lease until
// then, even after ctx has ended. The context of work ends with ctx, or with the cause [ErrLost] if the Lease is lost.
//
// If the cluster is restored to an earlier state, the context of work ends with the cause [watch.ErrRestored], and work
// is called again, so that it starts from what the cluster now holds.
//
// Run returns the error of work, or nil if ctx ends before the Lease is acquired.
func (e *Election) Run(ctx context.Context, watcher *watch.Watcher, work func(context.Context) error) error {
	electionCtx, endElection := context.WithCancel(context.WithoutCancel(ctx))
	defer endElection()
	holder := watchHolder(electionCtx, watcher, e.key)

	klog.FromContext(ctx).Info("Waiting for the lease", "lease", e.key, "identity", e.identity)
	// This runs even if work is never called, because the Lease may be acquired just as ctx ends.
	defer e.release(ctx)

	recheckInterval := firstRecheckInterval
	for {
		elector, err := e.startElector(electionCtx)
		if err != nil {
			return err
		}
		if acquired := e.standBy(ctx, elector, holder, recheckInterval); acquired {
			err := e.lead(ctx, elector, holder, restartAfterRestore(watcher, work))
			elector.stop()
			return err
		}
		elector.stop()
		if ctx.Err() != nil {
			return nil
		}
		recheckInterval = min(2*recheckInterval, maxRecheckInterval)
	}
}

// restartAfterRestore returns a function that calls work, and calls it again each time that a restore has ended it.
func restartAfterRestore(watcher *watch.Watcher, work func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for {
			workCtx, stop := watcher.UntilRestored(ctx)
			err := work(workCtx)
			stop()
			wasRestored := errors.Is(context.Cause(workCtx), watch.ErrRestored)
			if !wasRestored || ctx.Err() != nil {
				return err
			}
		}
	}
}

// standBy returns true once elector has acquired the Lease. It returns false if ctx ends, or if the Lease is there to
// be taken after elector has missed its first attempt. A new elector tries at once, while this one would wait for the
// rest of its retry period.
func (e *Election) standBy(
	ctx context.Context,
	elector *elector,
	holder holderWatch,
	recheckInterval time.Duration,
) bool {
	recheck := time.NewTicker(recheckInterval)
	defer recheck.Stop()

	missedAttempt := false
	for {
		identity, known := holder.current()
		switch {
		case known && e.isOther(identity):
			missedAttempt = true
		case known && missedAttempt:
			return false
		}

		select {
		case <-elector.acquired:
			return true
		case <-ctx.Done():
			return false
		case <-holder.changed:
		case <-recheck.C:
			// An attempt can fail, or its response can be lost, without any further change of the Lease.
			missedAttempt = true
		}
	}
}

// lead calls work with a context that ends if the Lease is lost.
func (e *Election) lead(
	ctx context.Context,
	elector *elector,
	holder holderWatch,
	work func(context.Context) error,
) error {
	klog.FromContext(ctx).Info("Acquired the lease", "lease", e.key)
	workCtx, cancelWork := context.WithCancelCause(ctx)
	var monitoring sync.WaitGroup
	defer monitoring.Wait()
	defer cancelWork(nil)
	monitoring.Go(func() {
		if lost := e.waitForLoss(workCtx, elector, holder); lost {
			cancelWork(ErrLost)
		}
	})
	return work(workCtx)
}

// waitForLoss returns true once another process holds the Lease or elector has given up renewing it. It returns false
// if ctx ends first.
func (e *Election) waitForLoss(ctx context.Context, elector *elector, holder holderWatch) bool {
	// Until the watch has shown this process as the holder, it may still be showing the previous one. Another holder
	// then counts only if the API server confirms it.
	watchCaughtUp := false
	for {
		identity, _ := holder.current()
		if identity == e.identity {
			watchCaughtUp = true
		}
		if e.isOther(identity) && (watchCaughtUp || e.serverShowsOtherHolder(ctx)) {
			return true
		}

		select {
		case <-ctx.Done():
			return false
		case <-elector.stopped:
			return true
		case <-holder.changed:
		case <-time.After(e.timing.RetryPeriod * 3 / 2):
			e.checkWatches(ctx, holder)
		}
	}
}

// checkWatches is called when the watch has missed a renewal. If the API server is down or has not had that renewal,
// listing again would only add to its trouble.
func (e *Election) checkWatches(ctx context.Context, holder holderWatch) {
	if lease, err := e.client.Leases(e.key.Namespace).Get(ctx, e.key.Name, metav1.GetOptions{}); err == nil {
		holder.relistUnlessAt(ctx, lease.ResourceVersion)
	}
}

// isOther reports whether a holder's identity is that of another process. The empty identity of a free Lease is not.
func (e *Election) isOther(identity string) bool {
	return identity != "" && identity != e.identity
}

// serverShowsOtherHolder reads the Lease, and reports whether its holderIdentity is set to anything but this process's.
// It returns false if the read fails.
func (e *Election) serverShowsOtherHolder(ctx context.Context) bool {
	lease, err := e.client.Leases(e.key.Namespace).Get(ctx, e.key.Name, metav1.GetOptions{})
	if err != nil || lease.Spec.HolderIdentity == nil {
		return false
	}
	return *lease.Spec.HolderIdentity != e.identity
}

// release gives up the Lease if this process holds it, even if ctx has ended. client-go's ReleaseOnCancel is not used,
// because it would release the Lease before work has stopped.
func (e *Election) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	isRetriable := func(err error) bool { return !apierrors.IsNotFound(err) }
	err := retry.OnError(retry.DefaultBackoff, isRetriable, func() error { return e.tryRelease(ctx) })
	if err != nil && !apierrors.IsNotFound(err) {
		logger := klog.FromContext(ctx)
		logger.Error(err, "Could not release the lease; a successor must wait for it to expire", "lease", e.key)
	}
}

func (e *Election) tryRelease(ctx context.Context) error {
	leases := e.client.Leases(e.key.Namespace)
	lease, err := leases.Get(ctx, e.key.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if ptr.Deref(lease.Spec.HolderIdentity, "") != e.identity {
		return nil
	}
	lease.Spec.HolderIdentity = new("")
	lease.Spec.LeaseDurationSeconds = new(int32(1))
	_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	return err
}
