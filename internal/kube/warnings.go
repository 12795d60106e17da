package kube

import (
	"context"
	"slices"

	"k8s.io/klog/v2"
)

type warningsKey struct{}

// CollectWarnings returns a context whose requests append the API server's
// distinct warnings to into. Those requests must not run concurrently.
func CollectWarnings(ctx context.Context, into *[]string) context.Context {
	return context.WithValue(ctx, warningsKey{}, into)
}

type warningHandler struct{}

func (warningHandler) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	into, ok := ctx.Value(warningsKey{}).(*[]string)
	switch {
	case !ok:
		klog.FromContext(ctx).V(4).Info("The API server sent a warning", "warning", text)
	case !slices.Contains(*into, text):
		*into = append(*into, text)
	}
}
