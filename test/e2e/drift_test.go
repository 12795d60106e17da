package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/types"

	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/kube/watch"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/internal/sandbox/standin"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

const (
	widgetID   = "example.com/v1 Widget default/w"
	widgetsCRD = "apiextensions.k8s.io/v1 CustomResourceDefinition widgets.example.com"
	sizeSchema = "{type: object, properties: {size: {type: integer}}}"
)

// awaitProbeRepair changes the ConfigMap "probe", and waits for the operator to repair it. The operator has then seen
// every earlier change to a ConfigMap, so a test can check that it did nothing about one.
func awaitProbeRepair(cluster *testbed.Cluster) {
	cluster.T.Helper()
	cluster.As("probe").Patch(configMapID("probe"), "data: {value: changed}")
	cluster.Await(configMapID("probe"), value, "probe")
}

// probe is the manifest that a release needs for awaitProbeRepair.
var probe = configMap("probe", "probe")

// isObjectWrite reports whether a request writes a release's object or the ClusterVersion. It leaves out the probe,
// and the operator's routine writes: its Lease, Events, the timeline, the receipts, and reviews of who may read its metrics.
func isObjectWrite(request testbed.Request) bool {
	isRoutine := request.IsLease() ||
		request.IsEvent() ||
		strings.HasSuffix(request.Path, "-timeline") ||
		strings.HasSuffix(request.Path, "-receipts") ||
		strings.HasSuffix(request.Path, "reviews")
	return request.IsWrite() && !isRoutine && !strings.HasSuffix(request.Path, "/probe")
}

func TestDriftIsRepairedAndAttributed(t *testing.T) {
	cluster := newCluster(t)
	proxy := cluster.Proxy()
	endpoint := cluster.Endpoint()
	manifests := probe +
		configMap("config", "right") +
		configMap("seed", "right", createOnly) +
		component("storage", "1.0.0") +
		crd("example.com", sizeSchema) +
		doc(widgetID, "spec: {size: 1}") +
		doc("v1 Secret default/s", "stringData: {key: hunter2}") +
		doc("scheduling.k8s.io/v1 PriorityClass p", "value: 1\ndescription: right")
	cluster.Install(cluster.Release("1.0.0", files{"0000_10_a_all.yaml": manifests}), proxy.Use, endpoint.Use)

	tests := []struct {
		id    string
		patch string
		field string
	}{
		{id: configMapID("config"), patch: "data: {value: wrong}", field: value},
		{id: deploymentID("storage"), patch: "spec: {replicas: 0}", field: "{.spec.replicas}"},
		{id: widgetID, patch: "spec: {size: 2}", field: "{.spec.size}"},
		{id: widgetsCRD, patch: "spec: {names: {shortNames: [wd]}}", field: "{.spec.names}"},
		{id: "v1 Secret default/s", patch: "stringData: {key: wrong}", field: "{.data}"},
		{id: "scheduling.k8s.io/v1 PriorityClass p", patch: "description: wrong", field: "{.description}"},
		{
			id:    operatorID("storage"),
			patch: "metadata: {annotations: {include.release.openshift.io/self-managed-high-availability: 'no'}}",
			field: "{.metadata.annotations}",
		},
	}
	for _, test := range tests {
		want := cluster.Field(test.id, test.field)
		proxy.Reset()
		cluster.As("night-shift").Patch(test.id, test.patch)
		cluster.Await(test.id, test.field, want)

		words := strings.Fields(test.id)
		object := fmt.Sprintf("%s %q", strings.ToLower(words[1]), words[2])
		cluster.AwaitEvent(
			"Normal DriftRepaired: Restored " + object + `, which was changed by field manager "night-shift"`,
		)
		for _, write := range proxy.Requests(isObjectWrite) {
			isRepair := strings.HasSuffix(write.Path, "/"+cluster.Ref(test.id).Name)
			if !isRepair && !strings.Contains(write.Path, "clusterversions") {
				t.Errorf("repairing %s also wrote %s", test.id, write.Path)
			}
		}
	}
	endpoint.AwaitMetric(`cluster_version_drift_repairs_total{change="changed",group="apps",kind="Deployment",` +
		`manager="night-shift",name="storage",object_namespace="default"} 1`)

	for _, name := range []string{"config", "seed"} {
		cluster.Delete(configMapID(name))
		cluster.Await(configMapID(name), value, "right")
		object := `configmap "default/` + name + `"`
		cluster.AwaitEvent("Normal DriftRepaired: Restored " + object + ", which was deleted by an unknown client")
	}
	endpoint.AwaitMetric(`cluster_version_drift_repairs_total{change="deleted",*name="seed"*} 1`)
}

