package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	configv1 "github.com/openshift/api/config/v1"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/clusterversion/pause"
	"cvo.dev/cluster-version-operator/internal/clusterversion/prunepolicy"
	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

const (
	owners    = "{.metadata.ownerReferences}"
	claimSpec = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	// alive is the UID of an object, followed by a time if it is being deleted.
	alive = uid + "{.metadata.deletionTimestamp}"
)

// collectingCluster is newCluster with a garbage collector.
func collectingCluster(t *testing.T) *testbed.Cluster {
	t.Helper()
	t.Parallel()
	cluster := testbed.Equip(testbed.Start(t, sandbox.Options{Controllers: true}), 0)
	testbed.Must(t, cluster.CreateClusterVersion(t.Context(), configv1.ClusterVersionSpec{}))
	return cluster
}

// setOwner makes one object the only owner of another.
func setOwner(cluster *testbed.Cluster, id, ownerID string) {
	cluster.T.Helper()
	words := strings.Fields(ownerID)
	owner := cluster.Get(ownerID)
	const format = "metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}]}"
	cluster.As("controller").Patch(id, fmt.Sprintf(format, words[0], words[1], owner.Name, owner.UID))
}

// rememberObjects returns a function that checks that objects are still the same ones, and are not being deleted.
func rememberObjects(cluster *testbed.Cluster, ids ...string) (expectAlive func()) {
	uids := map[string]string{}
	for _, id := range ids {
		uids[id] = cluster.Field(id, uid)
	}
	return func() {
		cluster.T.Helper()
		for id, want := range uids {
			cluster.Expect(id, alive, want)
		}
	}
}

func TestDeletingTheClusterVersionTakesNothingFromAClusterThatItOnceOwned(t *testing.T) {
	cluster := collectingCluster(t)
	release := func(version string, more string) testbed.Release {
		manifests := withProbe(version)
		manifests["0000_20_more_all.yaml"] = doc("v1 Namespace shop", "") +
			configMap("seed", version, createOnly) + configMap("unmanaged", version) + more
		return cluster.Release(version, manifests)
	}
	process := cluster.Install(release("1.0.0", configMap("leftover", "1")), testbed.Released(t))
	cluster.As("admin").Patch(configMapID("seed"), "data: {value: edited}")
	// OpenShift's operator keeps no list of what it has made.
	cluster.As("admin").Create(doc("v1 Secret default/unlisted", ""))
	setOwner(cluster, "v1 Secret default/unlisted", testbed.ClusterVersion)
	unmanageConfigMap(cluster, "unmanaged")
	annotate(cluster, pause.Annotation+"=20")
	target := release("1.1.0", "")
	cluster.Force(target)
	cluster.AwaitCondition(status.Paused, "True *")
	testbed.Must(t, process.Terminate())

	ids := []string{"v1 Namespace shop", "v1 Secret default/unlisted", deploymentID("storage"), operatorID("storage")}
	for _, name := range []string{"early", "late", "seed", "unmanaged", "leftover"} {
		ids = append(ids, configMapID(name))
	}
	expectAlive := rememberObjects(cluster, ids...)
	process = cluster.Run(target)
	cluster.AwaitLog(process, "The ClusterVersion owns no object any more")
	for _, id := range ids {
		cluster.Expect(id, owners, "")
	}

	// The witness shows when the garbage collector has dealt with the ClusterVersion.
	cluster.As("admin").Create(configMap("witness", ""))
	setOwner(cluster, configMapID("witness"), testbed.ClusterVersion)
	recreateClusterVersion(cluster)
	cluster.Await(configMapID("witness"), value, testbed.Absent)
	cluster.AwaitCompleted(target)
	expectAlive()
	cluster.Expect(configMapID("seed"), value, "edited")
	if repairs := cluster.CountEvents("*DriftRepaired*"); repairs > 0 {
		t.Errorf("there were %d repairs", repairs)
	}

	testbed.Must(t, process.Terminate())
	const definition = "apiextensions.k8s.io/v1 CustomResourceDefinition clusterversions.config.openshift.io"
	for _, id := range []string{definition, "v1 Namespace " + install.Namespace} {
		cluster.Delete(id)
		cluster.Await(id, uid, testbed.Absent)
	}
	expectAlive()
}

