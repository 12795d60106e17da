package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
	"cvo.dev/cluster-version-operator/internal/sandbox/tools"
)

// chartComponent returns a component.yaml for one of the real charts, in a namespace of the chart's name.
func chartComponent(t *testing.T, name, version string) string {
	const format = "apiVersion: cvo.dev/v1alpha1\nkind: Component\nnamespace: %s\nhelm: {chart: %s}\n"
	return fmt.Sprintf(format, name, payloadtest.Shared(t, "charts/"+name+"/"+version))
}

func TestRealChartsInstallAndUpdateInARehearsal(t *testing.T) {
	t.Parallel()
	source := func(metricsServer, ingress, kyverno string) string {
		return testbed.Folder(t, map[string]string{
			"20-metrics-server/component.yaml": chartComponent(t, "metrics-server", metricsServer),
			"30-ingress-nginx/component.yaml":  chartComponent(t, "ingress-nginx", ingress),
			"30-kyverno/component.yaml":        chartComponent(t, "kyverno", kyverno),
		})
	}
	output, err := rehearse(t, "--delay=0",
		"--from", source("3.12.2", "4.14.5", "3.3.9"),
		"--to", source("3.13.1", "4.15.1", "3.4.6"),
	).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	testbed.ExpectMatch(
		t,
		string(output),
		"*scale-to-zero* is left out*Install 0.1.0 * Completed*Update to 0.1.1 * Completed*",
	)
}

func TestARealChartIsTakenOverFromHelmWithNoChangeToItsPods(t *testing.T) {
	cluster := newCluster(t)
	const controller = "apps/v1 Deployment ingress-nginx/ingress-nginx-controller"
	helm := func(args ...string) (string, error) {
		output, err := cluster.Command(tools.Helm, append(args, "--namespace=ingress-nginx")...).CombinedOutput()
		return string(output), err
	}
	if output, err := helm(
		"install",
		"ingress-nginx",
		payloadtest.Shared(t, "charts/ingress-nginx/4.15.1"),
		"--create-namespace",
	); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	before := cluster.Field(controller, uid+"{.spec}")
	source := map[string]string{"ingress-nginx/component.yaml": chartComponent(t, "ingress-nginx", "4.15.1")}
	cvoctl := func(args ...string) string {
		output, _ := tryCvoctl(t, nil, append(args, "--kubeconfig", cluster.Kubeconfig)...)
		return output
	}
	diff := cvoctl("diff", testbed.Folder(t, source))
	testbed.ExpectMatch(
		t,
		diff,
		"RUN LEVEL *Note: The Helm release ingress-nginx/ingress-nginx has 11 objects of this release*",
	)
	testbed.ExpectMatch(t, diff, "*Note: This release is not published*")
	if containsAny(diff, "to run", "spec.template") {
		t.Errorf("diff foresees a hook or a restart:\n%s", diff)
	}
	testbed.ExpectMatch(t, cvoctl("retire-helm", "--yes"), "error: the release has not completed*")

	// This operator is not the one in the release, so it must not wait to be replaced.
	cluster.Install(cluster.ReleaseFrom(buildPayload(t, "1.0.0", source)), withArgs("--standalone"))
	cluster.Expect(controller, uid+"{.spec}", before)
	if count := cluster.CountEvents("*HookSucceeded*"); count > 0 {
		t.Errorf("%d hooks have run", count)
	}

	testbed.ExpectMatch(t, cvoctl("retire-helm"), "retire * the release has 11 of its 11 objects*nothing was retired*")
	testbed.ExpectMatch(t, cvoctl("retire-helm", "--yes"), "*Helm no longer knows ingress-nginx/ingress-nginx")
	output, _ := helm("uninstall", "ingress-nginx")
	testbed.ExpectMatch(t, output, "*not found*")
	cluster.Expect(controller, uid+"{.spec}", before)
	testbed.ExpectMatch(t, cvoctl("retire-helm"), "Helm has no record of any object of the release")

	// This is the way back that the manual gives.
	cluster.OC(
		"-n",
		"ingress-nginx",
		"label",
		"secrets",
		"-l",
		"owner=helm-retired,name=ingress-nginx",
		"--overwrite",
		"owner=helm",
	)
	output, _ = helm("status", "ingress-nginx")
	testbed.ExpectMatch(t, output, "*STATUS: deployed*")
}

