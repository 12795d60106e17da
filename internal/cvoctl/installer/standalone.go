package installer

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/render"
	"cvo.dev/cluster-version-operator/pkg/api/v1alpha1"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// standaloneObjects returns the objects of an operator that runs from operatorImage, and gives a new cluster
// releaseImage. They are this program's own manifests of the operator, with an account that no release knows of.
func standaloneObjects(
	operatorImage, releaseImage string,
	settings v1alpha1.SettingsSpec,
) ([]*unstructured.Unstructured, error) {
	own, err := loadOwnManifests(operatorImage)
	if err != nil {
		return nil, err
	}
	// The rest of the settings is about the release.
	ofPod := v1alpha1.SettingsSpec{Operator: settings.Operator, Registry: settings.Registry}
	rendered, refusal := render.Render(own, render.Input{Spec: ofPod})
	if refusal != nil {
		return nil, refusal
	}
	objects, err := upToDeployment(rendered.Release)
	if err != nil {
		return nil, err
	}
	last := len(objects) - 1
	var deployment appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(objects[last].Object, &deployment); err != nil {
		return nil, err
	}
	makeStandalone(&deployment, releaseImage)

	isReplaced := func(obj *unstructured.Unstructured) bool {
		kind := obj.GroupVersionKind().GroupKind()
		return kind == kinds.ServiceAccount || kind == kinds.ClusterRoleBinding || kind == kinds.Deployment
	}
	objects = slices.DeleteFunc(objects, isReplaced)
	for _, typed := range []any{standaloneAccount(), standaloneBinding(), allowTraffic(&deployment), &deployment} {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
		if err != nil {
			return nil, err
		}
		delete(content, "status")
		objects = append(objects, &unstructured.Unstructured{Object: content})
	}
	return objects, nil
}

// loadOwnManifests returns the operator's manifests as a release in image would have them.
func loadOwnManifests(image string) (*payload.Release, error) {
	files, err := fs.Glob(install.Manifests, "*.yaml")
	if err != nil {
		return nil, err
	}
	own := &payload.Release{}
	for _, file := range files {
		text, err := install.Manifests.ReadFile(file)
		if err != nil {
			return nil, err
		}
		manifests, err := payload.ParseTemplate(path.Join(payload.OperatorDir, file), text, image)
		if err != nil {
			return nil, err
		}
		own.Manifests = append(own.Manifests, manifests...)
	}
	return own, nil
}

func makeStandalone(deployment *appsv1.Deployment, releaseImage string) {
	const releaseFlag = "--release-image="
	pod := &deployment.Spec.Template.Spec
	pod.ServiceAccountName = install.StandaloneName
	container := &pod.Containers[0]
	container.Args = slices.DeleteFunc(container.Args, func(arg string) bool {
		return strings.HasPrefix(arg, releaseFlag)
	})
	container.Args = append(container.Args, "--standalone", releaseFlag+releaseImage)
}

func standaloneAccount() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: kinds.ServiceAccount.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: install.StandaloneName},
	}
}

func standaloneBinding() *rbacv1.ClusterRoleBinding {
	account := rbacv1.Subject{
		Kind:      rbacv1.ServiceAccountKind,
		Namespace: install.Namespace,
		Name:      install.StandaloneName,
	}
	return &rbacv1.ClusterRoleBinding{
		TypeMeta: metav1.TypeMeta{
			APIVersion: rbacv1.SchemeGroupVersion.String(),
			Kind:       kinds.ClusterRoleBinding.Kind,
		},
		ObjectMeta: metav1.ObjectMeta{Name: install.StandaloneName},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kinds.ClusterRole.Kind, Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{account},
	}
}

// allowTraffic exempts the operator's pod from the deny-all policy that OpenShift's operator may have left in the
// namespace. That operator runs on the host's network, where no policy applies.
func allowTraffic(deployment *appsv1.Deployment) *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{
		TypeMeta: metav1.TypeMeta{
			APIVersion: networkingv1.SchemeGroupVersion.String(),
			Kind:       kinds.NetworkPolicy.Kind,
		},
		ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: install.StandaloneName},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: *deployment.Spec.Selector,
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
			Ingress:     []networkingv1.NetworkPolicyIngressRule{{}},
			Egress:      []networkingv1.NetworkPolicyEgressRule{{}},
		},
	}
}

// errOperatorInTheWay is the refusal to replace an operator that would put its own Deployment back.
var errOperatorInTheWay = errors.New("the cluster's operator would put its own Deployment back; " +
	"first mark that as unmanaged in the ClusterVersion's spec.overrides, or scale OpenShift's operator to zero")

// checkOperatorMakesWay returns an error if a standalone operator cannot take the place of the cluster's.
func checkOperatorMakesWay(ctx context.Context, client *kube.Client, cv *configv1.ClusterVersion) error {
	deployment, err := kube.Fetch[appsv1.Deployment](ctx, client, deploymentRef)
	if err != nil {
		return err
	}
	if repairsItself(deployment, cv.Spec.Overrides) {
		return errOperatorInTheWay
	}
	return nil
}

// repairsItself reports whether the operator that a Deployment runs holds that Deployment to its release. deployment
// is nil if there is none.
func repairsItself(deployment *appsv1.Deployment, overrides []configv1.ComponentOverride) bool {
	if deployment == nil {
		return false
	}
	unmanaged := configv1.ComponentOverride{
		Group:     appsv1.GroupName,
		Kind:      kinds.Deployment.Kind,
		Namespace: deployment.Namespace,
		Name:      deployment.Name,
		Unmanaged: true,
	}
	isRunning := ptr.Deref(deployment.Spec.Replicas, 1) > 0
	isStandalone := deployment.Spec.Template.Spec.ServiceAccountName == install.StandaloneName
	return isRunning && !isStandalone && !slices.Contains(overrides, unmanaged)
}