func TestPruningSparesTheDataThatALeftoverOwns(t *testing.T) {
	cluster := collectingCluster(t)
	annotate(cluster, prunepolicy.Annotation+"=true")
	const (
		direct      = "v1 PersistentVolumeClaim default/direct"
		indirect    = "v1 PersistentVolumeClaim default/indirect"
		statefulSet = "apps/v1 StatefulSet default/database"
	)
	cluster.Install(cluster.Release("1.0.0", files{"a.yaml": configMap("database", "1")}))
	_, podTemplate, _ := strings.Cut(deployment("database", "1"), "spec:")
	cluster.As("controller").Create(doc(statefulSet, "spec:"+podTemplate))
	setOwner(cluster, statefulSet, configMapID("database"))
	for claim, owner := range map[string]string{direct: configMapID("database"), indirect: statefulSet} {
		cluster.As("controller").Create(doc(claim, claimSpec))
		setOwner(cluster, claim, owner)
	}
	expectAlive := rememberObjects(cluster, direct, indirect)

	cluster.Force(cluster.Release("1.1.0", files{"a.yaml": probe}))
	cluster.Await(statefulSet, uid, testbed.Absent)
	cluster.Expect(direct, owners, "")
	cluster.Expect(indirect, owners, "")
	expectAlive()
}

// widgetCRDServing returns a CRD with the versions v1 and v2, of which v2 is always served.
func widgetCRDServing(v1 bool) string {
	const schema = "schema: {openAPIV3Schema: {type: object}}"
	return doc(widgetsCRD, fmt.Sprintf(`spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: %t, storage: true, %s}
  - {name: v2, served: true, storage: false, %s}`, v1, schema, schema))
}

func TestAnObjectIsRemovedThroughAVersionThatIsStillServed(t *testing.T) {
	cluster := newCluster(t)
	widget := func(name string, extra ...string) string {
		return doc("example.com/v1 Widget default/"+name, "", extra...)
	}
	cluster.Install(
		cluster.Release("1.0.0", files{"a.yaml": widgetCRDServing(true) + widget("dropped") + widget("retired")}),
	)
	withoutV1 := cluster.Release("1.1.0", files{"a.yaml": widgetCRDServing(false)})
	cluster.Force(withoutV1)
	cluster.AwaitCompleted(withoutV1)

	last := cluster.Release("1.2.0", files{"a.yaml": widgetCRDServing(false) + widget("retired", tombstone)})
	cluster.Force(last)
	cluster.AwaitCompleted(last)
	cluster.ExpectAbsent("example.com/v2 Widget default/retired")

	annotate(cluster, prunepolicy.Annotation+"=true")
	cluster.Await("example.com/v2 Widget default/dropped", uid, testbed.Absent)
}

