package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"sync"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/release/updategraph"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/standin"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
	"cvo.dev/cluster-version-operator/internal/sandbox/tools"
)

const (
	retrieved   = configv1.RetrievedUpdates
	offered     = "{.status.availableUpdates[*].version}"
	conditional = "{range .status.conditionalUpdates[*]}{.release.version} {.conditions[0].status} " +
		"{.conditions[0].reason},{end}"
)

// graphOf returns an update graph in which each release leads to every later one.
func graphOf(releases ...testbed.Release) updategraph.Graph {
	var graph updategraph.Graph
	for i, release := range releases {
		metadata := map[string]any{
			"io.openshift.upgrades.graph.release.channels": "stable,fast",
			"url": "https://example.com/" + release.Version,
		}
		graph.Nodes = append(
			graph.Nodes,
			updategraph.Node{Version: release.Version, Payload: release.Image, Metadata: metadata},
		)
		for j := range i {
			graph.Edges = append(graph.Edges, []int{j, i})
		}
	}
	return graph
}

// risky returns an update with a named risk, which applies if a PromQL query says so. Without a query it always does.
func risky(from, to, name, query string) updategraph.ConditionalEdges {
	rule := `{"type": "Always"}`
	if query != "" {
		rule = fmt.Sprintf(`{"type": "PromQL", "promql": {"promql": %q}}`, query)
	}
	return updategraph.ConditionalEdges{
		Edges: []updategraph.Edge{{From: from, To: to}},
		Risks: []updategraph.Risk{
			{
				Name:          name,
				URL:           "https://example.com/risk",
				Message:       "Disks may melt.",
				MatchingRules: []json.RawMessage{json.RawMessage(rule)},
			},
		},
	}
}

// subscribe has the sandbox's update service serve a graph, and points the ClusterVersion at it.
func subscribe(cluster *testbed.Cluster, graph updategraph.Graph) {
	cluster.T.Helper()
	testbed.Must(cluster.T, cluster.ServeGraph(graph))
	patch := fmt.Sprintf("spec: {upstream: %q, channel: stable}", cluster.UpdateService())
	cluster.As("admin").Patch(testbed.ClusterVersion, patch)
}

func TestEveryFormOfOCAdmUpgradeWorks(t *testing.T) {
	cluster := newCluster(t)
	var releases []testbed.Release
	for i := range 5 {
		releases = append(releases, signed(cluster, fmt.Sprint("1.0.", i)))
	}
	graph := graphOf(releases...)
	for _, from := range releases[:4] {
		graph.ConditionalEdges = append(graph.ConditionalEdges, risky(from.Version, "1.0.4", "MeltingDisks", ""))
	}
	testbed.Must(t, cluster.ServeGraph(graph))
	cluster.Install(releases[0])
	cluster.AwaitCondition(retrieved, "False NoUpstream: *")
	cluster.As("admin").Patch(testbed.ClusterVersion, fmt.Sprintf("spec: {upstream: %q}", cluster.UpdateService()))
	cluster.AwaitCondition(retrieved, "False NoChannel: The update channel has not been configured.")

	cluster.OC("adm", "upgrade", "channel", "stable")
	cluster.Await(testbed.ClusterVersion, offered, "1.0.3 1.0.2 1.0.1")
	cluster.Expect(testbed.ClusterVersion, "{.status.desired.url}", "https://example.com/1.0.0")
	testbed.ExpectMatch(
		t,
		cluster.OC("adm", "upgrade", "--include-not-recommended"),
		"Cluster version is 1.0.0*Channel: stable (available channels: fast, stable)*"+
			"Recommended updates:*1.0.3*"+releases[3].Image+
			"*Version: 1.0.4*Reason: MeltingDisks*Disks may melt. https://example.com/risk*",
	)
	testbed.ExpectMatch(
		t,
		cluster.OC("adm", "upgrade", "recommend", "--show-outdated-releases"),
		"*Updates to 1.0:*1.0.4 * MeltingDisks*1.0.3 * no known issues*",
	)

	upgrade := func(to testbed.Release, offers string, args ...string) {
		t.Helper()
		cmd := cluster.Command(tools.OC, append([]string{"adm", "upgrade"}, args...)...)
		cmd.Env = append(cmd.Env, "OC_ENABLE_CMD_UPGRADE_ROLLBACK=true")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", args, err, output)
		}
		cluster.AwaitCompleted(to)
		cluster.AwaitCondition(retrieved, "True : ")
		cluster.Await(testbed.ClusterVersion, offered+" "+verified, offers+" true")
	}
	upgrade(releases[1], "1.0.3 1.0.2", "--to", "1.0.1")
	cluster.Expect(testbed.ClusterVersion, "{.status.history[0].acceptedRisks}", "")
	upgrade(releases[2], "1.0.3", "--to-image", releases[2].Image)
	upgrade(releases[1], "1.0.3 1.0.2", "rollback")
	upgrade(releases[3], "", "--to-latest")
	if output, err := cluster.Command(tools.OC, "adm", "upgrade", "--to", "1.0.4").CombinedOutput(); err == nil {
		t.Errorf("a risky update needed no flag: %s", output)
	}
	upgrade(releases[4], "", "--to", "1.0.4", "--allow-not-recommended")
	testbed.ExpectMatch(
		t,
		cluster.Version().Status.History[0].AcceptedRisks,
		`*because of "MeltingDisks"*Disks may melt.*`,
	)
	cluster.OC("adm", "upgrade", "--clear")
	cluster.Await(testbed.ClusterVersion, "{.spec.desiredUpdate}{.status.desired.version}", "1.0.4")
}

