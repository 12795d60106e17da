// Package installer puts the operator on a cluster, and waits while the operator installs the rest of its release.
package installer

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/clusterversion/settings"
	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/release/releaseimage"
	"cvo.dev/cluster-version-operator/internal/rollout/apply"
	"cvo.dev/cluster-version-operator/internal/rollout/inject"
	"cvo.dev/cluster-version-operator/pkg/api/v1alpha1"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// How often, and for how long, the installer asks whether the API server serves a kind whose CRD is new.
const (
	discoveryInterval = 100 * time.Millisecond
	discoveryTimeout  = time.Minute
)

var (
	clusterVersionRef = kube.NewRef(kinds.ClusterVersions, "", install.ClusterVersionName)
	deploymentRef     = kube.NewRef(kinds.Deployments, install.Namespace, install.OperatorName)
)

// withChoicesOf returns o with what an earlier install has chosen, where o says nothing. cv may be nil.
func (o Options) withChoicesOf(cv *configv1.ClusterVersion) Options {
	if cv == nil {
		return o
	}
	chosen := inject.FromAnnotations(cv.Annotations)
	o.HostNetwork = o.HostNetwork || chosen.HostNetwork
	o.APIServerURL = cmp.Or(o.APIServerURL, chosen.APIServerURL)
	return o
}

// Install applies the objects that [Options.Objects] returns for release, and writes a line to out for each.
//
// Once an operator has accepted a release, Install succeeds only if release is in the cluster's history. It then
// applies nothing, because the objects could take that operator back to an older one. A standalone operator is the
// exception, since this is how it is put on a running cluster, and how it is updated.
func (o Options) Install(
	ctx context.Context,
	client *kube.Client,
	release *payload.Release,
	out io.Writer,
) error {
	if _, err := client.CheckVersion(ctx); err != nil {
		return err
	}
	if err := waitWhileTerminating(ctx, client, clusterVersionRef, out); err != nil {
		return err
	}
	cv, err := kube.Fetch[configv1.ClusterVersion](ctx, client, clusterVersionRef)
	if err != nil {
		return err
	}
	installed, err := isInstalled(cv, release.Image)
	if err != nil {
		return err
	}
	if installed && o.ChangeSettings != nil {
		fmt.Fprintln(out, "The cluster keeps the settings that it has; cvoctl settings set changes them")
		o.ChangeSettings = nil
	}
	if installed && !o.isStandalone() {
		fmt.Fprintf(out, "Release %s is already installed; changing nothing\n", release.Version)
		return nil
	}
	if installed {
		if err := checkOperatorMakesWay(ctx, client, cv); err != nil {
			return err
		}
	}
	o.isInstalled = installed
	settingsRef := settings.Ref(clusterVersionRef.Name)
	if err := waitWhileTerminating(ctx, client, settingsRef, out); err != nil {
		return err
	}
	o.existingSettings, err = kube.Fetch[v1alpha1.ClusterVersionSettings](ctx, client, settingsRef)
	if err != nil {
		return err
	}
	objects, err := o.withChoicesOf(cv).Objects(release)
	if err != nil {
		return err
	}
	for _, obj := range objects {
		id := payload.ID{Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
		// What the release of a running cluster has set is left to that release.
		kind := obj.GroupVersionKind().GroupKind()
		createOnly := kind == kinds.ClusterVersion || (installed && kinds.HoldsData(kind))
		var action apply.Action
		if kind == v1alpha1.SettingsKind.GroupKind() {
			action, err = o.writeSettings(ctx, client, obj)
		} else {
			action, err = applyObject(ctx, client, obj, createOnly, out)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", id, err)
		}
		fmt.Fprintln(out, id, action)
	}
	if cv == nil || len(o.annotations()) == 0 {
		return nil
	}
	// An existing ClusterVersion keeps its cluster ID and its spec, but must have the choices that outlast updates.
	patch := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: o.annotations()}}
	_, err = client.Patch(ctx, clusterVersionRef, patch)
	return err
}

// isInstalled reports whether the cluster has ever accepted the image. It returns an error if the cluster has accepted
// only other releases. cv is nil if the cluster has no ClusterVersion.
func isInstalled(cv *configv1.ClusterVersion, image string) (bool, error) {
	if cv == nil || len(cv.Status.History) == 0 {
		return false, nil
	}
	for _, entry := range cv.Status.History {
		if releaseimage.SameContent(entry.Image, image) {
			return true, nil
		}
	}
	current := status.ReleaseName(cv.Status.Desired)
	return false, fmt.Errorf("the cluster already has release %s; change that with oc adm upgrade", current)
}

// applyObject applies an object, once any that is being deleted has made way for it.
func applyObject(
	ctx context.Context,
	client *kube.Client,
	obj *unstructured.Unstructured,
	createOnly bool,
	out io.Writer,
) (apply.Action, error) {
	ref, err := waitUntilServed(ctx, client, obj)
	if err != nil {
		return "", err
	}
	if err := waitWhileTerminating(ctx, client, ref, out); err != nil {
		return "", err
	}
	desired, err := apply.NewDesired(ref, obj, apply.Options{CreateOnly: createOnly})
	if err != nil {
		return "", err
	}
	result, err := apply.Apply(ctx, client, desired, nil)
	return result.Action, err
}

// waitUntilServed finds the resource of an object. It waits for an unknown kind, whose CRD may have just been created.
func waitUntilServed(ctx context.Context, client *kube.Client, obj *unstructured.Unstructured) (kube.Ref, error) {
	var ref kube.Ref
	var lastErr error
	isServed := func(ctx context.Context) (bool, error) {
		ref, lastErr = client.Locate(ctx, obj.GroupVersionKind(), obj.GetNamespace(), obj.GetName())
		if meta.IsNoMatchError(lastErr) {
			return false, nil
		}
		return true, lastErr
	}
	if err := wait.PollUntilContextTimeout(ctx, discoveryInterval, discoveryTimeout, true, isServed); err != nil {
		// The last error names the kind, so it says more than a timeout does.
		return kube.Ref{}, cmp.Or(lastErr, err)
	}
	return ref, nil
}
