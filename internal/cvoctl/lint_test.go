package cvoctl

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestLintSaysWhereAnImageIsNamedByTag(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("1", 64)
	pod := "apiVersion: v1\nkind: Pod\nmetadata: {name: web, namespace: default}\n" +
		"spec: {containers: [{name: a, image: example.com/web:1}, {name: b, image: example.com/pinned" + digest + "}]}\n"
	const component = "apiVersion: cvo.dev/v1alpha1\nkind: Component\nimages: [example.com/helper:1]\n"
	source := t.TempDir()
	err := os.CopyFS(source, fstest.MapFS{
		"web/component.yaml": {Data: []byte(component)},
		"web/pod.yaml":       {Data: []byte(pod)},
	})
	if err != nil {
		t.Fatal(err)
	}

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