func TestOCAdmUpgradeStatusShowsTheUpdate(t *testing.T) {
	cluster := newCluster(t)
	const machines = "machineconfiguration.openshift.io/v1"
	admin := cluster.As("admin")
	for _, kind := range []string{"MachineConfigPool", "MachineConfig"} {
		definition := sandbox.SchemalessCRD(schema.FromAPIVersionAndKind(machines, kind), false)
		testbed.Must(t, cluster.CreateCRD(t.Context(), definition))
	}
	admin.Apply(doc(machines+" MachineConfigPool master", "spec: {nodeSelector: {matchLabels: {role: master}}}"))
	admin.Create(doc("v1 Namespace openshift-machine-config-operator", ""))
	admin.Create(inNamespace("openshift-machine-config-operator", deployment("machine-config-operator", "1")))
	cluster.Install(signed(cluster, "1.0.0"))
	testbed.ExpectMatch(t, cluster.OC("adm", "upgrade", "status"), "*The cluster is not updating.*")

	cluster.StandIns.SetBehavior(kinds.ClusterOperators, "storage", standin.Hang)
	cluster.Request(&configv1.Update{Image: signed(cluster, "1.1.0").Image})
	cluster.AwaitCondition(progressing, "*waiting on storage")
	testbed.ExpectMatch(
		t,
		cluster.OC("adm", "upgrade", "status"),
		"*Assessment: * Progressing*Target Version: * 1.1.0 (from 1.0.0)*1 waiting*",
	)
}

// updateService is an update service that remembers its requests.
type updateService struct {
	*httptest.Server
	mu       sync.Mutex
	answer   func(url.Values) string
	requests []*http.Request
}

// startUpdateService starts a service that answers each query with answer, and points the ClusterVersion at it.
func startUpdateService(cluster *testbed.Cluster, answer func(url.Values) string) *updateService {
	s := &updateService{answer: answer}
	s.Server = testbed.StoppableServer(cluster.T, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = append(s.requests, r)
		fmt.Fprint(w, s.answer(r.URL.Query()))
	}))
	patch := fmt.Sprintf("spec: {upstream: '%s?tenant=a', channel: stable}", s.URL)
	cluster.As("admin").Patch(testbed.ClusterVersion, patch)
	return s
}

// serve has the service answer every later request with a document.
func (s *updateService) serve(document string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer = func(url.Values) string { return document }
}

