package cvo

import (
	"context"
	"errors"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/clusterversion/acceptance"
	"cvo.dev/cluster-version-operator/internal/clusterversion/advisor"
	"cvo.dev/cluster-version-operator/internal/clusterversion/capability"
	"cvo.dev/cluster-version-operator/internal/clusterversion/clusterstate"
	"cvo.dev/cluster-version-operator/internal/clusterversion/request"
	"cvo.dev/cluster-version-operator/internal/clusterversion/settings"
	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/lease"
	"cvo.dev/cluster-version-operator/internal/kube/message"
	"cvo.dev/cluster-version-operator/internal/kube/watch"
	"cvo.dev/cluster-version-operator/internal/rollout/disown"
	"cvo.dev/cluster-version-operator/internal/telemetry/events"
	"cvo.dev/cluster-version-operator/pkg/cvo/internal/accept"
	"cvo.dev/cluster-version-operator/pkg/cvo/internal/syncworker"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

const (
	// finalWriteTimeout bounds the writes at shutdown.
	finalWriteTimeout = 10 * time.Second
	// installRecheckInterval is how often a request that waits for the install is looked at again.
	installRecheckInterval = 10 * time.Second
)

// operator is the loop that joins the choice of a release to the worker that applies it. It belongs to the goroutine
// in run.
type operator struct {
	options Options
	client  *kube.Client
	loop    *loop

	cluster   *clusterstate.Watcher
	records   *acceptance.Store
	acceptor  *accept.Acceptor
	settings  *settings.Keeper
	advisor   *advisor.Advisor
	scheduler *scheduler
	workers   *syncworker.Supervisor
	disowner  *disowner
	reporter  *reporter

	// standingDown is true while there is no ClusterVersion.
	standingDown bool
	// logLevel is the one that was last passed to [Options.SetLogLevel].
	logLevel *int32
}

// newOperator wires the parts together. Their watches end with ctx.
func newOperator(ctx context.Context, p *process, own *payload.Release, recorder *events.Recorder) *operator {
	options := p.options
	loop := newLoop()
	return &operator{
		options: options,
		client:  p.client,
		loop:    loop,
		cluster: clusterstate.Watch(ctx, p.watcher, clusterstate.WatchOptions{
			Namespace: options.Namespace,
			Name:      options.Name,
			Notify:    loop.wake,
			Operators: &operatorAnnouncer{events: recorder, metrics: p.metrics},
		}),
		records: acceptance.NewStore(ctx, p.client, p.watcher, acceptance.StoreOptions{
			Namespace: options.Namespace,
			Name:      options.Name,
			Own:       own.Release,
			Notify:    loop.wake,
		}),
		acceptor: accept.New(accept.Config{
			Client:     p.client,
			Watcher:    p.watcher,
			Events:     recorder,
			Namespace:  options.Namespace,
			Selector:   options.selector(),
			Hosted:     options.Hypershift,
			OwnPayload: options.Payload,
			CacheDir:   options.CacheDir,
			Notify:     loop.wake,
		}, own),
		settings: settings.NewKeeper(ctx, settings.Config{
			Client:    p.client,
			Watcher:   p.watcher,
			Events:    recorder,
			Namespace: options.Namespace,
			Name:      options.Name,
			Notify:    loop.wake,
		}),
		advisor: advisor.New(advisor.Config{
			Client:        p.client,
			Namespace:     options.Namespace,
			UpdateService: options.UpdateService,
			PollInterval:  options.UpdatePollInterval,
			Prometheus:    advisor.Prometheus(options.Prometheus),
			Hypershift:    options.Hypershift,
			Notify:        loop.wake,
		}),
		scheduler: &scheduler{client: p.client, events: recorder, autoUpdate: options.AutoUpdate},
		workers: syncworker.NewSupervisor(syncworker.Config{
			Client:    p.client,
			Watcher:   p.watcher,
			Events:    recorder,
			Metrics:   p.metrics,
			Namespace: options.Namespace,
			Name:      options.Name,
			Selector:  options.selector(),
			Rehearsal: options.Rehearsal,
			Notify:    loop.wake,

			KubernetesVersion: p.kubernetesVersion,
		}),
		disowner: &disowner{sweep: disown.NewSweep(p.client, options.Name).Run, notify: loop.wake},
		reporter: newReporter(ctx, p, recorder, loop),
	}
}

// run manages the cluster until ctx ends, and returns when all work has stopped.
func (o *operator) run(ctx context.Context) {
	stopTimeline := o.reporter.startTimeline(ctx)
	defer stopTimeline()
	o.loop.run(ctx, o.reconcile)
	o.shutDown(ctx)
}

// reconcile chooses the release, records it, shows it in status, and only then applies it.
func (o *operator) reconcile(ctx context.Context) error {
	cluster, err := o.observe(ctx)
	if err != nil {
		return err
	}
	if cluster.stored == nil {
		o.standDown(ctx, cluster.State)
		return nil
	}
	o.standingDown = false
	o.followLogLevel(cluster.Settings.Operator.LogLevel)

	// Choose the release.
	decision, input := o.decide(ctx, cluster)
	if value, outdated := impliedCapabilities(cluster.stored, decision); outdated {
		// The choice of manifests depends on this. The watch brings the next reconcile.
		_, err := request.Annotate(
			ctx,
			o.client,
			cluster.stored.ObjectMeta,
			map[string]*string{capability.ImpliedAnnotation: &value},
		)
		return err
	}

	// If it is a new one, record it. Until that has succeeded, the worker goes on holding the old one.
	record := cluster.record
	isNew := !status.IsNewest(record.History, decision.Identity)
	if isNew {
		record, err = o.recordAcceptance(ctx, cluster, decision, input)
		if err != nil {
			return err
		}
	}

	// Render it with the cluster's settings.
	rendering := o.render(ctx, cluster.State, record, decision.Release, isNew)
	input = withSettings(input, rendering)
	o.workers.Assign(cluster.State, syncworker.Target{
		Release:  rendering.Release,
		Baseline: rendering.Baseline,
		IsOwn:    decision.IsOwn,
		Rollback: record.Rollback,
	})
	input.Work = o.workers.Work()

	// Record how it stands, and show that in status.
	o.reporter.observe(ctx, cluster.State, rendering.Release, input)
	input.ShownCount = record.Position.Done
	next := o.reporter.compute(cluster.ClusterVersion, input)
	position := positionOf(rendering.Release, input.Work, decision.IsOwn)
	statusIsDue := o.reporter.isDue(cluster.stored, next, input.Work)
	if statusIsDue {
		position = withShownCount(position, next, input.Work)
	}
	record = record.Advance(&next.Status, decision.Content, position)
	record.Ahead = survey(cluster, &next.Status, input)
	if input.Work != nil {
		record = record.WithIrreversible(input.Work.Unrecorded)
	}
	if record.MayOwnObjects && o.disowner.ensure(ctx) {
		record.MayOwnObjects = false
	}
	o.recordProgress(ctx, record)
	stored := cluster.stored
	if statusIsDue {
		stored, err = o.writeStatus(ctx, stored, next)
		if err != nil {
			return err
		}
	}

	// Work out what comes after it, and show that in the status of the settings.
	cv := record.View(stored)
	open := o.openRequest(cluster.State, decision)
	plan := o.plan(cluster.policy, cv, record, open, input)
	o.reportSettings(ctx, stored, input.Work, plan)

	// Apply it.
	o.workers.Run(ctx, syncworker.Inputs{
		ClusterVersion:   cv,
		Injection:        cluster.Injection(),
		SettingsRevision: rendering.Revision,
		// An operator that keeps no record has left its position in the timeline.
		Reached:      max(record.Position.File, o.reporter.reached(cv)),
		Irreversible: o.records.Saved().WayBack.Irreversible,
	})

	// A request of the operator's own is a write to the spec, so it waits for the reconcile that has the latest copy.
	if o.cluster.AwaitsWatch() {
		return nil
	}
	return o.follow(ctx, cv, plan, open, o.advisor.IsFresh(input.Advice))
}

// openRequest returns the request in the spec, or nil if a decision has left none to be accepted.
func (o *operator) openRequest(cluster clusterstate.State, decision accept.Decision) *request.Request {
	if !decision.State.IsOpen() {
		return nil
	}
	requested, _ := o.readRequest(cluster)
	return requested
}

// decide returns the release that the cluster should run, and all that status needs to know but the worker's progress.
func (o *operator) decide(ctx context.Context, cluster observed) (accept.Decision, status.Input) {
	requested, invalid := o.readRequest(cluster.State)
	pulling := cluster.State
	pulling.Settings = cluster.settingsForPulling
	decision := o.acceptor.Decide(ctx, accept.Input{
		Record:  cluster.record,
		Cluster: pulling,
		CheckSettings: func(release *payload.Release) ([]string, error) {
			if requested.Rollback {
				return o.settings.CheckRollback(release, cluster.Filter(o.options.selector()))
			}
			return o.settings.CheckUpdate(release, cluster.Filter(o.options.selector()))
		},
		Policy:      cluster.policy,
		Request:     requested,
		Work:        o.workers.Work(),
		Upgradeable: o.blockers(cluster.State).Upgradeable(cluster.ClusterVersion.Status.Conditions),
	})
	o.loop.wakeBy(decision.RetryAt)
	if decision.State == accept.AwaitingInstall {
		// An install can come to count as broken by the mere passing of time.
		o.loop.wakeBy(time.Now().Add(installRecheckInterval))
	}

	input := status.Input{
		Now:                 time.Now(),
		Release:             decision.Identity,
		Verified:            decision.Admission.Verified,
		AcceptedRisks:       decision.Admission.AcceptedRisks,
		Acceptance:          decision.Condition,
		RequestPending:      decision.State.IsPending(),
		RequestPausedBefore: decision.PausedBefore,
		NotHeld:             decision.NotHeld,
		Capabilities:        cluster.Capabilities(o.options.AlwaysEnable),
		Invalid:             invalid,
		Blockers:            o.blockers(cluster.State),
	}
	input.Advice, input.Risks = o.advisor.Advise(ctx, cluster.State, decision.Identity)
	return decision, input
}

// writeStatus writes next, and returns the ClusterVersion as it is stored afterwards.
func (o *operator) writeStatus(
	ctx context.Context,
	cv *configv1.ClusterVersion,
	next status.Result,
) (*configv1.ClusterVersion, error) {
	stored, err := o.reporter.write(ctx, cv, next)
	if apierrors.IsConflict(err) {
		if err := o.cluster.Refresh(ctx, o.client); err != nil {
			return nil, err
		}
		return nil, errStartOver
	}
	if err != nil {
		return nil, err
	}
	o.cluster.Remember(stored)
	return stored, nil
}

// readRequest returns the request in the spec, or nil, and the faults in the spec.
func (o *operator) readRequest(cluster clusterstate.State) (*request.Request, field.ErrorList) {
	accepted := o.acceptor.Describe(cluster.ClusterVersion.Status.Desired)
	return request.From(cluster.ClusterVersion, request.Cluster{
		IsMulti:     accepted.Architecture == configv1.ClusterVersionArchitectureMulti,
		AcceptRisks: o.advisor.AcceptsRisks(cluster),
	})
}

// blockers returns what keeps the cluster from moving to another minor version.
func (o *operator) blockers(cluster clusterstate.State) status.Blockers {
	deletions, hasWorker := o.workers.Deletions()
	// Only a worker finds unfinished deletions. If none can start, there is nothing to wait for.
	awaitsWorker := !hasWorker && !o.acceptor.CannotResume() && !o.settings.CannotRender()
	blockers := cluster.Blockers(deletions.Unfinished)
	if release := o.workers.Release(); release != nil {
		// A component may quote its configuration in the message of its ClusterOperator.
		for i, blocker := range blockers {
			blockers[i].Message = message.Redact(blocker.Message, release.Confidential())
		}
	}
	return status.Blockers{
		List:       blockers,
		Incomplete: awaitsWorker || deletions.Searching,
	}
}

// impliedCapabilities returns the value that [capability.ImpliedAnnotation] needs for a decision, and whether cv has
// another one.
func impliedCapabilities(cv *configv1.ClusterVersion, decision accept.Decision) (value string, outdated bool) {
	implied := decision.Admission.ImpliedCapabilities
	if len(implied) == 0 {
		return "", false
	}
	value = capability.AnnotationWith(cv, implied)
	return value, value != cv.Annotations[capability.ImpliedAnnotation]
}

// standDown stops all work while there is no ClusterVersion.
func (o *operator) standDown(ctx context.Context, cluster clusterstate.State) {
	o.workers.Reset()
	o.acceptor.Reset()
	o.settings.Reset()
	// The next ClusterVersion may come from a backup, with a record of its own.
	o.records.Unload()
	o.reporter.updateMetrics(cluster, nil, status.Input{})
	if !o.standingDown {
		logger := klog.FromContext(ctx)
		logger.Info("There is no ClusterVersion; applying nothing until it is created", "name", o.options.Name)
	}
	o.standingDown = true
}

// shutDown runs after ctx has ended.
func (o *operator) shutDown(ctx context.Context) {
	logger := klog.FromContext(ctx)
	logger.Info("Stopping", "cause", context.Cause(ctx))
	o.workers.Stop()
	holdsLease := !errors.Is(context.Cause(ctx), lease.ErrLost)
	// After a restore, what this process knows is of a cluster that no longer exists.
	knowsCluster := !errors.Is(context.Cause(ctx), watch.ErrRestored)
	if holdsLease && knowsCluster && o.workers.HasCurrentWorker() {
		finalCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalWriteTimeout)
		defer cancel()
		if err := o.writeFinalStatus(finalCtx); err != nil {
			logger.Error(err, "Could not write the last status")
		}
		o.workers.SaveReceipts(finalCtx)
	}
	o.acceptor.Reset()
	o.settings.Reset()
	o.advisor.Wait()
	o.disowner.wait()
}

