//go:build node

package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

func TestAReleaseCanBringThePodNetworkThatItsEarlyJobNeeds(t *testing.T) {
	configFile := os.Getenv("NODE_CNI_CONFIG")
	if configFile == "" {
		t.Skip("this test takes away the pod network, which it can do only on the node of make test-node")
	}
	c := newCluster(t)
	config, err := os.ReadFile(configFile)
	testbed.Must(t, err)
	network := fmt.Sprintf(`spec:
  selector: {matchLabels: {app: network}}
  template:
    metadata: {labels: {app: network}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      volumes: [{name: config, hostPath: {path: %[1]s}}]
      containers:
      - name: main
        image: "${image:app}"
        args: [-write=%[2]s]
        env: [{name: CONTENT, value: %[3]q}]
        volumeMounts: [{name: config, mountPath: %[1]s}]`, filepath.Dir(configFile), configFile, config)
	const job = `spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "${image:app}", args: [-exit=0]}]`
	release := func(version string) testbed.Release {
		return c.release(version, map[string]string{
			"05-early/job.yaml":       doc(inShop("batch/v1 Job", "early"), job),
			"70-network/network.yaml": doc(inShop("apps/v1 DaemonSet", "network"), network),
			"80-web/web.yaml":         workload("Deployment", "web", "", "-listen-after=0s") + marker,
		})
	}
	initial := release("1.0.0")
	target := release("1.1.0")
	testbed.Must(t, os.Remove(configFile))
	t.Cleanup(func() { testbed.Must(t, os.WriteFile(configFile, config, 0o644)) })
	c.Await("v1 Node node", `{.spec.taints[0].key}`, "node.kubernetes.io/not-ready")

	c.install(initial, "--host-network")
	c.Expect(inShop("apps/v1 Deployment", "web"), "{.status.availableReplicas}", "1")
	c.Await(inShop("batch/v1 Job", "early"), "{.status.succeeded}", "1")
	// The operator has found its Deployment as it wants it.
	c.Expect(ownDeployment, `{.metadata.annotations.deployment\.kubernetes\.io/revision}`, "1")

	c.request(target)
	c.AwaitCompleted(target)
	c.expectMarker("1.1.0")
	testbed.ExpectMatch(t, c.operatorPods(".spec.containers[0].image"), target.Image)
	testbed.ExpectMatch(t, c.operatorPods(".spec.hostNetwork"), "true")
	testbed.ExpectMatch(t, c.operatorPods(".spec.priorityClassName"), install.OperatorName)
	c.Eventually(func() error {
		const services = "/api/v1/namespaces/" + install.Namespace + "/services/"
		const service = services + "https:" + install.OperatorName + ":metrics"
		if output, err := c.try("kubectl", "get", "--raw", service+"/proxy/readyz"); err != nil {
			return fmt.Errorf("the new pod has not taken over the port: %w: %s", err, output)
		}
		return nil
	})
}

func TestAStandaloneOperatorOutlastsTheReleasesThatItApplies(t *testing.T) {
	c := newCluster(t)
	release := func(version string) testbed.Release {
		return c.release(version, map[string]string{"50-app/marker.yaml": marker})
	}
	operator := release("9.0.0")
	initial := release("1.0.0")
	target := release("1.1.0")

	output, err := c.try(program("cvoctl"), "install", "--release", initial.Image, "--timeout=12s",
		"--standalone", "--operator-image", c.registry+"/mistyped:1")
	testbed.ExpectMatch(t, output, "*Waiting for the operator's pod to start: pod *cannot pull the image */mistyped:1*")
	if err == nil {
		t.Error("the install of an operator that cannot start has succeeded")
	}

	c.install(initial, "--standalone", "--operator-image", operator.Image)
	c.expectMarker("1.0.0")
	pod := c.operatorPods(".metadata.name")
	c.request(target)
	c.AwaitCompleted(target)
	c.expectMarker("1.1.0")
	c.ExpectHistory("1.1.0 Completed", "1.0.0 Completed")
	testbed.ExpectMatch(t, c.operatorPods(".metadata.name"), pod)

	// Another image updates the operator itself, which goes on with the cluster's release.
	c.install(initial, "--standalone", "--operator-image", target.Image)
	c.Delete(inShop("v1 ConfigMap", "marker"))
	c.Await(inShop("v1 ConfigMap", "marker"), "{.data.value}", "1.1.0")
	testbed.ExpectMatch(t, c.operatorPods(".spec.containers[0].image"), "*"+target.Image+"*")
}

func TestAnOperatorIsInstalledStraightAfterAnUninstallAndThenMadeStandalone(t *testing.T) {
	c := newCluster(t)
	source := map[string]string{"50-app/marker.yaml": marker}
	initial := c.release("1.0.0", source)
	c.install(initial)
	// The source of the running release has neither its architecture nor its key, and yet changes nothing.
	if diff := c.cvoctl("diff", testbed.Folder(t, source)); strings.Contains(diff, install.VerificationName) {
		t.Errorf("the keys are a leftover:\n%s", diff)
	}

	if output, err := c.try(program("cvoctl"), "uninstall", "--yes"); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	output, err := c.try(program("cvoctl"), "install", "--release", initial.Image)
	testbed.ExpectMatch(t, output, "*Waiting for namespaces/"+install.Namespace+", which is being deleted*")
	testbed.Must(t, err)

	standalone := []string{"--standalone", "--operator-image", initial.Image}
	output, _ = c.try(program("cvoctl"), append([]string{"install", "--release", initial.Image}, standalone...)...)
	testbed.ExpectMatch(t, output, "*error: the cluster's operator would put its own Deployment back*")

	const unmanaged = "spec: {overrides: [{group: apps, kind: Deployment, namespace: %s, name: %s, unmanaged: true}]}"
	c.As("admin").Patch(testbed.ClusterVersion, fmt.Sprintf(unmanaged, install.Namespace, install.OperatorName))
	c.install(initial, standalone...)
	// The release's own operator has gone, or it would put its Deployment back once the override is removed.
	testbed.ExpectMatch(t, c.operatorPods(".spec.serviceAccountName"), install.StandaloneName)
	c.As("admin").Patch(testbed.ClusterVersion, "spec: {overrides: null}")
	c.Delete(inShop("v1 ConfigMap", "marker"))
	c.Await(inShop("v1 ConfigMap", "marker"), "{.data.value}", "1.0.0")
	c.Expect(ownDeployment, "{.spec.template.spec.serviceAccountName}", install.StandaloneName)
}
