package addon

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
)

// topic is a sort of job.
type topic string

const (
	// These are about one object.
	catalogTopic topic = "catalogsource"
	planTopic    topic = "installplan"
	csvTopic     topic = "clusterserviceversion"
	// These are about a namespace.
	subscriptionsTopic topic = "subscriptions"
	groupTopic         topic = "operatorgroups"
	copiesTopic        topic = "copies"
	// This is about the cluster.
	reportTopic topic = "clusteroperator"
)

// job is a unit of work. The queue never runs two equal jobs at once.
type job struct {
	topic topic
	types.NamespacedName
}

func jobIn(t topic, namespace string) job { return job{t, types.NamespacedName{Namespace: namespace}} }

// errWaiting has a job run again, with back-off, for a change that no watch would
// announce. The object's status has said what is awaited.
var errWaiting = errors.New("waiting")

func (o *operator) workOnce(ctx context.Context) bool {
	j, stopped := o.queue.Get()
	if stopped {
		return false
	}
	defer o.queue.Done(j)
	err := o.do(ctx, j)
	if err == nil {
		o.queue.Forget(j)
		return true
	}
	if !errors.Is(err, errWaiting) && !apierrors.IsConflict(err) && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "A job failed, and will run again", "topic", j.topic, "object", klog.KRef(j.Namespace, j.Name))
	}
	o.queue.AddRateLimited(j)
	return true
}

func (o *operator) do(ctx context.Context, j job) (err error) {
	// Tenants write what jobs read, and one tenant's object must not stop the others' add-ons.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	switch j.topic {
	case catalogTopic:
		return o.syncCatalog(ctx, j.NamespacedName)
	case planTopic:
		return o.syncPlan(ctx, j.NamespacedName)
	case csvTopic:
		return o.syncCSV(ctx, j.NamespacedName)
	case subscriptionsTopic:
		return o.syncSubscriptions(ctx, j.Namespace)
	case groupTopic:
		return o.syncGroups(ctx, j.Namespace)
	case copiesTopic:
		return o.syncCopies(ctx, j.Namespace)
	case reportTopic:
		return o.report(ctx)
	}
	return fmt.Errorf("there is no topic %q", j.topic)
}
