package cvoctl

import (
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"cvo.dev/cluster-version-operator/internal/cvoctl/overview"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
)

// runCommand runs cvoctl in this process, and returns its standard output.
func runCommand(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var stdout strings.Builder
	cmd := New()
	cmd.SetArgs(args)
	cmd.SetOut(&stdout)
	cmd.SetErr(io.Discard)
	err := cmd.ExecuteContext(t.Context())
	return stdout.String(), err
}

func TestBadArgumentsAreRefusedBeforeAnyWork(t *testing.T) {
	// If a check were missing, the command must still find no cluster to talk to.
	t.Setenv("KUBECONFIG", os.DevNull)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	tests := []struct {
		args    string
		wantErr string
	}{
		{args: "lint", wantErr: "lint takes one release"},
		{args: "graph a b", wantErr: "graph takes one release"},
		{args: "graph . --mode repair", wantErr: "it must be one of: update, install"},
		{args: "graph . -o svg", wantErr: "it must be one of: text, json, yaml, dot, mermaid"},
		{args: "status --watch --report a.html", wantErr: "none of the others can be"},
		{args: "pause --before soon", wantErr: "a run level is a number"},
		{args: "pause --before=", wantErr: "a run level is a number"},
		{args: "prune", wantErr: "on or off"},
		{args: "prune yes", wantErr: "on or off"},
		{args: "update --to=", wantErr: "--to needs a release"},
		{args: "update --wait", wantErr: "--wait needs a release"},
		{args: "update --to 1.2", wantErr: "--to takes a version such as 1.2.3"},
		{args: "update --to-image 1.2.3", wantErr: "--to-image takes an image"},
		{args: "status --contexts=", wantErr: "--contexts names no context"},
		{args: "channel a --clear", wantErr: "either the name of a channel, or --clear"},
		{args: "policy --window weekends", wantErr: "write it like"},
		{args: "policy --window 02:00-26:00", wantErr: "not a time of day"},
		{args: "policy --freeze 2027-01-02", wantErr: "write it like"},
		{args: "update 1.2.3", wantErr: "name a version with --to"},
		{args: "policy --freeze 2027-01-02/2027-01-01", wantErr: "until must be later than from"},
		{args: "policy --minimum-age soon", wantErr: "not a length of time"},
		{args: "rehearse --from . --rollback", wantErr: "--rollback needs --to"},
		{args: "install", wantErr: "--release is required"},
		{args: "install --release .", wantErr: "is a directory, and a cluster pulls images"},
		{args: "rehearse --from . --report absent/a.html", wantErr: "--report: stat absent"},
		{args: "release sign . --key hashivault://a", wantErr: "cosign sign --key signs with a key in a KMS"},
		{args: "release verify a.invalid/a:1 --public-key hashivault://a", wantErr: "cosign public-key"},
		{
			args:    "release verify a.invalid/a:1 --certificate-identity-regexp ( --certificate-oidc-issuer a --trusted-root a",
			wantErr: "--certificate-identity-regexp: error parsing",
		},
		{args: "update --clear --dry-run", wantErr: "--dry-run does not go with --clear"},
		{args: "install --release a.invalid/a:1 --api-server-url nonsense", wantErr: "--api-server-url takes a URL"},
		{args: "rehearse", wantErr: "--from is required"},
		{args: "rehearse --from . --delay=-1s", wantErr: "--delay must not be negative"},
		{args: "rehearse --from . --timeout 0s", wantErr: "--timeout must be positive"},
	}
	for _, tt := range tests {
		t.Run(tt.args, func(t *testing.T) {
			_, err := runCommand(t, strings.Fields(tt.args)...)
			expectError(t, err, tt.wantErr)
		})
	}
}

func TestInfoCountsManifestsByRunLevelAndComponent(t *testing.T) {
	dir := writePayload(t, payloadtest.Files{
		"0000_10_dns_00_a.yaml": payloadtest.ConfigMap("a", ""),
		"0000_10_dns_01_b.yaml": payloadtest.ConfigMap("b", ""),
		"0000_10_web_00_c.yaml": payloadtest.ConfigMap("c", ""),
		"0000_20_web_00_d.yaml": payloadtest.ConfigMap("d", ""),
	})
	const want = `Version:   1.0.0
Image:     (not published)
Previous:  (none)

RUN LEVEL  COMPONENT  MANIFESTS
10         dns        2
10         web        1
20         web        1
`
	got, err := runCommand(t, "release", "info", dir)
	if err != nil {
		t.Fatal(err)
	}
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestTheReleaseDateComesFromSourceDateEpoch(t *testing.T) {
	tests := []struct {
		value   string
		want    time.Time
		wantErr string
	}{
		{value: "", want: time.Unix(0, 0)},
		{value: "1700000000", want: time.Unix(1700000000, 0)},
		{value: "yesterday", wantErr: "must be a Unix time"},
	}
	for _, tt := range tests {
		got, err := parseSourceDateEpoch(tt.value)
		expectError(t, err, tt.wantErr)
		if !got.Equal(tt.want) {
			t.Errorf("parseSourceDateEpoch(%q) = %v, want %v", tt.value, got, tt.want)
		}
	}
}

func TestBuildPublishesNothingButAnArmoredPublicKey(t *testing.T) {
	const (
		public  = "-----BEGIN PGP PUBLIC KEY BLOCK-----\n"
		private = "-----BEGIN PGP PRIVATE KEY BLOCK-----\n"
		refusal = "must hold only an armored public key"
	)
	tests := []struct {
		name    string
		content string
		want    string
		wantErr string
	}{
		{name: "a public key", content: public, want: public},
		{name: "a private key", content: private, wantErr: refusal},
		{name: "both keys", content: public + private, wantErr: refusal},
		{name: "no armor", content: "\x99\x01", wantErr: refusal},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "key")
			if err := os.WriteFile(file, []byte(tt.content), 0o600); err != nil {
				t.Fatal(err)
			}
			got, err := readPublicKey(file)
			expectError(t, err, tt.wantErr)
			if got != tt.want {
				t.Errorf("the key is %q, want %q", got, tt.want)
			}
		})
	}
}