// writeFinalStatus records how far the stopped worker got. It accepts nothing new.
func (o *operator) writeFinalStatus(ctx context.Context) error {
	if err := o.cluster.Refresh(ctx, o.client); err != nil {
		return err
	}
	cluster, err := o.observe(ctx)
	if err != nil || cluster.stored == nil {
		return err
	}
	cv := cluster.ClusterVersion
	applied := o.workers.Release()
	if !status.IsNewest(cv.Status.History, applied.Release) {
		return nil
	}
	_, invalid := o.readRequest(cluster.State)
	input := status.Input{
		Now:        time.Now(),
		Release:    cv.Status.Desired,
		Acceptance: status.Find(cv.Status.Conditions, status.ReleaseAccepted),
		Settings:   status.Find(cv.Status.Conditions, status.SettingsAccepted),
		// Nobody has looked at a spec that has changed since the last reconcile.
		RequestPending: true,
		Capabilities:   cluster.Capabilities(o.options.AlwaysEnable),
		Invalid:        invalid,
		Blockers:       o.blockers(cluster.State),
		Work:           o.workers.Work(),
		ShownCount:     cluster.record.Position.Done,
	}
	o.reporter.flushTimeline(ctx, cv, input.Work)
	next := o.reporter.compute(cv, input)
	position := withShownCount(positionOf(applied, input.Work, false), next, input.Work)
	record := cluster.record.Advance(&next.Status, acceptance.Content{}, position)
	return errors.Join(o.records.Save(ctx, record), o.reporter.writeNow(ctx, cluster.stored, next))
}
