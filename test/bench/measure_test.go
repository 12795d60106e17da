package bench

import (
	"context"
	"sync"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/kube/watch"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

// watchForCompletion returns a channel that is closed when a release is Completed. Polling would load the server.
func watchForCompletion(cluster *testbed.Cluster, release testbed.Release) <-chan struct{} {
	ctx, cancel := context.WithCancel(cluster.T.Context())
	completed := make(chan struct{})
	finish := sync.OnceFunc(func() {
		close(completed)
		cancel()
	})
	onChange := func(_ types.NamespacedName, obj *kube.Object) {
		if cv, _ := kube.As[configv1.ClusterVersion](obj); cv != nil && release.CompletedIn(cv) {
			finish()
		}
	}
	source := watch.NewWatcher(ctx, cluster.Client).Watch(ctx, sandbox.ClusterVersionRef.Scope(), onChange)
	<-source.Tried()
	return completed
}

// peakMiB returns the highest resident memory that a process has had.
func peakMiB(b testing.TB, process *sandbox.Process) float64 {
	return float64(statusOf(b, process).VmHWM) / (1 << 20)
}

// programMiB returns how much of a process's resident memory is pages of its program file.
func programMiB(b testing.TB, process *sandbox.Process) float64 {
	return float64(statusOf(b, process).RssFile) / (1 << 20)
}

func statusOf(b testing.TB, process *sandbox.Process) procfs.ProcStatus {
	proc, err := procfs.NewProc(process.PID())
	testbed.Must(b, err)
	status, err := proc.NewStatus()
	testbed.Must(b, err)
	return status
}

// cpuSeconds returns the user and system time that a process has used.
func cpuSeconds(b testing.TB, process *sandbox.Process) float64 {
	proc, err := procfs.NewProc(process.PID())
	testbed.Must(b, err)
	stat, err := proc.Stat()
	testbed.Must(b, err)
	return stat.CPUTime()
}

// timeUntil returns how long it takes for a condition to hold. It looks more often than the waits of a test do.
func timeUntil(t testing.TB, what string, holds func() bool) time.Duration {
	started := time.Now()
	condition := func(context.Context) (bool, error) { return holds(), nil }
	if err := wait.PollUntilContextTimeout(
		t.Context(),
		20*time.Millisecond,
		testbed.Patience,
		true,
		condition,
	); err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
	return time.Since(started)
}

// slowestRepairs edits and then deletes one object of each kind, and returns the longest times to their repair.
func slowestRepairs(cluster *testbed.Cluster, release testbed.Release) (edited, deleted time.Duration) {
	const annotation = "include.release.openshift.io/self-managed-high-availability"
	seen := map[string]bool{}
	for _, manifest := range release.Selection.Managed {
		if seen[manifest.ID.Kind] || manifest.CreateOnly() || manifest.Tombstone() {
			continue
		}
		seen[manifest.ID.Kind] = true
		id := manifest.APIVersion + " " + manifest.ID.Kind + " " + manifest.ID.Path()
		ref := cluster.Ref(id)
		uid := cluster.Get(id).UID
		await := func(repaired func(*kube.Object) bool) time.Duration {
			return timeUntil(cluster.T, "the repair of "+id, func() bool {
				obj := cluster.Get(id)
				return obj != nil && repaired(obj)
			})
		}

		cluster.As("bench").Patch(id, "metadata: {annotations: {"+annotation+": edited}}")
		edited = max(edited, await(func(obj *kube.Object) bool { return obj.Annotations[annotation] == "true" }))
		// Nothing here would finish deleting a Namespace, and the first CRD holds the ClusterOperators.
		if kind := manifest.ID.GroupKind(); kind != kinds.Namespace && kind != kinds.CustomResourceDefinition {
			testbed.Must(cluster.T, cluster.Client.Delete(cluster.T.Context(), ref, uid))
			deleted = max(deleted, await(func(obj *kube.Object) bool { return obj.UID != uid }))
		}
	}
	return edited, deleted
}
