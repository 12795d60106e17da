package syncworker

import (
	"context"

	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/rollout/change"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// precreatedOperator is a ClusterOperator that is created when its component starts, ahead of its own step. A
// component that never comes up is thus still listed.
type precreatedOperator struct {
	manifest *payload.Manifest
	object   *object
}

// operatorsToPrecreate returns each component's ClusterOperators, under the index of the component's first step.
func operatorsToPrecreate(manifests []*payload.Manifest, objects map[payload.ID]*object) map[int][]precreatedOperator {
	byFirstStep := map[int][]precreatedOperator{}
	for index, operators := range plan.ClusterOperatorsToPrecreate(manifests) {
		for _, manifest := range operators {
			operator := precreatedOperator{manifest: manifest, object: objects[manifest.ID]}
			byFirstStep[index] = append(byFirstStep[index], operator)
		}
	}
	return byFirstStep
}

// precreateOperators does nothing unless the step is the first of its component. A failure blocks nothing: the
// ClusterOperator's own step meets it again, and reports it.
func (o *objectSync) precreateOperators(ctx context.Context) {
	for _, operator := range o.operators[o.step.Index] {
		if err := o.precreate(ctx, operator); err != nil {
			logger := klog.FromContext(ctx).V(4)
			logger.Info("Could not create the ClusterOperator early", "name", operator.manifest.ID.Name, "err", err)
		}
	}
}

func (o *objectSync) precreate(ctx context.Context, operator precreatedOperator) error {
	target, err := o.executor.Locate(ctx, &plan.Step{Manifest: operator.manifest}, *o.injection)
	if err != nil {
		return err
	}
	if !target.Served() {
		return target.NotServed
	}
	watch := o.startWatching(ctx, operator.object, target)
	if cached, _ := watch.Get(target.Ref.NamespacedName); cached != nil {
		return nil
	}
	result, err := o.executor.CreateIfAbsent(ctx, target)
	// If the server has warned, the ClusterOperator's own step must apply it again, and report that.
	if err != nil || result.Action != change.Created || len(result.Warnings) > 0 {
		return err
	}
	return o.storePrecreatedReceipt(target, result.Object)
}
