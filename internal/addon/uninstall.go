package addon

import (
	"context"
	"maps"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"cvo.dev/cluster-version-operator/internal/addon/parts"
	"cvo.dev/cluster-version-operator/internal/apply"
	"cvo.dev/cluster-version-operator/internal/kube"
)

// uninstall removes what the garbage collector cannot: all that is outside the namespace.
func (r *review) uninstall(ctx context.Context) error {
	if !slices.Contains(r.Finalizers, csvFinalizer) {
		return nil
	}
	selector := labels.Set(parts.OwnerLabels(v1alpha1.ClusterServiceVersionKind, r.csv)).String()
	for _, resource := range partResources {
		// A cache might not show yet that the next version has taken a part over.
		owned, err := r.list(ctx, kube.Scope{Resource: resource, Labels: selector})
		if err != nil {
			return err
		}
		for _, part := range owned {
			if part.Namespace == r.csv.Namespace {
				continue
			}
			if err := r.release(ctx, resource, part); err != nil {
				return err
			}
		}
	}
	if err := r.resetConversions(ctx); err != nil {
		return err
	}
	remaining := slices.DeleteFunc(slices.Clone(r.Finalizers), func(name string) bool { return name == csvFinalizer })
	return r.patchMetadata(ctx, csvs, r.csv, metadataPatch{Finalizers: &remaining})
}

// release hands a part to another ClusterServiceVersion whose bundle has it, or else deletes it.
func (r *review) release(ctx context.Context, resource schema.GroupVersionResource, part *kube.Object) error {
	holders := r.holders(part.Annotations)
	if len(holders) == 0 {
		return r.client.Delete(ctx, refOf(resource, part), part.UID)
	}
	patch := metadataPatch{Labels: map[string]*string{}}
	for key, value := range parts.OwnerLabels(v1alpha1.ClusterServiceVersionKind, holders[slices.Min(slices.Collect(maps.Keys(holders)))]) {
		patch.Labels[key] = &value
	}
	return r.patchMetadata(ctx, resource, part, patch)
}

// resetConversions keeps stored objects readable once their webhook is gone.
func (r *review) resetConversions(ctx context.Context) error {
	for name := range parts.Conversions(r.csv, nil) {
		crd, err := r.definitionOf(ctx, name)
		if err != nil {
			return err
		}
		if crd == nil || !r.OwnsCRD(name) || !convertsIn(crd, r.csv.Namespace) || apply.IsHeld(&kube.Object{ObjectMeta: crd.ObjectMeta}) ||
			slices.ContainsFunc(r.family, func(other *csv) bool { return !isAwaiting(other) && parts.Conversions(other, nil)[name] != nil }) {
			continue
		}
		if err := r.setConversion(ctx, name, &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}); err != nil {
			return err
		}
	}
	return nil
}

func convertsIn(crd *definition, namespace string) bool {
	c := crd.Spec.Conversion
	return c != nil && c.Webhook != nil && c.Webhook.ClientConfig != nil && c.Webhook.ClientConfig.Service != nil && c.Webhook.ClientConfig.Service.Namespace == namespace
}

// withdraw stops an add-on that has lost an API to another.
func (r *review) withdraw(ctx context.Context) error {
	return (&keeper{operator: r.operator, kept: sets.New[kube.Ref]()}).sweep(ctx, parts.OwnerLabels(v1alpha1.ClusterServiceVersionKind, r.csv))
}