// awaitPolls waits for n more requests, and returns the last.
func (s *updateService) awaitPolls(cluster *testbed.Cluster, n int) *http.Request {
	cluster.T.Helper()
	var last *http.Request
	s.mu.Lock()
	s.requests = nil
	s.mu.Unlock()
	cluster.Eventually(func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(s.requests) < n {
			return fmt.Errorf("%d of %d polls", len(s.requests), n)
		}
		last = s.requests[n-1]
		return nil
	})
	return last
}

func encode(graph updategraph.Graph) string {
	document, _ := json.Marshal(graph) //nolint:errchkjson // Its values are strings.
	return string(document)
}

func TestPollingWritesOnlyChangesAndKeepsTheLastGoodAdvice(t *testing.T) {
	cluster := newCluster(t)
	initial := signed(cluster, "1.0.0")
	target := signed(cluster, "1.1.0")
	graph := graphOf(initial, target, signed(cluster, "1.1.1"))
	graph.ConditionalEdges = append(graph.ConditionalEdges, risky("1.0.0", "1.1.1", "Risk", ""))
	service := startUpdateService(cluster, func(url.Values) string { return encode(graph) })
	proxy := cluster.Proxy()
	process := cluster.Install(initial, proxy.Use, withArgs("--update-poll-interval=1s"))
	cluster.Await(testbed.ClusterVersion, offered, "1.1.0")
	cluster.AwaitCondition(retrieved, "True : ")

	proxy.Reset()
	request := service.awaitPolls(cluster, 3)
	clusterID := cluster.Version().Spec.ClusterID
	wantQuery := fmt.Sprintf("arch=%s&channel=stable&id=%s&tenant=a&version=1.0.0", runtime.GOARCH, clusterID)
	testbed.ExpectMatch(t, request.URL.RawQuery, wantQuery)
	testbed.ExpectMatch(t, request.Header.Get("Accept"), "application/json")
	testbed.ExpectMatch(t, request.UserAgent(), "ClusterVersionOperator/1.0.0")
	if writes := proxy.Requests(isObjectWrite); len(writes) > 0 {
		t.Errorf("an unchanged answer was written: %v", writes)
	}

	service.serve(`{"nodes": [{"version": "1.0.0", "payload": "x"}], "edges": [[0, 7]]}`)
	cluster.AwaitCondition(retrieved, "False ResponseInvalid: Unable to retrieve available updates: the edge [0 7] *")
	testbed.Must(t, process.Terminate())
	service.Close()
	// This operator polls at the default interval, so the rest shows that a change of the spec causes a fetch at once.
	cluster.Run(initial)
	cluster.AwaitCondition(retrieved, "False RemoteFailed: *")
	cluster.Expect(testbed.ClusterVersion, offered+" "+conditional, "1.1.0 1.1.1 False Risk,")

	cluster.OC("adm", "upgrade", "channel", "fast")
	cluster.Await(testbed.ClusterVersion, offered+conditional, "")
	subscribe(cluster, graphOf(target))
	cluster.AwaitCondition(
		retrieved,
		`False VersionNotFound: Unable to retrieve available updates: `+
			`currently reconciling cluster version 1.0.0 not found in the "stable" channel`,
	)
}

func TestAutoUpdateFollowsOnlyRecommendedEdges(t *testing.T) {
	cluster := newCluster(t)
	initial := signed(cluster, "1.0.0")
	target := signed(cluster, "1.1.0")
	last := signed(cluster, "1.2.0")
	graph := graphOf(initial, target, last)
	graph.ConditionalEdges = append(graph.ConditionalEdges, risky("1.0.0", "1.2.0", "TooFar", ""))
	testbed.Must(t, cluster.ServeGraph(graph))
	cluster.As("admin").Patch(testbed.ClusterVersion, "spec: {upstream: 'http://overridden.invalid', channel: stable}")
	cluster.Run(initial, withArgs("--enable-auto-update", "--update-service="+string(cluster.UpdateService())))
	cluster.AwaitCompleted(last)
	cluster.ExpectHistory("1.2.0 Completed", "1.1.0 Completed", "1.0.0 Completed")
}

