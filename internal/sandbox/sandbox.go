// Package sandbox runs a throwaway cluster on this machine: a real etcd and
// kube-apiserver, and a real registry, all on loopback. It has no nodes, so
// nothing runs in pods; package standin plays their part.
//
// The demo, cvoctl rehearse, the tests and the benchmarks all use it.
package sandbox

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"k8s.io/client-go/rest"

	"cvo.dev/cluster-version-operator/internal/kube"
)

// Options configures a sandbox.
type Options struct {
	// Out is told about slow one-time work, such as installing programs.
	Out io.Writer
	// Controllers also runs the real garbage collector, namespace controller and role aggregation.
	Controllers bool
	// Audit has the API server log each request to [Sandbox.AuditLog].
	Audit bool
}

// Sandbox is a running cluster.
type Sandbox struct {
	// Dir holds the sandbox's state and logs. Stop removes it.
	Dir string
	// Kubeconfig is a file that gives admin access. Config and Client give the same.
	Kubeconfig string
	Config     *rest.Config
	Client     *kube.Client
	// EtcdURL reaches etcd, which keeps every revision.
	EtcdURL string
	// AuditLog is a file of audit events, if they were asked for.
	AuditLog string

	registry  *registry
	documents documents
	// apiServer runs apiServerCommand.
	apiServer        *Process
	apiServerCommand []string

	mu        sync.Mutex
	processes []*Process
}

// Start returns a sandbox that is ready for requests. ctx bounds only the start.
func Start(ctx context.Context, opts Options) (*Sandbox, error) {
	if opts.Out == nil {
		opts.Out = io.Discard
	}
	var err error
	// Another process may take a free port before ours binds it.
	for range 3 {
		s := &Sandbox{}
		if err = s.start(ctx, opts); err == nil {
			return s, nil
		}
		if err = errors.Join(err, s.Stop()); !errors.Is(err, errExited) {
			break
		}
	}
	return nil, err
}

func (s *Sandbox) start(ctx context.Context, opts Options) (err error) {
	if s.Dir, err = os.MkdirTemp("", "cvo-sandbox-"); err != nil {
		return err
	}
	if s.registry, err = startRegistry(ctx, &s.documents); err != nil {
		return err
	}
	return s.startControlPlane(ctx, opts)
}

// Stop kills every process, newest first, and removes all state.
func (s *Sandbox) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range slices.Backward(s.processes) {
		p.Kill()
	}
	if s.registry != nil {
		s.registry.stop()
	}
	return os.RemoveAll(s.Dir)
}
