package testbed

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	configv1 "github.com/openshift/api/config/v1"
)

var errNotYet = errors.New("not yet")

// passesAfter returns a check that fails, always in the same words, until the given time has passed.
func passesAfter(duration time.Duration) func(time.Duration) error {
	return func(elapsed time.Duration) error {
		if elapsed < duration {
			return errNotYet
		}
		return nil
	}
}

func neverPasses(time.Duration) error { return errNotYet }

// newLineEveryTenSeconds stands for an operator that works slowly and steadily.
func newLineEveryTenSeconds(elapsed time.Duration) string {
	return fmt.Sprintf("step %d", elapsed/(10*time.Second))
}

func crashesAfter(duration time.Duration) func(time.Duration) error {
	return func(elapsed time.Duration) error {
		if elapsed < duration {
			return nil
		}
		return errors.New("it crashed")
	}
}

func TestAWaitLastsOnlyWhileThereIsProgress(t *testing.T) {
	// Each function is given the time since the wait began.
	tests := []struct {
		name     string
		check    func(time.Duration) error
		observe  func(time.Duration) string
		crash    func(time.Duration) error
		wantTook time.Duration
		wantErr  string
	}{
		{
			name:     "a check that passes ends it",
			check:    passesAfter(3 * time.Second),
			wantTook: 3 * time.Second,
		},
		{
			name:     "without progress it ends at the stall timeout",
			check:    neverPasses,
			wantTook: 30 * time.Second,
			wantErr:  "gave up waiting after 30s without progress: not yet",
		},
		{
			name:     "slow progress keeps it alive",
			check:    passesAfter(4 * time.Minute),
			observe:  newLineEveryTenSeconds,
			wantTook: 4 * time.Minute,
		},
		{
			name:     "the stall is counted from the last progress",
			check:    neverPasses,
			observe:  func(elapsed time.Duration) string { return newLineEveryTenSeconds(min(elapsed, time.Minute)) },
			wantTook: 90 * time.Second,
			wantErr:  "gave up waiting after 30s without progress: not yet",
		},
		{
			name: "a new error from the check is progress",
			check: func(elapsed time.Duration) error {
				return errors.New(newLineEveryTenSeconds(min(elapsed, time.Minute)))
			},
			wantTook: 90 * time.Second,
			wantErr:  "gave up waiting after 30s without progress: step 6",
		},
		{
			name:  "going round in circles is no progress",
			check: neverPasses,
			observe: func(elapsed time.Duration) string {
				return newLineEveryTenSeconds(elapsed % (20 * time.Second))
			},
			wantTook: 40 * time.Second,
			wantErr:  "gave up waiting after 30s without progress: not yet",
		},
		{
			name:     "endless progress ends at the cap",
			check:    neverPasses,
			observe:  newLineEveryTenSeconds,
			wantTook: Patience,
			wantErr:  "gave up waiting after 5m0s: not yet",
		},
		{
			name:     "a crash ends it at once",
			check:    neverPasses,
			crash:    crashesAfter(2 * time.Second),
			wantTook: 2 * time.Second,
			wantErr:  "gave up waiting because it crashed: not yet",
		},
		{
			name:     "a crash does not fail a check that passes",
			check:    passesAfter(2 * time.Second),
			crash:    crashesAfter(2 * time.Second),
			wantTook: 2 * time.Second,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				started := time.Now()
				w := waiter{stallTimeout: 30 * time.Second}
				if test.observe != nil {
					w.observe = func() string { return test.observe(time.Since(started)) }
				}
				if test.crash != nil {
					w.crash = func() error { return test.crash(time.Since(started)) }
				}

				err := w.wait(t.Context(), func() error { return test.check(time.Since(started)) })

				gotErr := ""
				if err != nil {
					gotErr = err.Error()
				}
				if took := time.Since(started).Truncate(time.Second); took != test.wantTook || gotErr != test.wantErr {
					t.Errorf("it ended after %s with %q, want %s and %q", took, gotErr, test.wantTook, test.wantErr)
				}
			})
		})
	}
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		started := time.Now()
		err := waiter{stallTimeout: time.Minute}.wait(ctx, func() error { return errNotYet })
		if took := time.Since(started); !errors.Is(err, errNotYet) || took != time.Second {
			t.Errorf("it ended after %s with %v, want one second and the check's error", took, err)
		}
	})
}

func TestARepeatedLogMessageIsNoProgress(t *testing.T) {
	const (
		first  = `E0102 15:04:05.000001     123 sync.go:10] "Could not apply" object="a"` + "\n"
		repeat = `E0102 15:04:07.000002     123 sync.go:10] "Could not apply" object="a"` + "\n"
		other  = `E0102 15:04:09.000003     123 sync.go:10] "Could not apply" object="b"` + "\n"
	)
	seen := lineSet{}
	seen.add(logMessages(first))
	if seen.add(logMessages(first + repeat)) {
		t.Error("the same message at a later time counts as new")
	}
	if !seen.add(logMessages(first + repeat + other)) {
		t.Error("a message about another object does not count as new")
	}
}

func TestStatusIsDescribedLineByLine(t *testing.T) {
	got := describeStatus(configv1.ClusterVersionStatus{
		History: []configv1.UpdateHistory{
			{Version: "1.1.0", State: configv1.PartialUpdate, Image: "release.invalid/new"},
			{Version: "1.0.0", State: configv1.CompletedUpdate, Image: "release.invalid/old"},
		},
		Conditions: []configv1.ClusterOperatorStatusCondition{
			{Type: "Failing", Status: configv1.ConditionTrue, Reason: "MultipleErrors", Message: "Errors:\n* one"},
		},
	})
	const want = `ClusterVersion history, newest first:
  1.1.0 Partial release.invalid/new
  1.0.0 Completed release.invalid/old
ClusterVersion conditions:
  Failing=True MultipleErrors: Errors:
    * one`
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
