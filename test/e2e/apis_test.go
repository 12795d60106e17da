package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

func TestObjectsAndStatusLeftByOpenShiftsOperatorAreAdopted(t *testing.T) {
	const upstreamStatus = `
desired: {version: 1.0.0, image: %[1]q}
observedGeneration: 1
versionHash: x
availableUpdates: []
history:
- state: Completed
  version: 1.0.0
  image: %[1]q
  verified: true
  startedTime: "2026-01-01T00:00:00Z"
  completionTime: "2026-01-01T01:00:00Z"
conditions:
- {type: UpgradeableClusterOperators, status: "False", lastTransitionTime: "2026-01-01T00:00:00Z"}`
	cluster := newCluster(t)
	config := doc(configMapID("config"), "data: {value: x, dropped: x}", "label:dropped=x")
	initial := cluster.Release("1.0.0", files{"a.yaml": config + deployment("web", "1")})
	upstream := cluster.As("cluster-version-operator")
	upstream.Create(config)
	upstream.Create(deployment("web", "1"))
	upstream.Create(doc(leaseID, "spec: {holderIdentity: '', leaseDurationSeconds: 1}"))
	upstream.PatchStatus(testbed.ClusterVersion, fmt.Sprintf(upstreamStatus, initial.Image))
	cluster.As("injector").Patch(configMapID("config"), "data: {ca.crt: theirs}")
	specBefore := cluster.Field(deploymentID("web"), "{.spec}")

	cluster.AwaitLog(cluster.Run(initial), "Every manifest is applied")
	cluster.AwaitCondition(progressing, "False : Cluster version is 1.0.0")
	cluster.AwaitCondition("UpgradeableClusterOperators", " : ")
	cluster.Expect(deploymentID("web"), "{.spec}", specBefore)
	const history = "{.status.history[*].completionTime} {.status.history[*].verified}"
	cluster.Expect(testbed.ClusterVersion, history, "2026-01-01T01:00:00Z true")

	target := cluster.Release("1.1.0", files{"a.yaml": configMap("config", "y")})
	cluster.Force(target)
	cluster.AwaitCompleted(target)
	cluster.Expect(configMapID("config"), "{.data}{.metadata.labels.dropped}", `{"ca.crt":"theirs","value":"y"}`)
	if cluster.CountEvents("*Drift*") > 0 {
		t.Errorf("adoption was reported as drift: %v", cluster.Events())
	}
}

func TestCRDThatDropsAStoredVersionIsRefusedAndNotRecreated(t *testing.T) {
	cluster := newCluster(t)
	definition := crd("example.com", sizeSchema)
	alpha := strings.Replace(definition, "name: v1,", "name: v1alpha1,", 1)
	cluster.Install(cluster.Release("1.0.0", files{"a.yaml": alpha}))
	before := cluster.Field(widgetsCRD, uid)
	cluster.Force(cluster.Release("1.1.0", files{"a.yaml": definition}))
	cluster.AwaitCondition(
		status.Failing,
		`True UpdatePayloadResourceInvalid: Could not update customresourcedefinition `+
			`"widgets.example.com"*storedVersions*"v1alpha1"*`,
	)
	cluster.Expect(widgetsCRD, uid+"{.spec.versions[*].name}", before+"v1alpha1")
}

func TestCustomResourceGetsTheFieldsOfItsNewSchema(t *testing.T) {
	const (
		colourSchema = "{type: object, properties: {size: {type: integer}, colour: {type: string}}}"
		newWidgetID  = "new.example.com/v1 Widget default/w"
	)
	cluster := newCluster(t)
	cluster.Install(cluster.Release("1.0.0", files{
		"0000_10_a_crd.yaml": crd("example.com", sizeSchema) + doc(widgetID, "spec: {size: 1}"),
	}))

	// One widget comes before the new schema, and one right after it.
	target := cluster.Release("1.1.0", files{
		"0000_05_a_early.yaml": doc(widgetID, "spec: {size: 1, colour: red}"),
		"0000_10_a_crd.yaml": crd("example.com", colourSchema) +
			doc(widgetID+"2", "spec: {colour: blue}") +
			crd("new.example.com", sizeSchema) +
			doc(newWidgetID, "spec: {size: 3}"),
	})
	cluster.Force(target)
	cluster.AwaitCompleted(target)
	cluster.Expect(widgetID+"2", "{.spec.colour}", "blue")
	cluster.Expect(newWidgetID, "{.spec.size}", "3")
	cluster.Await(widgetID, "{.spec.colour}", "red")
}