func TestWatchingAsJSONIgnoresThePassingOfTime(t *testing.T) {
	steps := []struct {
		name      string
		done      int
		wantPrint bool
	}{
		{name: "the first overview", done: 1, wantPrint: true},
		{name: "only the clock and the estimate move", done: 1, wantPrint: false},
		{name: "another manifest is done", done: 2, wantPrint: true},
	}
	var out strings.Builder
	printChanges := newDataPrinter(func(result any) error { return writeJSON(&out, result) })
	for i, step := range steps {
		out.Reset()
		current := overview.Overview{
			At:       time.Unix(int64(i), 0),
			State:    overview.Updating,
			Done:     step.done,
			Estimate: &overview.Estimate{RemainingSeconds: float64(60 - i)},
		}
		if err := printChanges(current); err != nil {
			t.Fatal(err)
		}
		if printed := out.Len() > 0; printed != step.wantPrint {
			t.Errorf("%s: printed is %t, want %t", step.name, printed, step.wantPrint)
		}
	}
}

func TestAWindowOnTheCommandLineNeedsOnlyItsTimes(t *testing.T) {
	for text, want := range map[string]string{
		"22:00-04:00":                                 "{[] 22:00 04:00 }",
		"Sat, Sun 2:00 - 6:00 Europe/Berlin":          "{[Sat Sun] 2:00 6:00 Europe/Berlin}",
		" Mon-Fri 09:00-17:00 America/Port-au-Prince": "{[Mon-Fri] 09:00 17:00 America/Port-au-Prince}",
	} {
		window, err := parseWindow(text)
		if got := fmt.Sprint(window); err != nil || got != want {
			t.Errorf("%q is %s (%v), want %s", text, got, err, want)
		}
	}
}

func TestABuildFindsALinuxOperatorOrSaysHowToMakeOne(t *testing.T) {
	static := payloadtest.Executable(elf.EM_X86_64, elf.PT_LOAD)
	dynamic := payloadtest.Executable(elf.EM_X86_64, elf.PT_INTERP)
	const (
		beside = "cluster-version-operator"
		amd64  = "linux_amd64/" + beside
		arm64  = "linux_arm64/" + beside
	)
	t.Setenv("PATH", "")
	for name, test := range map[string]struct {
		files   fstest.MapFS
		want    []string
		wantErr string
	}{
		"an archive for Linux": {files: fstest.MapFS{beside: {Data: static}, arm64: {}}, want: []string{beside}},
		"an archive for macOS": {files: fstest.MapFS{beside: {Data: []byte("\xcf\xfa\xed\xfe")}, amd64: {}, arm64: {}}, want: []string{amd64, arm64}},
		"a plain go install":   {files: fstest.MapFS{beside: {Data: dynamic}}, wantErr: "CGO_ENABLED=0 GOOS=linux GOARCH="},
		"after that advice":    {files: fstest.MapFS{beside: {Data: dynamic}, amd64: {}}, want: []string{amd64}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.CopyFS(dir, test.files); err != nil {
				t.Fatal(err)
			}
			found, err := findOperators(dir, "cluster-version-operator")
			expectError(t, err, test.wantErr)
			if got := strings.ReplaceAll(fmt.Sprint(found), dir+"/", ""); got != fmt.Sprint(test.want) {
				t.Errorf("found %s, want %s", got, test.want)
			}
		})
	}
}

func TestOnlyAnotherOfTheProjectsCommandsIsAMixUp(t *testing.T) {
	for mainPackage, want := range map[string]bool{
		commandsPrefix + "addon-operator": false,
		commandsPrefix + "cvoctl":         true,
		"example.com/fork/cmd/operator":   false,
		"":                                false,
	} {
		if _, got := otherCommand(mainPackage, "addon-operator"); got != want {
			t.Errorf("%q: got %t, want %t", mainPackage, got, want)
		}
	}
}
