package csv

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cvo.dev/cluster-version-operator/internal/addon/cluster"
	"cvo.dev/cluster-version-operator/internal/addon/olm"
	"cvo.dev/cluster-version-operator/internal/addon/parts"
)

// authorizerLag is how far the API server's view of RBAC may trail ours.
const authorizerLag = 2 * time.Second

// SetupWithManager adds the reconciler to a manager, along with the one that removes orphaned parts.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	neighbours := cluster.EnqueueNeighbours[olm.CSV](r.cache)
	csvs := cluster.NewController(mgr, "clusterserviceversion").
		Watches(&olm.CSV{}, handler.EnqueueRequestsFromMapFunc(r.neighboursAndRivals), cluster.Originals).
		Watches(&olm.Subscription{}, neighbours).
		Watches(&olm.OperatorGroup{}, neighbours).
		WatchesMetadata(olm.ServiceAccounts.Metadata(), neighbours).
		WatchesMetadata(olm.Namespaces.Metadata(), handler.EnqueueRequestsFromMapFunc(r.serving)).
		WatchesMetadata(olm.CRDs.Metadata(), handler.EnqueueRequestsFromMapFunc(r.using))
	if r.cache.Served.Has(olm.OperatorConditions) {
		csvs.Watches(&olm.OperatorCondition{}, neighbours)
	}
	if r.cache.Served.Has(olm.Proxies) {
		csvs.Watches(&configv1.Proxy{}, neighbours)
	}
	orphans := cluster.NewController(mgr, "orphans").Watches(&olm.CSV{}, cluster.EnqueueNamespace, cluster.Originals)
	for _, kind := range olm.PartKinds {
		csvs.WatchesMetadata(kind.Metadata(), handler.EnqueueRequestsFromMapFunc(r.owning))
		if kind.Group == rbacv1.GroupName {
			csvs.WatchesMetadata(kind.Metadata(), r.enqueueOwnersAfter(authorizerLag))
		}
		if !kind.Namespaced {
			orphans.WatchesMetadata(kind.Metadata(), cluster.EnqueueOwnerNamespace(olm.CSVs))
		}
	}
	return errors.Join(
		csvs.Complete(cluster.RetryConflicts(r)),
		orphans.Complete(cluster.RetryConflicts(reconcile.Func(r.uninstaller.releaseOrphans))),
	)
}

func (r *Reconciler) allIn(ctx context.Context, namespace string) []reconcile.Request {
	return cluster.RequestsFor[olm.CSV](ctx, r.cache, namespace)
}

// owning returns the CSVs in the namespace of a part's owner. An older version may have to take the part back.
func (r *Reconciler) owning(ctx context.Context, part client.Object) []reconcile.Request {
	if part.GetLabels()[parts.OwnerKindLabel] != olm.CSVs.Kind {
		// The roles for a CRD's users belong to the CRD.
		var requests []reconcile.Request
		for _, owner := range part.GetOwnerReferences() {
			requests = append(requests, requestsFor(r.usersOf(ctx, owner.Name))...)
		}
		return requests
	}
	if namespace := part.GetLabels()[parts.OwnerNamespaceLabel]; namespace != metav1.NamespaceAll {
		return r.allIn(ctx, namespace)
	}
	// Anybody can label a Secret like that. If it is a part that has lost the label, the event also has it as it was.
	return nil
}

func (r *Reconciler) enqueueOwnersAfter(delay time.Duration) handler.EventHandler {
	enqueue := func(ctx context.Context, part client.Object, queue cluster.Queue) {
		for _, request := range r.owning(ctx, part) {
			// The queue would drop a delayed request in favour of the one that is made at once.
			time.AfterFunc(delay, func() { queue.Add(request) })
		}
	}
	return handler.Funcs{
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, queue cluster.Queue) { enqueue(ctx, e.ObjectOld, queue) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, queue cluster.Queue) { enqueue(ctx, e.Object, queue) },
	}
}

func (r *Reconciler) using(ctx context.Context, crd client.Object) []reconcile.Request {
	return requestsFor(r.usersOf(ctx, crd.GetName()))
}

func (r *Reconciler) usersOf(ctx context.Context, crd string) []*olm.CSV {
	users, err := r.cache.CSVsUsing(ctx, crd)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Could not find the users of a CRD", "crd", crd)
	}
	return users
}

func requestsFor(csvs []*olm.CSV) []reconcile.Request {
	var requests []reconcile.Request
	for _, csv := range csvs {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(csv)})
	}
	return requests
}

// neighboursAndRivals returns the CSVs in the namespace of one, and those that offer its APIs to some of the same namespaces.
func (r *Reconciler) neighboursAndRivals(ctx context.Context, changed client.Object) []reconcile.Request {
	requests := r.allIn(ctx, changed.GetNamespace())
	csv, isCSV := changed.(*olm.CSV)
	if !isCSV {
		return requests
	}
	isElsewhere := func(other *olm.CSV) bool { return !overlap(annotatedReach(csv), annotatedReach(other)) }
	for _, crd := range csv.Spec.CustomResourceDefinitions.Owned {
		rivals := slices.DeleteFunc(r.usersOf(ctx, crd.Name), isElsewhere)
		requests = append(requests, requestsFor(rivals)...)
	}
	return requests
}

// annotatedReach returns a CSV's own namespace, and those that its annotation says it serves.
func annotatedReach(csv *olm.CSV) []string {
	return append(strings.Split(csv.Annotations[operatorsv1.OperatorGroupTargetsAnnotationKey], ","), csv.Namespace)
}

// serving returns the CSVs whose groups list a namespace, or may select it.
func (r *Reconciler) serving(ctx context.Context, namespace client.Object) []reconcile.Request {
	groups, err := r.cache.OperatorGroups(ctx, metav1.NamespaceAll)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Could not find the groups that serve a namespace")
	}
	var requests []reconcile.Request
	for _, group := range groups {
		if group.Spec.Selector != nil || slices.Contains(group.Spec.TargetNamespaces, namespace.GetName()) {
			requests = append(requests, r.allIn(ctx, group.Namespace)...)
		}
	}
	return requests
}
