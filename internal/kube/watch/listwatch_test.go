package watch

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAWatchThatTheServerEndsOnTimeIsResumed(t *testing.T) {
	const timeout = 5 * time.Minute
	for name, test := range map[string]struct {
		serverEndsAfter time.Duration
		wantEndAfter    time.Duration
		wantResumed     bool
	}{
		"dropped": {serverEndsAfter: time.Minute, wantEndAfter: time.Minute},
		"on time": {serverEndsAfter: timeout, wantEndAfter: timeout, wantResumed: true},
		"hung":    {serverEndsAfter: time.Hour, wantEndAfter: timeout + 30*time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				started := time.Now()
				ctx, timed := startTimedWatch(t.Context(), timeout)
				select {
				case <-ctx.Done():
				case <-time.After(test.serverEndsAfter):
				}
				lasted := time.Since(started).Round(time.Second)
				if resumed := timed.finish(); lasted != test.wantEndAfter || resumed != test.wantResumed {
					t.Errorf("it ended after %s, and resumed is %t", lasted, resumed)
				}
			})
		})
	}
}