func TestUninstall(t *testing.T) {
	const (
		ownDeployment = "apps/v1 Deployment " + install.Namespace + "/" + install.OperatorName
		ownNamespace  = "v1 Namespace " + install.Namespace
		claim         = "v1 PersistentVolumeClaim shop/data"
		shop          = "v1 Namespace shop"
	)
	setUp := func(t *testing.T, options ...func(*sandbox.Operator)) *testbed.Cluster {
		cluster := collectingCluster(t)
		manifests := twoLevels("1.0.0")
		manifests["manifests/0000_00_cvo_own.yaml"] = inNamespace(
			install.Namespace,
			deployment(install.OperatorName, "1"),
		)
		manifests["0000_05_shop_all.yaml"] = doc(shop, "") + doc(claim, claimSpec) + configMap("seed", "1", createOnly)
		cluster.Install(cluster.Release("1.0.0", manifests), options...)
		return cluster
	}

	t.Run("leaves the software running, even under an operator that owns it all", func(t *testing.T) {
		cluster := setUp(t, testbed.Released(t))
		ids := []string{
			shop,
			claim,
			configMapID("early"),
			configMapID("seed"),
			deploymentID("storage"),
			operatorID("storage"),
		}
		expectAlive := rememberObjects(cluster, ids...)

		output, err := tryCvoctl(t, nil, "uninstall", "--kubeconfig", cluster.Kubeconfig)
		testbed.ExpectMatch(
			t,
			output,
			`*delete  deployment "*/cluster-version-operator"*with 7 objects*nothing was deleted*`,
		)
		if err == nil || cluster.Version().DeletionTimestamp != nil {
			t.Fatalf("without an answer: %v", err)
		}

		output, _ = tryCvoctl(t, nil, "uninstall", "--yes", "-n", "default", "--kubeconfig", cluster.Kubeconfig)
		testbed.ExpectMatch(t, output, `*there is no operator in the namespace "default"*`)

		output, _ = tryCvoctl(t, nil, "uninstall", "--yes", "--name", "mistyped", "--kubeconfig", cluster.Kubeconfig)
		testbed.ExpectMatch(t, output, `error: *no ClusterVersion named "mistyped", but has one named "version"`)

		runCvoctl(t, "uninstall", "--yes", "--kubeconfig", cluster.Kubeconfig)
		output, _ = tryCvoctl(t, nil, "uninstall", "--yes", "--delete-release", "--kubeconfig", cluster.Kubeconfig)
		testbed.ExpectMatch(t, output, "*no inventory*")
		cluster.ExpectAbsent(testbed.ClusterVersion)
		cluster.ExpectAbsent(ownDeployment)
		cluster.Await(ownNamespace, uid, testbed.Absent)
		expectAlive()
		for _, id := range ids {
			cluster.Expect(id, owners, "")
		}
	})

	t.Run("honours the overrides after an interruption, and leaves no Lease", func(t *testing.T) {
		cluster := setUp(t)
		const lease = "coordination.k8s.io/v1 Lease " + install.Namespace + "/" + install.ClusterVersionName
		cluster.As("admin").Create(doc("v1 PersistentVolumeClaim "+install.Namespace+"/keeps-the-namespace", claimSpec))
		cluster.As("admin").Patch(testbed.ClusterVersion,
			`spec: {overrides: [{kind: ConfigMap, group: "", namespace: default, name: early, unmanaged: true}]}`)
		cluster.As("admin").Patch(configMapID("late"), "metadata: {finalizers: [example.com/hold]}")
		expectAlive := rememberObjects(cluster, configMapID("early"))
		leaseUID := cluster.Field(lease, uid)
		args := []string{"uninstall", "--delete-release", "--yes", "--kubeconfig", cluster.Kubeconfig}

		interrupted := exec.CommandContext(t.Context(), testbed.Self(t), args...)
		testbed.Must(t, interrupted.Start())
		cluster.Await(configMapID("late"), "{.metadata.deletionGracePeriodSeconds}", "0")
		testbed.Must(t, interrupted.Process.Kill())
		if interrupted.Wait() == nil {
			t.Fatal("the first run was not interrupted")
		}
		cluster.As("admin").Patch(configMapID("late"), "metadata: {finalizers: null}")

		testbed.ExpectMatch(t, runCvoctl(t, args...), `*keep    configmap "default/early"*`)
		expectAlive()
		cluster.ExpectAbsent(deploymentID("storage"))
		cluster.ExpectAbsent("v1 ConfigMap " + install.Namespace + "/version-uninstall")
		// Here the operator's process outlives its Deployment and its rights, so it may take a new Lease.
		if cluster.Field(lease, uid) == leaseUID {
			t.Error("the Lease is left")
		}
	})

	t.Run("deletes the release backwards, and keeps its data", func(t *testing.T) {
		cluster := setUp(t)
		expectAlive := rememberObjects(cluster, shop, claim)
		output := runCvoctl(t, "uninstall", "--delete-release", "--yes", "--kubeconfig", cluster.Kubeconfig)
		testbed.ExpectMatch(t, output, `*keep    persistentvolumeclaim*`+
			`cluster-version-operator" deleted*late" deleted*storage" deleted*early" deleted*seed" deleted*`)
		for _, id := range []string{configMapID("early"), configMapID("seed"), deploymentID("storage"), recordID} {
			cluster.ExpectAbsent(id)
		}
		expectAlive()
	})
}
