package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"cvo.dev/cluster-version-operator/internal/clusterversion/pause"
	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/clusterversion/timeline"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/sandbox/standin"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

func annotate(cluster *testbed.Cluster, annotation string) {
	cluster.T.Helper()
	cluster.OC("annotate", "--overwrite", "clusterversion", "version", annotation)
}

func TestPauseHoldsAtTheNextBoundaryThroughARestart(t *testing.T) {
	cluster := newCluster(t)
	old := cluster.Release("1.0.0", twoLevels("1.0.0"))
	next := cluster.Release("1.1.0", twoLevels("1.1.0"))
	endpoint := cluster.Endpoint()
	process := cluster.Install(old, endpoint.Use)

	// The pause comes while run level 10 is under way, which is then finished.
	cluster.StandIns.SetBehavior(kinds.ClusterOperators, "storage", standin.Hang)
	cluster.Force(next)
	cluster.AwaitCondition(progressing, "*waiting on storage*")
	annotate(cluster, pause.Annotation+"="+pause.Next)
	cluster.AwaitCondition(status.Paused, "False PauseRequested*")
	cluster.StandIns.SetBehavior(kinds.ClusterOperators, "storage", standin.Succeed)

	// Whoever sees the pause in status finds the wait over in the timeline too.
	cluster.AwaitCondition(status.Paused, "True *")
	record, err := kube.As[corev1.ConfigMap](cluster.Get(timelineID))
	testbed.Must(t, err)
	present := timeline.Parse(record).Present
	if len(present.Waits) > 0 || present.RunLevels[0].Done != present.RunLevels[0].Total {
		t.Errorf("at the pause, the timeline has %+v", present)
	}

	expectHeld := func() {
		t.Helper()
		endpoint.AwaitMetric(`cluster_version_update_paused{run_level="20"} 1`)
		cluster.AwaitCondition(status.Paused, "True *before run level 20*")
		cluster.As("intruder").Patch(configMapID("early"), `{"data": {"value": "drifted"}}`)
		cluster.Await(configMapID("early"), value, "1.1.0")
		cluster.Expect(configMapID("late"), value, "1.0.0")
		cluster.ExpectHistory("1.1.0 Partial", "1.0.0 Completed")
	}
	expectHeld()
	cluster.AwaitEvent("Normal UpdatePaused*")
	testbed.Must(t, process.Terminate())
	cluster.Run(next, endpoint.Use)
	expectHeld()

	annotate(cluster, pause.Annotation+"-")
	cluster.AwaitCompleted(next)
	cluster.Expect(configMapID("late"), value, "1.1.0")
	cluster.AwaitEvent("Normal UpdateResumed*")
}

func TestPauseDoesNotHoldAnInstall(t *testing.T) {
	cluster := newCluster(t)
	annotate(cluster, pause.Annotation+"="+pause.Next)
	cluster.Install(cluster.Release("1.0.0", twoLevels("1.0.0")))
	cluster.Expect(configMapID("late"), value, "1.0.0")
}
