package builder_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	configv1 "github.com/openshift/api/config/v1"

	"cvo.dev/cluster-version-operator/internal/release/builder"
	"cvo.dev/cluster-version-operator/internal/release/signer"
	"cvo.dev/cluster-version-operator/internal/release/updategraph"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// newRelease returns a release whose digest is, for brevity, its version.
func newRelease(version string, previous ...string) *payload.Release {
	return &payload.Release{
		Release:  configv1.Release{Version: version, Image: "release.invalid/r@sha256:" + version},
		Previous: previous,
	}
}

func publish(t *testing.T, dir string, release *payload.Release, key *signer.Key, channel string) {
	t.Helper()
	if err := builder.Publish(dir, release, key, channel); err != nil {
		t.Fatal(err)
	}
}

// readFiles returns every file below dir.
func readFiles(t *testing.T, dir string) files {
	t.Helper()
	found := files{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		found[name] = string(must(os.ReadFile(filepath.Join(dir, name))))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// describeGraph returns each node as version(channels), and then each edge as from>to.
func describeGraph(t *testing.T, dir string) string {
	t.Helper()
	var graph updategraph.Graph
	if err := json.Unmarshal([]byte(readFiles(t, dir)[builder.GraphFile]), &graph); err != nil {
		t.Fatal(err)
	}
	var words []string
	for _, node := range graph.Nodes {
		channels := node.Metadata["io.openshift.upgrades.graph.release.channels"]
		words = append(words, fmt.Sprintf("%s(%s)", node.Version, channels))
	}
	for _, edge := range graph.Edges {
		words = append(words, graph.Nodes[edge[0]].Version+">"+graph.Nodes[edge[1]].Version)
	}
	return strings.Join(words, " ")
}

func TestTheFirstReleaseCreatesTheStore(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	publish(t, dir, newRelease("1.0.0"), releaseKey(), "stable")

	store := readFiles(t, dir)
	const wantGraph = `{
  "nodes": [
    {
      "version": "1.0.0",
      "payload": "release.invalid/r@sha256:1.0.0",
      "metadata": {
        "io.openshift.upgrades.graph.release.channels": "stable"
      }
    }
  ],
  "edges": [],
  "cvo.dev/allChannels": true
}
`
	if store["graph"] != wantGraph {
		t.Errorf("got the graph %s, want %s", store["graph"], wantGraph)
	}
	if len(store) != 2 ||
		!releaseKey().HasSigned(newRelease("1.0.0").Image, []byte(store["sha256=1.0.0/signature-1"])) {
		t.Errorf("got the files %v, want the graph and one signature by the key", slices.Sorted(maps.Keys(store)))
	}
}

func TestTheGraphGrowsWithEachRelease(t *testing.T) {
	mirrored := newRelease("1.0.0")
	mirrored.Image = "mirror.invalid/r@sha256:1.0.0"
	tests := []struct {
		name string
		// releases are published to channel, after 1.0.0 has been published to stable.
		releases []*payload.Release
		channel  string
		want     string
	}{
		{
			name:     "an edge from each previous version",
			releases: []*payload.Release{newRelease("1.1.0", "1.0.0"), newRelease("1.2.0", "1.0.0", "1.1.0")},
			channel:  "stable",
			want:     "1.0.0(stable) 1.1.0(stable) 1.2.0(stable) 1.0.0>1.1.0 1.0.0>1.2.0 1.1.0>1.2.0",
		},
		{
			name:     "no edge from a version that is not published",
			releases: []*payload.Release{newRelease("1.1.0", "0.9.0")},
			channel:  "fast",
			want:     "1.0.0(stable) 1.1.0(fast)",
		},
		{
			name:     "an edge from a version that is published later",
			releases: []*payload.Release{newRelease("1.2.0", "1.1.0"), newRelease("1.1.0", "1.0.0")},
			channel:  "stable",
			want:     "1.0.0(stable) 1.2.0(stable) 1.1.0(stable) 1.1.0>1.2.0 1.0.0>1.1.0",
		},
		{
			name:     "a second channel for the same digest",
			releases: []*payload.Release{mirrored},
			channel:  "fast",
			want:     "1.0.0(stable,fast)",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			dir := t.TempDir()
			publish(t, dir, newRelease("1.0.0"), releaseKey(), "stable")
			for _, release := range test.releases {
				publish(t, dir, release, releaseKey(), test.channel)
			}
			if got := describeGraph(t, dir); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestPublishingAgainChangesNothing(t *testing.T) {
	dir := t.TempDir()
	publish(t, dir, newRelease("1.0.0"), releaseKey(), "stable")
	publish(t, dir, newRelease("1.1.0", "1.0.0"), releaseKey(), "stable")
	before := readFiles(t, dir)

	publish(t, dir, newRelease("1.1.0", "1.0.0"), releaseKey(), "stable")
	if after := readFiles(t, dir); !maps.Equal(before, after) {
		t.Errorf("the store changed from %q to %q", before, after)
	}
}

func TestASecondKeySignsBesideTheFirst(t *testing.T) {
	dir := t.TempDir()
	secondKey := must(signer.Generate("second", testKeyBits))
	publish(t, dir, newRelease("1.0.0"), releaseKey(), "stable")
	publish(t, dir, newRelease("1.0.0"), secondKey, "stable")

	store := readFiles(t, dir)
	if !releaseKey().HasSigned(newRelease("1.0.0").Image, []byte(store["sha256=1.0.0/signature-1"])) {
		t.Error("signature-1 is not by the first key")
	}
	if !secondKey.HasSigned(newRelease("1.0.0").Image, []byte(store["sha256=1.0.0/signature-2"])) {
		t.Error("signature-2 is not by the second key")
	}
}

func TestARefusedReleaseLeavesTheStoreAsItWas(t *testing.T) {
	nineSignatures := files{}
	for n := range 9 {
		nineSignatures[fmt.Sprintf("sha256=1.0.0/signature-%d", n+1)] = "by another key"
	}
	tagged := newRelease("1.0.0")
	tagged.Image = "release.invalid/r:1.0.0"
	tests := []struct {
		name    string
		store   files
		release *payload.Release
		want    string
	}{
		{
			name:    "the version is published with another digest",
			store:   files{"graph": `{"nodes": [{"version": "1.0.0", "payload": "r@sha256:other"}]}`},
			release: newRelease("1.0.0"),
			want:    "graph: version 1.0.0 is already published as r@sha256:other; give this build a version",
		},
		{
			name:    "the graph is not JSON",
			store:   files{"graph": "<html>"},
			release: newRelease("1.0.0"),
			want:    "graph: invalid character",
		},
		{
			name:    "the image has no digest",
			release: tagged,
			want:    "release.invalid/r:1.0.0 has no digest, and only a digest can be signed",
		},
		{
			name:    "there is no room for another signature",
			store:   nineSignatures,
			release: newRelease("1.0.0"),
			want:    "already has 9 signatures, which is all that is read",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			dir := testbed.Folder(t, test.store)
			expectError(t, builder.Publish(dir, test.release, releaseKey(), "stable"), test.want)
			if after := readFiles(t, dir); !maps.Equal(test.store, after) {
				t.Errorf("the store changed from %q to %q", test.store, after)
			}
		})
	}
}

func TestPublishersAtTheSameTimeLoseNoRelease(t *testing.T) {
	const count = 12
	dir := t.TempDir()
	var publishers sync.WaitGroup
	for i := range count {
		publishers.Go(func() {
			if err := builder.Publish(dir, newRelease(fmt.Sprintf("1.0.%d", i)), releaseKey(), "stable"); err != nil {
				t.Error(err)
			}
		})
	}
	publishers.Wait()
	if graph := describeGraph(t, dir); strings.Count(graph, "(stable)") != count {
		t.Errorf("the graph has %s, want %d releases", graph, count)
	}
}

func TestASecondSignatureDoesNotPromoteARelease(t *testing.T) {
	dir := t.TempDir()
	publish(t, dir, newRelease("1.0.0"), releaseKey(), "")
	publish(t, dir, newRelease("1.1.0"), releaseKey(), "canary")
	publish(t, dir, newRelease("1.1.0"), must(signer.Generate("second", testKeyBits)), "")
	if got, want := describeGraph(t, dir), "1.0.0(stable) 1.1.0(canary)"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if readFiles(t, dir)["sha256=1.1.0/signature-2"] == "" {
		t.Error("the second key has not signed")
	}
}

func TestAnEditKeepsTheProtocolsVersionAndTheNotesOnANode(t *testing.T) {
	store := t.TempDir()
	file := filepath.Join(store, builder.GraphFile)
	const byHand = `{"version": 1, "nodes": [{"version": "1.0.0", "metadata": {"note": "ask ops"}}], "edges": []}`
	if err := os.WriteFile(file, []byte(byHand), 0o600); err != nil {
		t.Fatal(err)
	}
	err := builder.EditGraph(store, func(graph *updategraph.Graph) error {
		return graph.Withdraw("1.0.0", updategraph.Withdrawal{Reason: "It loses data."})
	})
	if err != nil {
		t.Fatal(err)
	}
	edited := string(must(os.ReadFile(file)))
	for _, want := range []string{`"version": 1,`, `"note": "ask ops"`, "It loses data."} {
		if !strings.Contains(edited, want) {
			t.Errorf("want %s in:\n%s", want, edited)
		}
	}
}
