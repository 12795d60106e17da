package syncworker

import (
	"context"
	"fmt"
	"testing"
	"time"

	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
)

func TestWritesInFlightAreBoundedAndSlowOnesMakeRoom(t *testing.T) {
	manifests := files{}
	for i := range 2 * maxInFlight {
		name := fmt.Sprint("c", i)
		manifests["0000_10_"+name+"_all.yaml"] = payloadtest.ConfigMap(name, "1")
	}
	for _, test := range []struct {
		after time.Duration
		want  int
	}{
		{after: 0, want: 16},
		{after: slowSync - ms, want: 16},
		{after: slowSync, want: 32},
		{after: 20 * slowSync, want: 128},
	} {
		t.Run(test.after.String(), func(t *testing.T) {
			simulate(t, func(t *testing.T, h *harness) {
				h.beforeWrite = func(ctx context.Context, _ string) error {
					<-ctx.Done()
					return ctx.Err()
				}
				h.begin("1.0.0", manifests)
				h.advance(test.after)
				if got := len(h.names("write")); got != test.want {
					t.Errorf("%d writes are in flight, want %d", got, test.want)
				}
			})
		})
	}
}
