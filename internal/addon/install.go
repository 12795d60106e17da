package addon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	operatorsv2 "github.com/operator-framework/api/pkg/operators/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"cvo.dev/cluster-version-operator/internal/addon/parts"
	"cvo.dev/cluster-version-operator/internal/health"
	"cvo.dev/cluster-version-operator/internal/kinds"
	"cvo.dev/cluster-version-operator/internal/kube"
)

// install makes the parts as they should be, and judges the Deployments.
func (r *review) install(ctx context.Context) (verdict, error) {
	deployments, err := r.ensureParts(ctx)
	// A hiccup of the server does not fail an add-on that is running.
	if isFinal(err) || apierrors.IsForbidden(err) || err != nil && r.Status.Phase != v1alpha1.CSVPhaseSucceeded && !apierrors.IsConflict(err) {
		return failed(v1alpha1.CSVReasonComponentFailed, err), nil
	}
	if err != nil {
		return verdict{}, err
	}
	worst := rollout{}
	for _, obj := range deployments {
		state, err := rolloutOf(obj)
		if err != nil {
			return verdict{}, err
		}
		if state.stage > worst.stage {
			worst = state
		}
	}
	return r.afterInstall(worst), nil
}

func (r *review) afterInstall(worst rollout) verdict {
	installing := verdict{v1alpha1.CSVPhaseInstalling, v1alpha1.CSVReasonWaiting, worst.message}
	switch status := r.Status; {
	case status.Phase == v1alpha1.CSVPhaseInstallReady:
		return verdict{v1alpha1.CSVPhaseInstalling, v1alpha1.CSVReasonInstallSuccessful, "waiting for install components to report healthy"}
	case status.Phase == v1alpha1.CSVPhaseFailed && (worst.stage == rolledOut || status.Reason == v1alpha1.CSVReasonComponentFailed):
		return pending(v1alpha1.CSVReasonNeedsReinstall, "what held it back is gone")
	case status.Phase == v1alpha1.CSVPhaseFailed:
		return failed(status.Reason, errors.New(worst.message))
	case worst.stage == rolledOut, worst.stage == serving && status.Phase == v1alpha1.CSVPhaseSucceeded:
		return verdict{v1alpha1.CSVPhaseSucceeded, v1alpha1.CSVReasonInstallSuccessful, "install strategy completed with no errors"}
	case status.Phase == v1alpha1.CSVPhaseSucceeded && worst.stage == rolling:
		return installing
	case status.Phase == v1alpha1.CSVPhaseSucceeded:
		return failed(v1alpha1.CSVReasonComponentUnhealthy, errors.New(worst.message))
	case worst.stage == stalled, status.LastTransitionTime != nil && time.Since(status.LastTransitionTime.Time) > installPatience:
		return failed(v1alpha1.CSVReasonInstallCheckFailed, errors.New(worst.message))
	default:
		return installing
	}
}

// stage is how a Deployment stands, from best to worst.
type stage int

const (
	rolledOut stage = iota
	// serving lacks some replicas, and is available all the same.
	serving
	rolling
	unavailable
	stalled
)

type rollout struct {
	stage   stage
	message string
}

func rolloutOf(obj *kube.Object) (rollout, error) {
	done, errHealth := health.RolledOut(obj)
	d, err := kube.As[appsv1.Deployment](obj)
	if err := errors.Join(errHealth, err); err != nil {
		return rollout{}, err
	}
	status, wanted := d.Status, ptr.Deref(d.Spec.Replicas, 1)
	has := func(match func(appsv1.DeploymentCondition) bool) bool {
		return slices.ContainsFunc(status.Conditions, match)
	}
	state := rollout{unavailable, fmt.Sprintf("deployment %s has %d of %d replicas available", d.Name, status.AvailableReplicas, wanted)}
	switch {
	case status.ObservedGeneration >= d.Generation && has(func(c appsv1.DeploymentCondition) bool { return c.Reason == "ProgressDeadlineExceeded" }):
		state = rollout{stalled, fmt.Sprintf("deployment %s has exceeded its progress deadline", d.Name)}
	case done:
		state = rollout{}
	case status.ObservedGeneration < d.Generation || status.UpdatedReplicas < wanted || status.Replicas > status.UpdatedReplicas:
		state = rollout{rolling, fmt.Sprintf("deployment %s has not rolled out", d.Name)}
	case status.AvailableReplicas > 0 && has(func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentAvailable && c.Status == corev1.ConditionTrue
	}):
		state.stage = serving
	}
	return state, nil
}

// ensureParts returns the Deployments. What the bundle asks for is written with the
// group's rights, and what every add-on gets with the operator's own.
func (r *review) ensureParts(ctx context.Context) ([]*kube.Object, error) {
	installer, err := r.installerFor(r.group)
	if err != nil {
		return nil, refusal{err}
	}
	certificates, err := r.certificates(ctx)
	if err != nil {
		return nil, err
	}
	selector, err := r.group.NamespaceLabelSelector()
	if err != nil {
		return nil, err
	}
	standard, err := r.standardParts(ctx)
	if err != nil {
		return nil, err
	}
	k := &keeper{operator: r.operator, owner: r.csv, kept: sets.New[kube.Ref]()}
	if _, err := k.ensure(ctx, r.client, standard); err != nil {
		return nil, err
	}
	open := slices.DeleteFunc(slices.Clone(r.targets), func(name string) bool { return name != metav1.NamespaceAll && !r.isOpen(name) })
	// A new CA is trusted before any pod serves with it.
	before := slices.Concat(parts.TargetPermissions(r.csv, open), parts.Serving(r.csv, certificates), parts.Admission(r.csv, certificates, selector))
	if _, err := k.ensure(ctx, installer, before); err != nil {
		return nil, err
	}
	for name, conversion := range parts.Conversions(r.csv, certificates) {
		if err := r.setConversion(ctx, name, conversion); err != nil {
			return nil, err
		}
	}
	deployments, err := k.ensure(ctx, installer, parts.Deployments(r.csv, parts.Setting{Config: r.config(), Proxy: r.proxy(), Certificates: certificates}))
	if err != nil {
		return nil, err
	}
	return deployments, k.sweep(ctx, parts.OwnerLabels(v1alpha1.ClusterServiceVersionKind, r.csv))
}

