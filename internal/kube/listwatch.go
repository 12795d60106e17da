package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

// Scope is a set of objects of one resource.
type Scope struct {
	Resource schema.GroupVersionResource
	// Namespace, Name and the label selector Labels each narrow the set, if given.
	Namespace, Name, Labels string
	// Whole asks for whole objects. Otherwise the server sends only metadata.
	Whole bool
}

// Only returns the scope that holds just the object at r.
func (r Ref) Only(whole bool) Scope {
	return Scope{Resource: r.Resource, Namespace: r.Namespace, Name: r.Name, Whole: whole}
}

func (s Scope) narrow(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector = s.Labels
	if s.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", s.Name).String()
	}
	return options
}

// List lists a scope. Pass its items to [FromItem].
func (c *Client) List(ctx context.Context, s Scope, options metav1.ListOptions) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(quiet(ctx, s.Resource), requestTimeout)
	defer cancel()
	if s.Whole {
		return c.dynamic.Resource(s.Resource).Namespace(s.Namespace).List(ctx, s.narrow(options))
	}
	return c.metadata.Resource(s.Resource).Namespace(s.Namespace).List(ctx, s.narrow(options))
}

// Watch watches a scope. Pass its events' objects to [FromItem].
func (c *Client) Watch(ctx context.Context, s Scope, options metav1.ListOptions) (watch.Interface, error) {
	ctx = quiet(ctx, s.Resource)
	if s.Whole {
		return c.dynamic.Resource(s.Resource).Namespace(s.Namespace).Watch(ctx, s.narrow(options))
	}
	return c.metadata.Resource(s.Resource).Namespace(s.Namespace).Watch(ctx, s.narrow(options))
}

// FromItem converts, and takes over, an item of [Client.List] or [Client.Watch].
func FromItem(item any) (*Object, error) {
	switch item := item.(type) {
	case *metav1.PartialObjectMetadata:
		// kubectl copies the whole object here: a CRD's schema, or a Secret's data.
		if _, ok := item.Annotations[corev1.LastAppliedConfigAnnotation]; ok {
			item.Annotations[corev1.LastAppliedConfigAnnotation] = ""
		}
		return &Object{ObjectMeta: item.ObjectMeta}, nil
	case *unstructured.Unstructured:
		data, err := item.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("encoding %s: %w", item.GetName(), err)
		}
		return ParseObject(data)
	}
	return nil, fmt.Errorf("the server sent an unexpected %T", item)
}
