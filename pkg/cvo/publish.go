package cvo

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/metrics"
	"cvo.dev/cluster-version-operator/internal/status"
)

// timelineInterval is the least time between writes of the timeline while an update runs.
const timelineInterval = time.Second

// recordTimeline saves the worker's times. It comes before the status write, so
// that a Completed update has a whole record. A failure holds nothing back.
func (o *operator) recordTimeline(ctx context.Context, now snapshot, work *status.Work, interval time.Duration) {
	history := now.cv.Status.History
	if work == nil || !status.IsNewest(history, o.assignment.release.Release) {
		return
	}
	if work.Complete {
		interval = 0
	}
	due, err := o.timeline.Record(ctx, history[0], work.Report, interval)
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Could not record the timeline; trying again")
		due = time.Now().Add(10 * time.Second)
	}
	o.wakeBy(due)
}

// publish hands this round's findings to the metrics.
func (o *operator) publish(now snapshot, in status.Input) {
	state := metrics.State{Known: true, Version: now.cv, Operators: now.operators, Installer: now.installer, Timeline: o.timeline.Newest()}
	if in.Work != nil {
		state.ReleaseCreated = o.assignment.release.Created
		state.Applied, state.Pending = in.Work.Done, len(o.assignment.selection.Managed)-in.Work.Done
	}
	if in.Advice != nil {
		state.RetrievedAt = in.Advice.FreshAt
	}
	o.metrics.SetState(state)
}

// installerOf reads the ConfigMaps that OpenShift's installer leaves. Either may be nil.
func installerOf(cluster, manifests *corev1.ConfigMap) metrics.Installer {
	installer, source := metrics.Installer{Type: "openshift-install"}, cluster
	if source == nil {
		installer.Type, source = "other", manifests
	}
	if source == nil {
		return metrics.Installer{}
	}
	installer.Version, installer.Invoker = cmp.Or(source.Data["version"], "<missing>"), cmp.Or(source.Data["invoker"], "<missing>")
	return installer
}
