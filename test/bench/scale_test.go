package bench

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/receipts"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// createUndefinedNamespaces creates the copies of the namespaces that OpenShift's installer provides.
func createUndefinedNamespaces(cluster *testbed.Cluster, manifests []*payload.Manifest) {
	used := sets.New[string]()
	defined := sets.New("")
	for _, manifest := range manifests {
		used.Insert(manifest.ID.Namespace)
		if manifest.ID.GroupKind() == kinds.Namespace {
			defined.Insert(manifest.ID.Name)
		}
	}
	for namespace := range used.Difference(defined) {
		_, err := cluster.CreateNamespace(cluster.T.Context(), namespace)
		testbed.Must(cluster.T, err)
	}
}

func BenchmarkScale(b *testing.B) {
	objects := map[int]int{}
	installCopies := func(copies int) func(*testing.B) cost {
		return func(b *testing.B) cost {
			cluster := newCluster(b, time.Second)
			release := prepare(cluster, multiply(b, payloadtest.Real(b, "4.20.0"), copies))[0]
			createUndefinedNamespaces(cluster, release.Selection.Managed)
			objects[copies] = len(release.Selection.Managed)
			_, installing := start(cluster, release)
			return installing
		}
	}
	small := medianCost(repeat(b, installCopies(1)))
	large := once(b, "tenfold", installCopies(10))
	slower := ratio(large.took, small.took)
	report(row{
		measure: fmt.Sprintf("Install of %d objects against %d", objects[10], objects[1]),
		result:  fmt.Sprintf("%.0f s, %.1f x; %.0f MiB", large.took.Seconds(), slower, large.peakMiB),
		target:  "<= 11 x, <= 250 MiB",
		met:     slower <= 11 && large.peakMiB <= 250,
	})
	operatorCPU := fmt.Sprintf("%.0f s, %.1f x", large.clientCPU, large.clientCPU/small.clientCPU)
	serverCPU := fmt.Sprintf("%.0f s, %.1f x", large.serverCPU, large.serverCPU/small.serverCPU)
	report(row{measure: cpuMeasure, result: operatorCPU + "; " + serverCPU})
}

// BenchmarkCrowd measures what the objects of others cost the operator.
func BenchmarkCrowd(b *testing.B) {
	cluster := newCluster(b, 0)
	release := prepare(cluster, payloadtest.Real(b, "4.20.0"))[0]
	process, _ := start(cluster, release)
	testbed.Must(b, process.Terminate())
	peakOfApplyingAll := func() float64 {
		var peaks []float64
		for range *runs {
			stored := receipts.Ref(install.Namespace, install.ClusterVersionName)
			testbed.Must(b, cluster.Client.Delete(b.Context(), stored, ""))
			process := restart(cluster, release)
			peaks = append(peaks, peakMiB(b, process))
			testbed.Must(b, process.Terminate())
		}
		return median(peaks, func(peak float64) float64 { return peak })
	}

	alone := peakOfApplyingAll()
	// The operator has Secrets of its own in this namespace, and the release has a Deployment.
	createCrowd(cluster, install.Namespace, 50_000)
	crowded := peakOfApplyingAll()
	report(row{
		measure: "Peak memory beside 50,000 Secrets and 50,000 pods of others",
		result:  fmt.Sprintf("%.0f MiB, against %.0f MiB without them", crowded, alone),
		target:  "<= 5 MiB more",
		met:     crowded-alone <= 5,
	})
}

// createCrowd creates as many Secrets as pods.
func createCrowd(cluster *testbed.Cluster, namespace string, count int) {
	cluster.As("tenant").Create(payloadtest.Doc("v1 ServiceAccount "+namespace+"/tenant", ""))
	pods := corev1.SchemeGroupVersion.WithResource("pods")
	var group errgroup.Group
	group.SetLimit(operatorConcurrency)
	for i := range count {
		meta := metav1.ObjectMeta{Name: fmt.Sprint("tenant-", i)}
		secret := corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"password": meta.Name}}
		pod := corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
			ServiceAccountName: "tenant",
			Containers:         []corev1.Container{{Name: "main", Image: "images.invalid/tenant"}},
		}}
		group.Go(func() error {
			ctx := cluster.T.Context()
			_, secretErr := cluster.Client.Create(ctx, kube.NewRef(kinds.Secrets, namespace, meta.Name), secret)
			_, podErr := cluster.Client.Create(ctx, kube.NewRef(pods, namespace, meta.Name), pod)
			return errors.Join(secretErr, podErr)
		})
	}
	testbed.Must(cluster.T, group.Wait())
}
