// Package diagnose finds out why an object is not ready, from the pods, nodes and Events around it.
//
// It watches nothing. It is called for an object that has a problem or has just rolled out, and reads only that
// object's own pods. diagnose.go makes the requests, and the other files are pure functions.
package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/health"
)

// maxNodeLookups bounds the requests for one DaemonSet. With more pods than this unready, it is not a dead node or two
// that holds it.
const maxNodeLookups = 20

// Diagnosis is what has been found out about one object.
type Diagnosis struct {
	health.Findings
	// Stuck is a pod of a StatefulSet that must be deleted before its rollout can go on, or nil.
	Stuck *corev1.Pod
}

// Applies reports whether there is anything to find out about objects of a kind.
func Applies(kind schema.GroupKind) bool {
	switch kind {
	case kinds.Job, kinds.ReplicaSet, kinds.Pod, kinds.PersistentVolumeClaim:
		return true
	default:
		return kinds.IsWorkload(kind)
	}
}

// Diagnoser diagnoses the objects of one cluster. It is safe for concurrent use.
type Diagnoser struct {
	Client *kube.Client
}

// Diagnose looks into a whole object, of a kind that [Applies] to.
func (d Diagnoser) Diagnose(ctx context.Context, kind schema.GroupKind, live *kube.Object) (Diagnosis, error) {
	if kind == kinds.PersistentVolumeClaim {
		return d.diagnoseClaim(ctx, live)
	}
	pods, err := d.unreadyPods(ctx, kind, live)
	if err != nil {
		return Diagnosis{}, err
	}
	var diagnosis Diagnosis
	switch kind {
	case kinds.DaemonSet:
		diagnosis, pods, err = d.setAsideDeadNodes(ctx, live, pods)
	case kinds.StatefulSet:
		var set appsv1.StatefulSet
		err = live.Decode(&set)
		diagnosis.Stuck = stuckPod(&set, pods, time.Now())
	}
	if err != nil {
		return Diagnosis{}, err
	}
	cause, err := d.findCause(ctx, live, pods)
	diagnosis.Cause = cmp.Or(cause, diagnosis.Cause)
	return diagnosis, err
}

// DeletePod deletes the pod in [Diagnosis.Stuck], unless it has been replaced since.
func (d Diagnoser) DeletePod(ctx context.Context, pod *corev1.Pod) error {
	return d.Client.Delete(ctx, kube.NewRef(kinds.Pods, pod.Namespace, pod.Name), pod.UID)
}

// SettlesAt returns the time from which the readiness of a workload's pods can be believed. It may be in the past.
func (d Diagnoser) SettlesAt(ctx context.Context, kind schema.GroupKind, live *kube.Object) (time.Time, error) {
	var latest time.Time
	err := d.eachPod(ctx, kind, live, func(pod *corev1.Pod) { latest = later(latest, settlesAt(pod)) })
	return latest, err
}

// StoppingPod returns one of a workload's pods that is terminating and may still be at work, or nil.
func (d Diagnoser) StoppingPod(ctx context.Context, kind schema.GroupKind, live *kube.Object) (*corev1.Pod, error) {
	var stopping *corev1.Pod
	err := d.eachPod(ctx, kind, live, func(pod *corev1.Pod) {
		if isStopping(pod, time.Now()) {
			stopping = pod
		}
	})
	return stopping, err
}

// unreadyPods returns those of an object's pods that are not ready, newest first.
func (d Diagnoser) unreadyPods(ctx context.Context, kind schema.GroupKind, live *kube.Object) ([]*corev1.Pod, error) {
	if kind == kinds.Pod {
		pod, err := kube.As[corev1.Pod](live)
		return []*corev1.Pod{pod}, err
	}
	var unready []*corev1.Pod
	err := d.eachPod(ctx, kind, live, func(pod *corev1.Pod) {
		if isUnready(pod) {
			unready = append(unready, pod)
		}
	})
	sortNewestFirst(unready)
	return unready, err
}

