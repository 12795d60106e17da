package uninstall

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/clusterversion/acceptance"
	"cvo.dev/cluster-version-operator/internal/clusterversion/settings"
	"cvo.dev/cluster-version-operator/internal/clusterversion/timeline"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/disown"
	"cvo.dev/cluster-version-operator/internal/rollout/prune"
	"cvo.dev/cluster-version-operator/internal/rollout/receipts"
)

const (
	// finalizerPatience is how long an object may take to go before the next is deleted anyway. The controller behind
	// its finalizer may be next.
	finalizerPatience = 30 * time.Second
	pollInterval      = 100 * time.Millisecond
)

// Uninstaller removes an operator from one cluster. After an interruption, another can finish the work.
type Uninstaller struct {
	Client *kube.Client
	Options
}

func (u Uninstaller) clusterVersionRef() kube.Ref {
	return kube.NewRef(kinds.ClusterVersions, "", u.Name)
}

// Plan looks at the cluster, and changes nothing.
func (u Uninstaller) Plan(ctx context.Context) (Plan, error) {
	cv, err := kube.Fetch[configv1.ClusterVersion](ctx, u.Client, u.clusterVersionRef())
	if err != nil {
		return Plan{}, err
	}
	inventory, err := prune.NewStore(u.Client, u.Namespace, u.Name).Load(ctx)
	if err != nil {
		return Plan{}, err
	}
	hasInventory := len(inventory.Current) > 0
	if cv == nil && !hasInventory {
		if err := u.checkNoOtherClusterVersion(ctx); err != nil {
			return Plan{}, err
		}
	}
	if !hasInventory && u.DeleteRelease {
		return Plan{}, fmt.Errorf("the operator has left no inventory in the namespace %q, "+
			"so it is not known which objects belong to the release", u.Namespace)
	}
	if !hasInventory {
		if err := u.checkOperatorIsThere(ctx); err != nil {
			return Plan{}, err
		}
	}
	if !hasInventory || inventory.Standalone {
		inventory.Current = withEssentials(inventory.Current, u.Namespace)
	}
	overrides, err := u.loadOverrides(ctx, cv)
	if err != nil {
		return Plan{}, err
	}
	installed, err := inventory.Installed(ctx, u.Client, overrides)
	if err != nil {
		return Plan{}, err
	}

	hasClaims := false
	claims := kube.Scope{
		Resource:  kinds.PersistentVolumeClaims,
		Namespace: u.Namespace,
	}
	if err := u.Client.Each(ctx, claims, func(*kube.Object) { hasClaims = true }); err != nil {
		return Plan{}, err
	}
	plan := newPlan(installed, hasClaims, u.Options)
	plan.overrides = overrides
	neverStarted := cv != nil && len(cv.Status.History) == 0
	if !hasInventory && !neverStarted {
		plan.NamespaceKept = "without an inventory, it is not known what else is in it"
	}
	return plan, nil
}

// checkNoOtherClusterVersion keeps a mistyped name from deleting the operator of the real ClusterVersion. That there is
// none at all is normal after an interruption.
func (u Uninstaller) checkNoOtherClusterVersion(ctx context.Context) error {
	others, err := kube.FetchAll[configv1.ClusterVersion](ctx, u.Client, kube.Scope{Resource: kinds.ClusterVersions})
	if err != nil || len(others) == 0 {
		return err
	}
	return fmt.Errorf("the cluster has no ClusterVersion named %q, but has one named %q", u.Name, others[0].Name)
}

// checkOperatorIsThere keeps a mistyped namespace from being deleted. It looks for the ServiceAccount, which is the
// last of the essentials to go.
func (u Uninstaller) checkOperatorIsThere(ctx context.Context) error {
	for _, name := range []string{install.OperatorName, install.StandaloneName} {
		account, err := u.Client.Get(ctx, kube.NewRef(kinds.ServiceAccounts, u.Namespace, name))
		if err != nil || account != nil {
			return err
		}
	}
	return fmt.Errorf("there is no operator in the namespace %q", u.Namespace)
}

// withEssentials adds to the entries of an inventory what cvoctl install may have created to run the operator. An
// operator that has never started has listed nothing, and a standalone one has not listed itself.
func withEssentials(entries []prune.Entry, namespace string) []prune.Entry {
	own := func(kind schema.GroupKind, namespace, name string) prune.Entry {
		apiVersion := kind.WithVersion("v1").GroupVersion().String()
		return prune.Entry{APIVersion: apiVersion, Kind: kind.Kind, Namespace: namespace, Name: name, Own: true}
	}
	essentials := []prune.Entry{
		own(kinds.ServiceAccount, namespace, install.OperatorName),
		own(kinds.ServiceAccount, namespace, install.StandaloneName),
		own(kinds.ClusterRoleBinding, "", install.OperatorName),
		own(kinds.ClusterRoleBinding, "", install.StandaloneName),
		own(kinds.ClusterRole, "", "cluster-version-metrics-reader"),
		own(kinds.NetworkPolicy, namespace, install.StandaloneName),
		own(kinds.PriorityClass, "", install.OperatorName),
		own(kinds.Deployment, namespace, install.OperatorName),
	}
	isListed := func(essential prune.Entry) bool {
		return slices.ContainsFunc(entries, func(entry prune.Entry) bool { return entry.ID() == essential.ID() })
	}
	return slices.Concat(slices.DeleteFunc(essentials, isListed), entries)
}