func TestClusterMovesToTheMultiArchitectureImage(t *testing.T) {
	cluster := newCluster(t)
	initial := signed(cluster, "1.0.0")
	next := signed(cluster, "1.0.1")
	multi := trusting(cluster, "1.0.0", files{"release-metadata": multiArchMetadata("1.0.0")})
	testbed.Must(t, cluster.Sign(multi.Image))
	cluster.Install(initial)
	cluster.OC("adm", "upgrade", "--to-multi-arch")
	cluster.AwaitCondition(
		status.ReleaseAccepted,
		"False RetrievePayload: *no multi-architecture image is known: No update service*",
	)

	startUpdateService(cluster, func(query url.Values) string {
		if query.Get("arch") == "multi" {
			return encode(graphOf(multi, next))
		}
		return encode(graphOf(initial))
	})
	cluster.AwaitCompleted(multi)
	cluster.Await(testbed.ClusterVersion, "{.status.desired.architecture} "+offered, "Multi 1.0.1")
	cluster.AwaitCondition(status.ReleaseAccepted, `True PayloadLoaded: *architecture="Multi"`)
	cluster.ExpectHistory("1.0.0 Completed", "1.0.0 Completed")
}

func TestRisksAreJudgedByARealPrometheus(t *testing.T) {
	cluster := previewCluster(t)
	prometheus := startPrometheus(cluster, "")
	releases := []testbed.Release{signed(cluster, "1.0.0")}
	var edges []updategraph.ConditionalEdges
	queries := []string{
		`vector(0)`,                             // The risk does not apply.
		`count(absent(no_such{label="a&b+c"}))`, // The risk applies, and the query needs escaping in a URL.
		`no_such_metric`,                        // There is no sample.
		`vector(2)`,                             // The sample is neither 0 nor 1.
		`1 +`,                                   // The query does not parse.
	}
	for i, query := range queries {
		releases = append(releases, signed(cluster, fmt.Sprint("1.0.", i+1)))
		edges = append(edges, risky("1.0.0", releases[i+1].Version, fmt.Sprint("Risk", i+1), query))
	}
	graph := graphOf(releases...)
	graph.ConditionalEdges = edges
	subscribe(cluster, graph)
	cluster.Install(releases[0], withArgs("--metrics-url="+prometheus))

	const unknown = " Unknown EvaluationFailed,"
	cluster.Await(
		testbed.ClusterVersion,
		offered+": "+conditional,
		"1.0.1: 1.0.5"+unknown+"1.0.4"+unknown+"1.0.3"+unknown+"1.0.2 False Risk2,1.0.1 True NotExposedToRisks,",
	)
	cluster.Eventually(func() error {
		messages := cluster.Field(testbed.ClusterVersion, "{.status.conditionalUpdates[*].conditions[0].message}")
		if !testbed.Matches(messages, `*400 Bad Request*parse error*is "2", not 0 or 1*has 0 samples*`) {
			return fmt.Errorf("messages: %s", messages)
		}
		return nil
	})

	// A risk can be accepted by name, but only once the feature gate for that is on.
	cluster.As("admin").Patch(testbed.ClusterVersion, "spec: {desiredUpdate: {acceptRisks: [{name: Risk2}]}}")
	cluster.AwaitCondition(status.Invalid, "True InvalidClusterVersion: *acceptRisks*")
	configure(
		cluster,
		"FeatureGate",
		"status: {featureGates: [{version: 1.0.0, enabled: [{name: ClusterUpdateAcceptRisks}]}]}",
	)
	cluster.Await(
		testbed.ClusterVersion,
		offered+" {.status.conditionalUpdateRisks[*].conditions[0].status}",
		"1.0.2 1.0.1 False True Unknown Unknown Unknown",
	)
	cluster.OC("adm", "upgrade", "--to", "1.0.2")
	cluster.AwaitCompleted(releases[2])
	cluster.Expect(testbed.ClusterVersion, "{.status.history[0].acceptedRisks}", "Accepted risks: Risk2")
}
