package watch_test

import (
	"errors"
	"net/http"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/watch"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

func TestARelistCatchesWhatASilentWatchMisses(t *testing.T) {
	bed := testbed.Start(t, sandbox.Options{})
	bed.As("test").Create(payloadtest.ConfigMap("watched", "old"))

	proxy := bed.Proxy()
	proxy.SilenceWatches()
	ctx := t.Context()
	watcher := proxy.Watcher(t)
	ref := bed.Ref("v1 ConfigMap default/watched")
	source := watcher.Watch(ctx, ref.Scope(), func(types.NamespacedName, *kube.Object) {})
	<-source.Tried()

	bed.Delete("v1 ConfigMap default/watched")
	if obj, _ := source.Get(ref.NamespacedName); obj == nil {
		t.Fatal("the source should not have noticed yet")
	}
	watcher.RelistAll()
	testbed.Eventually(t, func() error {
		if obj, _ := source.Get(ref.NamespacedName); obj != nil {
			return errors.New("the deleted object is still in the source")
		}
		return nil
	})
}

func TestABuiltInResourceIsListedAgainAfterAProxyHasSaidNotFound(t *testing.T) {
	bed := testbed.Start(t, sandbox.Options{})
	bed.As("test").Create(payloadtest.ConfigMap("watched", ""))
	proxy := bed.Proxy()
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { http.NotFound(w, r) })
	ctx := t.Context()
	watcher := proxy.Watcher(t)
	ref := bed.Ref("v1 ConfigMap default/watched")
	source := watcher.Watch(ctx, ref.Scope(), watch.NewSignal().Notify)
	<-source.Tried()

	proxy.Intercept(nil)
	testbed.Eventually(t, func() error {
		if obj, _ := source.Get(ref.NamespacedName); obj == nil {
			return errors.New("the object is not in the source")
		}
		return nil
	})
}
