package cvo

import (
	"context"
	"errors"
	"time"

	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
)

const (
	contactTimeout    = 10 * time.Second
	contactRetryDelay = time.Second
)

// awaitAPIServer returns once the API server lets this process read the Lease, or ctx has ended. Until then the process
// must not be ready, because that would stop the operator that works. The error is for a server that is too old.
func (p *process) awaitAPIServer(ctx context.Context) error {
	for {
		err := p.contactAPIServer(ctx)
		if err == nil || errors.Is(err, kube.ErrTooOld) {
			return err
		}
		klog.FromContext(ctx).Error(err, "The API server cannot be used; trying again")
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(contactRetryDelay):
		}
	}
}

func (p *process) contactAPIServer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	var err error
	p.kubernetesVersion, err = p.client.CheckVersion(ctx)
	if err != nil {
		return err
	}
	_, err = p.client.Get(ctx, kube.NewRef(kinds.Leases, p.options.Namespace, p.options.Name))
	return err
}