func TestWhatOthersMayChangeCostsNoWrite(t *testing.T) {
	cluster := newCluster(t)
	proxy := cluster.Proxy()
	manifests := probe + configMap("config", "x") + configMap("seed", "x", createOnly) + deployment("web", "1")
	cluster.Install(cluster.Release("1.0.0", files{"a.yaml": manifests}), proxy.Use)
	proxy.Reset()

	cluster.OC("rollout", "restart", "deployment/web")
	cluster.As("injector").Patch(configMapID("config"), "{data: {service-ca.crt: x}, metadata: {labels: {a: b}}}")
	cluster.As("admin").Patch(configMapID("seed"), "data: {value: mine}")
	cluster.Await(deploymentID("web"), "{.status.observedGeneration}", "2")
	awaitProbeRepair(cluster)
	if writes := proxy.Requests(isObjectWrite); len(writes) > 0 {
		t.Errorf("the operator wrote: %v", writes)
	}
}

func TestWatchesCarryNoForeignSecretsOrSchemas(t *testing.T) {
	cluster := newCluster(t)
	cluster.As("tenant").Create(doc("v1 Secret default/foreign-secret", "stringData: {key: x}"))
	cluster.As("tenant").Create(crd("tenant.example.com", "{type: object, description: foreign-schema}"))
	proxy := cluster.Proxy()
	var received syncBuffer
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		resource := path.Base(r.URL.Path)
		if r.Method == http.MethodGet && (resource == "secrets" || resource == "customresourcedefinitions") {
			r.Header.Set("Accept-Encoding", "identity")
			w = teeWriter{ResponseWriter: w, also: &received}
		}
		next.ServeHTTP(w, r)
	})
	manifests := doc("v1 Secret default/own-secret", "stringData: {key: hunter2}") +
		crd("example.com", "{type: object, description: own-schema}")
	process := cluster.Install(cluster.Release("1.0.0", files{"a.yaml": manifests}), proxy.Use, withArgs("--v=10"))
	cluster.As("admin").Patch("v1 Secret default/own-secret", "stringData: {key: other}")
	cluster.AwaitEvent("Normal DriftRepaired: *own-secret*")

	text := received.String()
	for _, wanted := range []string{"own-secret", "widgets.example.com"} {
		if !strings.Contains(text, wanted) {
			t.Errorf("%q is not in the lists and watches", wanted)
		}
	}
	for _, unwanted := range []string{"foreign-secret", "hunter2", "foreign-schema", "own-schema"} {
		if strings.Contains(text, unwanted) {
			t.Errorf("%q is in the lists and watches", unwanted)
		}
	}
	const hunter2InBase64 = "aHVudGVyMg"
	if containsAny(process.Log(), "hunter2", hunter2InBase64, cluster.Config.BearerToken) {
		t.Error("a secret is in the log")
	}
}

// syncBuffer collects text from several goroutines.
type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// teeWriter copies the body of a response to another writer.
type teeWriter struct {
	http.ResponseWriter
	also io.Writer
}

func (w teeWriter) Write(p []byte) (int, error) {
	return io.MultiWriter(w.also, w.ResponseWriter).Write(p)
}

