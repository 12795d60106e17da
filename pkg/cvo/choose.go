package cvo

import (
	"context"

	"github.com/blang/semver/v4"
	configv1 "github.com/openshift/api/config/v1"

	"cvo.dev/cluster-version-operator/internal/capability"
	"cvo.dev/cluster-version-operator/internal/request"
	"cvo.dev/cluster-version-operator/internal/status"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// choice is the release that the cluster should run now.
type choice struct {
	identity configv1.Release
	// release is nil while identity is not loaded.
	release *payload.Release
	// condition is ReleaseAccepted. It is about the request, if one is pending.
	condition status.Condition
	// The rest is set when a request has just passed its checks.
	verified      bool
	acceptedRisks string
	implied       []capability.Name
}

// choose returns the requested release if it is ready, and else the accepted one.
func (o *operator) choose(ctx context.Context, now snapshot, wish *request.Request) choice {
	accepted := o.accepted(now.cv)
	if ready := o.requested.outcome.release; ready != nil && matches(ready.Release, accepted.Version, accepted.Image) {
		o.release = ready
	}
	if wish != nil && matches(accepted, wish.Version, wish.Image) && o.resuming.outcome.step != status.VerifyPayloadVersion {
		wish = nil
	}
	installing := status.LastCompleted(now.cv.Status.History) == nil
	if wish == nil || installing {
		o.requested.reset()
		held := o.hold(ctx, now, accepted)
		if wish != nil && held.release != nil {
			held.condition = status.Deferred(wish.Version, wish.Image)
		}
		return held
	}

	inMemory := o.release
	result := o.requested.poll(ctx, o, *wish, func(ctx context.Context) outcome { return o.accept(ctx, now, *wish, inMemory) })
	if result.release != nil {
		o.resuming.reset()
		return choice{
			identity: result.release.Release, release: result.release, condition: status.Accepted(result.release.Release),
			verified: result.verified, acceptedRisks: result.acceptedRisks, implied: result.implied,
		}
	}
	held := choice{identity: accepted}
	// The operator's own payload is about to load. Pulling the old release meanwhile would be wasted.
	if o.loaded(accepted) != nil || result.err != nil || !o.isOwn(wish.Image) {
		held = o.hold(ctx, now, accepted)
	}
	held.condition = result.condition(now.cv, *wish)
	return held
}

// accepted returns the release that status records. The operator's own stands
// in only at install, and never takes the place of a higher version.
func (o *operator) accepted(cv *configv1.ClusterVersion) configv1.Release {
	recorded, history := cv.Status.Desired, cv.Status.History
	if recorded.Image == "" && len(history) > 0 {
		recorded = configv1.Release{Version: history[0].Version, Image: history[0].Image}
	}
	if recorded.Image == "" || status.LastCompleted(history) == nil && isHigher(o.own.Version, recorded.Version) {
		return o.own
	}
	return recorded
}

// hold chooses the accepted release, loading it first if need be.
func (o *operator) hold(ctx context.Context, now snapshot, accepted configv1.Release) choice {
	if o.loaded(accepted) == nil {
		wish := request.Request{Version: accepted.Version, Image: accepted.Image}
		result := o.resuming.poll(ctx, o, wish, func(ctx context.Context) outcome { return o.load(ctx, now.cv, wish, nil) })
		if result.release == nil {
			return choice{identity: accepted, condition: result.condition(now.cv, wish)}
		}
		o.release = result.release
	}
	o.resuming.reset()
	return choice{identity: o.release.Release, release: o.release, condition: status.Accepted(o.release.Release)}
}

// loaded returns the payload of a release if it is in memory, or nil.
func (o *operator) loaded(release configv1.Release) *payload.Release {
	if matches(o.release.Release, release.Version, release.Image) {
		return o.release
	}
	return nil
}

// matches reports whether release has the image, and the version if one is given.
func matches(release configv1.Release, version, image string) bool {
	return release.Image == image && (version == "" || release.Version == version)
}

func isHigher(version, than string) bool {
	a, errA := semver.Parse(version)
	b, errB := semver.Parse(than)
	return errA == nil && (errB != nil || a.GT(b))
}
