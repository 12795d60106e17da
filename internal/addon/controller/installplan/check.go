package installplan

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"cvo.dev/cluster-version-operator/internal/addon/account"
	"cvo.dev/cluster-version-operator/internal/addon/failure"
	"cvo.dev/cluster-version-operator/internal/addon/olm"
	"cvo.dev/cluster-version-operator/internal/addon/parts"
	"cvo.dev/cluster-version-operator/internal/rollout/apply"
)

// check returns the error that a step would meet, and writes nothing.
func (a *attempt) check(ctx context.Context, s *step) error {
	w, err := a.prepare(ctx, s)
	if meta.IsNoMatchError(err) {
		return a.checkKindAhead(ctx, s)
	}
	if err != nil || w.isShared {
		return err
	}
	_, err = apply.Apply(ctx, w.client.DryRun(), w.desired, w.live)
	switch {
	case apierrors.IsNotFound(err) && s.isBinding():
		return a.checkBindingAhead(ctx, s, w, err)
	case apierrors.IsForbidden(err) && s.isCRD() && a.group.IsLimited():
		return fmt.Errorf(
			"it concerns other namespaces too, so the group's account would need the right to write it: %w",
			err,
		)
	case err == nil && s.isCRD() && w.live != nil:
		return a.checkCRDUpgrade(ctx, s, w.live)
	case err == nil && s.isCSV() && s.bundle.lookup.Replaces != "" && a.group.IsLimited():
		return a.checkPartsAhead(ctx, s.bundle)
	default:
		return err
	}
}

// checkBindingAhead judges a binding whose role the API server has not found. It will allow that binding only if the account
// itself holds the rules of the role, which the plan may be about to create.
func (a *attempt) checkBindingAhead(ctx context.Context, s *step, w write, notFound error) error {
	var binding rbacv1.RoleBinding
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(s.object.Object, &binding); err != nil {
		return failure.Refusef("%w", err)
	}
	roleStep := olm.Find(a.steps, func(other *step) bool {
		return other.is(binding.RoleRef.Kind) && other.Resource.Name == binding.RoleRef.Name
	})
	if roleStep == nil {
		return notFound
	}
	var role rbacv1.Role
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(roleStep.object.Object, &role); err != nil {
		return failure.Refusef("%w", err)
	}
	held, err := account.Rules(ctx, w.client, w.ref.Namespace)
	if err != nil || account.Covers(held, role.Rules...) {
		return err
	}
	cause := fmt.Errorf(
		"the ServiceAccount %s does not hold the rules that this would grant",
		a.group.Spec.ServiceAccountName,
	)
	return apierrors.NewForbidden(w.ref.Resource.GroupResource(), w.ref.Name, cause)
}

// checkKindAhead judges a step whose CRD comes with the plan. The API server cannot try that yet, but it can say what the
// account may do.
func (a *attempt) checkKindAhead(ctx context.Context, s *step) error {
	definition := findCRD(a.steps, s.object.GroupVersionKind().GroupKind())
	if definition == nil || !a.group.IsLimited() {
		return nil
	}
	resource := schema.ParseGroupResource(definition.Resource.Name)
	scope, _, _ := unstructured.NestedString(definition.object.Object, "spec", "scope")
	namespace := metav1.NamespaceAll
	if scope == string(apiextensionsv1.NamespaceScoped) {
		namespace = a.plan.Namespace
	}
	needed := rbacv1.PolicyRule{
		APIGroups: []string{resource.Group},
		Resources: []string{resource.Resource},
		Verbs:     []string{"create", "patch"},
	}
	held, err := account.Rules(ctx, a.installer, namespace)
	if err != nil || account.Covers(held, needed) {
		return err
	}
	cause := fmt.Errorf("the ServiceAccount %s may not create and patch it", a.group.Spec.ServiceAccountName)
	return apierrors.NewForbidden(resource, s.Resource.Name, cause)
}

// checkPartsAhead asks whether the account may write what a new version will need once its plan is complete. Otherwise the
// plan would change the CRDs and the settings of the old version, for the sake of one that cannot take over. Any other
// fault of those parts is for the CSV to report.
func (a *attempt) checkPartsAhead(ctx context.Context, planned *plannedBundle) error {
	csv := planned.CSV.DeepCopy()
	csv.Namespace = a.plan.Namespace
	placeholders := map[string]parts.Certificate{}
	for _, webhook := range csv.Spec.WebhookDefinitions {
		placeholders[webhook.DeploymentName] = parts.Certificate{}
	}
	supporting := parts.Supporting(csv, a.group.Targets, placeholders, nil)
	needed := slices.Concat(supporting, parts.Deployments(csv, parts.Setting{}))
	for _, part := range needed {
		ref, err := a.own.Locate(ctx, part.GetObjectKind().GroupVersionKind(), part.GetNamespace(), part.GetName())
		if err != nil {
			return err
		}
		_, err = a.installer.DryRun().Apply(ctx, ref, parts.ToUnstructured(part).Object)
		isTerminating := apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
		if err != nil && !failure.IsFinal(err) && !apierrors.IsNotFound(err) && !isTerminating {
			return err
		}
	}
	return nil
}