func TestGrafanaIsTakenOverWithItsPasswordAndRestartsOnlyForNewConfiguration(t *testing.T) {
	cluster := newCluster(t)
	const (
		workload = "apps/v1 Deployment grafana/grafana"
		secret   = "v1 Secret grafana/grafana"
		template = "{.spec.template}"
		password = "{.data.admin-password}"
	)
	install := cluster.Command(tools.Helm, "install", "grafana", payloadtest.Shared(t, "charts/grafana/10.5.15"),
		"--namespace=grafana", "--create-namespace")
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	pods, helmsPassword := cluster.Field(workload, template), cluster.Field(secret, password)
	release := func(version, user string) testbed.Release {
		const patches = "patches: [{target: {kind: Secret}, patch: " +
			"{metadata: {annotations: {cvo.dev/generate: admin-password}}, data: {admin-user: %s}}}]"
		component := chartComponent(t, "grafana", "10.5.15") + fmt.Sprintf(patches, user)
		return cluster.ReleaseFrom(buildPayload(t, version, map[string]string{"grafana/component.yaml": component}))
	}
	cluster.Install(release("1.0.0", "YWRtaW4="), withArgs("--standalone"))
	for _, step := range []struct {
		release  testbed.Release
		restarts bool
	}{{release: release("1.0.1", "YWRtaW4=")}, {release: release("1.0.2", "cm9vdA=="), restarts: true}} {
		cluster.Force(step.release)
		cluster.AwaitCompleted(step.release)
		cluster.Expect(secret, password, helmsPassword)
		if restarts := cluster.Field(workload, template) != pods; restarts != step.restarts {
			t.Errorf("by %s, the pods have been restarted: %t", step.release.Version, restarts)
		}
	}
}

func TestTheClusterScopedKindsAreThoseOfARealServer(t *testing.T) {
	t.Parallel()
	client, err := discovery.NewDiscoveryClientForConfig(testbed.Start(t, sandbox.Options{}).Config)
	testbed.Must(t, err)
	lists, err := client.ServerPreferredResources()
	testbed.Must(t, err)
	for _, list := range lists {
		for _, resource := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind).GroupKind()
			if kinds.IsClusterScoped(kind) == resource.Namespaced {
				t.Errorf("%s is namespaced: %t", kind, resource.Namespaced)
			}
		}
	}
}

func TestASourceThatTheReleasedCommitBuildsGivesTheSameFiles(t *testing.T) {
	t.Parallel()
	plain := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {a: v0.0.1-snapshot, b: '${image:web}'}\n"
	source := testbed.Folder(t, map[string]string{
		"README.md":                  "notes",
		"5-early/Upper.YAML":         plainConfigMap,
		"5-early/empty.yaml":         "# Nothing yet.\n",
		"app/0000_70_late_a.yaml":    fmt.Sprintf(plain, "twice"),
		"app/twice.yml":              fmt.Sprintf(plain, "twice"),
		"app/component.yaml":         fmt.Sprintf(plain, "component"),
		"app/kustomization.yaml":     doc("kustomize.toolkit.fluxcd.io/v1 Kustomization flux/a", ""),
		"app/secret.json":            `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"a": "YQ=="}}`,
		"release-manifests/job.yaml": job("migrate", "1") + configMap("old", "", tombstone),
	})
	flags := []string{
		"--version=1.2.3",
		"--image=web=images.invalid/web:1",
		"--operator-binary",
		testbed.ReleasedOperator(t),
	}
	extracted := func(program string) string {
		layout, dir := t.TempDir(), t.TempDir()
		args := append([]string{"release", "build", source, "--to-layout", layout}, flags...)
		if output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		runCvoctl(t, "release", "extract", layout, "--to", dir)
		return filepath.Join(dir, "release-manifests")
	}
	args := []string{
		"-r",
		"--exclude=release-metadata",
		// The released commit lists only the images that are named with --image.
		"--exclude=image-references",
		extracted(testbed.ReleasedCvoctl(t)),
		extracted(testbed.Self(t)),
	}
	if output, err := exec.CommandContext(t.Context(), "diff", args...).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
