package installer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/diagnose"
	"cvo.dev/cluster-version-operator/internal/rollout/health"
)

// progressInterval is how often [Wait] reads the ClusterVersion.
const progressInterval = 500 * time.Millisecond

// installProgress is how far the operator has come with the install.
type installProgress struct {
	message   string
	completed bool
}

// Wait waits until the operator's pod is ready, any pod that it replaces has stopped, and the install has completed. It
// writes each new progress message to out.
func Wait(ctx context.Context, client *kube.Client, timeout time.Duration, out io.Writer) error {
	var lastMessage string
	isCompleted := func(ctx context.Context) (bool, error) {
		progress, err := readProgress(ctx, client)
		if err != nil {
			return false, err
		}
		if progress.message != lastMessage {
			lastMessage = progress.message
			fmt.Fprintln(out, progress.message)
		}
		return progress.completed, nil
	}
	err := wait.PollUntilContextTimeout(ctx, progressInterval, timeout, true, isCompleted)
	if wait.Interrupted(err) {
		return fmt.Errorf("stopped waiting, and the operator carries on: %s", lastMessage)
	}
	return err
}

// readProgress returns an error only if there is no point in waiting any longer.
func readProgress(ctx context.Context, client *kube.Client) (installProgress, error) {
	cv, err := kube.Fetch[configv1.ClusterVersion](ctx, client, clusterVersionRef)
	switch {
	case err != nil && ctx.Err() != nil:
		return installProgress{}, err
	case err != nil:
		//nolint:nilerr // A release may restart the API server, so a failed request is shown and then tried again.
		return installProgress{message: err.Error()}, nil
	case cv == nil:
		return installProgress{}, errors.New("the ClusterVersion has been deleted")
	}
	progress := progressOf(cv.Status)
	if len(cv.Status.History) > 0 && !progress.completed {
		return progress, nil
	}
	// The status of a cluster that has just been given a standalone operator says nothing about that one.
	if message, isWaiting := operatorPodState(ctx, client); isWaiting {
		return installProgress{message: message}, ctx.Err()
	}
	return progress, nil
}

// operatorPodState reports whether the operator's Deployment has yet to roll out or its previous pod to stop, and says
// which.
func operatorPodState(ctx context.Context, client *kube.Client) (message string, isWaiting bool) {
	obj, err := client.Get(ctx, deploymentRef)
	if err != nil {
		return afterFailedRead(err)
	}
	deployment, _ := kube.As[appsv1.Deployment](obj)
	// On a cluster that has no controller for Deployments, the operator runs somewhere else.
	if deployment == nil || deployment.Status.ObservedGeneration == 0 {
		return "", false
	}
	diagnoser := diagnose.Diagnoser{Client: client}
	if rolledOut, _ := health.RolledOut(obj); rolledOut {
		// A rollout is complete without regard to the pod that it has replaced, which could yet undo it.
		previous, err := diagnoser.StoppingPod(ctx, kinds.Deployment, obj)
		if err != nil {
			return afterFailedRead(err)
		}
		if previous == nil {
			return "", false
		}
		return "Waiting for the operator's previous pod " + previous.Name + " to stop", true
	}
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure {
			return waitingMessage(condition.Message), true
		}
	}
	diagnosis, _ := diagnoser.Diagnose(ctx, kinds.Deployment, obj)
	return waitingMessage(diagnosis.Cause), true
}

// afterFailedRead has the wait go on, unless the user will never be allowed to read the operator's state.
func afterFailedRead(err error) (message string, isWaiting bool) {
	if apierrors.IsForbidden(err) {
		return "", false
	}
	return err.Error(), true
}

func waitingMessage(cause string) string {
	if cause == "" {
		return "Waiting for the operator's pod to start; see kubectl -n " + install.Namespace + " get pods"
	}
	return "Waiting for the operator's pod to start: " + cause
}

func progressOf(cvStatus configv1.ClusterVersionStatus) installProgress {
	if len(cvStatus.History) == 0 {
		return installProgress{message: waitingMessage("")}
	}
	message := status.Find(cvStatus.Conditions, configv1.OperatorProgressing).Message
	if failing := status.Find(cvStatus.Conditions, status.Failing); failing.Status == configv1.ConditionTrue {
		message += "\n  " + failing.Message
	}
	if accepted := status.Find(
		cvStatus.Conditions,
		status.ReleaseAccepted,
	); accepted.Status == configv1.ConditionFalse {
		message += "\n  " + accepted.Message
	}
	return installProgress{message: message, completed: status.LastCompleted(cvStatus.History) != nil}
}
