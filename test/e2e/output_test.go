package e2e

import (
	"debug/elf"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/operator-framework/api/crds"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"cvo.dev/cluster-version-operator/internal/cvoctl"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

// commandsWithOutput returns the commands below parent that have --output, each without the name of the program.
func commandsWithOutput(parent *cobra.Command) []string {
	var paths []string
	for _, child := range parent.Commands() {
		if child.Flags().Lookup("output") != nil {
			paths = append(paths, strings.TrimPrefix(child.CommandPath(), "cvoctl "))
		}
		paths = append(paths, commandsWithOutput(child)...)
	}
	return paths
}

func TestEveryCommandThatPrintsJSONPrintsYAML(t *testing.T) {
	cluster := newCluster(t)
	initial := signed(cluster, "1.0.0")
	target := signed(cluster, "1.0.1")
	subscribe(cluster, chainOf(initial, target))
	cluster.Install(initial)
	empty := testbed.Start(t, sandbox.Options{})
	built := cluster.Registry() + "/platform:1.0.0"
	operatorBinary := tinyOperator(t, elf.EM_X86_64)
	catalog, err := cluster.PublishCatalog(t.Context(), "catalog", fstest.MapFS{"empty.yaml": {}})
	testbed.Must(t, err)
	testbed.Must(t, cluster.CreateCRD(t.Context(), crds.Subscription()))
	testbed.Must(t, cluster.CreateCRD(t.Context(), crds.ClusterServiceVersion()))

	// Each step builds on those before it. field is one that the first document must have.
	steps := []struct{ command, args, field string }{
		{command: "version", field: "goVersion"},
		{command: "release init", args: "platform", field: "files"},
		{command: "release generate-key", field: "public"},
		{command: "lint", args: "platform", field: "findings"},
		{command: "graph", args: "platform", field: "stages"},
		{command: "render", args: "platform", field: "kind"},
		{
			command: "release build",
			args:    "platform --version 1.0.0 --operator-binary " + operatorBinary + " --to " + built,
			field:   "image",
		},
		{command: "release sign", args: built + " --key cosign.key", field: "image"},
		{command: "release verify", args: built + " --public-key cosign.pub", field: "image"},
		{command: "release publish", args: built + " --channel stable", field: "version"},
		{command: "release withdraw", args: built + " --reason broken --url https://example.com", field: "version"},
		{command: "release info", args: built, field: "version"},
		{command: "release extract", args: built + " --to extracted", field: "dir"},
		{command: "release export", args: built + " --to archive.tar", field: "version"},
		{command: "release import", args: "archive.tar --to " + cluster.Registry() + "/mirror", field: "image"},
		{
			command: "rehearse",
			args:    "--delay 0s --from " + initial.Dir + " --to " + target.Dir + " --hang storage --rollback",
			field:   "phases",
		},
		{
			command: "install",
			args:    "--timeout 0 --release " + built + " --kubeconfig " + empty.Kubeconfig,
			field:   "state",
		},
		{
			command: "addon include",
			args:    "platform --operator-binary " + operatorBinary + " --to " + built + "-addons",
			field:   "dir",
		},
		{command: "addon search", args: "--catalog " + catalog, field: "packages"},
		{command: "addon list", field: "addons"},
		{command: "status", field: "clusterID"},
		{command: "diff", args: initial.Image, field: "objects"},
		{command: "channel", field: "upstream"},
		{command: "update", field: "updates"},
		{command: "update", args: "--to 1.0.1 --yes --wait", field: "outcome"},
		{command: "rollback", args: "--yes --wait", field: "outcome"},
		{command: "history", field: "history"},
		{command: "policy", args: "--automatic Never", field: "updates"},
		{command: "settings show", field: "generation"},
		{command: "settings set", args: "--revert --yes", field: "changes"},
		{command: "pause", field: "paused"},
		{command: "resume", field: "paused"},
		{command: "prune", args: "on", field: "prune"},
		{command: "retire-helm", args: "--yes", field: "retire"},
		{command: "uninstall", args: "--yes --kubeconfig " + empty.Kubeconfig, field: "delete"},
	}
	untested := commandsWithOutput(cvoctl.New())
	dir := t.TempDir()
	for _, step := range steps {
		untested = slices.DeleteFunc(untested, func(path string) bool { return path == step.command })
		cmd := exec.CommandContext(
			t.Context(),
			testbed.Self(t),
			strings.Fields(step.command+" "+step.args+" -o yaml")...)
		cmd.Dir = dir
		cmd.Env = append(cmd.Environ(), "GORACE=atexit_sleep_ms=0", "KUBECONFIG="+cluster.Kubeconfig)
		var stderr strings.Builder
		cmd.Stderr = &stderr
		output, err := cmd.Output()
		var document map[string]any
		decodeErr := yaml.UnmarshalStrict(output, &document)
		_, hasField := document[step.field]
		if err != nil || decodeErr != nil || !hasField || !strings.HasPrefix(string(output), "---\n") {
			t.Errorf(
				"cvoctl %s has no field %s (%v, %v):\n%s\n%s",
				step.command,
				step.field,
				err,
				decodeErr,
				output,
				&stderr,
			)
		}
	}
	if len(untested) > 0 {
		t.Errorf("these commands have no step here: %q", untested)
	}
}

func TestAnAnswerThatBreaksOffGivesOneErrorAndNoLog(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, "{")
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	testbed.Must(t, sandbox.WriteKubeconfig(kubeconfig, &rest.Config{Host: server.URL}))

	output, _ := tryCvoctl(t, nil, "policy", "--kubeconfig", kubeconfig)
	if !strings.HasPrefix(output, "error: ") || strings.Contains(output, "\n") {
		t.Errorf("got:\n%s", output)
	}
}
