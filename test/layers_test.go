// Package test checks rules that hold across the repository.
package test

import (
	"os/exec"
	"strings"
	"testing"
)

const module = "cvo.dev/cluster-version-operator/"

func TestLayering(t *testing.T) {
	for pkg, forbidden := range map[string][]string{
		"pkg/taskgraph":                {"k8s.io/", module},
		"pkg/payload":                  {"k8s.io/client-go/rest", module},
		"internal/plan":                {"k8s.io/client-go/rest"},
		"internal/lint":                {module + "internal/sandbox"},
		"internal/apply":               {module + "pkg/"},
		"cmd/cluster-version-operator": {module + "internal/sandbox", module + "internal/payloadtest", module + "internal/addon", "github.com/operator-framework/"},
		"cmd/addon-operator":           {module + "internal/sandbox"},
		"internal/addon/resolve":       {"k8s.io/client-go/"},
		"cmd/cvoctl":                   {module + "internal/testbed", module + "internal/payloadtest"},
	} {
		deps, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{join .Deps "\n"}}`, module+pkg).Output()
		if err != nil {
			t.Fatalf("listing %s: %v", pkg, err)
		}
		for dep := range strings.Lines(string(deps)) {
			for _, prefix := range forbidden {
				if strings.HasPrefix(dep, prefix) {
					t.Errorf("%s must not depend on %s", pkg, dep)
				}
			}
		}
	}
}
