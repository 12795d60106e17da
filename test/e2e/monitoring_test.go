package e2e

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/openshift/library-go/pkg/crypto"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	certutil "k8s.io/client-go/util/cert"

	"cvo.dev/cluster-version-operator/internal/clusterversion/promql"
	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/internal/sandbox/standin"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
	"cvo.dev/cluster-version-operator/internal/sandbox/tools"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// startPrometheus returns the URL of a Prometheus with the given configuration.
func startPrometheus(cluster *testbed.Cluster, config string) string {
	t := cluster.T
	address := testbed.ReserveAddress(t)
	configFile := filepath.Join(cluster.Dir, "prometheus.yaml")
	testbed.Must(t, os.WriteFile(configFile, []byte(config), 0o600))
	command := []string{
		testbed.Tool(t, tools.Prometheus),
		"--config.file=" + configFile,
		"--storage.tsdb.path=" + filepath.Join(cluster.Dir, "tsdb"),
		"--web.listen-address=" + address,
	}
	process, err := cluster.Spawn("prometheus", command, nil)
	testbed.Must(t, err)
	cluster.AwaitLog(process, "Server is ready")
	return "http://" + address
}

// scrapeConfig has Prometheus scrape the operator, given a bearer token and an address.
const scrapeConfig = `scrape_configs:
- job_name: cluster-version-operator
  scheme: https
  scrape_interval: 1s
  bearer_token: %s
  tls_config: {insecure_skip_verify: true}
  static_configs: [{targets: [%q]}]`

