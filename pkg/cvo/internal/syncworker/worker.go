package syncworker

import (
	"context"
	"sync"

	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/clusterversion/clusterstate"
	"cvo.dev/cluster-version-operator/internal/rollout/inject"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/internal/rollout/progress"
)

// worker applies one assignment and then holds it, until it is stopped. It only joins its parts, and owns their
// goroutines.
type worker struct {
	assignment *assignment
	walker     *walker
	holder     *holder
	pruner     *pruner
	receipts   *receiptKeeper

	cancel     context.CancelFunc
	goroutines sync.WaitGroup
}

// workerConfig is what all the workers of a supervisor have in common.
type workerConfig struct {
	Config
	connect func(context.Context, Config) backend
}

// startWorker starts to apply an assignment. previous is a stopped worker, or nil. What that knew saves requests for
// the objects that have not changed.
func startWorker(
	ctx context.Context,
	config workerConfig,
	assigned *assignment,
	inputs Inputs,
	previous *worker,
) *worker {
	ctx, cancel := context.WithCancel(ctx)
	backend := config.connect(ctx, config.Config)
	recorder := recorder{events: config.Events, metrics: config.Metrics, assignment: assigned}
	receipts := &receiptKeeper{store: backend.receipts}
	if previous != nil {
		receipts = previous.receipts
	}
	w := &worker{
		assignment: assigned,
		walker:     newWalker(assigned, inputs.pauseFor(assigned), config.Notify),
		holder:     newHolder(config.Config, backend, recorder, receipts, assigned, inputs.Injection),
		pruner:     newPruner(config.Selector, backend, recorder, assigned, inputs.ClusterVersion),
		receipts:   receipts,
		cancel:     cancel,
	}
	w.walker.setRecorded(inputs.Irreversible)
	if previous != nil {
		w.holder.inherit(previous.holder)
	}

	onComplete := func() {
		klog.FromContext(ctx).Info(assigned.completionMessage(), "version", assigned.release.Version)
		w.holder.switchToReconciling()
		w.goroutines.Go(func() { receipts.saveIfWorthwhile(ctx, assigned.selection.Managed) })
	}
	history := clusterstate.HookHistory(inputs.ClusterVersion.Status.History, assigned.release.Release)
	history.SettingsRevision = inputs.SettingsRevision
	history.RollsBack = assigned.rollback != nil
	hooks := hookRunner{
		assignment: assigned,
		hooks:      backend.hooks,
		recorder:   recorder,
		history:    history,
		injection:  func() inject.Config { return *w.holder.injection.Load() },
	}
	// A pod may print a value that is not in its own manifest, so every problem is cleared of them all.
	confidential := assigned.confidential
	deliver := func(ctx context.Context, result syncResult) {
		result.problem = result.problem.Redacted(confidential)
		w.walker.record(ctx, result)
	}
	begin := func(step *plan.Step) {
		if step.RunsHooks() {
			w.goroutines.Go(func() { hooks.run(ctx, step, deliver) })
		} else {
			w.holder.begin(step)
		}
	}
	w.goroutines.Go(func() { w.walker.run(ctx, begin, onComplete) })
	w.goroutines.Go(func() { w.holder.run(ctx, deliver) })
	w.goroutines.Go(func() { w.pruner.run(ctx, w.walker.report) })
	return w
}

// update passes each input on to the part that needs it.
func (w *worker) update(inputs Inputs) {
	w.pruner.setClusterVersion(inputs.ClusterVersion)
	w.walker.setPause(inputs.pauseFor(w.assignment))
	w.walker.setRecorded(inputs.Irreversible)
	w.holder.setInjection(inputs.Injection)
}

func (w *worker) report() progress.Report { return w.walker.report() }

// stop returns when the worker makes no more requests. It may be called again.
func (w *worker) stop() {
	w.cancel()
	w.goroutines.Wait()
}
