package e2e

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/release/updategraph"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/standin"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// These are the exit codes of update, rollback and status --check.
const (
	exitDone = iota
	exitError
	exitRefused
	exitFailing
	exitPending
	exitUnreachable
)

const (
	acceptedRisks  = "{.status.history[0].acceptedRisks}"
	requestedImage = "{.spec.desiredUpdate.image}"
)

// expectCvoctl runs cvoctl against a cluster, and checks its exit code and all its output. The arguments have spaces
// between them.
func expectCvoctl(cluster *testbed.Cluster, args string, wantCode int, glob string) {
	cluster.T.Helper()
	cmd := exec.CommandContext(cluster.T.Context(), testbed.Self(cluster.T), strings.Fields(args)...)
	cmd.Env = append(cmd.Environ(), "GORACE=atexit_sleep_ms=0", "KUBECONFIG="+cluster.Kubeconfig)
	output, err := cmd.CombinedOutput()
	if _, hasExited := errors.AsType[*exec.ExitError](err); !hasExited {
		testbed.Must(cluster.T, err)
	}
	if code := cmd.ProcessState.ExitCode(); code != wantCode || !testbed.Matches(string(output), glob) {
		cluster.T.Fatalf(
			"cvoctl %s exits with %d, and prints:\n%s\nwant %d, and:\n%s",
			args,
			code,
			output,
			wantCode,
			glob,
		)
	}
}

// chainOf returns an update graph in which each release leads only to the next.
func chainOf(releases ...testbed.Release) updategraph.Graph {
	graph := graphOf(releases...)
	graph.Edges = [][]int{}
	for i := 1; i < len(releases); i++ {
		graph.Edges = append(graph.Edges, []int{i - 1, i})
	}
	return graph
}

// signedWith is signed for a release with files of its own, and the metadata that cvoctl release build would give it.
func signedWith(cluster *testbed.Cluster, version string, manifests files, previous ...string) testbed.Release {
	cluster.T.Helper()
	const metadata = `{"kind": "cincinnati-metadata-v0", "version": %q, "previous": [%s], ` +
		`"metadata": {"cvo.dev/requires": "health,hooks,values"}}`
	for i := range previous {
		previous[i] = `"` + previous[i] + `"`
	}
	manifests[payload.MetadataFile] = fmt.Sprintf(metadata, version, strings.Join(previous, ","))
	if manifests[payload.ValuesSchemaFile] == "" {
		manifests[payload.ValuesSchemaFile] = "{}"
	}
	release := trusting(cluster, version, manifests)
	testbed.Must(cluster.T, cluster.Sign(release.Image))
	return release
}

func TestCvoctlListsAndRequestsUpdatesAndTellsTheirOutcomesApart(t *testing.T) {
	cluster := newCluster(t)
	initial := signed(cluster, "1.0.0")
	unsigned := trusting(cluster, "1.0.1", twoLevels("1.0.1"))
	good := signed(cluster, "1.0.2")
	hazardous := signed(cluster, "1.0.3")
	process := cluster.Install(initial)
	expectCvoctl(cluster, "update", exitDone, "Cluster version is 1.0.0\nNo update service*No update is available\n")
	expectCvoctl(
		cluster,
		"update --to-latest",
		exitRefused,
		"error: the cluster knows of no update: No update service*",
	)

	testbed.Must(t, cluster.ServeGraph(graphOf(initial)))
	expectCvoctl(cluster, "channel stable --upstream "+string(cluster.UpdateService()), exitDone,
		"Channel: * stable\nUpstream: * http*\nThe release is in: * fast, stable\n")
	expectCvoctl(cluster, "update --to-latest --wait", exitDone, "No update from 1.0.0 is recommended*")

	// The operator would not read the graph again for minutes.
	graph := graphOf(initial, unsigned, good, hazardous)
	graph.ConditionalEdges = append(graph.ConditionalEdges,
		risky("1.0.0", "1.0.3", "MeltingDisks", ""), risky("1.0.1", "1.0.3", "MeltingDisks", ""),
		risky("1.0.2", "1.0.3", "MeltingDisks", ""))
	testbed.Must(t, cluster.ServeGraph(graph))
	expectCvoctl(
		cluster,
		"update --refresh",
		exitDone,
		"*1.0.3 * no * the risk MeltingDisks applies*\n1.0.2 * yes *\n1.0.1 * yes *Risk MeltingDisks of 1.0.3\n  Disks may melt.*",
	)
	expectCvoctl(
		cluster,
		"update --to 1.0.3 --yes",
		exitRefused,
		"*not recommended*Disks may melt*--allow-not-recommended\n",
	)
	expectCvoctl(cluster, "update --to 9.0.0 --yes", exitRefused, "*no recommended update leads from 1.0.0 to 9.0.0*")
	expectCvoctl(
		cluster,
		"update --to 1.0.2",
		exitError,
		"*storage *to change*Update from 1.0.0 to 1.0.2\nGo on?*nothing was requested*",
	)
	expectCvoctl(cluster, "update --to 1.0.2 --dry-run --yes", exitDone, "*1.0.0 to 1.0.2: *")
	cluster.Expect(testbed.ClusterVersion, requestedImage, "")

	expectCvoctl(
		cluster,
		"update --to 1.0.1 --yes --wait",
		exitRefused,
		"*error: *cannot be verified*--clear withdraws it\n",
	)
	expectCvoctl(cluster, "status --check", exitRefused, "*Refused: *")
	// The refusal that is in status is not the answer to the same request, made again.
	stopUntilTheSpecChanges(cluster, process)
	testbed.Must(t, cluster.Sign(unsigned.Image))
	expectCvoctl(cluster, "update --to v1.0.1 --yes --wait", exitDone, "*Cluster version is 1.0.1\n")

	cluster.StandIns.SetBehavior(kinds.ClusterOperators, "storage", standin.Hang)
	expectCvoctl(cluster, "update --to-latest --yes", exitDone, "*Requested.*")
	cluster.AwaitCondition(progressing, "*1.0.2*waiting on storage")
	expectCvoctl(cluster, "update --to 1.0.2 --wait --timeout 3s", exitPending, "*stopped waiting after 3s*")
	expectCvoctl(cluster, "status --check", exitPending, "Updating from 1.0.1 to 1.0.2*")
	cluster.StandIns.SetBehavior(kinds.ClusterOperators, "storage", standin.Fail)
	expectCvoctl(
		cluster,
		"update --to 1.0.2 --wait --failing-for 1s",
		exitFailing,
		"*error: Cluster operator storage is not available*",
	)
	cluster.StandIns.SetBehavior(kinds.ClusterOperators, "storage", standin.Succeed)
	expectCvoctl(cluster, "update --to 1.0.2 --wait", exitDone, "*")

	expectCvoctl(cluster, "update --to-image "+hazardous.Image+" --allow-not-recommended --yes --wait", exitDone, "*")
	expectCvoctl(cluster, "status --check", exitDone, "Cluster version is 1.0.3*")
	expectCvoctl(
		cluster,
		"history",
		exitDone,
		"VERSION*\n1.0.3 * Completed * yes\n1.0.2 *\n1.0.1 *\n1.0.0 * no\n*1.0.3, started*MeltingDisks*",
	)
	testbed.ExpectMatch(t, cluster.OC("adm", "upgrade"), "Cluster version is 1.0.3*")
}