// promtool runs Prometheus's checker. It must be on PATH, since conda-forge has no package to install it from.
func promtool(t *testing.T, dir, input string, args ...string) (string, error) {
	if _, err := exec.LookPath("promtool"); err != nil {
		payloadtest.Unavailable(t, err)
	}
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Dir = dir
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestPrometheusScrapesTheOperator(t *testing.T) {
	cluster := newCluster(t)
	endpoint := cluster.Endpoint()
	standbyEndpoint := cluster.Endpoint()
	initial := signed(cluster, "1.0.0")
	target := signed(cluster, "1.1.0")
	cluster.Install(initial, endpoint.Use)
	cluster.AwaitLog(cluster.Run(initial, standbyEndpoint.Use), "Waiting for the lease")
	for _, path := range []string{"/healthz", "/readyz"} {
		if code, _ := standbyEndpoint.Get(path, ""); code != http.StatusOK {
			t.Errorf("%s on the standby: %d", path, code)
		}
	}
	graph := graphOf(initial, target, signed(cluster, "1.1.1"))
	graph.ConditionalEdges = append(graph.ConditionalEdges, risky("1.1.0", "1.1.1", "Melting", ""))
	subscribe(cluster, graph)
	cluster.StandIns.SetBehavior(kinds.ClusterOperators, "storage", standin.Fail)
	cluster.Request(&configv1.Update{Image: target.Image})
	cluster.AwaitCondition(status.Failing, "True *")
	cluster.Await(configMapID("early"), value, "1.1.0")
	cluster.As("admin").Patch(configMapID("early"), "data: {value: wrong}")

	config := fmt.Sprintf(scrapeConfig, cluster.Config.BearerToken, endpoint.Address)
	prometheus := promql.Client{URL: startPrometheus(cluster, config)}
	for _, series := range []string{
		`cluster_version{type="current", version="1.1.0", from_version="1.0.0"}`,
		`cluster_version{type="cluster", from_version="1.0.0"} > 0`,
		`cluster_version{type="initial", version="1.0.0", from_version=""} > 0`,
		`cluster_version{type="completed", version="1.0.0", from_version=""} > 0`,
		`cluster_version{type="updating", version="1.1.0"} > 0`,
		`cluster_version{type="failure", version="1.1.0"} > 0`,
		`cluster_version_available_updates{channel="stable"} == 0`,
		`cluster_version_capability{name="Console"} == 1`,
		`cluster_version_payload{version="1.1.0", type="pending"} == 3`,
		`cluster_version_conditional_update_condition_seconds` +
			`{version="1.1.1", condition="Recommended", status="False", reason="Melting"} > 0`,
		`time() - cluster_version_operator_update_retrieval_timestamp_seconds < 600`,
		`cluster_operator_up{name="storage", reason="StandIn"} == 0`,
		`cluster_operator_up{name="version", version="1.0.0"} == 1`,
		`cluster_operator_conditions{name="version", condition="Failing", reason="ClusterOperatorNotAvailable"} == 1`,
		`cluster_operator_condition_transitions{name="storage", condition="Available"} == 2`,
		`cluster_operator_payload_errors{version="1.1.0"} > 0`,
		`cluster_installer == 1`,
		`cluster_version_run_level_duration_seconds{version="1.1.0", run_level="10"} > 0`,
		`cluster_operator_update_duration_seconds{version="1.1.0", name="storage"} > 0`,
		`workqueue_adds_total{name="objects"} > 0`,
		`rest_client_requests_total{method="PATCH", code="200"} > 0`,
	} {
		cluster.Eventually(func() error {
			if found, err := prometheus.Matches(t.Context(), "count("+series+")"); !found {
				return fmt.Errorf("%s: %w", series, err)
			}
			return nil
		})
	}

	var dashboard struct {
		Panels []struct {
			Targets []struct {
				Expr string `json:"expr"`
			} `json:"targets"`
		} `json:"panels"`
	}
	text, err := os.ReadFile(filepath.Join(payloadtest.Root(), "install", "dashboard", "cluster-version.json"))
	testbed.Must(t, err)
	testbed.Must(t, json.Unmarshal(text, &dashboard))
	for _, panel := range dashboard.Panels {
		cluster.Eventually(func() error {
			query := strings.ReplaceAll(panel.Targets[0].Expr, "$cluster", ".*")
			if found, err := prometheus.Matches(t.Context(), "group("+query+")"); !found {
				return fmt.Errorf("the panel %s: %w", panel.Targets[0].Expr, err)
			}
			return nil
		})
	}

	_, exposition := endpoint.Get("/metrics", cluster.Config.BearerToken)
	if output, err := promtool(t, "", exposition, "check", "metrics"); err != nil {
		t.Errorf("promtool: %v\n%s", err, output)
	}
}

func TestEveryAlertHasAUnitTestAndARunbook(t *testing.T) {
	t.Parallel()
	root := buildPayload(t, "1.0.0", map[string]string{"app/a.yaml": probe})
	release, err := payload.Load(os.DirFS(root), payload.LoadOptions{})
	testbed.Must(t, err)
	var rules struct {
		Spec json.RawMessage `json:"spec"`
	}
	for _, manifest := range release.Manifests {
		if manifest.ID.Kind == "PrometheusRule" {
			testbed.Must(t, manifest.Decode(&rules))
		}
	}
	cases, errCases := os.ReadFile("testdata/alerts.yaml")
	runbook, errRunbook := os.ReadFile(filepath.Join(payloadtest.Root(), "docs", "reference", "alerts.md"))
	testbed.Must(t, errors.Join(errCases, errRunbook))
	for _, rest := range strings.Split(string(rules.Spec), `"alert":"`)[1:] {
		name, _, _ := strings.Cut(rest, `"`)
		if !strings.Contains(string(cases), `alertname="`+name+`"`) {
			t.Errorf("%s has no unit test", name)
		}
		if !strings.Contains(string(runbook), "\n## "+name+"\n") {
			t.Errorf("%s has no section in the runbook", name)
		}
	}
	dir := testbed.Folder(t, map[string]string{"rules.yaml": string(rules.Spec), "cases.yaml": string(cases)})
	if output, err := promtool(t, dir, "", "test", "rules", "cases.yaml"); err != nil {
		t.Errorf("promtool: %v\n%s", err, output)
	}
}

func TestMetricsTakeClientCertificatesAndReloadTheServingOne(t *testing.T) {
	cluster := newCluster(t)
	endpoint := cluster.Endpoint()
	dir := t.TempDir()
	certFile := filepath.Join(dir, "crt")
	keyFile := filepath.Join(dir, "key")
	rotate := func(host string) {
		cert, key, err := certutil.GenerateSelfSignedCertKey(host, nil, nil)
		testbed.Must(t, err)
		testbed.Must(t, os.WriteFile(certFile, cert, 0o600))
		testbed.Must(t, os.WriteFile(keyFile, key, 0o600))
	}
	rotate("first")
	withCertificate := withArgs("--serving-cert-file="+certFile, "--serving-key-file="+keyFile)
	cluster.Install(cluster.Release("1.0.0", files{"a.yaml": probe}), endpoint.Use, withCertificate)
	rotate("second")
	endpoint.TLS.VerifyConnection = func(state tls.ConnectionState) error {
		return state.PeerCertificates[0].VerifyHostname("second")
	}

	newCA := func() *crypto.CA {
		config, err := crypto.MakeSelfSignedCAConfig("clients", time.Hour)
		testbed.Must(t, err)
		return &crypto.CA{Config: config, SerialGenerator: &crypto.RandomSerialGenerator{}}
	}
	trusted := newCA()
	bundle, _, err := trusted.Config.GetPEMBytes()
	testbed.Must(t, err)
	const clientCAs = "v1 ConfigMap kube-system/extension-apiserver-authentication"
	cluster.As("test").Apply(doc(clientCAs, fmt.Sprintf("data: {client-ca-file: %q}", bundle)))

	const prometheus = "system:serviceaccount:openshift-monitoring:prometheus-k8s"
	tests := []struct {
		ca   *crypto.CA
		name string
		want int
	}{
		{ca: trusted, name: prometheus, want: http.StatusOK},
		{ca: trusted, name: "someone", want: http.StatusForbidden},
		{ca: newCA(), name: prometheus, want: http.StatusUnauthorized},
	}
	for _, test := range tests {
		issued, err := test.ca.MakeClientCertificateForDuration(&user.DefaultInfo{Name: test.name}, time.Hour)
		testbed.Must(t, err)
		endpoint.TLS.Certificates = []tls.Certificate{
			{Certificate: [][]byte{issued.Certs[0].Raw}, PrivateKey: issued.Key},
		}
		if code, _ := endpoint.Get("/metrics", ""); code != test.want {
			t.Errorf("%s: got %d, want %d", test.name, code, test.want)
		}
	}
}

func TestScrapesInARowShareOneTokenReview(t *testing.T) {
	cluster := newCluster(t)
	endpoint := cluster.Endpoint()
	proxy := cluster.Proxy()
	cluster.Install(cluster.Release("1.0.0", files{"a.yaml": probe}), endpoint.Use, proxy.Use)
	for range 3 {
		if code, _ := endpoint.Get("/metrics", cluster.Config.BearerToken); code != http.StatusOK {
			t.Fatalf("the scrape got %d", code)
		}
	}
	reviews := proxy.Requests(func(r testbed.Request) bool { return strings.HasSuffix(r.Path, "/tokenreviews") })
	if len(reviews) != 1 {
		t.Errorf("there were %d TokenReviews, want 1", len(reviews))
	}
	if code, _ := endpoint.Get("/metrics", "another"); code != http.StatusUnauthorized {
		t.Errorf("another token got %d", code)
	}
}

func TestTransitionsAreAnnouncedAndNotInvented(t *testing.T) {
	cluster := newCluster(t)
	initial := cluster.Release("1.0.0", twoLevels("1.0.0"))
	target := cluster.Release("1.1.0", twoLevels("1.1.0"))
	process := cluster.Install(initial)
	cluster.StandIns.SetBehavior(kinds.ClusterOperators, "storage", standin.Hang)
	cluster.Force(target)
	cluster.AwaitCondition(progressing, "*waiting on storage")
	testbed.Must(t, process.Terminate())
	const record = "v1 ConfigMap openshift-cluster-version/version-timeline"
	_, started, _ := strings.Cut(cluster.Field(record, `{.data.updates\.v1\.json}`), `"operators":`)
	started, _, _ = strings.Cut(started, "}")

	endpoint := cluster.Endpoint()
	process = cluster.Run(target, endpoint.Use)
	cluster.AwaitLog(process, "Applying the release")
	cluster.As("storage").PatchStatus(operatorID("storage"), "versions: [{name: operator, version: 1.1.0}]")
	cluster.AwaitCompleted(target)
	cluster.AwaitEvent(
		`Normal ClusterOperatorVersionChanged: Cluster operator storage changed its version ` +
			`"operator" from 1.0.0 to 1.1.0`,
	)
	cluster.AwaitEvent(
		"Warning ClusterOperatorUpdatedWithoutProgressing: Cluster operator storage went from version 1.0.0 to 1.1.0*",
	)
	endpoint.AwaitMetric(`cluster_operator_version_transitions_total{name="storage",operand="operator"} 1`)
	if strings.Contains(process.Log(), "ClusterOperatorConditionChanged") {
		t.Error("the restart invented a transition")
	}
	testbed.ExpectMatch(
		t,
		cluster.Field(record, `{.data.updates\.v1\.json}`),
		`[{"version":"1.1.0"*"operators":`+started+`,"finished":*{"version":"1.0.0"*`,
	)

	cluster.StandIns.SetBehavior(kinds.ClusterOperators, "storage", standin.Degrade)
	cluster.AwaitEvent(
		"Normal ClusterOperatorConditionChanged: Cluster operator storage changed its condition " +
			"Degraded from False to True (reason StandIn)",
	)
}

func TestSampleOperatorReportsItsUpdate(t *testing.T) {
	cluster := newCluster(t)
	key := types.NamespacedName{Namespace: "sample-platform", Name: "storage-operator"}
	cluster.StandIns.SkipWorkload(key)
	kubelet := cluster.RunDeployment(t.Context(), key, sandbox.Program(testbed.Build(t, "./examples/storage-operator")))
	defer kubelet.Stop()
	initial := cluster.ReleaseFrom(sample("1.0.0"))
	target := cluster.ReleaseFrom(sample("1.1.0"))
	cluster.Install(initial)
	cluster.Await(operatorID("storage"), "{.status.versions[0].version}", "1.0.0")
	cluster.Force(target)
	cluster.AwaitCompleted(target)
	cluster.Expect(
		"storage.k8s.io/v1 StorageClass sample",
		"{.metadata.annotations}",
		`{"sample.example.com/version":"1.1.0"}`,
	)
	cluster.AwaitEvent(`Normal ClusterOperatorVersionChanged: Cluster operator storage *1.0.0 to 1.1.0`)
	cluster.AwaitEvent(
		"* Cluster operator storage changed its condition Progressing from False to True (reason Updating)",
	)
	if cluster.CountEvents("Warning *Cluster operator storage*") > 0 {
		t.Errorf("events: %v", cluster.Events())
	}
}
