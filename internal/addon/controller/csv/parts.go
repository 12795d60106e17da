package csv

import (
	"context"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"cvo.dev/cluster-version-operator/internal/addon/failure"
	"cvo.dev/cluster-version-operator/internal/addon/olm"
	"cvo.dev/cluster-version-operator/internal/addon/parts"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
)

// wantedParts is what a CSV calls for, in the cluster as it is.
type wantedParts struct {
	// writer has the rights that the CSV's group allows.
	writer *kube.Client
	// supporting is from [parts.Supporting].
	supporting  []parts.Object
	deployments []parts.Object
	// certificates is by the name of each Deployment that serves webhooks.
	certificates map[string]parts.Certificate
}

func (i *installer) partsOf(ctx context.Context, s *subject) (wantedParts, error) {
	writer, err := i.accounts.Installer(s.group)
	if err != nil {
		return wantedParts{}, failure.Refusef("%w", err)
	}
	selector, err := s.group.NamespaceLabelSelector()
	if err != nil {
		return wantedParts{}, err
	}
	targets := s.group.Targets
	if !slices.Contains(targets, metav1.NamespaceAll) {
		if targets, err = i.cache.OpenNamespaces(ctx, targets); err != nil {
			return wantedParts{}, err
		}
	}
	setting, err := i.settingOf(ctx, s)
	if err != nil {
		return wantedParts{}, err
	}

	csv := &s.ClusterServiceVersion
	return wantedParts{
		writer:       writer,
		supporting:   parts.Supporting(csv, targets, setting.Certificates, selector),
		deployments:  parts.Deployments(csv, setting),
		certificates: setting.Certificates,
	}, nil
}

func (i *installer) settingOf(ctx context.Context, s *subject) (parts.Setting, error) {
	subscriptions, err := i.cache.Subscriptions(ctx, s.Namespace)
	if err != nil {
		return parts.Setting{}, err
	}
	proxy, err := i.cache.Proxy(ctx)
	if err != nil {
		return parts.Setting{}, err
	}
	certificates, err := i.certificatesOf(ctx, s)
	return parts.Setting{Config: configOf(s.CSV, subscriptions), Proxy: proxy, Certificates: certificates}, err
}

// configOf returns the config in a CSV's Subscription, if it has one.
func configOf(csv *olm.CSV, subscriptions []*olm.Subscription) v1alpha1.SubscriptionConfig {
	packageName := csv.Traits().Package
	own := olm.Find(subscriptions, func(each *olm.Subscription) bool {
		return each.Spec != nil && (each.Spec.Package == packageName || each.Status.InstalledCSV == csv.Name)
	})
	if own == nil {
		return v1alpha1.SubscriptionConfig{}
	}
	return ptr.Deref(own.Spec.Config, v1alpha1.SubscriptionConfig{})
}

// certificatesOf returns those in the Secrets, or new ones where those are due. The cache has the content of no Secret.
func (i *installer) certificatesOf(ctx context.Context, s *subject) (map[string]parts.Certificate, error) {
	certificates := map[string]parts.Certificate{}
	for _, webhook := range s.Spec.WebhookDefinitions {
		deployment := webhook.DeploymentName
		if _, isKnown := certificates[deployment]; isKnown {
			continue
		}
		ref := kube.NewRef(kinds.Secrets, s.Namespace, parts.SecretName(deployment))
		secret, err := kube.Fetch[corev1.Secret](ctx, i.accounts.Own, ref)
		if err != nil {
			return nil, err
		}
		if certificates[deployment], err = parts.CertificateFor(secret, s.Namespace, deployment, s.now); err != nil {
			return nil, err
		}
	}
	return certificates, nil
}
