package watch

// This file notices when the API server may have begun to serve a resource, by a CRD or by an aggregated API.

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
)

// AnyGroup is passed to the callback of [Watcher.WatchAPIs] when every API group may have changed.
const AnyGroup = "*"

// WatchAPIs calls notify after each change to a CRD or an APIService, with its API group or [AnyGroup], until ctx ends.
// Discovery may take a moment longer to show the change. notify must not block, and must not call the watcher.
func (w *Watcher) WatchAPIs(ctx context.Context, notify func(group string)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.apiListeners[&notify] = struct{}{}
	context.AfterFunc(ctx, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.apiListeners, &notify)
	})
}

// HasCRD reports whether a CRD defines a resource.
func (w *Watcher) HasCRD(resource schema.GroupResource) bool {
	crd, _ := w.crds.Get(types.NamespacedName{Name: resource.String()})
	return crd != nil
}

// SchemaVersion returns a text that changes whenever the schema of a resource may have. It is empty if no CRD defines
// the resource.
func (w *Watcher) SchemaVersion(resource schema.GroupResource) string {
	crd, _ := w.crds.Get(types.NamespacedName{Name: resource.String()})
	if crd == nil {
		return ""
	}
	return fmt.Sprintf("%s/%d", crd.UID, crd.Generation)
}

// shouldBeServed reports whether a resource has a CRD, or is in a stable version of one of Kubernetes' own groups.
func (w *Watcher) shouldBeServed(resource schema.GroupVersionResource) bool {
	isStable := resource.Version == "v1" && kinds.HasGoTypes(resource.Group)
	return isStable || w.HasCRD(resource.GroupResource())
}

// hasAPIService reports whether an APIService exists for a version of a group. Its name is "<version>.<group>".
func (w *Watcher) hasAPIService(api schema.GroupVersion) bool {
	apiService, _ := w.apiServices.Get(types.NamespacedName{Name: api.Version + "." + api.Group})
	return apiService != nil
}

// crdChanged takes a call from the watch of CRDs. A CRD's name is "<plural>.<group>".
func (w *Watcher) crdChanged(key types.NamespacedName, _ *kube.Object) {
	w.apiChanged(groupIn(key), func(watched schema.GroupVersionResource) bool {
		affected := key.Name == "" || key.Name == watched.GroupResource().String()
		return affected && w.HasCRD(watched.GroupResource())
	})
}

// apiServiceChanged takes a call from the watch of APIServices.
func (w *Watcher) apiServiceChanged(key types.NamespacedName, _ *kube.Object) {
	w.apiChanged(groupIn(key), func(watched schema.GroupVersionResource) bool {
		affected := key.Name == "" || key.Name == watched.Version+"."+watched.Group
		return affected && w.hasAPIService(watched.GroupVersion())
	})
}

// groupIn returns the API group in the name of a CRD or an APIService. A watch gives no name after it has listed.
func groupIn(key types.NamespacedName) string {
	if key.Name == "" {
		return AnyGroup
	}
	_, group, _ := strings.Cut(key.Name, ".")
	return group
}

// apiChanged tells the listeners of a change in a group, and wakes the sources whose resource may be served now.
func (w *Watcher) apiChanged(group string, mayBeServed func(schema.GroupVersionResource) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, source := range w.sources {
		if mayBeServed(source.scope.Resource) {
			source.Wake()
		}
	}
	for notify := range w.apiListeners {
		(*notify)(group)
	}
}
