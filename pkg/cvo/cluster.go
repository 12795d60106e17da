package cvo

import (
	"context"
	"errors"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"

	"cvo.dev/cluster-version-operator/internal/inject"
	"cvo.dev/cluster-version-operator/internal/kinds"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/metrics"
	"cvo.dev/cluster-version-operator/internal/status"
)

// configName is the name of each of OpenShift's configuration objects.
const configName = "cluster"

// cluster follows the objects that tell the operator what to do. All but the
// ClusterVersion are optional.
type cluster struct {
	version                         *singleton[configv1.ClusterVersion]
	featureGate                     *singleton[configv1.FeatureGate]
	proxy                           *singleton[configv1.Proxy]
	apiServer                       *singleton[configv1.APIServer]
	infrastructure                  *singleton[configv1.Infrastructure]
	adminGates                      *singleton[corev1.ConfigMap]
	adminAcks                       *singleton[corev1.ConfigMap]
	operators                       *collection[configv1.ClusterOperator]
	installer, installerOfManifests *singleton[corev1.ConfigMap]
	namespace                       string
	// written is the result of the last status write, which the watch may not have yet.
	written *configv1.ClusterVersion
}

func followCluster(ctx context.Context, o *operator) *cluster {
	return &cluster{
		version:              follow[configv1.ClusterVersion](ctx, o, kinds.ClusterVersions, "", o.opts.Name),
		featureGate:          follow[configv1.FeatureGate](ctx, o, kinds.FeatureGates, "", configName),
		proxy:                follow[configv1.Proxy](ctx, o, kinds.Proxies, "", configName),
		apiServer:            follow[configv1.APIServer](ctx, o, kinds.APIServers, "", configName),
		infrastructure:       follow[configv1.Infrastructure](ctx, o, kinds.Infrastructures, "", configName),
		adminGates:           follow[corev1.ConfigMap](ctx, o, kinds.ConfigMaps, kinds.ManagedConfigNamespace, "admin-gates"),
		adminAcks:            follow[corev1.ConfigMap](ctx, o, kinds.ConfigMaps, kinds.ConfigNamespace, "admin-acks"),
		operators:            followOperators(ctx, o),
		installer:            follow[corev1.ConfigMap](ctx, o, kinds.ConfigMaps, kinds.ConfigNamespace, "openshift-install"),
		installerOfManifests: follow[corev1.ConfigMap](ctx, o, kinds.ConfigMaps, kinds.ConfigNamespace, "openshift-install-manifests"),
		namespace:            o.opts.Namespace,
	}
}

// snapshot is the cluster at one moment. Its objects are shared, and read-only.
type snapshot struct {
	// cv is nil if there is no ClusterVersion.
	cv                    *configv1.ClusterVersion
	featureSet            configv1.FeatureSet
	gates                 []string
	settings              inject.Settings
	adminGates, adminAcks map[string]string
	installer             metrics.Installer
	// operators holds every ClusterOperator, in the release or not.
	operators []*configv1.ClusterOperator
}

func (c *cluster) snapshot() (snapshot, error) {
	cv, errVersion := c.version.get()
	featureGate, errGate := c.featureGate.get()
	proxy, errProxy := c.proxy.get()
	apiServer, errAPIServer := c.apiServer.get()
	infrastructure, errInfrastructure := c.infrastructure.get()
	adminGates, errAdminGates := c.adminGates.get()
	adminAcks, errAdminAcks := c.adminAcks.get()
	operators, errOperators := c.operators.list()
	if err := errors.Join(errVersion, errGate, errProxy, errAPIServer, errInfrastructure, errAdminGates, errAdminAcks, errOperators); err != nil || cv == nil {
		return snapshot{operators: operators}, err
	}
	// These only label a metric, and are not worth waiting for.
	installer, _ := c.installer.get()
	installerOfManifests, _ := c.installerOfManifests.get()

	if c.written != nil && c.written.UID == cv.UID && c.version.raw.OlderThan(c.written.ResourceVersion) {
		cv = c.written
	} else {
		c.written = nil
	}
	s := snapshot{cv: cv, operators: operators, installer: installerOf(installer, installerOfManifests), settings: inject.Settings{OperatorNamespace: c.namespace}}
	if featureGate != nil {
		s.featureSet, s.gates = featureGate.Spec.FeatureSet, enabledGates(featureGate, cv)
	}
	if adminGates != nil {
		s.adminGates = adminGates.Data
	}
	if adminAcks != nil {
		s.adminAcks = adminAcks.Data
	}
	if proxy != nil {
		s.settings.Proxy = proxy.Status
	}
	if apiServer != nil {
		s.settings.TLS = inject.TLSProfile(apiServer.Spec.TLSSecurityProfile)
	}
	if infrastructure != nil {
		s.settings.APIServerURL = infrastructure.Status.APIServerInternalURL
	}
	return s, nil
}

// refresh reads the ClusterVersion directly, for when a write has shown the watch to lag.
func (c *cluster) refresh(ctx context.Context, client *kube.Client) error {
	obj, err := client.Get(ctx, kube.Ref{Resource: kinds.ClusterVersions, NamespacedName: c.version.key})
	if err != nil {
		return err
	}
	c.written, err = kube.As[configv1.ClusterVersion](obj)
	return err
}

// enabledGates returns the gates of the accepted release. Early in an update
// they are not published yet, and those of the last completed release stand in.
func enabledGates(featureGate *configv1.FeatureGate, cv *configv1.ClusterVersion) []string {
	published := featureGate.Status.FeatureGates
	find := func(version string) int {
		return slices.IndexFunc(published, func(d configv1.FeatureGateDetails) bool { return d.Version == version })
	}
	i := find(cv.Status.Desired.Version)
	if completed := status.LastCompleted(cv.Status.History); i < 0 && completed != nil {
		i = find(completed.Version)
	}
	if i < 0 {
		return nil
	}
	var gates []string
	for _, gate := range published[i].Enabled {
		gates = append(gates, string(gate.Name))
	}
	return gates
}
