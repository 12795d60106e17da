package kube_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

func TestOneRequestDiscoversEveryGroupIfTheServerCan(t *testing.T) {
	proxy := testbed.Start(t, sandbox.Options{}).Proxy()
	// discover returns the number of requests that two calls of DiscoverAll and one of Locate take.
	discover := func() (kube.ServedAPIs, int, error) {
		client, err := kube.NewClient(proxy.Config, "test")
		testbed.Must(t, err)
		proxy.Reset()
		_, _ = client.DiscoverAll(t.Context(), time.Hour)
		served, discoveryErr := client.DiscoverAll(t.Context(), time.Hour)
		ref, err := client.Locate(t.Context(), kinds.Deployment.WithVersion("v1"), "default", "web")
		if err != nil || ref.Resource != kinds.Deployments {
			t.Errorf("a Deployment is located at %v, with the error %v", ref, err)
		}
		return served, len(proxy.Requests(func(testbed.Request) bool { return true })), discoveryErr
	}

	served, requests, err := discover()
	if err != nil || requests != 1 || !served.Resources.Has(kinds.Deployments.GroupResource()) {
		t.Errorf("%d requests have found %v, with the error %v", requests, served.Resources, err)
	}

	// A server before Kubernetes 1.30 gives this answer, whatever the client prefers.
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Set("Accept", "application/json")
		next.ServeHTTP(w, r)
	})
	if _, requests, err := discover(); !errors.Is(err, kube.ErrNoAggregatedDiscovery) || requests != 2 {
		t.Errorf("an old server took %d requests, and the error is %v", requests, err)
	}
}
