package testbed

import (
	"context"
	"errors"
	"sync"
	"testing"

	"cvo.dev/cluster-version-operator/internal/sandbox"
)

// controlPlanes serves every test of this process.
var controlPlanes pool

// pool lends each test a control plane. To reset one takes a small part of the CPU time that it takes to start one, so
// an open pool keeps them for later tests. A closed pool, such as the zero value, keeps none.
type pool struct {
	mu     sync.Mutex
	isOpen bool
	idle   []*reusableControlPlane
}

// open has the pool keep control planes, until close.
func (p *pool) open() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isOpen = true
}

// close stops the control planes that the pool has kept.
func (p *pool) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var failures []error
	for _, controlPlane := range p.idle {
		failures = append(failures, controlPlane.Stop())
	}
	p.isOpen = false
	p.idle = nil
	return errors.Join(failures...)
}

// lend returns a control plane that only this test uses, until it ends.
func (p *pool) lend(t testing.TB, opts sandbox.Options) *reusableControlPlane {
	t.Helper()
	// A benchmark's control plane and one with an audit log differ from all the others, and are not pooled.
	isPooled := opts.OneCore && !opts.Audit
	var controlPlane *reusableControlPlane
	if isPooled {
		controlPlane = p.take()
	}
	if controlPlane == nil {
		var err error
		controlPlane, err = startReusableControlPlane(t.Context(), opts)
		mustHaveTools(t, err)
	}
	t.Cleanup(func() {
		// A test that has failed may have left a client running.
		if isPooled && !t.Failed() && p.keep(t, controlPlane) {
			return
		}
		Must(t, controlPlane.Stop())
	})
	return controlPlane
}

// take removes the control plane that has been idle for longest from the pool. It returns nil if there is none.
func (p *pool) take() *reusableControlPlane {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	controlPlane := p.idle[0]
	p.idle = p.idle[1:]
	return controlPlane
}

// keep resets the control plane of a test that has ended, and adds it to the pool. It reports whether it has done so.
func (p *pool) keep(t testing.TB, controlPlane *reusableControlPlane) bool {
	t.Helper()
	p.mu.Lock()
	isOpen := p.isOpen
	p.mu.Unlock()
	if !isOpen {
		return false
	}
	if err := controlPlane.reset(context.WithoutCancel(t.Context())); err != nil {
		t.Logf("The control plane will not be reused: %v", err)
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, controlPlane)
	return true
}
