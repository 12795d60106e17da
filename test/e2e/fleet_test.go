package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/cvoctl/fleet"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/fleettest"
	"cvo.dev/cluster-version-operator/internal/sandbox/loopback"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/internal/sandbox/standin"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
	"cvo.dev/cluster-version-operator/internal/sandbox/tools"
)

func TestNoFleetEngineIsDoneBeforeTheTargetHasCompleted(t *testing.T) {
	cluster := newCluster(t)
	failing := func(version string) testbed.Release {
		manifests := twoLevels(version)
		manifests["0000_15_db_0.yaml"] = job("migrate", version)
		return signedWith(cluster, version, manifests)
	}
	initial := signed(cluster, "1.0.0")
	last := failing("1.4.0")
	subscribe(
		cluster,
		chainOf(
			initial,
			signed(cluster, "1.1.0"),
			signed(cluster, "1.2.0"),
			failing("1.3.0"),
			signed(cluster, "1.3.1"),
			last,
		),
	)
	cluster.StandIns.SetBehavior(kinds.Jobs, "migrate", standin.Fail)
	cluster.Install(initial)
	recording := fleettest.Record(cluster.Bed)

	cluster.OC("apply", "--server-side", "-f", fleettest.RecipePath("settings.yaml"))
	awaitNextUpdate(cluster, "TargetReached : *")
	retarget := func(updates, glob string) {
		cluster.As("engine").Patch(settingsID, "spec: {updates: "+updates+"}")
		awaitNextUpdate(cluster, glob)
	}
	retarget("{target: 9.0.0}", `NoPath : *the channel "stable" has no update to it`)
	retarget("{target: 1.0.0}", "TargetBehind : *")

	// A fleet rolls forward by its target alone.
	retarget("{target: 1.3.0, onFailure: Wait}", "Failing : *job default/migrate failed*")
	retarget("{target: 1.3.1}", "TargetReached : *")

	retarget(
		"{target: 1.4.0, onFailure: Rollback, rollbackAfter: 1s}",
		"RolledBack : The target 1.4.0 has been rolled back*",
	)
	cluster.AwaitCondition(status.Failing, "False *")
	expectCvoctl(cluster, "status --check", exitFailing, "Cluster version is 1.3.1, gone back from 1.4.0*\nFailing: *")

	recording.Check(map[string][]fleettest.Verdict{
		"1.2.0": {fleettest.Waiting, fleettest.Done},
		"9.0.0": {fleettest.Waiting, fleettest.Failed},
		"1.0.0": {fleettest.Waiting, fleettest.Failed},
		"1.3.0": {fleettest.Waiting, fleettest.Failed},
		"1.3.1": {fleettest.Waiting, fleettest.Done},
		"1.4.0": {fleettest.Waiting, fleettest.Failed},
	})
}

// moduleDir returns the directory of a Go module that is no dependency, but has CRDs to test against.
func moduleDir(t *testing.T, module string) string {
	cmd := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", module)
	cmd.Dir = t.TempDir()
	output, err := cmd.Output()
	if err != nil {
		payloadtest.Unavailable(t, fmt.Errorf("downloading %s: %w: %s", module, err, output))
	}
	var downloaded struct{ Dir string }
	testbed.Must(t, json.Unmarshal(output, &downloaded))
	return downloaded.Dir
}

func TestTheFleetRecipesMeetTheSchemasOfTheirEngines(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, sandbox.Options{})
	for module, crds := range map[string][]string{
		"github.com/fluxcd/kustomize-controller@v1.9.6": {"config/crd/bases/kustomize.toolkit.fluxcd.io_kustomizations.yaml"},
		"github.com/argoproj/argo-cd/v3@v3.5.13":        {"manifests/crds/applicationset-crd.yaml"},
		"open-cluster-management.io/api@v1.4.0": {
			"cluster/v1beta1/0000_02_clusters.open-cluster-management.io_placements.crd.yaml",
			"work/v1alpha1/0000_00_work.open-cluster-management.io_manifestworkreplicasets.crd.yaml",
		},
	} {
		for _, file := range crds {
			bed.OC("create", "-f", filepath.Join(moduleDir(t, module), file))
		}
	}
	// oc wait fails at once on a CRD that has no conditions yet.
	bed.Eventually(func() error {
		return bed.Command(tools.OC, "wait", "--for=condition=Established", "crd", "--all").Run()
	})
	for _, namespace := range []string{"flux-system", "argocd", "fleet"} {
		bed.OC("create", "namespace", namespace)
	}
	for recipe, want := range map[string]string{
		"flux.yaml":   "kustomization*/canary created\nkustomization*/production created*",
		"argocd.yaml": "configmap/argocd-cm created\napplicationset*/platform created*",
		"ocm.yaml":    "placement*/platform created\nmanifestworkreplicaset*/platform created*",
	} {
		testbed.ExpectMatch(t, bed.OC("create", "--validate=strict", "-f", fleettest.RecipePath(recipe)), want)
	}
}

func TestAFleetIsOneTableInWhichADeadClusterIsOneRow(t *testing.T) {
	cluster := newCluster(t)
	cluster.Install(cluster.Release("1.0.0", twoLevels("1.0.0")))
	// This takes connections, and never answers.
	silent, err := loopback.Listen(t.Context())
	testbed.Must(t, err)
	defer silent.Close()

	config, err := clientcmd.LoadFromFile(cluster.Kubeconfig)
	testbed.Must(t, err)
	config.Contexts = map[string]*clientcmdapi.Context{"alive": config.Contexts[config.CurrentContext]}
	config.CurrentContext = ""
	for name, server := range map[string]string{"gone": "127.0.0.1:1", "silent": silent.Addr().String()} {
		config.Clusters[name] = &clientcmdapi.Cluster{Server: "http://admin:hunter2@" + server}
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name}
	}
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	testbed.Must(t, clientcmd.WriteToFile(*config, kubeconfig))
	command := "status --kubeconfig " + kubeconfig

	expectCvoctl(
		cluster,
		command+" --contexts alive,alive --check",
		exitDone,
		"*\nalive * 1.0.0 * Done *\n1 cluster: 1 done\n",
	)
	expectCvoctl(
		cluster,
		command+" --contexts typo,alive",
		exitDone,
		`*typo * Unreachable * has no context "typo"*alive *`,
	)
	expectCvoctl(
		cluster,
		command+" --all-contexts --check",
		exitUnreachable,
		"*\nalive * Done *\ngone * Unreachable *refused\nsilent * no answer within 10s\n\n3 clusters: 1 done, 2 unreachable\n",
	)

	output := runCvoctl(t, "status", "--kubeconfig", kubeconfig, "--contexts=alive,gone", "-o", "json")
	var got fleet.Status
	testbed.Must(t, json.Unmarshal([]byte(output), &got))
	alive := got.Clusters[0]
	identity := fmt.Sprintln(alive.Context, alive.Server, alive.ClusterID)
	if want := fmt.Sprintln("alive", cluster.Config.Host, cluster.Version().Spec.ClusterID); identity != want {
		t.Errorf("the cluster is %s, want %s", identity, want)
	}
	if containsAny(output, "hunter2") {
		t.Errorf("the output has a password:\n%s", output)
	}
}
