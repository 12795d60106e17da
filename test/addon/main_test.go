// Package addon tests the add-on operator against a real API server, garbage collector, registry and oc.
package addon

import (
	"flag"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/operator-framework/api/crds"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"cvo.dev/cluster-version-operator/internal/addon"
	"cvo.dev/cluster-version-operator/internal/cvoctl"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/standin"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
	"cvo.dev/cluster-version-operator/internal/sandbox/tools"
)

var released = flag.Bool(
	"released",
	false,
	"Test the add-on operator of the released commit, to see what that gets wrong.",
)

func TestMain(m *testing.M) { testbed.Main(m, cvoctl.Main) }

// These JSONPath templates select fields of an object.
const (
	phase           = "{.status.phase}"
	phaseAndReason  = "{.status.phase} {.status.reason}"
	uid             = "{.metadata.uid}"
	image           = "{.spec.template.spec.containers[*].image}"
	connectionState = "{.status.connectionState.lastObservedState}"
)

func csvID(name string) string     { return "operators.coreos.com/v1alpha1 ClusterServiceVersion " + name }
func subID(name string) string     { return "operators.coreos.com/v1alpha1 Subscription " + name }
func catalogID(name string) string { return "operators.coreos.com/v1alpha1 CatalogSource " + name }
func groupID(name string) string   { return "operators.coreos.com/v1 OperatorGroup " + name }
func deployID(name string) string  { return "apps/v1 Deployment " + name }
func crdID(name string) string     { return "apiextensions.k8s.io/v1 CustomResourceDefinition " + name }

// condition returns a JSONPath template that gives a condition as "<status> <reason>: <message>".
func condition(name string) string {
	return fmt.Sprintf(`{range .status.conditions[?(@.type==%q)]}{.status} {.reason}: {.message}{end}`, name)
}

// object returns a manifest, given its ID and the fields after metadata.
func object(id, body string) string {
	words := strings.Fields(id)
	namespace, name := path.Split(words[2])
	metadata := fmt.Sprintf("{name: %q, namespace: %q}", name, strings.TrimSuffix(namespace, "/"))
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: %s\n%s\n", words[0], words[1], metadata, body)
}

// addonCluster has OLM's CRDs, the global catalog namespace "olm", stand-ins and the add-on operator. It has nothing
// of OpenShift.
type addonCluster struct {
	testbed.Bed
	admin    testbed.Writer
	standIns *standin.StandIns
	endpoint testbed.Endpoint
	process  *sandbox.Process
	// command starts the operator, and kubeconfig is the one that it gets.
	command    []string
	kubeconfig string
}

func newCluster(t *testing.T) *addonCluster {
	t.Helper()
	cluster := newIdleCluster(t)
	cluster.start()
	return cluster
}

// newProxiedCluster returns a cluster whose operator reaches the API server through a proxy.
func newProxiedCluster(t *testing.T) (*addonCluster, *testbed.Proxy) {
	t.Helper()
	cluster := newIdleCluster(t)
	proxy := cluster.Proxy()
	var operator sandbox.Operator
	proxy.Use(&operator)
	cluster.kubeconfig = operator.Kubeconfig
	cluster.start()
	return cluster, proxy
}

// newIdleCluster returns a cluster whose operator has yet to be started.
func newIdleCluster(t *testing.T) *addonCluster {
	t.Helper()
	t.Parallel()
	cluster := &addonCluster{Bed: testbed.Start(t, sandbox.Options{Controllers: true})}
	definitions := []*apiextensionsv1.CustomResourceDefinition{
		crds.CatalogSource(),
		crds.Subscription(),
		crds.InstallPlan(),
		crds.ClusterServiceVersion(),
		crds.OperatorGroup(),
		crds.OperatorCondition(),
		crds.OLMConfig(),
	}
	for _, crd := range definitions {
		testbed.Must(t, cluster.CreateCRD(t.Context(), crd))
	}
	var err error
	cluster.standIns, err = standin.Start(t.Context(), cluster.Config, 0)
	testbed.Must(t, err)
	t.Cleanup(cluster.standIns.Stop)
	cluster.admin = cluster.As("admin")
	cluster.endpoint = cluster.Endpoint()
	cluster.admin.Create(object("v1 Namespace olm", ""))
	cluster.kubeconfig = cluster.Kubeconfig
	cluster.command = []string{testbed.Self(t), addon.Name}
	if *released {
		cluster.command = []string{testbed.ReleasedAddonOperator(t)}
	}
	return cluster
}

func (c *addonCluster) start() {
	c.T.Helper()
	process, err := c.Spawn(
		addon.Name,
		slices.Concat(c.command, []string{"--kubeconfig", c.kubeconfig, "--listen", c.endpoint.Address}),
		[]string{"RELEASE_VERSION=4.9.3", "GORACE=atexit_sleep_ms=0"},
	)
	testbed.Must(c.T, err)
	c.process = process
	c.Monitor(process)
	// Monitor finds a panic that ends the process. This also finds one that was recovered and logged.
	c.T.Cleanup(func() {
		if log := process.Log(); strings.Contains(log, "panic") {
			c.T.Errorf("the operator's log tells of a panic:\n%s", log)
		}
	})
}

