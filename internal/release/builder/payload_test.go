package builder_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"cvo.dev/cluster-version-operator/internal/release/builder"
	"cvo.dev/cluster-version-operator/internal/release/signature"
	"cvo.dev/cluster-version-operator/internal/release/signer"
	"cvo.dev/cluster-version-operator/internal/release/source"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

const (
	defaultProfileAnnotation = "include.release.openshift.io/self-managed-high-availability"
	// testKeyBits is small, because generating a key of a realistic size is slow.
	testKeyBits = 1024
)

var (
	releaseDate = time.Date(2026, time.January, 2, 3, 4, 5, 0, time.UTC)
	releaseKey  = sync.OnceValue(func() *signer.Key { return must(signer.Generate("release", testKeyBits)) })
)

// files maps paths to their text.
type files map[string]string

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// configMap returns a manifest whose key "value" holds value.
func configMap(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {value: %q}\n", name, value)
}

// newSource returns the source of a release 1.1.0 that has the files.
func newSource(t *testing.T, contents files) builder.Source {
	t.Helper()
	return builder.Source{
		Options: source.Options{Dir: testbed.Folder(t, contents), Version: "1.1.0"},
		Created: releaseDate,
	}
}

// smallSource returns a valid source with one manifest.
func smallSource(t *testing.T) builder.Source {
	t.Helper()
	return newSource(t, files{"app/a.yaml": configMap("a", "x")})
}

func writePayload(t *testing.T, source builder.Source, out string) error {
	rendered, err := source.Render(t.Context())
	if err != nil {
		return err
	}
	return rendered.Write(out)
}

// build writes the payload of a source, and loads it.
func build(t *testing.T, source builder.Source) *payload.Release {
	t.Helper()
	out := t.TempDir()
	if err := writePayload(t, source, out); err != nil {
		t.Fatal(err)
	}
	return must(payload.Load(os.DirFS(out), payload.LoadOptions{Bootstrap: true}))
}

// releaseManifests returns the manifests of a release that are not the operator's own.
func releaseManifests(release *payload.Release) []*payload.Manifest {
	return slices.DeleteFunc(slices.Clone(release.Manifests), func(manifest *payload.Manifest) bool {
		return path.Dir(manifest.File) != payload.ReleaseDir
	})
}

// onlyConfigMap builds a source that has one ConfigMap, and returns that as the payload has it.
func onlyConfigMap(t *testing.T, source builder.Source) corev1.ConfigMap {
	t.Helper()
	manifests := releaseManifests(build(t, source))
	if len(manifests) != 1 {
		t.Fatalf("the release has %d manifests, want 1", len(manifests))
	}
	return decodeConfigMap(t, manifests[0])
}

