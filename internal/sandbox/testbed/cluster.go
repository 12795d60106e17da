package testbed

import (
	"fmt"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/internal/sandbox/standin"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// ClusterVersion is the ID of the ClusterVersion.
const ClusterVersion = "config.openshift.io/v1 ClusterVersion " + install.ClusterVersionName

// Main is a TestMain that makes the test binary act as cvoctl when its first argument is a subcommand. Tests start
// their operators that way, so that the operators run under the race detector whenever the test does. It
// also has the tests reuse each other's control planes.
//
// cvoctl runs the command line and returns its exit code.
func Main(m *testing.M, cvoctl func() int) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		os.Exit(cvoctl())
	}
	controlPlanes.open()
	code := m.Run()
	if err := controlPlanes.close(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// Self returns the test binary, which acts as cvoctl under [Main].
func Self(t testing.TB) string {
	t.Helper()
	self, err := os.Executable()
	Must(t, err)
	return self
}

// Cluster is a Bed with the operator's APIs and stand-ins.
type Cluster struct {
	Bed
	StandIns *standin.StandIns
}

// NewCluster returns a cluster with a ClusterVersion, whose stand-ins answer at once.
func NewCluster(t testing.TB) *Cluster {
	t.Helper()
	c := Equip(Start(t, sandbox.Options{}), 0)
	Must(t, c.CreateClusterVersion(t.Context(), configv1.ClusterVersionSpec{}))
	return c
}

// Equip installs the operator's APIs on a Bed, and starts stand-ins that take delay to answer. It creates no
// ClusterVersion.
func Equip(b Bed, delay time.Duration) *Cluster {
	b.T.Helper()
	Must(b.T, b.InstallAPIs(b.T.Context()))
	standIns, err := standin.Start(b.T.Context(), b.Config, delay)
	Must(b.T, err)
	b.T.Cleanup(standIns.Stop)
	return &Cluster{Bed: b, StandIns: standIns}
}

// For returns the same cluster for use by a subtest.
func (c *Cluster) For(t testing.TB) *Cluster {
	return &Cluster{Bed: c.Bed.For(t), StandIns: c.StandIns}
}

// Release is a payload on disk and in the sandbox's registry.
type Release struct {
	Version string
	// Image is the pull spec, by digest.
	Image string
	// Dir holds the payload's files.
	Dir string
	// Selection holds the manifests that a cluster with the default settings gets.
	Selection payload.Selection
}

// Release publishes a payload made of files.
func (c *Cluster) Release(version string, files payloadtest.Files) Release {
	c.T.Helper()
	dir := c.T.TempDir()
	Must(c.T, os.CopyFS(dir, payloadtest.FS(version, files)))
	return c.ReleaseFrom(dir)
}

// ReleaseFrom publishes the payload in a directory.
func (c *Cluster) ReleaseFrom(dir string) Release {
	c.T.Helper()
	image, err := c.Publish(c.T.Context(), os.DirFS(dir))
	Must(c.T, err)
	loaded, err := payload.Load(os.DirFS(dir), payload.LoadOptions{Image: image})
	Must(c.T, err)
	selection := loaded.Select(payload.Filter{})
	c.StandIns.AddRelease(image, selection)
	return Release{Version: loaded.Version, Image: image, Dir: dir, Selection: selection}
}

// Run starts an operator process on a release, and monitors it as [Bed.Monitor] describes.
func (c *Cluster) Run(release Release, options ...func(*sandbox.Operator)) *sandbox.Process {
	c.T.Helper()
	operator := sandbox.Operator{
		Command:    []string{Self(c.T), install.OperatorName},
		Image:      release.Image,
		PayloadDir: release.Dir,
		// The race detector would otherwise delay each exit by a second.
		Env: []string{"GORACE=atexit_sleep_ms=0"},
	}
	for _, option := range options {
		option(&operator)
	}
	process, err := c.StartOperator(operator)
	Must(c.T, err)
	c.Monitor(process)
	return process
}

// Install starts an operator on a release, and returns it once it has completed that release.
func (c *Cluster) Install(release Release, options ...func(*sandbox.Operator)) *sandbox.Process {
	c.T.Helper()
	process := c.Run(release, options...)
	c.AwaitCompleted(release)
	return process
}

// Force requests a forced update to a release, which therefore needs no signature.
func (c *Cluster) Force(release Release) {
	c.T.Helper()
	c.Request(&configv1.Update{Image: release.Image, Force: true})
}

// Request sets spec.desiredUpdate.
func (c *Cluster) Request(update *configv1.Update) {
	c.T.Helper()
	Must(c.T, c.RequestUpdate(c.T.Context(), update))
}

// Version returns the ClusterVersion.
func (c *Cluster) Version() *configv1.ClusterVersion {
	c.T.Helper()
	cv, err := kube.As[configv1.ClusterVersion](c.Get(ClusterVersion))
	Must(c.T, err)
	return cv
}

// CompletedIn reports whether the release is the newest in the history of cv, and is Completed.
func (r Release) CompletedIn(cv *configv1.ClusterVersion) bool {
	history := cv.Status.History
	return len(history) > 0 && history[0].Image == r.Image && history[0].State == configv1.CompletedUpdate
}

// AwaitCompleted waits until a release is the newest in the history, and is Completed.
func (c *Cluster) AwaitCompleted(release Release) {
	c.T.Helper()
	c.Eventually(func() error {
		if !release.CompletedIn(c.Version()) {
			return fmt.Errorf("release %s has not completed", release.Version)
		}
		return nil
	})
}

// ExpectHistory checks the history, given newest first as "<version> <state>".
func (c *Cluster) ExpectHistory(entries ...string) {
	c.T.Helper()
	c.Expect(ClusterVersion, "{range .status.history[*]}{.version} {.state},{end}", strings.Join(entries, ",")+",")
}

// Condition returns a condition of the ClusterVersion as "<status> <reason>: <message>". An absent one is " : ".
func (c *Cluster) Condition(conditionType configv1.ClusterStatusConditionType) string {
	c.T.Helper()
	return describeCondition(status.Find(c.Version().Status.Conditions, conditionType))
}

// AwaitCondition waits until [Cluster.Condition] matches a glob, in which * is any text.
func (c *Cluster) AwaitCondition(conditionType configv1.ClusterStatusConditionType, glob string) {
	c.T.Helper()
	c.Eventually(func() error {
		if got := c.Condition(conditionType); !Matches(got, glob) {
			return fmt.Errorf("%s is %q, want %q", conditionType, got, glob)
		}
		return nil
	})
}

// Events returns the operator's Events as "<type> <reason>: <message>", each as often as it occurred.
func (c *Cluster) Events() []string {
	c.T.Helper()
	client, err := coreclient.NewForConfig(c.Config)
	Must(c.T, err)
	list, err := client.Events(install.Namespace).List(c.T.Context(), metav1.ListOptions{})
	Must(c.T, err)
	var events []string
	for _, event := range list.Items {
		text := fmt.Sprintf("%s %s: %s", event.Type, event.Reason, event.Message)
		for range max(1, event.Count) {
			events = append(events, text)
		}
	}
	return events
}

// CountEvents returns how many Events match a glob.
func (c *Cluster) CountEvents(glob string) int {
	c.T.Helper()
	count := 0
	for _, event := range c.Events() {
		if Matches(event, glob) {
			count++
		}
	}
	return count
}

// AwaitEvent waits for an Event that matches a glob.
func (c *Cluster) AwaitEvent(glob string) {
	c.T.Helper()
	c.Eventually(func() error {
		if c.CountEvents(glob) == 0 {
			return fmt.Errorf("no event matches %q; there are:\n%s", glob, strings.Join(c.Events(), "\n"))
		}
		return nil
	})
}
