package testbed

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"cvo.dev/cluster-version-operator/internal/sandbox"
)

const (
	// Patience bounds every wait, even one during which the cluster keeps making progress.
	Patience = 5 * time.Minute
	// defaultStallTimeout ends a wait during which nothing new has happened for this long. A busy machine makes
	// progress slow but does not stop it, so this has only to outlast the operator's longest silence in a good test.
	defaultStallTimeout = 45 * time.Second

	// The pause between two checks of the awaited condition lies between these.
	minCheckInterval = 20 * time.Millisecond
	maxCheckInterval = 250 * time.Millisecond
	// After a slow check, such as one that runs oc, it may be as long as this.
	maxSlowCheckInterval = time.Second
	// observeInterval is the pause between two looks for progress, which cost more than a check.
	observeInterval = time.Second
)

// waiter repeats a check until it passes, or until there is no reason left to expect that it will.
//
// Progress is any line of text that the wait has not seen before, in the check's error or in what observe returns.
// An operator that retries in vain repeats itself, and so does not keep a wait alive.
type waiter struct {
	// stallTimeout is how long the wait may go without progress.
	stallTimeout time.Duration
	// observe, if set, describes the present state of whatever the wait depends on.
	observe func() string
	// crash, if set, returns an error once a process that the wait depends on has crashed.
	crash func() error
}

// wait returns nil once check does. Otherwise it says why it gave up, and wraps the last error of check.
func (w waiter) wait(ctx context.Context, check func() error) error {
	started := time.Now()
	lastProgress := started
	lastObserved := started
	seen := lineSet{}
	for {
		// The crash is looked for first, so that the check sees all that the process did before it ended.
		var crash error
		if w.crash != nil {
			crash = w.crash()
		}
		checkStarted := time.Now()
		err := check()
		checkTook := time.Since(checkStarted)
		if err == nil {
			return nil
		}
		if crash != nil {
			return fmt.Errorf("gave up waiting because %w: %w", crash, err)
		}

		state := err.Error()
		if w.observe != nil && time.Since(lastObserved) >= observeInterval {
			state += "\n" + w.observe()
			lastObserved = time.Now()
		}
		if seen.add(state) {
			lastProgress = time.Now()
		}
		switch {
		case time.Since(lastProgress) >= w.stallTimeout:
			return fmt.Errorf("gave up waiting after %s without progress: %w", w.stallTimeout, err)
		case time.Since(started) >= Patience:
			return fmt.Errorf("gave up waiting after %s: %w", Patience, err)
		}

		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting because the test has ended: %w", err)
		case <-time.After(checkInterval(time.Since(started), checkTook)):
		}
	}
}

// checkInterval returns the pause before the next check of a wait. It grows with the wait and with the cost of a check,
// or the checks of many tests would take the CPU time that the awaited work needs.
func checkInterval(waited, checkTook time.Duration) time.Duration {
	return max(min(waited/4, maxCheckInterval), minCheckInterval, min(2*checkTook, maxSlowCheckInterval))
}

// lineSet is a set of lines of text.
type lineSet map[string]bool

// add adds the lines of text, and reports whether any of them is new.
func (s lineSet) add(text string) bool {
	before := len(s)
	for line := range strings.SplitSeq(text, "\n") {
		s[line] = true
	}
	return len(s) > before
}

// Eventually waits until check returns nil, and otherwise fails the test with the last error. It gives up once that
// error has said nothing new for 45 seconds. A test that runs an operator should use [Bed.Eventually].
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	Must(t, waiter{stallTimeout: defaultStallTimeout}.wait(t.Context(), check))
}

// Eventually waits until check returns nil.
//
// It fails the test at once if an operator has crashed, and otherwise once 45 seconds have passed with nothing new in
// the check's error, the ClusterVersion's status or an operator's log. [Bed.AllowStall] changes that time. No wait
// lasts longer than [Patience]. The failure shows the status, and the last lines of each operator's log.
func (b Bed) Eventually(check func() error) {
	b.T.Helper()
	w := waiter{stallTimeout: b.monitor.stallTimeout(), observe: b.monitor.observe, crash: b.monitor.crash}
	if err := w.wait(b.T.Context(), check); err != nil {
		b.T.Fatalf("%v\n\n%s", err, b.monitor.report())
	}
}

// AllowStall lets every later wait on the sandbox go without visible progress for the given time. It is for tests
// whose steps are slow and silent, such as loading a real OpenShift payload under the race detector.
func (b Bed) AllowStall(timeout time.Duration) { b.monitor.setStallTimeout(timeout) }

// AwaitLog waits for a process to log some text.
func (b Bed) AwaitLog(process *sandbox.Process, text string) {
	b.T.Helper()
	b.Eventually(func() error {
		// The exit is looked for first, so that the log of a process that has exited is complete.
		exit := process.ExitError()
		if strings.Contains(process.Log(), text) {
			return nil
		}
		if exit != nil {
			b.T.Fatalf("the log will never have %q: %v", text, exit)
		}
		return fmt.Errorf("the log lacks %q", text)
	})
}

// AwaitExit waits for a process to end by itself, and returns nil if its exit code was zero.
func (b Bed) AwaitExit(process *sandbox.Process) error {
	b.T.Helper()
	b.AwaitSignal(process.Exited(), "the process to exit")
	return process.Wait()
}

// AwaitSignal waits until it can receive from a channel. what says what that means, for the failure message.
func (b Bed) AwaitSignal(signal <-chan struct{}, what string) {
	b.T.Helper()
	b.Eventually(func() error {
		select {
		case <-signal:
			return nil
		default:
			return fmt.Errorf("still waiting for %s", what)
		}
	})
}
