package diagnose

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/yaml"

	"cvo.dev/cluster-version-operator/internal/rollout/health"
)

// now is noon. The objects of these tests give their times as "at(hh:mm:ss)".
var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

var clockTime = regexp.MustCompile(`at\((.*?)\)`)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(clockTime.ReplaceAllString(text, `"2026-01-01T${1}Z"`)), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func container(fields string) string {
	return "containerStatuses: [{name: main, image: app, " + fields + "}]"
}

const crashed = "restartCount: 2, lastState: {terminated: {exitCode: 3, reason: Error, message: hunter2}}"

func TestAPodSaysWhyItDoesNotRun(t *testing.T) {
	const crashLoop = "container main is in CrashLoopBackOff, with exit code 3"
	for name, test := range map[string]struct{ status, want string }{
		"being created": {status: container("state: {waiting: {reason: ContainerCreating}}")},
		"just started":  {status: container("state: {running: {startedAt: at(11:59:50)}}")},
		"unschedulable": {
			status: `conditions: [{type: PodScheduled, status: "False", message: "No room. preemption: no use."}]`,
			want:   "it cannot be scheduled: No room.",
		},
		"a pull that fails": {
			status: container("state: {waiting: {reason: ErrImagePull, message: not found}}"),
			want:   "container main cannot pull the image app: not found",
		},
		"the pause after that": {
			status: container(`state: {waiting: {reason: ImagePullBackOff, message: "a: ErrImagePull: gone"}}`),
			want:   "container main cannot pull the image app: gone",
		},
		"a missing Secret": {
			status: container("state: {waiting: {reason: CreateContainerConfigError, message: no secret}}"),
			want:   "container main cannot start (CreateContainerConfigError): no secret",
		},
		"between crashes": {
			status: container(crashed + ", state: {waiting: {reason: CrashLoopBackOff}}"),
			want:   crashLoop,
		},
		"about to crash": {
			status: container(crashed + ", state: {running: {startedAt: at(11:59:59)}}"),
			want:   crashLoop,
		},
		"well since a crash": {status: container(crashed + ", ready: true")},
		"out of memory": {
			status: container("state: {terminated: {exitCode: 137, reason: OOMKilled}}"),
			want:   "container main has ended with exit code 137 (OOMKilled)",
		},
		"never ready": {
			status: container("state: {running: {startedAt: at(11:50:00)}}"),
			want:   "container main runs, but does not pass its readiness or startup probe",
		},
		"an init container that is done": {
			status: "initContainerStatuses: [{name: init, state: {terminated: {exitCode: 0}}}]",
		},
		"an init container that takes long": {
			status: "initContainerStatuses: [{name: init, state: {running: {startedAt: at(11:00:00)}}}]",
		},
		"evicted": {
			status: "phase: Failed, reason: Evicted, message: no disk",
			want:   "it has failed (Evicted): no disk",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := podCause(parse[corev1.Pod](t, "status: {"+test.status+"}"), now); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestOnlyABrokenPodOfAnEarlierRevisionIsStuck(t *testing.T) {
	var (
		crashing   = container(crashed + ", state: {waiting: {reason: CrashLoopBackOff}}")
		recovering = container("state: {running: {startedAt: at(11:55:00)}}")
		hiccuping  = container("state: {running: {startedAt: at(01:00:00)}}") +
			`, conditions: [{type: Ready, status: "False", lastTransitionTime: at(11:59:55)}]`
	)
	for name, test := range map[string]struct {
		spec, revision, status string
		want                   bool
	}{
		"a revision that never worked":       {revision: "bad", status: recovering, want: true},
		"a first revision that crashes":      {revision: "current", status: crashing, want: true},
		"a good revision that is recovering": {revision: "current", status: recovering},
		"a good revision that is starting":   {revision: "current"},
		"a good revision with a hiccup":      {revision: "current", status: hiccuping},
		"another revision with a hiccup":     {revision: "bad", status: hiccuping},
		"the wanted revision":                {revision: "wanted", status: crashing},
		"under OnDelete": {
			spec:     "updateStrategy: {type: OnDelete}",
			revision: "bad",
			status:   crashing,
		},
		"below a partition": {
			spec:     "updateStrategy: {rollingUpdate: {partition: 2}}",
			revision: "bad",
			status:   crashing,
		},
	} {
		t.Run(name, func(t *testing.T) {
			set := parse[appsv1.StatefulSet](t, "{metadata: {name: db, uid: u}, spec: {"+test.spec+"}, "+
				"status: {currentRevision: current, updateRevision: wanted}}")
			const metadata = "{name: db-1, creationTimestamp: at(11:55:00), labels: {controller-revision-hash: %s}, " +
				"ownerReferences: [{uid: u, controller: true}]}"
			pod := parse[corev1.Pod](
				t,
				fmt.Sprintf("{metadata: "+metadata+", status: {%s}}", test.revision, test.status),
			)
			if got := stuckPod(set, []*corev1.Pod{pod}, now) != nil; got != test.want {
				t.Errorf("the pod is stuck: %t", got)
			}
		})
	}
}

func TestWhenANodeCountsAsDead(t *testing.T) {
	for name, test := range map[string]struct {
		ready, since, message, podStatus string
		want                             bool
	}{
		"ready":                         {ready: "True", since: "11:00:00"},
		"just gone silent":              {ready: "Unknown", since: "11:59:30"},
		"silent":                        {ready: "Unknown", since: "11:58:00", want: true},
		"waiting for its network":       {ready: "False", since: "11:00:00", message: "reason:NetworkPluginNotReady"},
		"not ready for a moment":        {ready: "False", since: "11:58:00"},
		"not ready for long":            {ready: "False", since: "11:00:00", want: true},
		"not ready as this pod crashes": {ready: "False", since: "11:00:00", podStatus: container(crashed)},
	} {
		t.Run(name, func(t *testing.T) {
			const format = "status: {conditions: [{type: Ready, status: %q, message: %q, lastTransitionTime: at(%s)}]}"
			node := parse[corev1.Node](t, fmt.Sprintf(format, test.ready, test.message, test.since))
			if got := isStranded(parse[corev1.Pod](t, "status: {"+test.podStatus+"}"), node, now); got != test.want {
				t.Errorf("the pod is stranded: %t", got)
			}
		})
	}
}

func TestAPodThatADaemonSetDoesNotWantIsNotSubtracted(t *testing.T) {
	pods := []*corev1.Pod{parse[corev1.Pod](t, `metadata: {labels: {pod-template-generation: "2"}}`)}
	for misscheduled, want := range []health.PodCount{{All: 1, Updated: 1}, {}} {
		const format = `{metadata: {annotations: {%s: "2"}}, status: {numberMisscheduled: %d}}`
		daemonSet := parse[appsv1.DaemonSet](t, fmt.Sprintf(format, appsv1.DeprecatedTemplateGeneration, misscheduled))
		if got := strandedFindings(daemonSet, pods).OnDeadNodes; got != want {
			t.Errorf("with %d misscheduled the count is %+v, want %+v", misscheduled, got, want)
		}
	}
}

func TestWhyAClaimIsPending(t *testing.T) {
	for name, test := range map[string]struct {
		className string
		class     *storagev1.StorageClass
		want      health.Findings
	}{
		"no class": {
			want: health.Findings{Cause: "it has no storage class, and no volume fits it"},
		},
		"a missing class": {
			className: "a",
			want:      health.Findings{Cause: `its storage class "a" does not exist`},
		},
		"a class that binds at once": {className: "a", class: &storagev1.StorageClass{}},
		"a class that waits for a pod": {
			className: "a",
			class:     parse[storagev1.StorageClass](t, "volumeBindingMode: WaitForFirstConsumer"),
			want:      health.Findings{WaitsForConsumer: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			const format = "{spec: {storageClassName: %q}, status: {phase: Pending}}"
			claim := parse[corev1.PersistentVolumeClaim](t, fmt.Sprintf(format, test.className))
			if got := claimFindings(claim, test.class); got != test.want {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}

func TestTheLatestWarningIsNotOldHarmlessOrAContainersOutput(t *testing.T) {
	events := *parse[[]*corev1.Event](t, `
- {reason: FailedMount, message: new, lastTimestamp: at(11:58:00)}
- {reason: FailedMount, message: earlier, lastTimestamp: at(11:55:00)}
- {reason: MissingClusterDNS, message: harmless, lastTimestamp: at(11:59:00)}
- {reason: Unhealthy, message: hunter2, lastTimestamp: at(11:59:00)}`)
	if got := latestWarning(events, now); got != "FailedMount: new" {
		t.Errorf("got %q", got)
	}
	if got := latestWarning(events, now.Add(time.Hour)); got != "" {
		t.Errorf("an hour later, got %q", got)
	}
}

func TestReadinessIsBelievedAtOnceOnlyOfAContainerThatIsProbedAndHasNotCrashed(t *testing.T) {
	const (
		running = "state: {running: {startedAt: at(12:00:00)}}"
		probe   = "readinessProbe: {}"
	)
	ranSince := func(start string) string {
		return running + ", lastState: {terminated: {startedAt: at(" + start + "), finishedAt: at(11:59:00)}}"
	}
	for name, test := range map[string]struct {
		spec, status string
		want         time.Time
	}{
		"probed":            {spec: probe, status: running},
		"not probed":        {status: running, want: now.Add(10 * time.Second)},
		"after a short run": {spec: probe, status: ranSince("11:58:40"), want: now.Add(30 * time.Second)},
		"after a long run":  {spec: probe, status: ranSince("01:00:00"), want: now.Add(time.Minute)},
		"just ended": {
			status: "state: {terminated: {finishedAt: at(12:00:00)}}",
			want:   now.Add(10 * time.Second),
		},
	} {
		t.Run(name, func(t *testing.T) {
			const format = "{spec: {containers: [{name: main, %s}]}, status: {%s}}"
			pod := parse[corev1.Pod](t, fmt.Sprintf(format, test.spec, container(test.status)))
			if got := settlesAt(pod); !got.Equal(test.want) {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestAPodIsStoppingOnlyWithinItsGracePeriod(t *testing.T) {
	for name, test := range map[string]struct {
		metadata string
		want     bool
	}{
		"it is running":         {metadata: "{}"},
		"it has been deleted":   {metadata: "{deletionTimestamp: at(12:01:00)}", want: true},
		"its node does not act": {metadata: "{deletionTimestamp: at(11:59:00)}"},
	} {
		if got := isStopping(parse[corev1.Pod](t, "metadata: "+test.metadata), now); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
