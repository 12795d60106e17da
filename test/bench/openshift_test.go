package bench

import (
	"fmt"
	"testing"
	"time"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

// floor is the time that BenchmarkFloor took to create a release's objects with no operator. Later benchmarks give
// their times as multiples of it, so that figures from different machines can be compared.
var floor time.Duration

func againstFloor(took time.Duration) string {
	return fmt.Sprintf("%.1f s, %.1f x floor", took.Seconds(), ratio(took, floor))
}

func (c cost) summary() string {
	return fmt.Sprintf("%s, %d requests, %d watches", againstFloor(c.took), c.requests, c.watches)
}

func BenchmarkFloor(b *testing.B) {
	var created, refused int
	times := repeat(b, func(b *testing.B) (took time.Duration) {
		cluster := newCluster(b, time.Second)
		took, created, refused = bareCreates(cluster, prepare(cluster, payloadtest.Real(b, "4.19.0"))[0])
		return took
	})
	floor = median(times, time.Duration.Abs)
	report(row{
		measure:  "Floor: bare creates of 4.19.0",
		result:   fmt.Sprintf("%.1f s (%d objects, %d refused)", floor.Seconds(), created+refused, refused),
		upstream: "5.4 s",
	})
}

func BenchmarkKubectl(b *testing.B) {
	cluster := newCluster(b, time.Second)
	took, refused := kubectlApply(cluster, prepare(cluster, payloadtest.Real(b, "4.19.0"))[0])
	report(row{
		measure: "kubectl apply --server-side of the same",
		result:  fmt.Sprintf("%s (%d refused)", againstFloor(took), refused),
	})
}

// rollout is what an install and the update after it have cost.
type rollout struct {
	install cost
	update  cost
}

func medianRollout(results []rollout) rollout {
	var installs, updates []cost
	for _, result := range results {
		installs = append(installs, result.install)
		updates = append(updates, result.update)
	}
	return rollout{install: medianCost(installs), update: medianCost(updates)}
}

func prepareOpenShift(cluster *testbed.Cluster) []testbed.Release {
	return prepare(cluster, payloadtest.Real(cluster.T, "4.19.0"), payloadtest.Real(cluster.T, "4.20.0"))
}

// rollOut installs the first of two releases, and updates to the second. It returns the operator of the second.
func rollOut(
	cluster *testbed.Cluster,
	releases []testbed.Release,
	options ...func(*sandbox.Operator),
) (*sandbox.Process, rollout) {
	process, installing := start(cluster, releases[0], options...)
	process, updating := update(cluster, process, releases[1], options...)
	return process, rollout{install: installing, update: updating}
}

func BenchmarkOpenShift(b *testing.B) {
	typical := medianRollout(repeat(b, func(b *testing.B) rollout {
		cluster := newCluster(b, time.Second)
		_, result := rollOut(cluster, prepareOpenShift(cluster))
		return result
	}))
	installing := typical.install
	report(row{
		measure:  "Install 4.19.0, operators answering in 1 s",
		result:   installing.summary(),
		upstream: "14.5 x floor, 3,031 requests",
		target:   "<= 1.4 x floor + 1 s, <= 1,050 requests",
		met:      installing.took <= floor*14/10+time.Second && installing.requests <= 1050,
	})
	report(installing.cpuRow())
	updating := typical.update
	report(row{
		measure:  "Update to 4.20.0, from the new process's start",
		result:   updating.summary(),
		upstream: "45 x floor, 3,540 requests",
		target:   "<= 5 x floor, <= 400 requests",
		met:      updating.took <= 5*floor && updating.requests <= 400,
	})
	report(updating.cpuRow())
	report(row{
		measure:  "Peak resident memory: installing; updating",
		result:   fmt.Sprintf("%.0f MiB; %.0f MiB", installing.peakMiB, updating.peakMiB),
		upstream: "139 MiB",
		target:   "<= 85 MiB",
		met:      max(installing.peakMiB, updating.peakMiB) <= 85,
	})
	report(row{
		measure: "  Pages of the program file in that",
		result:  fmt.Sprintf("%.0f MiB; %.0f MiB", installing.programMiB, updating.programMiB),
	})
}

// BenchmarkHold measures what the operator does once 4.20.0 has completed.
func BenchmarkHold(b *testing.B) {
	// Whatever the end of a restart's check sets off belongs to the restart too.
	const settleTime = 5 * time.Second
	cluster := newCluster(b, time.Second)
	releases := prepareOpenShift(cluster)
	process, _ := rollOut(cluster, releases)

	// The next process applies again the objects that lost fields while the update was changing their CRDs.
	testbed.Must(b, process.Terminate())
	meter := startMeter(cluster, install.OperatorName)
	process = restart(cluster, releases[1])
	time.Sleep(settleTime)
	report(row{measure: "The first restart after that update", result: fmt.Sprintf("%d writes", meter.read().writes)})

	stopped := time.Now()
	testbed.Must(b, process.Terminate())
	meter = startMeter(cluster, install.OperatorName)
	process = cluster.Run(releases[1], built)
	cluster.AwaitLog(process, "Applying the release")
	handover := time.Since(stopped)
	report(row{
		measure: "Handover on 4.20.0, from SIGTERM until a new process applies",
		result:  fmt.Sprintf("%.1f s", handover.Seconds()),
		target:  "< 5 s",
		met:     handover < 5*time.Second,
	})

	cluster.AwaitLog(process, "Every manifest is applied")
	checked := meter.read().took
	time.Sleep(settleTime)
	restarting := meter.read()
	const format = "%.1f s, %d requests, %d writes"
	report(row{
		measure: "Restart with nothing changed, until every object is checked",
		result:  fmt.Sprintf(format, checked.Seconds(), restarting.requests, restarting.writes),
		target:  "no write but status and the Lease",
		met:     restarting.writes == 0,
	})

	meter = startMeter(cluster, install.OperatorName)
	time.Sleep(time.Minute) // This is the window being measured.
	idle := meter.read()
	report(row{
		measure:  "Idle for a minute, apart from watches and the Lease",
		result:   fmt.Sprintf("%d requests", idle.requests),
		upstream: "163 requests, 9 writes",
		target:   "0",
		met:      idle.requests == 0,
	})

	edited, deleted := slowestRepairs(cluster, releases[1])
	report(row{
		measure:  "An edited and a deleted object put back, slowest of each kind",
		result:   fmt.Sprintf("%d ms and %d ms", edited.Milliseconds(), deleted.Milliseconds()),
		upstream: "163 s",
		target:   "<= 1 s",
		met:      max(edited, deleted) <= time.Second,
	})
	peak := peakMiB(b, process)
	report(row{
		measure: "Peak resident memory through that restart, minute and repairs",
		result:  fmt.Sprintf("%.0f MiB", peak),
		target:  "<= 85 MiB",
		met:     peak <= 85,
	})
}
