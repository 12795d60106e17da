package source_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
	"cvo.dev/cluster-version-operator/internal/sandbox/tools"
)

// publisher publishes the chart web 1.0.0 with the real helm, to a registry and to an HTTP repository. Both are on one
// server, which wants a login.
type publisher struct {
	t      *testing.T
	helm   string
	dir    string
	server *httptest.Server
}

func newPublisher(t *testing.T) *publisher {
	p := &publisher{t: t, helm: testbed.Tool(t, tools.Helm), dir: t.TempDir()}
	for _, variable := range []string{"XDG_CACHE_HOME", "HELM_CONFIG_HOME", "DOCKER_CONFIG"} {
		t.Setenv(variable, t.TempDir())
	}
	mux := http.NewServeMux()
	mux.Handle("/v2/", registry.New(registry.Logger(log.New(t.Output(), "", 0))))
	mux.Handle("/repo/", http.StripPrefix("/repo/", http.FileServer(http.Dir(p.dir))))
	p.server = testbed.StoppableServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	runTool(t, p.helm, "registry", "login", p.host(), "--plain-http", "--username=me", "--password=hunter2")
	p.publish("first")
	runTool(t, p.helm, "repo", "add", "own", p.server.URL+"/repo", "--username=me", "--password=hunter2")
	return p
}

func (p *publisher) host() string { return strings.TrimPrefix(p.server.URL, "http://") }

func (p *publisher) archive() string { return filepath.Join(p.dir, "web-1.0.0.tgz") }

func (p *publisher) publish(value string) {
	chart := testbed.Folder(p.t, files{"Chart.yaml": chartYAML("web"), "templates/a.yaml": configMap("a", value)})
	runTool(p.t, p.helm, "package", chart, "--destination", p.dir)
	runTool(p.t, p.helm, "repo", "index", p.dir)
	runTool(p.t, p.helm, "push", p.archive(), "oci://"+p.host()+"/charts", "--plain-http")
}

func (p *publisher) source(helm string) string {
	helm = strings.NewReplacer("HOST", p.host(), "ARCHIVE", p.archive()).Replace(helm)
	return testbed.Folder(p.t, files{"web/component.yaml": componentHeader + "helm: " + helm})
}

func TestARemoteChartIsPinnedAndThenNeedsNoNetwork(t *testing.T) {
	for name, helm := range map[string]string{
		"a registry":   `{chart: "oci://HOST/charts/web", version: 1.0.0}`,
		"a repository": `{chart: web, repository: "http://HOST/repo/", version: 1.0.0}`,
	} {
		t.Run(name, func(t *testing.T) {
			p := newPublisher(t)
			dir := p.source(helm)
			release, err := tryRead(t, dir)
			testbed.Must(t, err)
			testbed.ExpectMatch(t, objectsOf(release)[0].Place(), "*/web/component.yaml#web/templates/a.yaml")
			testbed.Must(t, release.NewLock.Write(dir))

			// On another machine, a chart that has been replaced is refused.
			p.publish("second")
			cache := os.Getenv("XDG_CACHE_HOME")
			t.Setenv("XDG_CACHE_HOME", t.TempDir())
			_, err = tryRead(t, dir)
			testbed.ExpectMatch(
				t,
				fmt.Sprint(err),
				"*/web/component.yaml: the chart * but charts.lock pins it to sha256:*",
			)

			p.server.Close()
			t.Setenv("XDG_CACHE_HOME", cache)
			release, err = tryRead(t, dir)
			testbed.Must(t, err)
			testbed.ExpectMatch(t, fieldOf(t, release, "a", "data", "value"), "first")
			if release.NewLock != nil {
				t.Errorf("the lock would become %v", release.NewLock)
			}

			// What is in the cache is checked too.
			cached, _ := filepath.Glob(filepath.Join(cache, "cvoctl", "charts", "*"))
			testbed.Must(t, os.Rename(p.archive(), cached[0]))
			_, err = tryRead(t, dir)
			testbed.ExpectMatch(t, fmt.Sprint(err), "*/web/component.yaml: fetching the chart *connection refused*")
		})
	}
}

func TestAnArchiveIsAChartAndWhatIsNotPublishedIsNamed(t *testing.T) {
	p := newPublisher(t)
	release, err := tryRead(t, p.source("{chart: ARCHIVE}"))
	testbed.Must(t, err)
	expectObjects(t, release, "ConfigMap default/a")

	for helm, want := range map[string]string{
		`{chart: web, repository: "http://HOST/repo", version: 2.0.0}`: "*no such version; its latest are 1.0.0",
		`{chart: db, repository: "http://HOST/repo", version: 1.0.0}`:  "*has no chart of that name",
		`{chart: web, repository: "http://HOST/else", version: 1.0.0}`: "*/else/index.yaml: 401 Unauthorized",
		`{chart: "oci://HOST/charts/web:2.0.0"}`:                       "*MANIFEST_UNKNOWN*",
	} {
		_, err := tryRead(t, p.source(helm))
		testbed.ExpectMatch(t, fmt.Sprint(err), "*/web/component.yaml: fetching the chart "+want)
	}
}