func TestAReleaseDeclaresItsEdgesAndEachPreconditionCanBeWaivedByName(t *testing.T) {
	cluster := newCluster(t)
	declared := signedWith(cluster, "2.3.0", twoLevels("2.3.0"), "1.0.0")
	undeclared := signedWith(cluster, "2.5.0", twoLevels("2.5.0"), "2.4.0")
	unsigned := cluster.Release("4.0.0", twoLevels("4.0.0"))
	cluster.Install(signed(cluster, "1.0.0"))
	cluster.OC("adm", "upgrade", "--to-image", declared.Image, "--allow-explicit-upgrade")
	cluster.AwaitCompleted(declared)

	unmanageConfigMap(cluster, "other")
	toUndeclared := "update --yes --wait --to-image " + undeclared.Image
	expectCvoctl(
		cluster,
		toUndeclared,
		exitRefused,
		"*not listed 2.3.0*--waive ClusterVersionGiantHop,ClusterVersionUpgradeable\n",
	)
	expectCvoctl(cluster, toUndeclared+" --waive GiantHop", exitError, "*no precondition has that name*")
	// The operator holds to the other one too.
	expectCvoctl(cluster, toUndeclared+" --skip-diff --waive ClusterVersionGiantHop", exitRefused,
		`*error: *Precondition "ClusterVersionUpgradeable" failed*`)
	expectCvoctl(cluster, toUndeclared+" --waive ClusterVersionGiantHop,ClusterVersionOverrides", exitDone, "*waived*")
	testbed.ExpectMatch(t, cluster.Field(testbed.ClusterVersion, acceptedRisks),
		"Waived: *MultipleMinorVersionsUpdate*\nWaived: *ClusterVersionOverrides*")
	cluster.Expect(testbed.ClusterVersion, verified, "true")
	cluster.Await(testbed.ClusterVersion, `{.metadata.annotations.cvo\.dev/waive}`, "")

	// No waiver covers the signature, or another release than its own.
	expectCvoctl(
		cluster,
		"update --yes --wait --waive ClusterVersionGiantHop,ClusterVersionUpgradeable --to-image "+unsigned.Image,
		exitRefused,
		"*cannot be verified*",
	)
	cluster.Request(&configv1.Update{Image: signed(cluster, "5.0.0").Image})
	cluster.AwaitCondition(status.ReleaseAccepted, "False PreconditionChecks: *MajorVersionUpdate*")
	expectCvoctl(cluster, "update --clear", exitDone, "The request for * is withdrawn.\n")
	cluster.AwaitCondition(status.ReleaseAccepted, "True *")

	cluster.Request(&configv1.Update{Version: "9.9.9"})
	expectCvoctl(cluster, "update --clear", exitDone, "The invalid request is removed.\n")
	expectCvoctl(cluster, "update --clear", exitDone, "No request was waiting.\n")
}

// stopUntilTheSpecChanges keeps an operator from trying a standing request again before the test has made another.
func stopUntilTheSpecChanges(cluster *testbed.Cluster, operator *sandbox.Process) {
	operator.Signal(syscall.SIGSTOP)
	generation := cluster.Version().Generation
	hasChanged := func(ctx context.Context) (bool, error) {
		cv, err := cluster.Client.Get(ctx, sandbox.ClusterVersionRef)
		return cv != nil && cv.Generation > generation, err
	}
	go func() {
		defer operator.Signal(syscall.SIGCONT)
		_ = wait.PollUntilContextCancel(cluster.T.Context(), 100*time.Millisecond, false, hasChanged)
	}()
}