// Run carries out a plan, and writes a line to progress for each step.
func (u Uninstaller) Run(ctx context.Context, plan Plan, progress io.Writer) error {
	if u.DeleteData {
		// This would stop the uninstall below if an API is unavailable. Here nothing has been deleted yet.
		if err := disown.NewSweep(u.Client, u.Name).Run(ctx); err != nil {
			return fmt.Errorf("freeing the release's objects from the ClusterVersion: %w", err)
		}
	}
	if err := u.saveOverrides(ctx, plan.overrides); err != nil {
		return err
	}
	if err := u.deleteClusterVersion(ctx, progress); err != nil {
		return err
	}
	for _, object := range plan.Delete {
		if err := u.deleteObject(ctx, object, progress); err != nil {
			return fmt.Errorf("deleting %s: %w", object.ID(), err)
		}
	}
	return u.deleteRecords(ctx, plan, progress)
}

// deleteClusterVersion makes the operator stop all work. The cluster may be from an operator that has made the
// ClusterVersion the owner of everything, so it is deleted without its dependents.
func (u Uninstaller) deleteClusterVersion(ctx context.Context, progress io.Writer) error {
	ref := u.clusterVersionRef()
	if err := u.Client.Orphan(ctx, ref); err != nil {
		return fmt.Errorf("deleting the ClusterVersion: %w", err)
	}
	if err := disown.NewSweep(u.Client, u.Name).Run(ctx); err != nil {
		if u.DeleteData {
			return fmt.Errorf("freeing the release's objects from the ClusterVersion: %w", err)
		}
		fmt.Fprintf(progress, "The ClusterVersion stays until the garbage collector has freed its objects: %v\n", err)
		return nil
	}

	// The garbage collector has nothing left to do, and may not even be running.
	cv, err := u.Client.Get(ctx, ref)
	if err != nil {
		return err
	}
	if cv != nil {
		isOrphan := func(finalizer string) bool { return finalizer == metav1.FinalizerOrphanDependents }
		var patch struct {
			Metadata struct {
				Finalizers []string `json:"finalizers"`
			} `json:"metadata"`
		}
		patch.Metadata.Finalizers = slices.DeleteFunc(slices.Clone(cv.Finalizers), isOrphan)
		if _, err := u.Client.Patch(ctx, ref, patch); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting the ClusterVersion: %w", err)
		}
	}
	fmt.Fprintf(progress, "clusterversion %q deleted\n", u.Name)
	return nil
}

func (u Uninstaller) deleteObject(ctx context.Context, object prune.Leftover, progress io.Writer) error {
	remove := object.Delete
	if u.DeleteData {
		remove = object.DeleteWithData
	}
	if err := remove(ctx, u.Client); err != nil {
		return err
	}
	isGone := func(ctx context.Context) (bool, error) { return object.IsGone(ctx, u.Client) }
	err := wait.PollUntilContextTimeout(ctx, pollInterval, finalizerPatience, true, isGone)
	switch {
	case err == nil:
		fmt.Fprintln(progress, object.ID(), "deleted")
	case wait.Interrupted(err) && ctx.Err() == nil:
		fmt.Fprintln(progress, object.ID(), "is still being deleted; going on")
	default:
		return err
	}
	return nil
}

// deleteRecords comes last, because another run needs the inventory.
func (u Uninstaller) deleteRecords(ctx context.Context, plan Plan, progress io.Writer) error {
	for _, ref := range []kube.Ref{
		// The operator has lost its rights before it could release the Lease, which would keep the next one waiting.
		kube.NewRef(kinds.Leases, u.Namespace, u.Name),
		acceptance.Ref(u.Namespace, u.Name),
		timeline.Ref(u.Namespace, u.Name),
		receipts.Ref(u.Namespace, u.Name),
		prune.Ref(u.Namespace, u.Name),
		settings.RecordRef(u.Namespace, u.Name),
		u.overridesRef(),
	} {
		if err := u.Client.Delete(ctx, ref, ""); err != nil {
			return fmt.Errorf("deleting %s %q: %w", ref.Resource.Resource, ref.NamespacedName, err)
		}
	}
	if plan.NamespaceKept != "" {
		return nil
	}
	namespace := kube.NewRef(kinds.Namespaces, "", u.Namespace)
	if err := u.Client.Delete(ctx, namespace, ""); err != nil {
		return fmt.Errorf("deleting namespace %q: %w", u.Namespace, err)
	}
	fmt.Fprintf(progress, "namespace %q deleted\n", u.Namespace)
	return nil
}