func TestDeadAPIExtensionsHoldBackOnlyTheirObjects(t *testing.T) {
	cluster := newCluster(t)
	const (
		apiService = "apiregistration.k8s.io/v1 APIService v1.dead.example.com"
		webhook    = "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration dead"
		converted  = "apiextensions.k8s.io/v1 CustomResourceDefinition widgets.converted.example.com"
		nowhere    = "service: {namespace: default, name: nowhere}"
	)
	admin := cluster.As("admin")
	admin.Create(doc(apiService, `spec:
  group: dead.example.com
  version: v1
  groupPriorityMinimum: 1
  versionPriority: 1
  insecureSkipTLSVerify: true
  `+nowhere))
	admin.Create(doc(webhook, `webhooks:
- name: dead.example.com
  sideEffects: None
  admissionReviewVersions: [v1]
  clientConfig: {`+nowhere+`}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]`))
	const secondVersion = `  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {` + nowhere + `}}}`
	admin.Create(crd("converted.example.com", sizeSchema) + secondVersion)
	cluster.Await(apiService, "{.status.conditions[0].status}", "False")
	const secretID = "v1 Secret default/s"
	secret := testbed.Parse(t, doc(secretID, ""))
	cluster.Eventually(func() error {
		if cluster.Client.CheckCreate(t.Context(), cluster.Ref(secretID), secret) == nil {
			return fmt.Errorf("%s is not in force yet", webhook)
		}
		return nil
	})

	release := cluster.Release("1.0.0", files{
		"0000_10_a_aggregated.yaml": doc("dead.example.com/v1 Widget default/aggregated", ""),
		"0000_10_b_admitted.yaml":   doc("v1 Secret default/admitted", ""),
		"0000_10_c_converted.yaml":  doc("converted.example.com/v2 Widget default/converted", ""),
		"0000_10_d_fine.yaml":       probe,
	})
	cluster.Run(release)
	cluster.AwaitCondition(
		status.Failing,
		`True MultipleErrors: *secret "default/admitted"*failed calling webhook "dead.example.com"*`+
			`widget "default/aggregated"*discovering dead.example.com/v1*widget "default/converted"*`+
			`conversion webhook*`,
	)
	awaitProbeRepair(cluster)

	cluster.Delete(webhook)
	cluster.Delete(apiService)
	admin.Create(crd("dead.example.com", sizeSchema))
	admin.Patch(converted, "spec: {conversion: {strategy: None, webhook: null}}")
	cluster.AwaitCompleted(release)
}

// throttle answers the first request for each ConfigMap with 429 and a Retry-After of one second.
type throttle struct {
	mu           sync.Mutex
	refusedAt    map[string]time.Time
	earlyRetries int
}