// Unwrap lets the proxy flush each event of a watch.
func (w teeWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestDuringAnUpdateOnlyObjectsAlreadyUpdatedAreRepaired(t *testing.T) {
	cluster := newCluster(t)
	cluster.Install(cluster.Release("1.0.0", twoLevels("1.0.0")))
	target := cluster.Release("1.1.0", twoLevels("1.1.0"))
	cluster.StandIns.SetBehavior(kinds.ClusterOperators, "storage", standin.Hang)
	cluster.Force(target)
	cluster.AwaitCondition(progressing, "*waiting on storage")

	cluster.As("admin").Patch(configMapID("late"), "data: {value: edited}")
	cluster.As("admin").Patch(configMapID("early"), "data: {value: edited}")
	cluster.Await(configMapID("early"), value, "1.1.0")
	cluster.Expect(configMapID("late"), value, "edited")
}

func TestLostLabelAndDeletedCRDAreRepairedPastAStuckObject(t *testing.T) {
	cluster := newCluster(t)
	manifests := doc(configMapID("stuck"), "immutable: false\ndata: {value: right}") +
		probe +
		crd("example.com", sizeSchema) +
		doc(widgetID, "spec: {size: 1}")
	cluster.Install(cluster.Release("1.0.0", files{"0000_10_a_all.yaml": manifests}))

	// This object cannot be repaired, and comes first in its component.
	cluster.As("admin").Patch(configMapID("stuck"), "{immutable: true, data: {value: wrong}}")
	cluster.AwaitCondition(
		status.Failing,
		`True UpdatePayloadResourceInvalid: Could not update configmap "default/stuck" (1 of 4): *`+
			`cannot be changed in place*`,
	)

	cluster.As("admin").Patch(configMapID("probe"), "{metadata: {labels: null}, data: {value: hidden}}")
	cluster.Await(configMapID("probe"), value+" {.metadata.labels}", `probe {"cvo.dev/managed":"true"}`)

	before := cluster.Field(widgetID, uid)
	cluster.Delete(widgetsCRD)
	cluster.Eventually(func() error {
		if current := cluster.Field(widgetID, uid); current == before || current == testbed.Absent {
			return fmt.Errorf("the widget is not recreated: its UID is %s", current)
		}
		return nil
	})
	cluster.As("admin").Patch(widgetID, "spec: {size: 9}")
	cluster.Await(widgetID, "{.spec.size}", "1")

	cluster.Delete(configMapID("stuck"))
	cluster.AwaitCondition(status.Failing, "False : ")
}

func TestFightWithAnotherControllerIsSlowedAndReported(t *testing.T) {
	cluster := newCluster(t)
	// The last repair comes only after the back-off that the fight has built up.
	cluster.AllowStall(testbed.Patience)
	cluster.Install(cluster.Release("1.0.0", files{"a.yaml": probe + configMap("prize", "ours")}))

	rival, err := kube.NewClient(cluster.Config, "rival-controller")
	testbed.Must(t, err)
	ref := cluster.Ref(configMapID("prize"))
	ctx, cancel := context.WithCancel(t.Context())
	watcher := watch.NewWatcher(ctx, rival)
	var versions sync.Map
	patch := map[string]any{"data": map[string]string{"value": "theirs"}}
	watcher.Watch(ctx, ref.MetadataScope(), func(types.NamespacedName, *kube.Object) {
		obj, err := rival.Patch(ctx, ref, patch)
		if err != nil {
			return
		}
		versions.Store(obj.ResourceVersion, true)
	})
	cluster.AwaitCondition(
		status.Failing,
		`True UpdatePayloadResourceConflict: Could not update configmap "default/prize"*`+
			`field manager "rival-controller" keeps changing it*`,
	)
	cluster.AwaitEvent(`Warning DriftContested: *"default/prize"*"rival-controller"*`)
	awaitProbeRepair(cluster)
	cancel()
	watcher.Wait()

	rounds := 0
	for range versions.Range {
		rounds++
	}
	// Ten repairs are immediate. The delays after them double, so 20 take over five minutes.
	if rounds > 20 {
		t.Errorf("the fight went %d rounds", rounds)
	}
	cluster.Await(configMapID("prize"), value, "ours")
}

func TestUpdateWaitsForATerminatingNamespaceAndRecreatesIt(t *testing.T) {
	t.Parallel()
	cluster := testbed.Equip(testbed.Start(t, sandbox.Options{Controllers: true}), 0)
	testbed.Must(t, cluster.CreateClusterVersion(t.Context(), configv1.ClusterVersionSpec{}))
	const (
		held           = "v1 ConfigMap doomed/held"
		aggregated     = "rbac.authorization.k8s.io/v1 ClusterRole aggregated"
		aggregatedBody = "rules: []\naggregationRule: {clusterRoleSelectors: [{matchLabels: {part: 'yes'}}]}"
		part           = "rbac.authorization.k8s.io/v1 ClusterRole part"
		partBody       = "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]"
	)
	release := func(version string) testbed.Release {
		return cluster.Release(version, files{
			"0000_10_a_all.yaml": doc("v1 Namespace doomed", "") +
				doc(held, "data: {value: "+version+"}") +
				doc(aggregated, aggregatedBody, "release="+version) +
				doc(part, partBody, "label:part=yes"),
			"0000_20_b_late.yaml": configMap("late", version),
		})
	}
	cluster.Install(release("1.0.0"))
	cluster.Await(aggregated, "{.rules[*].resources[*]}", "pods")
	cluster.As("other").Patch(held, "metadata: {finalizers: [example.com/hold]}")
	cluster.Delete("v1 Namespace doomed")

	target := release("1.1.0")
	cluster.Force(target)
	cluster.AwaitCondition(progressing, "True UpdatePayloadFailed: Unable to apply 1.1.0: *")
	cluster.AwaitCondition(
		status.Failing,
		`True UpdatePayloadFailed: Could not update namespace "doomed" (1 of 5): the object is being deleted*`,
	)
	cluster.Expect(configMapID("late"), value, "1.0.0")

	cluster.As("other").Patch(held, "metadata: {finalizers: null}")
	cluster.AwaitCompleted(target)
	cluster.Expect(held, value+"{.metadata.deletionTimestamp}", "1.1.0")
	for _, revision := range cluster.Revisions() {
		text := string(revision.JSON)
		isUpdatedRole := revision.Key == "clusterroles/aggregated" && strings.Contains(text, "1.1.0")
		if isUpdatedRole && !strings.Contains(text, "pods") {
			t.Errorf("the aggregated rules were gone for a moment: %s", revision.JSON)
		}
	}
}

// Real manifests have unknown fields, and values that the server defaults or rewrites. A restart must take none of
// those for drift, and must repair what did drift while no operator ran.
func TestRestartOnOpenShiftChangesOnlyWhatDrifted(t *testing.T) {
	dir := payloadtest.Real(t, "4.20.0")
	cluster := newCluster(t)
	cluster.AllowStall(testbed.Patience)
	release := cluster.ReleaseFrom(dir)
	_, err := cluster.CreatePrerequisites(t.Context(), release.Selection)
	testbed.Must(t, err)
	process := cluster.Install(release)
	cluster.AwaitEvent("Warning UnknownFields: Applied cronjob *")
	if n := cluster.CountEvents("Warning UnknownFields: *"); n != 3 {
		t.Errorf("%d warnings about unknown fields, want one each for two SecurityContextConstraints and a CronJob", n)
	}
	testbed.Must(t, process.Terminate())

	const drifted = "apps/v1 Deployment openshift-dns-operator/dns-operator"
	cluster.As("night-shift").Patch(drifted, "spec: {paused: true}")
	before := len(cluster.Revisions())
	process = cluster.Run(release)
	cluster.AwaitLog(process, "Every manifest is applied")
	cluster.Expect(drifted, "{.spec.paused}", "")
	cluster.AwaitEvent(`Normal DriftRepaired: *dns-operator", which was changed by field manager "night-shift"`)
	for _, revision := range cluster.Revisions()[before:] {
		isOfRepair := strings.HasSuffix(revision.Key, "/dns-operator") || strings.HasSuffix(revision.Key, "-receipts")
		if !isLeaseOrEvent(revision) && !isOfRepair {
			t.Errorf("%s was written", revision.Key)
		}
	}
}

func isLeaseOrEvent(revision testbed.Revision) bool {
	return strings.HasPrefix(revision.Key, "leases/") || strings.HasPrefix(revision.Key, "events/")
}