// eachPod visits the pods of an object that has a selector, and holds only a page of them at a time.
func (d Diagnoser) eachPod(
	ctx context.Context,
	kind schema.GroupKind,
	live *kube.Object,
	visit func(*corev1.Pod),
) error {
	var owner struct {
		Spec struct {
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
	}
	if err := live.Decode(&owner); err != nil || owner.Spec.Selector == nil {
		return err
	}
	selector, err := metav1.LabelSelectorAsSelector(owner.Spec.Selector)
	if err != nil {
		return err
	}
	scope := kube.Scope{Resource: kinds.Pods, Namespace: live.Namespace, Labels: selector.String(), Whole: true}
	return d.Client.Each(ctx, scope, func(obj *kube.Object) {
		if pod, err := kube.As[corev1.Pod](obj); err == nil && belongsTo(pod, kind, live) {
			visit(pod)
		}
	})
}

// setAsideDeadNodes counts the pods of a DaemonSet that are on dead nodes, and returns the others.
func (d Diagnoser) setAsideDeadNodes(
	ctx context.Context,
	live *kube.Object,
	pods []*corev1.Pod,
) (_ Diagnosis, others []*corev1.Pod, _ error) {
	if len(pods) > maxNodeLookups {
		return Diagnosis{}, pods, nil
	}
	var stranded []*corev1.Pod
	for _, pod := range pods {
		var node *corev1.Node
		if pod.Spec.NodeName != "" {
			var err error
			node, err = kube.Fetch[corev1.Node](ctx, d.Client, kube.NewRef(kinds.Nodes, "", pod.Spec.NodeName))
			if err != nil {
				return Diagnosis{}, nil, err
			}
		}
		if node != nil && isStranded(pod, node, time.Now()) {
			stranded = append(stranded, pod)
		} else {
			others = append(others, pod)
		}
	}
	daemonSet, err := kube.As[appsv1.DaemonSet](live)
	if err != nil {
		return Diagnosis{}, nil, err
	}
	return Diagnosis{Findings: strandedFindings(daemonSet, stranded)}, others, nil
}

// findCause asks the pods first. Only Events say why a pod's containers are not created, or why there is no pod.
func (d Diagnoser) findCause(ctx context.Context, owner *kube.Object, pods []*corev1.Pod) (string, error) {
	for _, pod := range pods {
		if cause := podCause(pod, time.Now()); cause != "" {
			return fmt.Sprintf("pod %s: %s", pod.Name, cause), nil
		}
	}
	if len(pods) == 0 {
		return d.latestWarning(ctx, owner.ObjectMeta)
	}
	pod := pods[0]
	if pod.Status.Phase != corev1.PodPending {
		return "", nil
	}
	warning, err := d.latestWarning(ctx, pod.ObjectMeta)
	if err != nil || warning == "" {
		return "", err
	}
	return fmt.Sprintf("pod %s: %s", pod.Name, warning), nil
}

func (d Diagnoser) diagnoseClaim(ctx context.Context, live *kube.Object) (Diagnosis, error) {
	claim, err := kube.As[corev1.PersistentVolumeClaim](live)
	if err != nil {
		return Diagnosis{}, err
	}
	var class *storagev1.StorageClass
	if name := ptr.Deref(claim.Spec.StorageClassName, ""); name != "" {
		class, err = kube.Fetch[storagev1.StorageClass](ctx, d.Client, kube.NewRef(kinds.StorageClasses, "", name))
		if err != nil {
			return Diagnosis{}, err
		}
	}
	findings := claimFindings(claim, class)
	if findings == (health.Findings{}) {
		findings.Cause, err = d.latestWarning(ctx, live.ObjectMeta)
	}
	return Diagnosis{Findings: findings}, err
}

func (d Diagnoser) latestWarning(ctx context.Context, about metav1.ObjectMeta) (string, error) {
	selector := fields.Set{"involvedObject.uid": string(about.UID), "type": corev1.EventTypeWarning}
	scope := kube.Scope{Resource: kinds.Events, Namespace: about.Namespace, Fields: selector.String()}
	events, err := kube.FetchAll[corev1.Event](ctx, d.Client, scope)
	return latestWarning(events, time.Now()), err
}