func (c *addonCluster) restart() {
	c.T.Helper()
	// A process that is still starting has no handler for the signal yet.
	c.AwaitLog(c.process, "lease")
	testbed.Must(c.T, c.process.Terminate())
	c.start()
}

// awaitMatch waits until an object exists, and the output of a JSONPath template matches a glob.
func (c *addonCluster) awaitMatch(id, template, glob string) {
	c.T.Helper()
	c.Eventually(func() error {
		if c.Get(id) == nil {
			return fmt.Errorf("%s does not exist", id)
		}
		if got := c.Field(id, template); !testbed.Matches(got, glob) {
			messages := c.Field(id, "{.status.message} {.status.conditions[*].message}")
			return fmt.Errorf("%s: %s is %q, want %q\n%s", id, template, got, glob, messages)
		}
		return nil
	})
}

func (c *addonCluster) awaitGone(ids ...string) {
	c.T.Helper()
	for _, id := range ids {
		c.Eventually(func() error {
			if c.Get(id) != nil {
				return fmt.Errorf("%s still exists", id)
			}
			return nil
		})
	}
}

// awaitEvent waits for an Event of a reason in the namespace "ns", whose message matches a glob.
func (c *addonCluster) awaitEvent(reason, glob string) {
	c.T.Helper()
	const messages = "jsonpath={.items[*].message}"
	c.awaitOC("*"+glob+"*", "get", "events", "-n", "ns", "--field-selector", "reason="+reason, "-o", messages)
}

// awaitOC waits until the output of oc matches a glob.
func (c *addonCluster) awaitOC(glob string, args ...string) {
	c.T.Helper()
	c.Eventually(func() error {
		// oc auth can-i answers "no" with exit code 1, so only the output counts.
		got, _ := c.Command(tools.OC, args...).Output()
		if !testbed.Matches(strings.TrimSpace(string(got)), glob) {
			return fmt.Errorf("oc %s prints %q, want %q", args, got, glob)
		}
		return nil
	})
}

// createTenant creates a namespace with an OperatorGroup for just itself.
func (c *addonCluster) createTenant(name string) {
	c.T.Helper()
	c.createTenantWith(name, "targetNamespaces: ["+name+"]")
}

// createTenantWith creates a namespace with an OperatorGroup named "group", which has the given fields in its spec.
func (c *addonCluster) createTenantWith(name, groupSpec string) {
	c.T.Helper()
	c.admin.Create(object("v1 Namespace "+name, ""))
	c.admin.Create(object(groupID(name+"/group"), "spec: {"+groupSpec+"}"))
}

// pushCatalog publishes a catalog of one file, and returns its tag.
func (c *addonCluster) pushCatalog(repository, text string) string {
	c.T.Helper()
	tag, err := c.PublishCatalog(c.T.Context(), repository, fstest.MapFS{"all/catalog.yaml": {Data: []byte(text)}})
	testbed.Must(c.T, err)
	return tag
}

// offer publishes new content for the global catalog "main", and creates its CatalogSource if need be.
func (c *addonCluster) offer(text ...string) {
	c.T.Helper()
	tag := c.pushCatalog("main", strings.Join(text, ""))
	spec := "spec: {" + polled(tag, "500ms") + ", displayName: Main, publisher: Tests}"
	c.admin.Apply(object(catalogID("olm/main"), spec))
}

// subscribe creates a Subscription to the catalog "main". key is "<namespace>/<package>", and spec has further fields.
func (c *addonCluster) subscribe(key string, spec ...string) {
	c.T.Helper()
	_, pkg, _ := strings.Cut(key, "/")
	spec = append(spec, "source: main, sourceNamespace: olm, name: "+pkg)
	c.admin.Create(object(subID(key), "spec: {"+strings.Join(spec, ", ")+"}"))
}

// planFor waits until a Subscription has an InstallPlan for a ClusterServiceVersion, and returns the plan's ID.
func (c *addonCluster) planFor(key, csv string) string {
	c.T.Helper()
	c.awaitMatch(subID(key), "{.status.currentCSV} {.status.installPlanRef.name}", csv+" install-*")
	namespace, _, _ := strings.Cut(key, "/")
	name := c.Field(subID(key), "{.status.installPlanRef.name}")
	return "operators.coreos.com/v1alpha1 InstallPlan " + namespace + "/" + name
}

// approve waits for the InstallPlan that planFor finds, approves it, and returns its ID.
func (c *addonCluster) approve(key, csv string) string {
	c.T.Helper()
	plan := c.planFor(key, csv)
	c.Await(plan, phase, "RequiresApproval")
	c.admin.Patch(plan, "spec: {approved: true}")
	return plan
}

func (c *addonCluster) awaitSucceeded(key string) {
	c.T.Helper()
	c.awaitMatch(csvID(key), phaseAndReason, "Succeeded InstallSucceeded")
}