// standardParts returns the roles for users, and sees to the add-on's OperatorCondition.
func (r *review) standardParts(ctx context.Context) (objects []parts.Object, err error) {
	for _, owned := range r.Spec.CustomResourceDefinitions.Owned {
		crd, err := r.definitionOf(ctx, owned.Name)
		if crd == nil {
			return nil, cmp.Or(err, fmt.Errorf("the CRD %s has gone", owned.Name))
		}
		objects = append(objects, parts.UserRoles(owned, ownerReference(crd))...)
	}
	if cached(r.crds, "", operatorConditions.GroupResource().String()) == nil {
		return objects, nil
	}
	if cached(r.conditions, r.csv.Namespace, r.Name) == nil {
		condition := &operatorsv2.OperatorCondition{Spec: operatorsv2.OperatorConditionSpec{ServiceAccounts: parts.Accounts(r.csv)}}
		condition.SetGroupVersionKind(operatorsv2.GroupVersion.WithKind("OperatorCondition"))
		condition.Name, condition.OwnerReferences = r.Name, []metav1.OwnerReference{ownerReference(r.csv)}
		for _, d := range r.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
			condition.Spec.Deployments = append(condition.Spec.Deployments, d.Name)
		}
		if _, err := r.client.Apply(ctx, refOf(operatorConditions, r.csv), toUnstructured(condition).Object); err != nil {
			return nil, fmt.Errorf("its OperatorCondition: %w", err)
		}
	}
	return append(objects, parts.ConditionPermissions(r.csv)...), nil
}

// config returns that of the add-on's Subscription, if it has one.
func (r *review) config() v1alpha1.SubscriptionConfig {
	pkg := traitsOf(r.csv).Package
	sub := find(decodeAll[v1alpha1.Subscription](inNamespace(r.subscriptions, r.csv.Namespace)), func(s *v1alpha1.Subscription) bool {
		return s.Spec != nil && (s.Spec.Package == pkg || s.Status.InstalledCSV == r.Name)
	})
	if sub == nil {
		return v1alpha1.SubscriptionConfig{}
	}
	return ptr.Deref(sub.Spec.Config, v1alpha1.SubscriptionConfig{})
}

// certificates reads from the server, since a cache that lacked a new one would have it issued twice.
func (r *review) certificates(ctx context.Context) (map[string]parts.Certificate, error) {
	certificates := map[string]parts.Certificate{}
	r.Status.CertsLastUpdated, r.Status.CertsRotateAt = nil, nil
	for _, w := range r.Spec.WebhookDefinitions {
		if _, known := certificates[w.DeploymentName]; known {
			continue
		}
		secret, err := kube.Fetch[corev1.Secret](ctx, r.client, kube.NewRef(kinds.Secrets, r.csv.Namespace, parts.SecretName(w.DeploymentName)))
		if err != nil {
			return nil, err
		}
		c, err := parts.CertificateFor(secret, r.csv.Namespace, w.DeploymentName, time.Now())
		if err != nil {
			return nil, err
		}
		if certificates[w.DeploymentName] = c; r.Status.CertsRotateAt == nil || c.RenewAt.Before(r.Status.CertsRotateAt.Time) {
			r.Status.CertsLastUpdated, r.Status.CertsRotateAt = new(metav1.NewTime(c.Issued)), new(metav1.NewTime(c.RenewAt))
		}
	}
	return certificates, nil
}

func (o *operator) setConversion(ctx context.Context, name string, conversion *apiextensionsv1.CustomResourceConversion) error {
	crd, err := o.definitionOf(ctx, name)
	if crd == nil || equality.Semantic.DeepEqual(crd.Spec.Conversion, conversion) {
		return err
	}
	if err := checkUnclaimed(&kube.Object{ObjectMeta: crd.ObjectMeta}); err != nil {
		return fmt.Errorf("the CRD %s: %w", name, err)
	}
	var patch struct {
		Spec struct {
			Conversion struct {
				Strategy apiextensionsv1.ConversionStrategyType `json:"strategy"`
				// Null removes it.
				Webhook *apiextensionsv1.WebhookConversion `json:"webhook"`
			} `json:"conversion"`
		} `json:"spec"`
	}
	patch.Spec.Conversion.Strategy, patch.Spec.Conversion.Webhook = conversion.Strategy, conversion.Webhook
	if _, err := o.client.Patch(ctx, refOf(kinds.CustomResourceDefinitions, crd), patch); err != nil {
		return fmt.Errorf("the conversion of the CRD %s: %w", name, err)
	}
	return nil
}
