package overview

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/clusterversion/request"
	"cvo.dev/cluster-version-operator/internal/clusterversion/settings"
	"cvo.dev/cluster-version-operator/internal/clusterversion/timeline"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/clusteroperator"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/internal/rollout/prune"
	"cvo.dev/cluster-version-operator/pkg/api/v1alpha1"
)

// Snapshot holds the objects that an overview is made from, as they were at one moment.
type Snapshot struct {
	ClusterVersion *configv1.ClusterVersion
	Operators      []*configv1.ClusterOperator
	// Timeline is the operator's record of its progress, and of earlier updates.
	Timeline timeline.Record
	// Lease is nil if the operator has never taken one.
	Lease *coordinationv1.Lease
	// Settings is nil if the cluster has none, or if they may not be read.
	Settings *v1alpha1.ClusterVersionSettings
	// SettingsErr says why they may not.
	SettingsErr error
	// Leftovers is empty unless the newest release has completed.
	Leftovers []prune.Leftover
	// LeftoversErr says why Leftovers may be incomplete.
	LeftoversErr error
}

// RunLevels returns the run levels of the newest release, from the lowest to the highest, as far as the timeline has
// them.
func (s Snapshot) RunLevels() []string {
	levels := sets.New[string]()
	if len(s.Timeline.Updates) > 0 {
		levels = sets.KeySet(s.Timeline.Updates[0].RunLevels)
	}
	for _, count := range s.Timeline.Present.RunLevels {
		levels.Insert(count.Name)
	}
	return slices.SortedFunc(maps.Keys(levels), plan.CompareRunLevels)
}

// Updates returns the field updates of the settings, or the zero value.
func (s Snapshot) Updates() v1alpha1.Updates {
	if s.Settings == nil {
		return v1alpha1.Updates{}
	}
	return s.Settings.Spec.Updates
}

// NextUpdate returns what the operator has said about the next update. It is the zero value if it has said nothing about
// the present settings.
func (s Snapshot) NextUpdate() v1alpha1.UpdatesStatus {
	if s.Settings == nil || s.Settings.Status.ObservedGeneration != s.Settings.Generation {
		return v1alpha1.UpdatesStatus{}
	}
	return ptr.Deref(s.Settings.Status.Updates, v1alpha1.UpdatesStatus{})
}

// OpenRequest returns the request in the spec, or nil if that asks for nothing but the accepted release.
func (s Snapshot) OpenRequest() *request.Request {
	requested, _ := request.From(s.ClusterVersion, s.requestContext())
	if requested == nil || requested.Image == s.ClusterVersion.Status.Desired.Image {
		return nil
	}
	return requested
}

// HasInvalidRequest reports whether spec.desiredUpdate is invalid, as when it names a version that is not on offer.
func (s Snapshot) HasInvalidRequest() bool { return s.requestContext().FindsInvalid(s.ClusterVersion) }

// requestContext returns what the meaning of a request depends on.
func (s Snapshot) requestContext() request.Cluster {
	isMulti := s.ClusterVersion.Status.Desired.Architecture == configv1.ClusterVersionArchitectureMulti
	return request.Cluster{IsMulti: isMulti, AcceptRisks: true}
}

// HasOperator reports whether an operator holds the Lease.
func (s Snapshot) HasOperator(now time.Time) bool {
	return s.Lease != nil && !isAbandoned(s.Lease, now)
}

// Cluster reads snapshots from a cluster.
type Cluster struct {
	Client *kube.Client
	// Namespace is the namespace of the operator.
	Namespace string
	// Name is the name of the ClusterVersion.
	Name string
}

// DefaultCluster returns a cluster whose operator has the namespace and the name that its own manifests give it.
func DefaultCluster(client *kube.Client) Cluster {
	return Cluster{Client: client, Namespace: install.Namespace, Name: install.ClusterVersionName}
}

func (c Cluster) clusterVersionRef() kube.Ref { return kube.NewRef(kinds.ClusterVersions, "", c.Name) }
func (c Cluster) leaseRef() kube.Ref          { return kube.NewRef(kinds.Leases, c.Namespace, c.Name) }
func (c Cluster) timelineRef() kube.Ref       { return timeline.Ref(c.Namespace, c.Name) }

// Read returns a snapshot of the cluster. It is an error if the cluster has no ClusterVersion.
func (c Cluster) Read(ctx context.Context) (Snapshot, error) {
	cv, err := kube.Fetch[configv1.ClusterVersion](ctx, c.Client, c.clusterVersionRef())
	if err != nil {
		return Snapshot{}, err
	}
	if cv == nil {
		return Snapshot{}, c.noClusterVersionError()
	}
	operators, err := clusteroperator.FetchAll(ctx, c.Client)
	if err != nil {
		return Snapshot{}, err
	}
	record, err := timeline.Read(ctx, c.Client, c.timelineRef())
	if err != nil {
		return Snapshot{}, err
	}
	lease, err := kube.Fetch[coordinationv1.Lease](ctx, c.Client, c.leaseRef())
	if err != nil {
		return Snapshot{}, err
	}
	stored, err := c.Client.Get(ctx, settings.Ref(c.Name))
	if err != nil && !apierrors.IsForbidden(err) {
		return Snapshot{}, err
	}
	snapshot := Snapshot{ClusterVersion: cv, Operators: operators, Timeline: record, Lease: lease}
	snapshot.Settings = settings.Parse(stored).Object
	snapshot.SettingsErr = err
	snapshot.Leftovers, snapshot.LeftoversErr = c.findLeftovers(ctx, cv)
	return snapshot, nil
}

func (c Cluster) noClusterVersionError() error {
	const format = "the cluster has no ClusterVersion named %q; cvoctl install creates one, or restore yours from a backup"
	return fmt.Errorf(format, c.Name)
}

func (c Cluster) findLeftovers(ctx context.Context, cv *configv1.ClusterVersion) ([]prune.Leftover, error) {
	if stateOf(cv) != Completed {
		return nil, nil
	}
	inventory, err := prune.NewStore(c.Client, c.Namespace, c.Name).Load(ctx)
	if err != nil {
		return nil, err
	}
	return inventory.Find(ctx, c.Client, cv)
}
