package cvo

import (
	"cmp"
	"context"
	"sync"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"

	"cvo.dev/cluster-version-operator/internal/clusterversion/clusterstate"
	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/clusterversion/timeline"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/telemetry/events"
	"cvo.dev/cluster-version-operator/internal/telemetry/metrics"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// timelinePatience is how long the end of an update, or of the process, waits for the timeline to be written.
const timelinePatience = 2 * time.Second

// reporter tells the world what the operator knows: in status, the timeline, Events and metrics. It belongs to the
// operator's goroutine.
type reporter struct {
	status   *status.Writer
	timeline *timeline.Store
	events   *events.Recorder
	metrics  *metrics.Metrics
	// wakeBy asks for another report no later than a given time.
	wakeBy func(time.Time)

	// OpenShift's installer leaves these two ConfigMaps. They only label a metric.
	installerOfCluster   *clusterstate.Cached[corev1.ConfigMap]
	installerOfManifests *clusterstate.Cached[corev1.ConfigMap]
}

func newReporter(ctx context.Context, p *process, recorder *events.Recorder, loop *loop) *reporter {
	watchConfigMap := func(name string) *clusterstate.Cached[corev1.ConfigMap] {
		ref := kube.NewRef(kinds.ConfigMaps, kinds.ConfigNamespace, name)
		return clusterstate.Cache[corev1.ConfigMap](ctx, p.watcher, ref, loop.wake)
	}
	return &reporter{
		status:               status.NewWriter(p.client),
		timeline:             timeline.NewStore(p.client, timeline.Ref(p.options.Namespace, p.options.Name), loop.wake),
		events:               recorder,
		metrics:              p.metrics,
		wakeBy:               loop.wakeBy,
		installerOfCluster:   watchConfigMap("openshift-install"),
		installerOfManifests: watchConfigMap("openshift-install-manifests"),
	}
}

// startTimeline has the timeline written in the background until stop is called. That outlasts ctx, because shutting
// down adds to the timeline.
func (r *reporter) startTimeline(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { r.timeline.Run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// observe brings the timeline and the metrics up to date. release is the one that input.Work is about, or nil.
func (r *reporter) observe(
	ctx context.Context,
	cluster clusterstate.State,
	release *payload.Release,
	input status.Input,
) {
	cv := cluster.ClusterVersion
	if release != nil && status.IsNewest(cv.Status.History, release.Release) {
		completesNow := input.Work.Complete && cv.Status.History[0].State != configv1.CompletedUpdate
		pausesNow := input.Work.PausedBefore != "" && !isPaused(cv)
		if completesNow || pausesNow {
			// Whoever sees Completed or Paused in status will expect the timeline to have got that far.
			r.flushTimeline(ctx, cv, input.Work)
		} else {
			r.timeline.Add(cv.Status.History, input.Work)
		}
	}
	r.updateMetrics(cluster, release, input)
}

// flushTimeline records work under the newest entry of history, and waits a little for that to be written.
func (r *reporter) flushTimeline(ctx context.Context, cv *configv1.ClusterVersion, work *status.Work) {
	r.timeline.Add(cv.Status.History, work)
	ctx, cancel := context.WithTimeout(ctx, timelinePatience)
	defer cancel()
	r.timeline.Flush(ctx)
}

// isDue reports whether next should be written now. It can wait if it only shows progress and the last write is recent.
// Whatever must be in status before a release is applied is always due. work may be nil.
func (r *reporter) isDue(cv *configv1.ClusterVersion, next status.Result, work *status.Work) bool {
	r.wakeBy(next.ChangesAt)
	dueAt, needed := r.status.Due(&cv.Status, next, work != nil && work.Idle)
	if !needed || dueAt.After(time.Now()) {
		r.wakeBy(dueAt)
		return false
	}
	return true
}

// write writes status, and announces the conditions that have changed.
func (r *reporter) write(
	ctx context.Context,
	cv *configv1.ClusterVersion,
	next status.Result,
) (*configv1.ClusterVersion, error) {
	stored, err := r.status.Write(ctx, cv, next)
	if err != nil {
		return nil, err
	}
	r.announceConditions(ctx, cv, stored)
	return stored, nil
}

// writeNow writes status with no delay, for a process that is about to end.
func (r *reporter) writeNow(ctx context.Context, cv *configv1.ClusterVersion, next status.Result) error {
	if _, needed := r.status.Due(&cv.Status, next, true); !needed {
		return nil
	}
	_, err := r.status.Write(ctx, cv, next)
	return err
}

func (r *reporter) compute(cv *configv1.ClusterVersion, input status.Input) status.Result {
	input.ShownCount = max(input.ShownCount, r.status.ShownCount(cv))
	return status.Compute(cv, input)
}

// reached returns the furthest file that the timeline knows to have been begun in the newest update of cv.
func (r *reporter) reached(cv *configv1.ClusterVersion) string {
	if len(cv.Status.History) == 0 {
		return ""
	}
	return r.timeline.Latest().UpdateFor(cv.Status.History[0]).Reached
}

// updateMetrics replaces the state that scrapes are answered from. release may be nil.
func (r *reporter) updateMetrics(cluster clusterstate.State, release *payload.Release, input status.Input) {
	state := metrics.State{Known: true, ClusterVersion: cluster.ClusterVersion, Operators: cluster.Operators}
	if cluster.ClusterVersion != nil {
		// A label is not worth waiting for, so a watch that has not listed yet counts as empty.
		ofCluster, _ := r.installerOfCluster.Get()
		ofManifests, _ := r.installerOfManifests.Get()
		state.Installer = describeInstaller(ofCluster, ofManifests)
	}
	if updates := r.timeline.Latest().Updates; len(updates) > 0 {
		state.Timeline = updates[0]
	}
	if release != nil {
		state.ReleaseCreated = release.Created
		state.PausedBefore = input.Work.PausedBefore
		state.Applied = input.Work.Done
		state.Pending = input.Work.Managed - input.Work.Done
	}
	state.PausedBefore = cmp.Or(state.PausedBefore, input.RequestPausedBefore)
	if input.Advice != nil {
		state.RetrievedAt = input.Advice.FreshAt
	}
	r.metrics.SetState(state)
}

// describeInstaller reads the ConfigMaps that OpenShift's installer leaves when it has created the cluster, or only the
// manifests. Either may be nil.
func describeInstaller(ofCluster, ofManifests *corev1.ConfigMap) metrics.Installer {
	describe := func(installerType string, configMap *corev1.ConfigMap) metrics.Installer {
		return metrics.Installer{
			Type:    installerType,
			Version: cmp.Or(configMap.Data["version"], "<missing>"),
			Invoker: cmp.Or(configMap.Data["invoker"], "<missing>"),
		}
	}
	switch {
	case ofCluster != nil:
		return describe("openshift-install", ofCluster)
	case ofManifests != nil:
		return describe("other", ofManifests)
	default:
		return metrics.Installer{}
	}
}
