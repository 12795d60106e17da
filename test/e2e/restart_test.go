package e2e

import (
	"path"
	"slices"
	"strings"
	"testing"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/receipts"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/standin"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

const receiptsID = "v1 Secret " + install.Namespace + "/version-receipts"

// restartable is a cluster whose operator can be replaced with one whose requests are recorded.
type restartable struct {
	*testbed.Cluster
	release testbed.Release
	proxy   *testbed.Proxy
	process *sandbox.Process
}

// restart stops the operator, and starts another that has gone through the release by the time that this returns.
func (c *restartable) restart(whileDown func()) {
	c.T.Helper()
	testbed.Must(c.T, c.process.Terminate())
	whileDown()
	c.proxy.Reset()
	c.process = c.Run(c.release, c.proxy.Use)
	c.AwaitLog(c.process, "Every manifest is applied")
}

// expectRequestsFor checks which of the release's objects have been read or written one by one since the restart.
func (c *restartable) expectRequestsFor(want ...string) {
	c.T.Helper()
	// A busy machine can delay a listing, and the operator is then right to read what has not changed.
	wasListingSlow := strings.Contains(c.process.Log(), "slow to list")
	var got []string
	for _, manifest := range c.release.Selection.Managed {
		ref := c.Ref(manifest.APIVersion + " " + manifest.ID.Kind + " " + manifest.ID.Path())
		ignoresReads := wasListingSlow && !slices.Contains(want, ref.Name)
		isForIt := func(request testbed.Request) bool {
			if ignoresReads && !request.IsWrite() {
				return false
			}
			return strings.HasSuffix(request.Path, path.Join(ref.Resource.Resource, ref.Name))
		}
		if len(c.proxy.Requests(isForIt)) > 0 {
			got = append(got, ref.Name)
		}
	}
	if !slices.Equal(got, want) {
		c.T.Errorf("there were requests for %v, want %v", got, want)
	}
}

func TestARestartAsksOnlyAboutWhatHasChangedMeanwhile(t *testing.T) {
	cluster := &restartable{Cluster: newCluster(t)}
	cluster.proxy = cluster.Proxy()
	manifests := configMap("config", "right") +
		configMap("seed", "right", createOnly) +
		configMap("site", "${value:domain}") +
		deployment("web", "1") +
		deployment("proxied", "1", "config.openshift.io/inject-proxy=main") +
		operator("storage", "1.0.0") +
		crd("example.com", sizeSchema) +
		doc(widgetID, "spec: {size: 1}") +
		doc("v1 Secret default/s", "stringData: {key: hunter2}")
	cluster.release = releaseWithValues(cluster.Cluster, "1.0.0", shopSchema, files{"0000_10_a_all.yaml": manifests})
	setSettings(cluster.Cluster, "{values: {domain: old.example.com}}")
	cluster.process = cluster.Install(cluster.release)

	cluster.restart(func() {})
	cluster.expectRequestsFor()
	testbed.Must(t, cluster.process.Terminate())
	for _, write := range cluster.proxy.Writes() {
		if !write.IsLease() && path.Base(write.Path) != "status" {
			t.Errorf("a restart with nothing changed wrote %s", write.Path)
		}
	}

	admin := cluster.As("admin")
	const pod = "{.spec.template.spec"
	for _, test := range []struct {
		name            string
		whileDown       func()
		id, field, want string
	}{
		{
			name:      "an edit",
			whileDown: func() { admin.Patch(configMapID("config"), "data: {value: wrong}") },
			id:        configMapID("config"), field: value, want: "right",
		},
		{
			name:      "an edit of a custom resource",
			whileDown: func() { admin.Patch(widgetID, "spec: {size: 2}") },
			id:        widgetID, field: "{.spec.size}", want: "1",
		},
		{
			name:      "an added field",
			whileDown: func() { admin.Patch(deploymentID("web"), "spec: {template: {spec: {hostPID: true}}}") },
			id:        deploymentID("web"), field: pod + ".hostPID}", want: "",
		},
		{
			name:      "a removed field",
			whileDown: func() { admin.Patch("v1 Secret default/s", "data: null") },
			id:        "v1 Secret default/s", field: "{.data.key}", want: "aHVudGVyMg==",
		},
		{
			name:      "a removed label",
			whileDown: func() { admin.Patch(configMapID("config"), "metadata: {labels: null}") },
			id:        configMapID("config"), field: `{.metadata.labels.cvo\.dev/managed}`, want: "true",
		},
		{
			name:      "a deletion",
			whileDown: func() { cluster.Delete(configMapID("config")) },
			id:        configMapID("config"), field: value, want: "right",
		},
		{
			name:      "a deletion of what is only created",
			whileDown: func() { cluster.Delete(configMapID("seed")) },
			id:        configMapID("seed"), field: value, want: "right",
		},
		{
			name:      "a new proxy",
			whileDown: func() { configure(cluster.Cluster, "Proxy", "status: {httpsProxy: 'http://proxy.invalid'}") },
			id:        deploymentID("proxied"), field: pod + ".containers[0].env[1].value}", want: "http://proxy.invalid",
		},
		{
			name:      "a new setting",
			whileDown: func() { setSettings(cluster.Cluster, "{values: {domain: new.example.com}}") },
			id:        configMapID("site"), field: value, want: "new.example.com",
		},
	} {
		t.Log("While the operator is down:", test.name)
		cluster.restart(test.whileDown)
		cluster.Await(test.id, test.field, test.want)
		cluster.expectRequestsFor(cluster.Ref(test.id).Name)
	}

	// A repair has the receipts saved, which must not undo their deletion.
	cluster.Delete(receiptsID)
	admin.Patch(configMapID("config"), "data: {value: wrong}")
	cluster.Await(configMapID("config"), value, "right")
	cluster.restart(func() {})
	cluster.expectRequestsFor("config", "site", "web", "proxied", "storage", "widgets.example.com", "w", "s")
}

func TestReceiptsThatTheReleasedOperatorHasOutdatedHideNothing(t *testing.T) {
	cluster := newCluster(t)
	first := cluster.Release("1.0.0", files{"a.yaml": configMap("same", "1") + configMap("other", "1")})
	withMore := doc(configMapID("other"), "data: {value: '1', more: x}")
	second := cluster.Release("1.0.1", files{"a.yaml": configMap("same", "1") + withMore})
	testbed.Must(t, cluster.Install(first).Terminate())
	if cluster.Get(receiptsID) == nil {
		t.Fatal("there are no receipts")
	}

	// That operator knows nothing of receipts, so they go on describing the first release.
	cluster.Force(second)
	testbed.Must(t, cluster.Install(second, testbed.Released(t)).Terminate())
	cluster.Expect(configMapID("other"), "{.data.more}", "x")

	cluster.Force(first)
	cluster.Install(first)
	cluster.Expect(configMapID("other"), "{.data}", `{"value":"1"}`)
	cluster.Expect(configMapID("same"), "{.metadata.ownerReferences}", "")
}

func TestARestartUndoesWhatOnlyAnApplyCan(t *testing.T) {
	cluster := &restartable{Cluster: newCluster(t)}
	cluster.proxy = cluster.Proxy()
	guarded := strings.Replace(
		configMap("guarded", "1"),
		"metadata: {",
		"metadata: {finalizers: [example.com/guard], ",
		1,
	)
	cluster.release = cluster.Release("1.0.0", files{"a.yaml": probe + guarded + deployment("scaled", "1")})
	cluster.process = cluster.Install(cluster.release, cluster.proxy.Use)
	const autoscaler = "autoscaling/v1 HorizontalPodAutoscaler default/scaled"
	admin := cluster.As("admin")
	admin.Create(
		doc(
			autoscaler,
			"spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: scaled}}",
		),
	)

	admin.Patch(configMapID("guarded"), "metadata: {finalizers: null}")
	admin.Patch(deploymentID("scaled"), "spec: {replicas: 5}")
	cluster.Await(
		deploymentID("scaled"),
		`{.metadata.managedFields[?(@.operation=="Apply")].fieldsV1.f:spec.f:replicas}`,
		"{}",
	)
	awaitProbeRepair(cluster.Cluster)

	cluster.restart(func() { cluster.Delete(autoscaler) })
	cluster.Expect(configMapID("guarded"), "{.metadata.finalizers[*]}", "example.com/guard")
	cluster.Expect(deploymentID("scaled"), replicas, "1")
}

func TestAnObjectThatAReleaseDeletesLosesItsReceipt(t *testing.T) {
	cluster := newCluster(t)
	first := cluster.Release("1.0.0", files{"a.yaml": configMap("kept", "1") + configMap("retired", "1")})
	second := cluster.Release("1.0.1", files{"a.yaml": configMap("kept", "1") + configMap("retired", "1", tombstone)})
	testbed.Must(t, cluster.Install(first).Terminate())
	cluster.Force(second)
	testbed.Must(t, cluster.Install(second).Terminate())

	version, err := cluster.Client.CheckVersion(t.Context())
	testbed.Must(t, err)
	store := receipts.Store{
		Client:     cluster.Client,
		Ref:        cluster.Ref(receiptsID),
		Kubernetes: version,
	}
	entries, err := store.Open(t.Context())
	testbed.Must(t, err)
	for name, want := range map[string]bool{"kept": true, "retired": false} {
		id := payload.ID{Kind: "ConfigMap", Namespace: "default", Name: name}
		if _, found := entries[receipts.KeyOf(id)]; found != want {
			t.Errorf("%s has a receipt: %t, want %t", id, found, want)
		}
	}
}

func TestDeletingTheReceiptsWorksInAnInstallThatIsStuck(t *testing.T) {
	cluster := newCluster(t)
	cluster.StandIns.SetBehavior(kinds.ClusterOperators, "storage", standin.Hang)
	process := cluster.Run(cluster.Release("1.0.0", twoLevels("1.0.0")))
	cluster.AwaitCondition(progressing, "*waiting on storage*")

	cluster.Delete(receiptsID)
	testbed.Must(t, process.Terminate())
	cluster.ExpectAbsent(receiptsID)
}
