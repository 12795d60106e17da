// Package bench measures the operator against its targets. Run it with make bench.
package bench

import (
	"cmp"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

var runs = flag.Int("runs", 3, "How often to repeat a measurement whose median is reported.")

// completionTimeout bounds one install or update, even of the largest release.
const completionTimeout = 30 * time.Minute

func ratio(a, b time.Duration) float64 { return a.Seconds() / b.Seconds() }

func newCluster(b *testing.B, delay time.Duration) *testbed.Cluster {
	cluster := testbed.Equip(testbed.Start(b, sandbox.Options{Audit: true}), delay)
	cluster.AllowStall(testbed.Patience)
	testbed.Must(b, cluster.CreateClusterVersion(b.Context(), configv1.ClusterVersionSpec{}))
	return cluster
}

// prepare publishes payloads, and supplies what they need.
func prepare(cluster *testbed.Cluster, dirs ...string) []testbed.Release {
	var releases []testbed.Release
	for _, dir := range dirs {
		release := cluster.ReleaseFrom(dir)
		_, err := cluster.CreatePrerequisites(cluster.T.Context(), release.Selection)
		testbed.Must(cluster.T, err)
		releases = append(releases, release)
	}
	return releases
}

// builtProgram returns the path of a program that make build has written.
func builtProgram(name string) string { return filepath.Join(payloadtest.Root(), "bin", name) }

// built is an option of Run that runs the real program, at its default verbosity.
func built(operator *sandbox.Operator) {
	operator.Command = []string{builtProgram("cluster-version-operator")}
	operator.Args = []string{"--v=0"}
}

// repeat takes a measurement several times, each in a sub-benchmark that has its own cluster.
func repeat[T any](b *testing.B, measure func(*testing.B) T) []T {
	results := make([]T, *runs)
	for i := range results {
		results[i] = once(b, fmt.Sprint("run", i+1), measure)
	}
	return results
}

// once takes a measurement in a sub-benchmark, so that its cluster has stopped by the time that it returns.
func once[T any](b *testing.B, name string, measure func(*testing.B) T) T {
	var result T
	if !b.Run(name, func(b *testing.B) { result = measure(b) }) {
		b.FailNow()
	}
	return result
}

// median returns the middle value of one figure in some results.
func median[T any, V cmp.Ordered](results []T, figure func(T) V) V {
	values := make([]V, len(results))
	for i, result := range results {
		values[i] = figure(result)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// start runs the built operator on a release, and returns once that is Completed.
func start(
	cluster *testbed.Cluster,
	release testbed.Release,
	options ...func(*sandbox.Operator),
) (*sandbox.Process, cost) {
	completed := watchForCompletion(cluster, release)
	meter := startMeter(cluster, install.OperatorName)
	process := cluster.Run(release, append([]func(*sandbox.Operator){built}, options...)...)
	select {
	case <-completed:
	case <-process.Exited():
		cluster.T.Fatal(process.ExitError())
	case <-time.After(completionTimeout):
		cluster.T.Fatalf("%s did not complete: %s", release.Version, cluster.Condition(configv1.OperatorProgressing))
	}
	return process, meter.readFor(process)
}

// update replaces an operator with one on the next release, and measures the update from the new one's start.
func update(
	cluster *testbed.Cluster,
	old *sandbox.Process,
	next testbed.Release,
	options ...func(*sandbox.Operator),
) (*sandbox.Process, cost) {
	testbed.Must(cluster.T, old.Terminate())
	cluster.Request(&configv1.Update{Image: next.Image})
	return start(cluster, next, options...)
}

// restart runs the built operator on a release that has completed, and returns once it has looked at every object.
func restart(cluster *testbed.Cluster, release testbed.Release) *sandbox.Process {
	process := cluster.Run(release, built)
	cluster.AwaitLog(process, "Every manifest is applied")
	return process
}

func BenchmarkCriticalPath(b *testing.B) {
	const (
		levels            = 5
		operatorsPerLevel = 3
		delay             = 2 * time.Second
	)
	cluster := newCluster(b, delay)
	release := func(version string) testbed.Release {
		files := payloadtest.Files{}
		for i := range levels * operatorsPerLevel {
			name := fmt.Sprint("operator", i)
			file := fmt.Sprintf("0000_%d0_%s_all.yaml", 1+i/operatorsPerLevel, name)
			files[file] = payloadtest.Component(name, version)
		}
		return cluster.Release(version, files)
	}
	process, _ := start(cluster, release("1.0.0"))
	_, updating := update(cluster, process, release("1.1.0"))
	took := updating.took
	factor := ratio(took, levels*delay)
	report(row{
		measure:  "Update of 5 run levels x 3 operators taking 2 s each",
		result:   fmt.Sprintf("%.1f s, %.2f x the 10 s critical path", took.Seconds(), factor),
		upstream: "3.0 x critical path",
		target:   "<= 1.15 x",
		met:      factor <= 1.15,
	})
}

func BenchmarkLint(b *testing.B) {
	from := payloadtest.Real(b, "4.19.0")
	to := payloadtest.Real(b, "4.20.0")
	started := time.Now()
	output, err := exec.CommandContext(b.Context(), builtProgram("cvoctl"), "lint", to, "--from", from).CombinedOutput()
	if err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	took := time.Since(started)
	report(row{
		measure: "cvoctl lint 4.20.0 --from 4.19.0",
		result:  fmt.Sprintf("%.1f s", took.Seconds()),
		target:  "< 5 s",
		met:     took < 5*time.Second,
	})
}
