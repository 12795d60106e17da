package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"cvo.dev/cluster-version-operator/internal/kube/kinds"
)

// discoveryCache remembers which resource serves each kind. What [Client.DiscoverAll] has not put there is filled in
// one group version at a time, so that an aggregated API that is down affects only its own kinds.
type discoveryCache struct {
	// groupVersions maps a schema.GroupVersion to a *servedKinds.
	groupVersions sync.Map
	aggregated    aggregatedCache
}

// servedKinds is what discovery last said about one group version.
type servedKinds struct {
	// mu is held during a discovery request, so that concurrent callers share its answer.
	mu             sync.Mutex
	resourceByKind map[string]metav1.APIResource
}

func (d *discoveryCache) entry(gv schema.GroupVersion) *servedKinds {
	value, _ := d.groupVersions.LoadOrStore(gv, &servedKinds{})
	return value.(*servedKinds) //nolint:forcetypeassert // The map holds nothing else.
}

// Locate returns the Ref of an object of the given kind. It ignores namespace for a cluster-scoped kind, and requires
// it for a namespaced one. If the server does not serve the kind, the error satisfies [meta.IsNoMatchError].
//
// A kind that is served is remembered until [Client.InvalidateDiscovery]. One that is not is asked about at every call.
func (c *Client) Locate(ctx context.Context, gvk schema.GroupVersionKind, namespace, name string) (Ref, error) {
	resource, err := c.resourceFor(ctx, gvk)
	if err != nil {
		return Ref{}, err
	}
	gvr := gvk.GroupVersion().WithResource(resource.Name)
	if !resource.Namespaced {
		return NewRef(gvr, "", name), nil
	}
	if namespace == "" {
		return Ref{}, apierrors.NewBadRequest(fmt.Sprintf("metadata.namespace is required for a %s", gvk.Kind))
	}
	return NewRef(gvr, namespace, name), nil
}

// LocateAnyVersion is like [Client.Locate], but if the kind is not served at the given version, it uses the first
// version of the group that does serve it.
func (c *Client) LocateAnyVersion(
	ctx context.Context,
	gvk schema.GroupVersionKind,
	namespace, name string,
) (Ref, error) {
	ref, locateErr := c.Locate(ctx, gvk, namespace, name)
	// The core group has only one version.
	if !meta.IsNoMatchError(locateErr) || gvk.Group == "" {
		return ref, locateErr
	}

	var group metav1.APIGroup
	if err := c.discover(ctx, "/apis/"+gvk.Group, &group); err != nil {
		return Ref{}, fmt.Errorf("discovering %s: %w", gvk.Group, err)
	}
	for _, other := range group.Versions {
		ref, err := c.Locate(ctx, gvk.GroupKind().WithVersion(other.Version), namespace, name)
		if !meta.IsNoMatchError(err) {
			return ref, err
		}
	}
	return Ref{}, locateErr
}

// LocateAfresh is like [Client.LocateAnyVersion], but does not rely on what is remembered of a custom resource. A
// request to a version that has stopped being served is answered like one for an object that does not exist.
func (c *Client) LocateAfresh(ctx context.Context, gvk schema.GroupVersionKind, namespace, name string) (Ref, error) {
	// The versions of the built-in groups change only with the API server itself.
	if !kinds.HasGoTypes(gvk.Group) {
		c.discovery.groupVersions.Range(func(key, _ any) bool {
			if gv, ok := key.(schema.GroupVersion); ok && gv.Group == gvk.Group {
				c.InvalidateDiscovery(gv)
			}
			return true
		})
	}
	return c.LocateAnyVersion(ctx, gvk, namespace, name)
}

// InvalidateDiscovery makes the next [Client.Locate] in a group version ask the server again.
func (c *Client) InvalidateDiscovery(gv schema.GroupVersion) { c.discovery.groupVersions.Delete(gv) }

// resourceFor returns the resource that serves a kind. It asks the server if the cache does not have the kind.
func (c *Client) resourceFor(ctx context.Context, gvk schema.GroupVersionKind) (metav1.APIResource, error) {
	served := c.discovery.entry(gvk.GroupVersion())
	served.mu.Lock()
	defer served.mu.Unlock()
	if resource, found := served.resourceByKind[gvk.Kind]; found {
		return resource, nil
	}

	var list metav1.APIResourceList
	if err := c.discover(ctx, apiPath(gvk.GroupVersion()), &list); err != nil {
		return metav1.APIResource{}, fmt.Errorf("discovering %s: %w", gvk.GroupVersion(), err)
	}
	served.resourceByKind = indexByKind(list.APIResources)
	if resource, found := served.resourceByKind[gvk.Kind]; found {
		return resource, nil
	}
	noMatch := &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}}
	return metav1.APIResource{}, noMatch
}

// discover decodes the discovery document at path. If the server has none there, it leaves into as it is.
func (c *Client) discover(ctx context.Context, path string, into any) error {
	data, err := send(ctx, c.rest.Get().AbsPath(path), nil)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// indexByKind returns the first resource of each kind. It leaves out subresources, such as "deployments/status".
func indexByKind(resources []metav1.APIResource) map[string]metav1.APIResource {
	byKind := make(map[string]metav1.APIResource, len(resources))
	for _, resource := range resources {
		_, seen := byKind[resource.Kind]
		isSubresource := strings.Contains(resource.Name, "/")
		if !seen && !isSubresource {
			byKind[resource.Kind] = resource
		}
	}
	return byKind
}
