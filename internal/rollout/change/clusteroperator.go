package change

import (
	"context"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/apply"
)

// CreateIfAbsent creates the object of a target ahead of its step, and leaves one that exists alone. It is meant for a
// ClusterOperator, which is then listed even if its component never comes up.
func (e *Executor) CreateIfAbsent(ctx context.Context, target *Target) (Result, error) {
	desired, err := target.Desired()
	if err != nil {
		return Result{}, err
	}
	applied, err := apply.Apply(ctx, e.client, desired.OnlyCreate(), nil)
	if err != nil {
		return Result{}, err
	}
	if applied.Action == apply.Created {
		e.copyRelatedObjects(ctx, target, applied.Object)
	}
	return resultOf(applied), nil
}

// copyRelatedObjects copies status.relatedObjects from the manifest of a ClusterOperator into the object that has just
// been created. That tells support tools what to collect if the operator never reports. The write is conditional, so
// any write by the operator itself wins.
func (e *Executor) copyRelatedObjects(ctx context.Context, target *Target, created *kube.Object) {
	if target.Step.ID.GroupKind() != kinds.ClusterOperator {
		return
	}
	var manifest configv1.ClusterOperator
	// The health check reports a manifest that cannot be decoded.
	if err := target.Step.Decode(&manifest); err != nil || len(manifest.Status.RelatedObjects) == 0 {
		return
	}
	var patch configv1.ClusterOperator
	patch.ResourceVersion = created.ResourceVersion
	patch.Status.RelatedObjects = manifest.Status.RelatedObjects
	if _, err := e.client.PatchStatus(ctx, target.Ref, patch); err != nil {
		logger := klog.FromContext(ctx).V(2)
		logger.Info("Could not copy related objects into the ClusterOperator", "name", target.Ref.Name, "err", err)
	}
}
