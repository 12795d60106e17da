// Package testbed gives tests a sandbox, and short ways to act on it and to wait for it.
//
// A [Bed] is a bare control plane. A [Cluster] adds what the Cluster Version Operator needs, and runs it. In both,
// a method named Expect checks something once, and one named Await waits for it as [Bed.Eventually] describes.
package testbed

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/internal/sandbox/tools"
)

// controllersStallTimeout allows for the garbage collector, which learns of new kinds only every 30 seconds.
const controllersStallTimeout = 2 * time.Minute

// Bed is a sandbox that fails its test on any error. Its methods name an object by an ID of the form
// "<apiVersion> <kind> [<namespace>/]<name>".
type Bed struct {
	*sandbox.Sandbox
	T testing.TB

	monitor *monitor
	// startRevision is the revision that etcd had when the sandbox started.
	startRevision int64
}

// Start returns a sandbox that ends with the test. Under go test -short it skips the test.
//
// Under [Main], the control plane may have served an earlier test. It then holds only what a new one does, and no
// other test uses it meanwhile.
func Start(t testing.TB, opts sandbox.Options) Bed {
	t.Helper()
	if testing.Short() {
		t.Skip("this test starts etcd and kube-apiserver, which -short leaves out")
	}
	opts.Out = t.Output()
	_, isBenchmark := t.(*testing.B)
	opts.OneCore = !isBenchmark
	controlPlane := controlPlanes.lend(t, opts)
	started, err := sandbox.StartOn(t.Context(), controlPlane.ControlPlane, opts)
	mustHaveTools(t, err)

	bed := Attach(t, started)
	bed.startRevision = controlPlane.cleanRevision
	if opts.Controllers {
		bed.AllowStall(controllersStallTimeout)
	}
	t.Cleanup(func() {
		if t.Failed() && !bed.monitor.hasReported() {
			t.Log(bed.monitor.report())
		}
		Must(t, started.Stop())
	})
	return bed
}

// Attach returns a Bed for a sandbox that something else has started, and will stop.
func Attach(t testing.TB, running *sandbox.Sandbox) Bed {
	return Bed{Sandbox: running, T: t, monitor: newMonitor(running.Client)}
}

// For returns the same sandbox for use by a subtest.
func (b Bed) For(t testing.TB) Bed {
	b.T = t
	return b
}

// Monitor makes an operator process part of the test. Waits count its log as progress and end if it crashes, and a
// failure shows the end of its log. When the test ends the process is killed, and the test fails if the process has
// logged a data race or a panic.
func (b Bed) Monitor(operator *sandbox.Process) {
	b.monitor.add(operator)
	b.T.Cleanup(func() {
		operator.Kill()
		log := operator.Log()
		if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic:") {
			b.T.Errorf("the operator has a data race or a panic:\n%s", log)
		}
	})
}

// Must fails the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mustHaveTools is [Must], but for an error about a program that cannot be installed. That may skip the test instead.
func mustHaveTools(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, tools.ErrUnavailable) {
		payloadtest.Unavailable(t, err)
	}
	Must(t, err)
}

// Tool returns the path of a program, which it installs if need be. Under go test -short it skips the test.
func Tool(t testing.TB, tool tools.Tool) string {
	t.Helper()
	if testing.Short() {
		t.Skipf("this test runs %s, which -short leaves out", tool)
	}
	program, err := tools.Find(t.Context(), tool, t.Output())
	mustHaveTools(t, err)
	return program
}

// Command returns a command that runs oc or kubectl against the sandbox.
func (b Bed) Command(tool tools.Tool, args ...string) *exec.Cmd {
	b.T.Helper()
	cmd := exec.CommandContext(b.T.Context(), Tool(b.T, tool), args...)
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+b.Kubeconfig, "HOME="+b.Dir)
	return cmd
}

// OC runs the real oc, and returns all its output.
func (b Bed) OC(args ...string) string {
	b.T.Helper()
	return b.OCWithInput("", args...)
}

// OCWithInput is OC with text on standard input.
func (b Bed) OCWithInput(input string, args ...string) string {
	b.T.Helper()
	cmd := b.Command(tools.OC, args...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		b.T.Fatalf("oc %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}
