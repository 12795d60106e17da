package apply

import (
	"context"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"cvo.dev/cluster-version-operator/internal/kube"
)

var autoscalers = autoscalingv1.SchemeGroupVersion.WithResource("horizontalpodautoscalers")

const scaleSubresource = "scale"

// mayBeAutoscaled reports whether live is of a kind that has replicas. That may be a custom resource.
// live need not be whole.
func (d *Desired) mayBeAutoscaled(live *kube.Object) bool {
	_, hasReplicas := replicasOf(d.object.Object)
	wasScaled := slices.ContainsFunc(live.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == scaleSubresource
	})
	return hasReplicas || wasScaled
}

func replicasOf(obj jsonObject) (replicas int64, found bool) {
	replicas, found, _ = unstructured.NestedInt64(obj, "spec", "replicas")
	return replicas, found
}

// liveReplicas returns the replicas of a whole object, or zero if it has none.
func liveReplicas(live *kube.Object) (int64, error) {
	var content jsonObject
	if err := live.Decode(&content); err != nil {
		return 0, err
	}
	replicas, _ := replicasOf(content)
	return replicas, nil
}

// HasOtherReplicas reports whether a whole object that has just been applied was left with other replicas than the
// manifest asks for. They are an autoscaler's, and right only for as long as that exists.
func (d *Desired) HasOtherReplicas(applied *kube.Object) (bool, error) {
	if !d.mayBeAutoscaled(applied) || d.policy.ceded.contain(path{"spec", "replicas"}) {
		return false, nil
	}
	current, err := liveReplicas(applied)
	if err != nil {
		return false, err
	}
	wanted, isSet := replicasOf(d.object.Object)
	if !isSet {
		wanted = 1
	}
	return current != wanted, nil
}

// withAutoscaledReplicas returns an applier that keeps the replicas of live, if a HorizontalPodAutoscaler targets it.
// Otherwise it returns a. It sends a request only if the replicas differ.
func (a applier) withAutoscaledReplicas(ctx context.Context, live *kube.Object) (applier, error) {
	if !a.mayBeAutoscaled(live) {
		return a, nil
	}
	current, err := liveReplicas(live)
	if err != nil {
		return a, err
	}
	wanted, _ := replicasOf(a.object.Object)
	// An autoscaler leaves a workload of no replicas alone, so zero is somebody else's doing.
	if current == wanted || current == 0 {
		return a, nil
	}

	scope := kube.Scope{Resource: autoscalers, Namespace: a.ref.Namespace}
	inNamespace, err := kube.FetchAll[autoscalingv1.HorizontalPodAutoscaler](ctx, a.client, scope)
	if err != nil || !slices.ContainsFunc(inNamespace, a.isScaledBy) {
		return a, err
	}
	scaled := *a.Desired
	scaled.object = a.object.DeepCopy()
	err = unstructured.SetNestedField(scaled.object.Object, current, "spec", "replicas")
	return applier{Desired: &scaled, client: a.client}, err
}

func (d *Desired) isScaledBy(autoscaler *autoscalingv1.HorizontalPodAutoscaler) bool {
	target := autoscaler.Spec.ScaleTargetRef
	kind := schema.FromAPIVersionAndKind(target.APIVersion, target.Kind).GroupKind()
	return kind == d.kind && target.Name == d.ref.Name
}
