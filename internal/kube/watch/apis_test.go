package watch_test

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/watch"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

func TestAnAggregatedAPIThatAppearsWakesThoseWhoWaitForIt(t *testing.T) {
	bed := testbed.Start(t, sandbox.Options{})
	bed.As("test").Create(payloadtest.ConfigMap("widget", "1"))

	// The proxy plays the aggregated server, with the ConfigMaps as its Widgets.
	var served atomic.Bool
	proxy := bed.Proxy()
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/widgets") {
			if !served.Load() {
				http.NotFound(w, r)
				return
			}
			r.URL.Path = "/api/v1/configmaps"
		}
		next.ServeHTTP(w, r)
	})
	ctx := t.Context()
	watcher := proxy.Watcher(t)

	var changedGroups sync.Map
	watcher.WatchAPIs(ctx, func(group string) { changedGroups.Store(group, true) })
	widgets := kube.Scope{
		Resource: schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"},
	}
	source := watcher.Watch(ctx, widgets, func(types.NamespacedName, *kube.Object) {})
	<-source.Tried()

	served.Store(true)
	bed.As("test").Create(payloadtest.Doc("apiregistration.k8s.io/v1 APIService v1.example.com",
		"spec: {group: example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1}"))
	testbed.Eventually(t, func() error {
		if widget, _ := source.Get(types.NamespacedName{Namespace: "default", Name: "widget"}); widget == nil {
			return errors.New("the source still takes its resource for one that is not served")
		}
		_, toldOfGroup := changedGroups.Load("example.com")
		_, toldOfAll := changedGroups.Load(watch.AnyGroup)
		if !toldOfGroup && !toldOfAll {
			return errors.New("the listener has not been told")
		}
		return nil
	})
}