func decodeConfigMap(t *testing.T, manifest *payload.Manifest) corev1.ConfigMap {
	t.Helper()
	var decoded corev1.ConfigMap
	if err := manifest.Decode(&decoded); err != nil {
		t.Fatal(err)
	}
	return decoded
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func TestAFileIsNamedForItsFolder(t *testing.T) {
	tests := []struct {
		name   string
		source string
		want   string
	}{
		{name: "a run level and a component", source: "30-dns/a.yaml", want: "0000_30_dns_a.yaml"},
		{name: "an underscore after the run level", source: "30_dns/a.yaml", want: "0000_30_dns_a.yaml"},
		{name: "a run level of one digit", source: "5-dns/a.yaml", want: "0000_05_dns_a.yaml"},
		{name: "no run level", source: "dns/a.yml", want: "0000_50_dns_a.yml"},
		{name: "dashes in the component", source: "30-cluster-dns/a.yaml", want: "0000_30_cluster-dns_a.yaml"},
		{name: "three digits are no run level", source: "100-dns/a.yaml", want: "0000_50_100-dns_a.yaml"},
		{name: "an extension in upper case", source: "dns/App.JSON", want: "0000_50_dns_App.json"},
		{name: "a folder in the component", source: "dns/crds/v1/a.yaml", want: "0000_50_dns_crds_v1_a.yaml"},
		{name: "a name with its own run level", source: "30-dns/0000_70_late_a.yaml", want: "0000_70_late_a.yaml"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			manifests := releaseManifests(build(t, newSource(t, files{test.source: configMap("a", "x")})))
			if len(manifests) != 1 {
				t.Fatalf("the release has %d manifests, want 1", len(manifests))
			}
			if got := path.Base(manifests[0].File); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestManifestsLoadInOrderOfRunLevelAndStrayFilesAreIgnored(t *testing.T) {
	source := newSource(t, files{
		"app/a.yaml":         configMap("third", "x") + "---\n" + configMap("fourth", "x"),
		"app/empty.yaml":     "# Nothing is here yet.\n",
		"10-network/a.yaml":  configMap("second", "x"),
		"9-crds/a.yaml":      configMap("first", "x"),
		"README.md":          "[",
		".hidden.yaml":       "[",
		".git/config.yaml":   "[",
		"app/notes.txt":      "[",
		"app/._a.yaml":       "[",
		"app/.editor/a.yaml": "[",
	})
	var got []string
	for _, manifest := range releaseManifests(build(t, source)) {
		got = append(got, manifest.RunLevel+" "+manifest.Component+" "+manifest.ID.Name)
	}
	want := []string{"09 crds first", "10 network second", "50 app third", "50 app fourth"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPlaceholdersAreFilledIn(t *testing.T) {
	tests := []struct {
		name  string
		value string
		want  string
	}{
		{name: "the version, each time", value: "0.0.1-snapshot v0.0.1-snapshot", want: "1.1.0 v1.1.0"},
		{name: "images", value: "${image:dns} ${image:app}", want: "images.invalid/dns:1 images.invalid/app:2"},
		{name: "but none inside a pull spec", value: "${image:dev}", want: "images.invalid/dev:0.0.1-snapshot"},
		{name: "but no variables or templates", value: "${HOME} {{.Images.dns}}", want: "${HOME} {{.Images.dns}}"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			source := newSource(t, files{"app/a.yaml": configMap("a", test.value)})
			source.Images = map[string]string{
				"dns": "images.invalid/dns:1",
				"app": "images.invalid/app:2",
				"dev": "images.invalid/dev:0.0.1-snapshot",
			}
			if got := onlyConfigMap(t, source).Data["value"]; got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAnObjectIsInTheDefaultProfileUnlessItNamesOne(t *testing.T) {
	tests := []struct {
		name        string
		annotations string
		want        map[string]string
	}{
		{
			name:        "no annotations",
			annotations: "null",
			want:        map[string]string{defaultProfileAnnotation: "true"},
		},
		{
			name:        "an unrelated annotation",
			annotations: "{owner: dns}",
			want:        map[string]string{defaultProfileAnnotation: "true", "owner": "dns"},
		},
		{
			name:        "another profile",
			annotations: `{include.release.openshift.io/edge: "true"}`,
			want:        map[string]string{"include.release.openshift.io/edge": "true"},
		},
		{
			name:        "the default profile turned off",
			annotations: "{" + defaultProfileAnnotation + `: "false"}`,
			want:        map[string]string{defaultProfileAnnotation: "false"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			text := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, annotations: " + test.annotations + "}"
			got := onlyConfigMap(t, newSource(t, files{"app/a.yaml": text})).Annotations
			if !maps.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}

func TestThePayloadDescribesTheRelease(t *testing.T) {
	source := smallSource(t)
	source.Previous = []string{"1.0.0", "1.0.1"}
	source.Images = map[string]string{"dns": "images.invalid/dns:1", "unused": "images.invalid/unused:1"}

	release := build(t, source)
	if release.Version != source.Version || !slices.Equal(release.Previous, source.Previous) {
		t.Errorf("got the version %s and the previous versions %v", release.Version, release.Previous)
	}
	if !release.Created.Equal(releaseDate) {
		t.Errorf("got the date %s, want %s", release.Created, releaseDate)
	}
	if !maps.Equal(release.Images, source.Images) {
		t.Errorf("got the images %v, want %v", release.Images, source.Images)
	}
	if len(release.Warnings) > 0 {
		t.Errorf("the payload loads with warnings: %v", release.Warnings)
	}
}

func TestThePayloadHasTheOperatorsOwnManifests(t *testing.T) {
	release := build(t, smallSource(t))
	hasDeployment := slices.ContainsFunc(release.Manifests, func(manifest *payload.Manifest) bool {
		return manifest.ID.String() == `deployment "openshift-cluster-version/cluster-version-operator"`
	})
	if !hasDeployment {
		t.Error("the payload lacks the operator's Deployment")
	}
	if len(release.Bootstrap) != 1 || release.Bootstrap[0].ID.Kind != "Pod" {
		t.Errorf("bootstrap/ has %d manifests, want just the operator's Pod", len(release.Bootstrap))
	}
}

func TestAPublicKeyAddsTheVerificationConfigMap(t *testing.T) {
	source := smallSource(t)
	source.Trust.PublicKey = must(releaseKey().Public())
	source.Trust.Store = "https://signatures.invalid/store"

	manifests := releaseManifests(build(t, source))
	got := decodeConfigMap(t, manifests[len(manifests)-1])
	if got.Namespace != "openshift-cluster-version" || got.Name != "release-verification" {
		t.Errorf("the last manifest is %s/%s", got.Namespace, got.Name)
	}
	wantAnnotations := map[string]string{
		defaultProfileAnnotation:                       "true",
		"release.openshift.io/verification-config-map": "",
	}
	if !maps.Equal(got.Annotations, wantAnnotations) {
		t.Errorf("got the annotations %v, want %v", got.Annotations, wantAnnotations)
	}
	wantData := map[string]string{
		"verifier-public-key-release": source.Trust.PublicKey,
		"store-release":               source.Trust.Store,
	}
	if !maps.Equal(got.Data, wantData) {
		t.Errorf("got the data %v, want %v", got.Data, wantData)
	}
}

func TestBadFilesAreRefusedBeforeAnythingIsWritten(t *testing.T) {
	valid := configMap("a", "x")
	tests := []struct {
		name  string
		files files
		want  []string
	}{
		{
			name:  "no manifests",
			files: files{"app/README.md": ""},
			want:  []string{" has no folder with manifests"},
		},
		{
			name:  "a manifest outside any folder",
			files: files{"a.yaml": valid},
			want:  []string{"a.yaml: a manifest must be in a component's folder, such as 50-app/"},
		},
		{
			name:  "an underscore in a component's name",
			files: files{"my_app/a.yaml": valid},
			want:  []string{"my_app: a folder's name must be [<run level>-]<component>, in letters, digits and dashes"},
		},
		{
			name:  "two files that get the same name",
			files: files{"50-app/a.yaml": "", "app/a.yaml": valid},
			want:  []string{"/app/a.yaml: another file is also named 0000_50_app_a.yaml in the release"},
		},
		{
			name:  "an image that was not given",
			files: files{"app/a.yaml": configMap("a", "${image:dns}")},
			want:  []string{"app/a.yaml: it uses ${image:dns}, so the build needs --image dns=<pull spec>"},
		},
		{
			name:  "a ClusterVersion",
			files: files{"app/a.yaml": "apiVersion: config.openshift.io/v1\nkind: ClusterVersion\nmetadata: {name: a}"},
			want:  []string{"app/a.yaml: a ClusterVersion is never part of a release; cvoctl install creates it"},
		},
		{
			name:  "faults in several files",
			files: files{"app/a.yaml": "kind: Secret", "app/b.yaml": "- list", "dns/a.yaml": valid + "---\n" + valid},
			want: []string{
				"app/a.yaml:1: the Secret has no apiVersion",
				"app/b.yaml:1: the document is not an object",
				`dns/a.yaml:6: configmap "a" is already defined on line 1`,
			},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			out := t.TempDir()
			err := writePayload(t, newSource(t, test.files), out)
			for _, want := range test.want {
				expectError(t, err, want)
			}
			if written := must(fs.ReadDir(os.DirFS(out), ".")); len(written) > 0 {
				t.Errorf("the refused build wrote %v", written)
			}
		})
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	tests := []struct {
		name   string
		change func(*builder.Source)
		want   string
	}{
		{
			name:   "a loose version",
			change: func(s *builder.Source) { s.Version = "v1.1" },
			want:   `"v1.1" is not a semantic version; write it as 1.1.0`,
		},
		{
			name:   "a word for a version",
			change: func(s *builder.Source) { s.Version = "latest" },
			want:   `"latest" is not a semantic version, such as 1.2.3`,
		},
		{
			name:   "a loose previous version",
			change: func(s *builder.Source) { s.Previous = []string{"1.0.0", "1.0"} },
			want:   `"1.0" is not a semantic version`,
		},
		{
			name:   "a directory that does not exist",
			change: func(s *builder.Source) { s.Dir = filepath.Join(s.Dir, "absent") },
			want:   "absent: no such file or directory",
		},
		{
			name:   "a public key that is none",
			change: func(s *builder.Source) { s.Trust.PublicKey = "ssh-rsa AAAA" },
			want:   "it is not a public key of cosign or OpenPGP",
		},
		{
			name:   "a store that is no URL",
			change: func(s *builder.Source) { s.Trust = signature.Spec{PublicKey: must(releaseKey().Public()), Store: "x"} },
			want:   "it must be an http, https or file URL",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			source := smallSource(t)
			test.change(&source)
			expectError(t, writePayload(t, source, t.TempDir()), test.want)
		})
	}
}

func TestAPreviousVersionThatIsHigherIsWarnedOf(t *testing.T) {
	source := smallSource(t)
	source.Previous = []string{"1.0.0", "9.0.0"}
	notes := must(source.Render(t.Context())).Notes
	if len(notes) != 1 || !strings.Contains(notes[0].Message, "--previous 9.0.0 is higher than the version 1.1.0") {
		t.Errorf("got the notes %v", notes)
	}
}

func TestAReleaseRequiresOnlyTheFeaturesThatItUses(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s, annotations: {%s}}}"
	for annotation, want := range map[string]string{
		"owner: me":                 "[health]",
		"helm.sh/hook: test":        "[health]",
		"helm.sh/hook: pre-install": "[health hooks]",
		"cvo.dev/generate: token":   "[health generate]",
	} {
		release := build(t, newSource(t, files{"app/a.yaml": fmt.Sprintf(secret, annotation)}))
		if got := fmt.Sprint(release.Features); got != want {
			t.Errorf("with %s the release requires %s, want %s", annotation, got, want)
		}
	}
}

func TestALoadedReleaseCanPointToItsSource(t *testing.T) {
	source := newSource(
		t,
		files{"app/deep/a.yaml": "# Two objects\n" + configMap("a", "x") + "---\n" + configMap("b", "x")},
	)
	release := build(t, source)
	manifests := releaseManifests(release)
	must(source.Render(t.Context())).PointToSource(release)
	file := filepath.Join(source.Dir, "app/deep/a.yaml")
	if manifests[0].Place() != file+":2" || manifests[1].Place() != file+":7" {
		t.Errorf("the objects are at %s and %s", manifests[0].Place(), manifests[1].Place())
	}
}
