package cvo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/capability"
	"cvo.dev/cluster-version-operator/internal/events"
	"cvo.dev/cluster-version-operator/internal/releaseimage"
	"cvo.dev/cluster-version-operator/internal/request"
	"cvo.dev/cluster-version-operator/internal/status"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// The methods in this file run in a loader's goroutine. They read only the
// operator's fields that never change.

const pullTimeout = 4 * time.Minute

var errUnverifiable = errors.New("verification is not possible")

// accept checks and loads a requested release. inMemory is a release that need
// not be read again: the accepted one, or just after a start the operator's own.
func (o *operator) accept(ctx context.Context, now snapshot, wish request.Request, inMemory *payload.Release) outcome {
	subject := events.Reference(now.cv)
	var risks string
	if !o.isOwn(wish.Image) {
		if !wish.Force {
			return o.refuse(ctx, now.cv, wish, status.RetrievePayload, fmt.Errorf("The update cannot be verified: %w", errUnverifiable))
		}
		risks = fmt.Sprintf("The release version=%q image=%q cannot be verified, and was accepted because the update is forced: %v",
			wish.Version, wish.Image, errUnverifiable)
		o.events.Warning(subject, string(status.RetrievePayload), risks)
	}
	result := o.load(ctx, now.cv, wish, inMemory)
	if result.release != nil {
		result.acceptedRisks, result.implied = risks, o.impliedCapabilities(ctx, now, inMemory, result.release)
	}
	return result
}

func (o *operator) isOwn(image string) bool { return releaseimage.SameContent(image, o.own.Image) }

// load reads a release from the operator's own payload, or else from its registry.
func (o *operator) load(ctx context.Context, cv *configv1.ClusterVersion, wish request.Request, inMemory *payload.Release) outcome {
	subject := events.Reference(cv)
	o.events.Normal(subject, string(status.RetrievePayload), status.Retrieving(wish.Version, wish.Image).Message)
	release, step, err := o.fetch(ctx, wish.Image, inMemory, func() {
		o.events.Normal(subject, string(status.LoadPayload), fmt.Sprintf("Loading payload version=%q image=%q", wish.Version, wish.Image))
	})
	if err != nil {
		return o.refuse(ctx, cv, wish, step, err)
	}
	if !matches(release.Release, wish.Version, wish.Image) {
		return o.refuse(ctx, cv, wish, status.VerifyPayloadVersion,
			fmt.Errorf("the release image has version %s, not the expected %s", release.Version, wish.Version))
	}
	return outcome{release: release}
}

func (o *operator) fetch(ctx context.Context, image string, inMemory *payload.Release, retrieved func()) (*payload.Release, status.Step, error) {
	if inMemory != nil && inMemory.Image == image {
		retrieved()
		return inMemory, "", nil
	}
	files := o.opts.Payload
	if !o.isOwn(image) {
		dir, err := os.MkdirTemp("", "release-")
		if err == nil {
			defer os.RemoveAll(dir)
			ctx, cancel := context.WithTimeout(ctx, pullTimeout)
			defer cancel()
			err = releaseimage.Pull(ctx, image, dir)
		}
		if err != nil {
			return nil, status.RetrievePayload, fmt.Errorf("Unable to download and prepare the update: %w", err)
		}
		files = os.DirFS(dir)
	}
	retrieved()
	release, err := o.loadFrom(ctx, files, image)
	return release, status.LoadPayload, err
}

func (o *operator) refuse(ctx context.Context, cv *configv1.ClusterVersion, wish request.Request, step status.Step, err error) outcome {
	if ctx.Err() == nil {
		o.events.Warning(events.Reference(cv), string(step)+"Failed", status.Refused(step, wish.Version, wish.Image, err).Message)
	}
	return outcome{step: step, err: err}
}

// impliedCapabilities returns the capabilities that next needs for objects that are managed now.
func (o *operator) impliedCapabilities(ctx context.Context, now snapshot, inMemory, next *payload.Release) []capability.Name {
	filter := o.filter(now, capability.Resolve(now.cv, now.gates, o.opts.AlwaysEnable))
	after := next.Select(filter)
	if !slices.ContainsFunc(after.Unmanaged, func(m *payload.Manifest) bool { return len(m.Capabilities()) > 0 }) {
		return nil
	}
	previous, _, err := o.fetch(ctx, now.cv.Status.Desired.Image, inMemory, func() {})
	if err != nil {
		// A release that can no longer be pulled must not keep the cluster from leaving it.
		klog.FromContext(ctx).Error(err, "Could not load the previous release; no capability is enabled on its account")
		return nil
	}
	return capability.Implied(previous.Select(filter), after)
}
