package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
)

// ErrNoAggregatedDiscovery means that the API server cannot list all its APIs at once. Kubernetes 1.30 and later can.
var ErrNoAggregatedDiscovery = errors.New("the API server has no aggregated discovery")

// ServedAPIs is one answer of aggregated discovery. It leaves out the core group.
type ServedAPIs struct {
	// AskedAt is when the request began.
	AskedAt   time.Time
	Resources sets.Set[schema.GroupResource]
}

// aggregatedCache holds the latest answer of aggregated discovery.
type aggregatedCache struct {
	// mu is held during a request, so that concurrent callers share its answer.
	mu          sync.Mutex
	latest      ServedAPIs
	unsupported bool
}

// DiscoverAll returns what the API server serves. It asks, in one request, unless it has an answer that is younger than
// maxAge. [Client.Locate] then knows all those kinds too.
func (c *Client) DiscoverAll(ctx context.Context, maxAge time.Duration) (ServedAPIs, error) {
	oldest := time.Now().Add(-maxAge)
	cached := &c.discovery.aggregated
	cached.mu.Lock()
	defer cached.mu.Unlock()
	if cached.unsupported {
		return ServedAPIs{}, ErrNoAggregatedDiscovery
	}
	if cached.latest.AskedAt.After(oldest) {
		return cached.latest, nil
	}

	served := ServedAPIs{AskedAt: time.Now(), Resources: sets.New[schema.GroupResource]()}
	groups, err := c.listGroups(ctx)
	if err != nil {
		cached.unsupported = errors.Is(err, ErrNoAggregatedDiscovery)
		return ServedAPIs{}, err
	}
	// This leaves out the aggregated APIs that do not answer.
	_, resourcesByVersion, _ := discovery.SplitGroupsAndResources(groups)
	for gv, list := range resourcesByVersion {
		byKind := indexByKind(list.APIResources)
		c.discovery.groupVersions.Store(gv, &servedKinds{resourceByKind: byKind})
		for _, resource := range byKind {
			served.Resources.Insert(gv.WithResource(resource.Name).GroupResource())
		}
	}
	cached.latest = served
	return served, nil
}

func (c *Client) listGroups(ctx context.Context) (apidiscoveryv2.APIGroupDiscoveryList, error) {
	var groups apidiscoveryv2.APIGroupDiscoveryList
	request := c.rest.Get().AbsPath("/apis").SetHeader("Accept", discovery.AcceptV2+","+discovery.AcceptV1)
	data, err := send(ctx, request, nil)
	if err == nil {
		err = json.Unmarshal(data, &groups)
	}
	if err != nil {
		return groups, fmt.Errorf("discovering the APIs: %w", err)
	}
	if groups.APIVersion != apidiscoveryv2.SchemeGroupVersion.String() {
		return groups, ErrNoAggregatedDiscovery
	}
	return groups, nil
}
