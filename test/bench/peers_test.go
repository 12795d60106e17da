package bench

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"cvo.dev/cluster-version-operator/internal/release/builder"
	"cvo.dev/cluster-version-operator/internal/release/source"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
	"cvo.dev/cluster-version-operator/internal/sandbox/tools"
)

// race is one rollout by the operator and the same by a peer. They take turns, so that both meet the same machine.
type race struct {
	ours   rollout
	theirs rollout
}

func medianRace(b *testing.B, ours, theirs func(*testing.B) rollout) race {
	var ourRollouts, theirRollouts []rollout
	for range *runs {
		ourRollouts = append(ourRollouts, once(b, "operator", ours))
		theirRollouts = append(theirRollouts, once(b, "peer", theirs))
	}
	return race{ours: medianRollout(ourRollouts), theirs: medianRollout(theirRollouts)}
}

// compare returns the row for one half of a race.
func compare(measure string, ours, theirs cost) row {
	const format = "%.1f s, %d requests; %.1f s, %d requests; %.2f x"
	factor := ratio(ours.took, theirs.took)
	return row{
		measure: measure,
		result: fmt.Sprintf(
			format,
			ours.took.Seconds(),
			ours.requests,
			theirs.took.Seconds(),
			theirs.requests,
			factor,
		),
	}
}

// runPeer returns what some commands cost, one after the other.
func runPeer(cluster *testbed.Cluster, userAgent string, commands ...*exec.Cmd) cost {
	meter := startMeter(cluster, userAgent)
	var clientCPU time.Duration
	for _, cmd := range commands {
		if output, err := cmd.CombinedOutput(); err != nil {
			cluster.T.Fatalf("%s: %v\n%s", cmd, err, output)
		}
		clientCPU += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	total := meter.read()
	total.clientCPU = clientCPU.Seconds()
	return total
}

func BenchmarkFlux(b *testing.B) {
	ours := func(b *testing.B) rollout {
		cluster := newCluster(b, 0)
		_, result := rollOut(cluster, prepareOpenShift(cluster))
		return result
	}
	theirs := func(b *testing.B) rollout {
		cluster := newCluster(b, 0)
		releases := prepareOpenShift(cluster)
		return rollout{install: fluxApply(cluster, releases[0]), update: fluxApply(cluster, releases[1])}
	}
	typical := medianRace(b, ours, theirs)
	report(
		compare(
			"Install 4.19.0, operators answering at once: ours; Flux",
			typical.ours.install,
			typical.theirs.install,
		),
	)
	updating := compare("Update to 4.20.0: ours; Flux", typical.ours.update, typical.theirs.update)
	updating.target = "<= 0.5 x"
	updating.met = ratio(typical.ours.update.took, typical.theirs.update.took) <= 0.5
	report(updating)
	report(typical.ours.update.cpuRow())
	fluxCPU := typical.theirs.update.cpuRow()
	fluxCPU.measure = "  CPU time in that: Flux; the API server"
	report(fluxCPU)
}

// fluxApply applies a release with Flux's engine. That refuses a whole set for one unknown field, so it is spared the
// kinds whose manifests have any.
func fluxApply(cluster *testbed.Cluster, release testbed.Release) cost {
	const program = "flux-apply"
	sparedKinds := []string{"SecurityContextConstraints", "CronJob"}
	objects := phases(cluster, release)
	var input strings.Builder
	for _, obj := range slices.Concat(objects[0], objects[1]) {
		if slices.Contains(sparedKinds, obj.GetKind()) {
			continue
		}
		text, err := yaml.Marshal(obj.Object)
		testbed.Must(cluster.T, err)
		fmt.Fprintf(&input, "---\n%s", text)
	}
	cmd := exec.CommandContext(cluster.T.Context(), builtProgram(program), cluster.Kubeconfig)
	cmd.Stdin = strings.NewReader(input.String())
	return runPeer(cluster, program, cmd)
}

// chart is one of the real charts, in two versions.
type chart struct {
	name     string
	versions [2]string
}

// charts ends with metrics-server. Its APIService never answers in a sandbox, which would slow Helm's discovery down.
var charts = []chart{
	{name: "ingress-nginx", versions: [2]string{"4.14.5", "4.15.1"}},
	{name: "kyverno", versions: [2]string{"3.3.9", "3.4.6"}},
	{name: "metrics-server", versions: [2]string{"3.12.2", "3.13.1"}},
}

func (c chart) dir(t testing.TB, version int) string {
	return payloadtest.Shared(t, "charts/"+c.name+"/"+c.versions[version])
}

// chartSource returns the source of a release that has the older or the newer version of each chart.
func chartSource(t testing.TB, version int) string {
	const format = "apiVersion: cvo.dev/v1alpha1\nkind: Component\nnamespace: %s\nhelm: {chart: %s}\n"
	components := map[string]string{}
	for _, chart := range charts {
		components[chart.name+"/component.yaml"] = fmt.Sprintf(format, chart.name, chart.dir(t, version))
	}
	return testbed.Folder(t, components)
}

func BenchmarkHelm(b *testing.B) {
	var payloads []string
	for i, version := range []string{"1.0.0", "1.1.0"} {
		rendered, err := builder.Source{
			Options: source.Options{Dir: chartSource(b, i), Version: version},
		}.Render(
			b.Context(),
		)
		testbed.Must(b, err)
		payloads = append(payloads, b.TempDir())
		testbed.Must(b, rendered.Write(payloads[i]))
	}
	ours := func(b *testing.B) rollout {
		cluster := newCluster(b, 0)
		// No pod answers for the APIService, so the operator must not wait for that.
		withoutPods := func(operator *sandbox.Operator) { operator.Args = append(operator.Args, "--rehearsal") }
		_, result := rollOut(cluster, prepare(cluster, payloads...), withoutPods)
		return result
	}
	theirs := func(b *testing.B) rollout {
		cluster := newCluster(b, 0)
		helm := func(version int, verb ...string) cost {
			var commands []*exec.Cmd
			for _, chart := range charts {
				args := slices.Concat(verb, []string{chart.name, chart.dir(b, version), "--namespace", chart.name})
				commands = append(commands, cluster.Command(tools.Helm, args...))
			}
			return runPeer(cluster, "Helm", commands...)
		}
		return rollout{install: helm(0, "install", "--create-namespace"), update: helm(1, "upgrade")}
	}
	typical := medianRace(b, ours, theirs)
	report(compare("Install of three charts: ours; helm install", typical.ours.install, typical.theirs.install))
	report(compare("Their update: ours; helm upgrade", typical.ours.update, typical.theirs.update))
}
