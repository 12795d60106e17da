package bench

import (
	"fmt"
	"os/exec"
	"testing"
	"time"
)

func BenchmarkBuildCharts(b *testing.B) {
	build := exec.CommandContext(b.Context(), builtProgram("cvoctl"),
		"release", "build", chartSource(b, 1), "--version=1.0.0", "--to-layout", b.TempDir())
	started := time.Now()
	if output, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	took := time.Since(started)
	report(row{
		measure: "cvoctl release build of metrics-server, ingress-nginx and Kyverno",
		result:  fmt.Sprintf("%.1f s", took.Seconds()),
		target:  "< 10 s",
		met:     took < 10*time.Second,
	})
}
