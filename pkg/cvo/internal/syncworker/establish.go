package syncworker

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/rollout/health"
)

// This file finds out that CRDs are established without reading them. An install may create a hundred at once, each of
// up to a megabyte. Discovery lists a CRD's resource only once that is established, and one small answer covers all.

const (
	// discoveryInterval is the least time between two requests to discovery.
	discoveryInterval = 500 * time.Millisecond
	// discoveryPatience is how long discovery may lack a CRD whose status has changed, while no other CRD advances
	// either, before the CRD is read for the reason.
	discoveryPatience = 3 * time.Second
)

// consultDiscovery is for a CRD whose status has changed. It reports whether that need not be read, because discovery
// has the CRD or is to be asked again.
func (o *objectSync) consultDiscovery(ctx context.Context) (skipRead bool, _ error) {
	applied := o.object.applied
	if applied.crd.discoveryDeadline.IsZero() {
		applied.crd.discoveryDeadline = time.Now().Add(discoveryPatience)
	}
	// While other CRDs advance, the API server is only working through its queue.
	if time.Now().After(applied.crd.discoveryDeadline) && o.crds.idleFor() > discoveryPatience {
		return false, nil
	}
	served, err := o.discovery.DiscoverAll(ctx, discoveryInterval)
	if errors.Is(err, kube.ErrNoAggregatedDiscovery) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	// An answer from before the apply may be about an earlier CRD of the same name.
	if served.AskedAt.Before(applied.at) || !served.Resources.Has(schema.ParseGroupResource(o.step.ID.Name)) {
		o.requeueBy(served.AskedAt.Add(discoveryInterval))
		return true, nil
	}
	o.crds.advanced(time.Now())
	applied.crd.phase = health.CRDEstablished
	applied.observed = nil
	return true, nil
}

// isStillEstablished checks a receipt's word that a CRD is established, against the last answer of discovery.
// The CRD's metadata does not show a change of its status.
func (o *objectSync) isStillEstablished(ctx context.Context) bool {
	served, err := o.discovery.DiscoverAll(ctx, time.Hour)
	return errors.Is(err, kube.ErrNoAggregatedDiscovery) ||
		served.Resources.Has(schema.ParseGroupResource(o.step.ID.Name))
}