func (th *throttle) intercept(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if !strings.Contains(r.URL.Path, "/default/configmaps/") || th.admit(r.URL.Path) {
		next.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Retry-After", "1")
	w.WriteHeader(http.StatusTooManyRequests)
}

// admit notes a request, and reports whether to serve it.
func (th *throttle) admit(path string) bool {
	th.mu.Lock()
	defer th.mu.Unlock()
	refusedAt, isRetry := th.refusedAt[path]
	if !isRetry {
		th.refusedAt[path] = time.Now()
		return false
	}
	if time.Since(refusedAt) < time.Second {
		th.earlyRetries++
	}
	return true
}

// How many requests are in flight meanwhile depends on the clock, so the sync worker's tests check that in virtual time.
func TestRetryAfterIsHonoured(t *testing.T) {
	cluster := newCluster(t)
	manifests := files{}
	for i := range 60 {
		manifests[fmt.Sprintf("0000_10_c%d_config.yaml", i)] = configMap(fmt.Sprint("c", i), "x")
	}
	proxy := cluster.Proxy()
	server := &throttle{refusedAt: map[string]time.Time{}}
	proxy.Intercept(server.intercept)
	cluster.Install(cluster.Release("1.0.0", manifests), proxy.Use)

	server.mu.Lock()
	defer server.mu.Unlock()
	if len(server.refusedAt) < len(manifests) {
		t.Errorf("only %d of %d ConfigMaps were refused", len(server.refusedAt), len(manifests))
	}
	if server.earlyRetries > 0 {
		t.Errorf("%d requests came back before Retry-After", server.earlyRetries)
	}
}

func TestMetricsNeedATokenThatRBACAllows(t *testing.T) {
	const (
		rbac    = "rbac.authorization.k8s.io/v1"
		binding = "roleRef: {kind: ClusterRole, name: metrics}\n" +
			"subjects: [{kind: ServiceAccount, namespace: default, name: scraper}]"
	)
	cluster := newCluster(t)
	endpoint := cluster.Endpoint()
	manifests := doc("v1 ServiceAccount default/scraper", "") +
		doc("v1 ServiceAccount default/other", "") +
		doc(rbac+" ClusterRole metrics", "rules: [{nonResourceURLs: [/metrics], verbs: [get]}]") +
		doc(rbac+" ClusterRoleBinding metrics", binding)
	cluster.Install(cluster.Release("1.0.0", files{"a.yaml": manifests}), endpoint.Use)

	token := func(account string) string { return strings.TrimSpace(cluster.OC("create", "token", account)) }
	tests := []struct {
		path  string
		token string
		want  int
	}{
		{path: "/healthz", want: http.StatusOK},
		{path: "/metrics", want: http.StatusUnauthorized},
		{path: "/metrics", token: "nonsense", want: http.StatusUnauthorized},
		{path: "/metrics", token: token("other"), want: http.StatusForbidden},
		{path: "/metrics", token: token("scraper"), want: http.StatusOK},
	}
	for _, test := range tests {
		if code, body := endpoint.Get(test.path, test.token); code != test.want {
			t.Errorf("%s: got %d %s, want %d", test.path, code, body, test.want)
		}
	}
}

func TestACRDLeftHalfEstablishedIsNudged(t *testing.T) {
	cluster := newCluster(t)
	definition := crd("example.com", sizeSchema)
	cluster.As("cluster-version-operator").Create(definition)
	cluster.Ref(widgetID)
	release := cluster.Release("1.0.0", files{"a.yaml": definition + doc(widgetID, "")})
	process := cluster.Install(release)
	testbed.Must(t, process.Terminate())

	// An API server leaves a CRD like this if it is killed after accepting the names and before establishing it.
	cluster.RewriteWhileDown(
		"apiextensions.k8s.io/customresourcedefinitions/widgets.example.com",
		`"type":"Established","status":"True"`,
		`"type":"Established","status":"False"`,
	)
	cluster.Expect(widgetsCRD, `{.status.conditions[?(@.type=="Established")].status}`, "False")
	cluster.AwaitLog(cluster.Run(release), "Every manifest is applied")
}

func TestAnInstallLearnsFromDiscoveryThatCRDsAreEstablished(t *testing.T) {
	cluster := newCluster(t)
	proxy := cluster.Proxy()
	const count = 10
	var manifests string
	for i := range count {
		manifests += crd(fmt.Sprintf("group%d.example.com", i), sizeSchema)
	}
	cluster.Install(cluster.Release("1.0.0", files{"a.yaml": manifests}), proxy.Use)
	for i := range count {
		id := fmt.Sprintf("apiextensions.k8s.io/v1 CustomResourceDefinition widgets.group%d.example.com", i)
		cluster.Expect(id, `{.status.conditions[?(@.type=="Established")].status}`, "True")
	}
	reads := proxy.Requests(func(request testbed.Request) bool {
		return !request.IsWrite() && strings.Contains(request.Path, "/customresourcedefinitions/")
	})
	// A CRD is read if the server is very slow with it.
	if len(reads) >= count {
		t.Errorf("the CRDs were read %d times", len(reads))
	}
}
