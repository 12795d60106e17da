// Package sandbox runs a throwaway cluster on this machine: a real etcd, kube-apiserver and image registry, all on
// loopback. The cluster has no nodes, so no pod ever runs. Package standin reports the status that pods would cause.
//
// The demo, cvoctl rehearse, the tests and the benchmarks all use it.
package sandbox

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"k8s.io/client-go/rest"

	"cvo.dev/cluster-version-operator/internal/kube"
)

// startAttempts is how often Start tries. A server exits at once if another process takes the port that was picked for
// it, and a new attempt picks new ports.
const startAttempts = 3

// privateFile is the mode of the files that a sandbox writes. Several of them hold credentials.
const privateFile = 0o600

// Options configures a sandbox.
type Options struct {
	// Out receives a line before slow one-time work, such as installing a program. It may be nil.
	Out io.Writer
	// Controllers also runs the real garbage collector, namespace controller and ClusterRole aggregation.
	Controllers bool
	// Audit has the API server log each request to [Sandbox.AuditLog].
	Audit bool
	// OneCore has each server of the control plane use one core. That takes less CPU time in all, where many sandboxes
	// share a machine.
	OneCore bool
}

// Sandbox is a running cluster.
type Sandbox struct {
	// Dir holds the sandbox's state and logs. Stop removes it.
	Dir string
	// Kubeconfig is the path of a file that gives admin access.
	Kubeconfig string
	// Config and Client give admin access too.
	Config *rest.Config
	Client *kube.Client
	// EtcdURL reaches etcd. It is never compacted, so it has every revision of every object.
	EtcdURL string
	// AuditLog is the path of the API server's audit log, if [Options.Audit] asked for one.
	AuditLog string

	registry  *registry
	documents documentServer

	apiServer *Process
	etcd      *Process
	// The commands are kept so that the servers can be restarted.
	etcdCommand      []string
	apiServerCommand []string
	// serverEnv is added to the environment of the control plane.
	serverEnv []string

	mu sync.Mutex
	// processes holds every process that was started, oldest first.
	processes []*Process
}

// Start returns a sandbox that is ready for requests. ctx bounds only the start: the sandbox runs until [Sandbox.Stop].
func Start(ctx context.Context, opts Options) (*Sandbox, error) {
	if opts.Out == nil {
		opts.Out = io.Discard
	}
	for attempt := 1; ; attempt++ {
		s := &Sandbox{}
		err := s.start(ctx, opts)
		if err == nil {
			return s, nil
		}
		err = errors.Join(err, s.Stop())
		if !errors.Is(err, errExited) || attempt == startAttempts {
			return nil, err
		}
	}
}

func (s *Sandbox) start(ctx context.Context, opts Options) error {
	var err error
	s.Dir, err = os.MkdirTemp("", "cvo-sandbox-")
	if err != nil {
		return err
	}
	s.registry, err = startRegistry(ctx, &s.documents)
	if err != nil {
		return err
	}
	return s.startControlPlane(ctx, opts)
}

// Stop kills every process, newest first, and removes all state.
func (s *Sandbox) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, process := range slices.Backward(s.processes) {
		process.Kill()
	}
	if s.registry != nil {
		s.registry.stop()
	}
	return os.RemoveAll(s.Dir)
}

// path returns the path of a file in the sandbox's directory.
func (s *Sandbox) path(name string) string { return filepath.Join(s.Dir, name) }
