package syncworker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/health"
	"cvo.dev/cluster-version-operator/internal/rollout/inject"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/internal/rollout/progress"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

const (
	// retryConcurrency is how much of [concurrency] the objects which failed last time may take up, so that a webhook which
	// hangs leaves room for the others.
	retryConcurrency = concurrency / 2
	// retrySlotDelay is how long such an object waits when there is no room.
	retrySlotDelay = 250 * time.Millisecond

	// The delay after a failed sync doubles from the first of these to the second.
	minRetryDelay = 50 * time.Millisecond
	maxRetryDelay = 15 * time.Second
)

// holder keeps the objects that the walk has reached at their manifests. It owns the work queue, and decides when an
// object is synced. The [syncer] decides what a sync does. Apart from inherit, its methods are safe for concurrent use.
type holder struct {
	assignment *assignment
	// objects has an entry for every manifest of the assignment. The map itself never changes.
	objects  map[payload.ID]*object
	syncer   *syncer
	recorder recorder

	queue workqueue.TypedRateLimitingInterface[*object]
	// retrySlots is a semaphore of size retryConcurrency.
	retrySlots chan struct{}

	injection atomic.Pointer[inject.Config]
	// complete is true once the walk has completed the release.
	complete atomic.Bool
}

func newHolder(
	config Config,
	backend backend,
	recorder recorder,
	receipts *receiptKeeper,
	assigned *assignment,
	injection inject.Config,
) *holder {
	manifests := assigned.selection.Managed
	objects := make(map[payload.ID]*object, len(manifests))
	for _, manifest := range manifests {
		objects[manifest.ID] = &object{}
	}
	queue := workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[*object](minRetryDelay, maxRetryDelay),
		workqueue.TypedRateLimitingQueueConfig[*object]{Name: "objects", MetricsProvider: config.Metrics.Queue()},
	)
	// retry also starts an object's back-off afresh, because the API server may need a moment more to accept it.
	retry := func(obj *object) {
		queue.Forget(obj)
		queue.Add(obj)
	}
	h := &holder{
		assignment: assigned,
		objects:    objects,
		recorder:   recorder,
		queue:      queue,
		retrySlots: make(chan struct{}, retryConcurrency),
		syncer: &syncer{
			assignment: assigned,
			executor:   backend.executor,
			recorder:   recorder,
			watches:    newWatches(backend.watch, queue.Add),
			dependents: newDependents(manifests, objects, retry),
			apis:       backend.apis,
			apiWaiters: newAPIWaiters(retry),
			discovery:  backend.discovery,
			diagnoser:  backend.diagnoser,
			receipts:   receipts,
			rehearsal:  config.Rehearsal,
			operators:  operatorsToPrecreate(manifests, objects),
			crds:       newCRDProgress(time.Now()),
		},
	}
	h.injection.Store(&injection)
	return h
}

// inherit takes over what a stopped holder knew. It must be called before run.
func (h *holder) inherit(previous *holder) {
	sameRelease := previous.assignment.isOf(h.assignment.release)
	for id, obj := range h.objects {
		// A new release runs a Job again if it has expired, as it would after a restart.
		if id.GroupKind() == kinds.Job && !sameRelease {
			continue
		}
		if known := previous.objects[id]; known != nil {
			obj.inherit(known)
		}
	}
}

// begin starts to hold the object of a step.
func (h *holder) begin(step *plan.Step) {
	obj := h.objects[step.ID]
	obj.step.Store(step)
	h.queue.Add(obj)
}

// switchToReconciling is called when the release is complete. The health checks differ by mode, so they run again.
func (h *holder) switchToReconciling() {
	h.complete.Store(true)
	for _, manifest := range h.assignment.selection.Managed {
		if health.IsChecked(manifest) {
			h.queue.Add(h.objects[manifest.ID])
		}
	}
}

// mode returns the mode of the next sync. Completion is a new situation, whatever the worker started in.
func (h *holder) mode() plan.Mode {
	if h.complete.Load() {
		return plan.Completed().Mode()
	}
	return h.assignment.startMode
}

// setInjection has the manifests that anything can be injected into synced again, if the injection has changed.
func (h *holder) setInjection(injection inject.Config) {
	if equality.Semantic.DeepEqual(*h.injection.Load(), injection) {
		return
	}
	h.injection.Store(&injection)
	for id, obj := range h.objects {
		if inject.Affects(id.GroupKind()) {
			h.queue.Add(obj)
		}
	}
}

// run syncs objects until ctx ends, and passes each result to deliver.
func (h *holder) run(ctx context.Context, deliver func(context.Context, syncResult)) {
	context.AfterFunc(ctx, h.queue.ShutDown)
	h.syncer.apis.WatchAPIs(ctx, h.syncer.apiWaiters.changed)
	h.syncer.receipts.load(ctx)
	// This only saves a request for each API group. If it fails, the groups are discovered one by one.
	_, _ = h.syncer.discovery.DiscoverAll(ctx, discoveryInterval)
	var goroutines sync.WaitGroup
	defer goroutines.Wait()
	limiter := newSyncLimiter()
	for {
		limiter.reserve()
		obj, shutDown := h.queue.Get()
		if shutDown {
			return
		}
		goroutines.Go(func() {
			defer h.queue.Done(obj)
			end := limiter.begin(ctx, obj.sizeToApply())
			defer end()
			if result, synced := h.process(ctx, obj); synced {
				deliver(ctx, result)
			}
		})
	}
}

// process syncs an object and schedules its next sync. synced is false if it had to leave the object alone.
func (h *holder) process(ctx context.Context, obj *object) (result syncResult, synced bool) {
	step := obj.step.Load()
	// A watch may queue an object that the walk has not reached. It still belongs to the release before.
	if step == nil || ctx.Err() != nil {
		return syncResult{}, false
	}
	if obj.failing.Load() {
		select {
		case h.retrySlots <- struct{}{}:
			defer func() { <-h.retrySlots }()
		default:
			h.queue.AddAfter(obj, retrySlotDelay)
			return syncResult{}, false
		}
	}

	logger := klog.FromContext(ctx).WithValues("object", step.ID.String())
	mode := h.assignment.settled.ModeOf(step.Manifest, h.mode())
	request := syncRequest{object: obj, step: step, mode: mode, injection: h.injection.Load()}
	outcome, err := h.syncer.sync(klog.NewContext(ctx, logger), request)
	if ctx.Err() != nil {
		return syncResult{}, false
	}
	if !outcome.requeueAt.IsZero() {
		h.queue.AddAfter(obj, time.Until(outcome.requeueAt))
	}

	result = syncResult{step: step, problem: outcome.problem, deleting: obj.deleting}
	obj.failing.Store(err != nil)
	if err == nil {
		h.queue.Forget(obj)
	} else {
		logger.V(2).Info("Could not apply the object; trying again", "err", err)
		result.problem = progress.FromError(step.ID, step.Index+1, h.assignment.selection.Len(), err)
		result.requestFailed = true
		h.queue.AddRateLimited(obj)
	}
	if result.problem != nil {
		h.recorder.syncHadProblem()
	}
	return result, true
}
