package builder_test

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"cvo.dev/cluster-version-operator/internal/release/builder"
	"cvo.dev/cluster-version-operator/internal/release/releaseimage"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

func readBinary(t *testing.T, content []byte) (builder.Binary, error) {
	t.Helper()
	dir := testbed.Folder(t, files{"operator": string(content)})
	return builder.ReadBinary(filepath.Join(dir, "operator"))
}

func arm64Operator(t *testing.T) builder.Binary {
	t.Helper()
	return must(readBinary(t, payloadtest.Executable(elf.EM_AARCH64, elf.PT_LOAD)))
}

// fileInLayer returns the header and the content of a file.
func fileInLayer(t *testing.T, layer v1.Layer, name string) (*tar.Header, []byte) {
	t.Helper()
	stream := must(layer.Uncompressed())
	defer stream.Close()
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		if err != nil {
			t.Fatalf("looking for %s: %v", name, err)
		}
		if header.Name == name {
			return header, must(io.ReadAll(archive))
		}
	}
}

func TestOnlyAStaticLinuxExecutableIsAccepted(t *testing.T) {
	tests := []struct {
		name    string
		content []byte
		// wantArchitecture is empty if the file must be refused.
		wantArchitecture string
	}{
		{name: "amd64", content: payloadtest.Executable(elf.EM_X86_64, elf.PT_LOAD), wantArchitecture: "amd64"},
		{name: "arm64", content: payloadtest.Executable(elf.EM_AARCH64, elf.PT_LOAD), wantArchitecture: "arm64"},
		{name: "dynamically linked", content: payloadtest.Executable(elf.EM_X86_64, elf.PT_INTERP)},
		{name: "an unsupported machine", content: payloadtest.Executable(elf.EM_MIPS, elf.PT_LOAD)},
		{name: "a script", content: []byte("#!/bin/sh\n")},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			operator, err := readBinary(t, test.content)
			if test.wantArchitecture == "" {
				expectError(t, err, "operator is not a static Linux program, so it would not run in the image")
				return
			}
			if err != nil || operator.Architecture != test.wantArchitecture {
				t.Errorf("got %q and the error %v, want %s", operator.Architecture, err, test.wantArchitecture)
			}
		})
	}
}

func TestAMissingExecutableIsReportedAsSuch(t *testing.T) {
	if _, err := builder.ReadBinary(filepath.Join(t.TempDir(), "absent")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got the error %v", err)
	}
}

func TestTheImageHasTheOperatorAndThenThePayload(t *testing.T) {
	image := must(must(smallSource(t).Render(t.Context())).Image(arm64Operator(t), nil))

	if got := must(image.MediaType()); got != types.OCIManifestSchema1 {
		t.Errorf("got the media type %s, want an OCI image", got)
	}
	layers := must(image.Layers())
	if len(layers) != 2 {
		t.Fatalf("got %d layers, want 2", len(layers))
	}
	header, content := fileInLayer(t, layers[0], "usr/bin/cluster-version-operator")
	if header.Mode != 0o755 || !bytes.Equal(content, payloadtest.Executable(elf.EM_AARCH64, elf.PT_LOAD)) {
		t.Errorf("the operator has the mode %o and the content %q", header.Mode, content)
	}
	_, content = fileInLayer(t, layers[1], payload.MetadataFile)
	const wantMetadata = `{
  "kind": "cincinnati-metadata-v0",
  "version": "1.1.0",
  "metadata": {
    "cvo.dev/requires": "health"
  }
}`
	if string(content) != wantMetadata {
		t.Errorf("release-metadata is %s, want %s", content, wantMetadata)
	}
}

func TestTheImageRunsTheOperatorWhateverItsBaseRan(t *testing.T) {
	base := must(releaseimage.Pack(payloadtest.FS("0.9.0", nil)))
	base = must(mutate.Config(base, v1.Config{
		Entrypoint: []string{"/bin/sh"},
		Cmd:        []string{"-c", "true"},
		User:       "root",
		Labels:     map[string]string{"vendor": "example"},
	}))

	file := must(must(must(smallSource(t).Render(t.Context())).Image(arm64Operator(t), base)).ConfigFile())
	if file.OS != "linux" || file.Architecture != "arm64" || !file.Created.Equal(releaseDate) {
		t.Errorf("the image is for %s/%s, and was created at %s", file.OS, file.Architecture, file.Created)
	}
	config := file.Config
	if !slices.Equal(config.Entrypoint, []string{"/usr/bin/cluster-version-operator"}) || config.Cmd != nil {
		t.Errorf("the image runs %q with the arguments %q", config.Entrypoint, config.Cmd)
	}
	if config.User != "65532:65532" {
		t.Errorf("the image runs as %q", config.User)
	}
	wantLabels := map[string]string{"vendor": "example", "io.openshift.release": "1.1.0"}
	if !maps.Equal(config.Labels, wantLabels) {
		t.Errorf("got the labels %v, want %v", config.Labels, wantLabels)
	}
}

func TestThePayloadReplacesThatOfTheBase(t *testing.T) {
	base := must(releaseimage.Pack(payloadtest.FS("0.9.0", payloadtest.Files{"old.yaml": configMap("old", "x")})))
	image := must(must(smallSource(t).Render(t.Context())).Image(arm64Operator(t), base))

	dir := t.TempDir()
	if err := releaseimage.Extract(image, dir); err != nil {
		t.Fatal(err)
	}
	release := must(payload.Load(os.DirFS(dir), payload.LoadOptions{}))
	manifests := releaseManifests(release)
	if release.Version != "1.1.0" || len(manifests) != 1 || manifests[0].ID.Name != "a" {
		t.Errorf("got the version %s with %d manifests, want 1.1.0 with 1", release.Version, len(manifests))
	}
}

func TestTheDigestDependsOnTheInputAlone(t *testing.T) {
	// Each call builds from a new directory.
	digestAfter := func(change func(*builder.Source)) v1.Hash {
		source := smallSource(t)
		source.Images = map[string]string{"a": "a:1", "b": "b:1", "c": "c:1", "d": "d:1", "e": "e:1"}
		change(&source)
		return must(must(must(source.Render(t.Context())).Image(arm64Operator(t), nil)).Digest())
	}
	unchanged := func(*builder.Source) {}
	tests := []struct {
		name     string
		change   func(*builder.Source)
		wantSame bool
	}{
		{name: "the same files elsewhere", change: unchanged, wantSame: true},
		{
			name:     "the same date in another time zone",
			change:   func(s *builder.Source) { s.Created = releaseDate.In(time.FixedZone("east", 3600)) },
			wantSame: true,
		},
		{name: "another date", change: func(s *builder.Source) { s.Created = releaseDate.Add(time.Hour) }},
		{name: "another image", change: func(s *builder.Source) { s.Images["a"] = "a:2" }},
	}
	original := digestAfter(unchanged)
	for _, test := range tests {
		if same := digestAfter(test.change) == original; same != test.wantSame {
			t.Errorf("%s: the digest is the same: %t, want %t", test.name, same, test.wantSame)
		}
	}
}
