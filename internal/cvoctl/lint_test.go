package cvoctl

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

const componentHeader = "apiVersion: cvo.dev/v1alpha1\nkind: Component\n"

func TestLintBlamesASourceOnlyForItsOwnFaults(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	remote := "helm: {chart: web, version: 1.0.0, repository: '" + server.URL + "'}\n"
	tests := []struct {
		name, config, flags string
		// wantFinding is in the report. Otherwise there is none, and wantErr says why.
		wantFinding, wantErr string
	}{
		{name: "a chart is not there", config: "helm: {chart: ./absent}\n", wantFinding: "web/component.yaml:1: error"},
		{name: "a chart cannot be fetched", config: remote, wantErr: "fetching the chart"},
		{name: "a bad version", flags: "--version abc", wantErr: "--version: "},
		{name: "a bad version of Kubernetes", flags: "--kube-version abc", wantErr: "--kube-version: "},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			source := testbed.Folder(t, map[string]string{"web/component.yaml": componentHeader + tt.config})
			output, err := runCommand(t, append([]string{"lint", source}, strings.Fields(tt.flags)...)...)
			expectError(t, err, cmp.Or(tt.wantErr, exitLintErrors.Error()))
			if !strings.Contains(output, tt.wantFinding) {
				t.Errorf("want %q in:\n%s", tt.wantFinding, output)
			}
		})
	}
}

func TestLintSaysWhereAnImageIsNamedByTag(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("1", 64)
	pod := "apiVersion: v1\nkind: Pod\nmetadata: {name: web, namespace: default}\n" +
		"spec: {containers: [{name: a, image: example.com/web:1}, {name: b, image: example.com/pinned" + digest + "}]}\n"
	source := testbed.Folder(t, map[string]string{
		"web/component.yaml": componentHeader + "images: [example.com/helper:1]\n",
		"web/pod.yaml":       pod,
	})

	output, err := runCommand(t, "lint", source)
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	folder := filepath.Join(source, "web")
	for _, want := range []string{
		folder + "/component.yaml: warning [image-tag]\n  the release lists the image example.com/helper:1 by tag",
		folder + "/pod.yaml:1: warning [image-tag]\n  pod \"default/web\" names the image example.com/web:1 by tag",
		"0 errors, 2 warnings",
	} {
		if !strings.Contains(output, want) {
			t.Errorf("want %q in:\n%s", want, output)
		}
	}
}
