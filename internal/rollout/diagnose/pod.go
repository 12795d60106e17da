package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
)

const (
	// startPatience is how long a container may run without being ready before that is named as a cause.
	startPatience = 30 * time.Second
	// maxWarningAge keeps an Event about an earlier trouble from being taken for the cause. Controllers repeat theirs.
	maxWarningAge = 10 * time.Minute
)

// belongsTo reports whether a pod that matches an object's selector is that object's own. Selectors can overlap.
func belongsTo(pod *corev1.Pod, kind schema.GroupKind, owner *kube.Object) bool {
	controller := metav1.GetControllerOfNoCopy(pod)
	switch {
	case controller == nil:
		// The object's controller is about to adopt it.
		return true
	case kind == kinds.Deployment:
		return controller.Kind == kinds.ReplicaSet.Kind && strings.HasPrefix(controller.Name, owner.Name+"-")
	default:
		return controller.UID == owner.UID
	}
}

func isUnready(pod *corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodSucceeded && podCondition(pod, corev1.PodReady).Status != corev1.ConditionTrue
}

// isStopping reports whether a pod is within its grace period. A pod on a dead node stays Terminating after that, and
// is not waited for. The period's end is the API server's time, so now must come from a clock that is roughly right.
func isStopping(pod *corev1.Pod, now time.Time) bool {
	return pod.DeletionTimestamp != nil && now.Before(pod.DeletionTimestamp.Time)
}

func podCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == conditionType {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// sortNewestFirst puts the pods of the current spec before those that are about to be replaced.
func sortNewestFirst(pods []*corev1.Pod) {
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int {
		return b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
	})
}

// podCause returns what a pod's status gives as the reason that it does not run, or "" if it is only on its way.
func podCause(pod *corev1.Pod, now time.Time) string {
	if pod.DeletionTimestamp != nil {
		return ""
	}
	if scheduled := podCondition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		// The scheduler goes on to say why it cannot preempt other pods either.
		reason, _, _ := strings.Cut(scheduled.Message, " preemption:")
		return "it cannot be scheduled: " + reason
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if cause := containerCause(container, now); cause != "" {
			return "container " + container.Name + " " + cause
		}
	}
	// An init container is not ready until it has ended, however well it does, so only the others count here.
	for _, container := range pod.Status.ContainerStatuses {
		if !container.Ready && hasRunFor(container, startPatience, now) {
			return "container " + container.Name + " runs, but does not pass its readiness or startup probe"
		}
	}
	if pod.Status.Phase == corev1.PodFailed {
		return fmt.Sprintf("it has failed (%s): %s", pod.Status.Reason, pod.Status.Message)
	}
	return ""
}

// containerCause words a container's trouble in the same way through each turn of its back-off, so that status does
// not change with every restart. It never quotes a termination message, which may be the end of the container's log.
func containerCause(container corev1.ContainerStatus, now time.Time) string {
	if container.Ready || hasRunFor(container, startPatience, now) {
		return ""
	}
	state := container.State
	if waiting := state.Waiting; waiting != nil {
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
			return fmt.Sprintf("cannot pull the image %s: %s", container.Image, pullFailure(waiting))
		case "CreateContainerConfigError", "CreateContainerError", "RunContainerError":
			return fmt.Sprintf("cannot start (%s): %s", waiting.Reason, waiting.Message)
		}
	}
	if state.Terminated != nil && state.Terminated.ExitCode == 0 && container.RestartCount == 0 {
		// An init container or a Job's container has done its work.
		return ""
	}
	if exit := cmp.Or(state.Terminated, container.LastTerminationState.Terminated); exit != nil {
		return crash(exit, container.RestartCount)
	}
	return ""
}

func hasRunFor(container corev1.ContainerStatus, duration time.Duration, now time.Time) bool {
	running := container.State.Running
	return running != nil && now.Sub(running.StartedAt.Time) >= duration
}

// pullFailure leaves out what the kubelet puts before the runtime's error while it backs off.
func pullFailure(waiting *corev1.ContainerStateWaiting) string {
	if _, failure, found := strings.Cut(waiting.Message, "ErrImagePull: "); found {
		return failure
	}
	return cmp.Or(waiting.Message, waiting.Reason)
}

func crash(exit *corev1.ContainerStateTerminated, restarts int32) string {
	text := fmt.Sprintf("has ended with exit code %d", exit.ExitCode)
	if restarts > 0 {
		text = fmt.Sprintf("is in CrashLoopBackOff, with exit code %d", exit.ExitCode)
	}
	if exit.Reason != "" && exit.Reason != "Error" && exit.Reason != "Completed" {
		text += " (" + exit.Reason + ")"
	}
	return text
}

// latestWarning words the latest of an object's warning Events, unless that is old. It leaves out those about probes
// and hooks, which quote what a container printed, and those about DNS settings, which stop no pod.
func latestWarning(events []*corev1.Event, now time.Time) string {
	var latest *corev1.Event
	latestAt := now.Add(-maxWarningAge)
	for _, event := range events {
		quotesOutput := event.Reason == "Unhealthy" || event.Reason == "ProbeWarning" ||
			strings.HasSuffix(event.Reason, "Hook")
		isHarmless := event.Reason == "MissingClusterDNS" || event.Reason == "DNSConfigForming"
		at := cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
		if !quotesOutput && !isHarmless && !at.Before(latestAt) {
			latest = event
			latestAt = at
		}
	}
	if latest == nil {
		return ""
	}
	return latest.Reason + ": " + latest.Message
}
