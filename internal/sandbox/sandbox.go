// Package sandbox runs a throwaway cluster on this machine: a real etcd, kube-apiserver and image registry, all on
// loopback. The cluster has no nodes, so no pod ever runs. Package standin reports the status that pods would cause.
//
// The demo, cvoctl rehearse, the tests and the benchmarks all use it.
package sandbox

import (
	"context"
	"errors"
	"io"

	"k8s.io/client-go/rest"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/sandbox/tools"
)

// Options configures a sandbox.
type Options struct {
	// Out receives a line before slow one-time work, such as installing a program. It may be nil.
	Out io.Writer
	// Controllers also runs the real garbage collector, namespace controller and ClusterRole aggregation.
	Controllers bool
	// Audit has the API server log each request to [ControlPlane.AuditLog].
	Audit bool
	// OneCore has each server of the control plane use one core. That takes less CPU time in all, where many sandboxes
	// share a machine.
	OneCore bool
}

// findTool returns the path of a program, which it installs if need be.
func (o Options) findTool(ctx context.Context, tool tools.Tool) (string, error) {
	if o.Out == nil {
		return tools.Find(ctx, tool, io.Discard)
	}
	return tools.Find(ctx, tool, o.Out)
}

// serverEnv returns what is added to the environment of etcd, the API server and the controller manager.
func (o Options) serverEnv() []string {
	if o.OneCore {
		return []string{"GOMAXPROCS=1"}
	}
	return nil
}

// Sandbox is a running cluster.
type Sandbox struct {
	*ControlPlane

	// Dir holds the files and the logs of the sandbox's processes. Stop removes it. Those of etcd and the API server are
	// in a directory of their own.
	Dir string
	// Kubeconfig is the path of a file that gives admin access.
	Kubeconfig string
	// Config and Client give admin access too.
	Config *rest.Config
	Client *kube.Client

	// ownsControlPlane is true if the control plane ends with the sandbox.
	ownsControlPlane bool
	workspace        *workspace
	registry         *registry
	documents        documentServer
}

// Start returns a sandbox that is ready for requests. ctx bounds only the start: the sandbox runs until [Sandbox.Stop].
func Start(ctx context.Context, opts Options) (*Sandbox, error) {
	controlPlane, err := StartControlPlane(ctx, opts)
	if err != nil {
		return nil, err
	}
	s, err := StartOn(ctx, controlPlane, opts)
	if err != nil {
		return nil, errors.Join(err, controlPlane.Stop())
	}
	s.ownsControlPlane = true
	return s, nil
}

// StartOn is [Start] with a control plane that is already running. The control plane outlives the sandbox, and keeps
// the objects that were written to it. [Options.Audit] has no effect here.
func StartOn(ctx context.Context, controlPlane *ControlPlane, opts Options) (*Sandbox, error) {
	workspace, err := newWorkspace(ctx, "cvo-sandbox-")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{
		ControlPlane: controlPlane,
		Dir:          workspace.dir,
		Kubeconfig:   workspace.path("kubeconfig"),
		Config:       controlPlane.AdminConfig(),
		workspace:    workspace,
	}
	if err := s.start(ctx, opts); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context, opts Options) error {
	if err := WriteKubeconfig(s.Kubeconfig, s.Config); err != nil {
		return err
	}
	var err error
	s.Client, err = kube.NewClient(s.Config, "sandbox")
	if err != nil {
		return err
	}
	s.registry, err = startRegistry(ctx, &s.documents)
	if err != nil {
		return err
	}
	if opts.Controllers {
		return s.startControllerManager(ctx, opts)
	}
	return nil
}

func (s *Sandbox) startControllerManager(ctx context.Context, opts Options) error {
	program, err := opts.findTool(ctx, tools.ControllerManager)
	if err != nil {
		return err
	}
	command := []string{
		program,
		"--kubeconfig=" + s.Kubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
		"--controllers=garbage-collector-controller,namespace-controller,clusterrole-aggregation-controller",
	}
	_, err = s.Spawn("kube-controller-manager", command, opts.serverEnv())
	return err
}

// Spawn starts a process that is killed when the sandbox stops, and that reaches no outside host over HTTP. name is used
// in errors and for the log file. env is added to the environment of this process.
func (s *Sandbox) Spawn(name string, command, env []string) (*Process, error) {
	return s.workspace.spawn(name, command, env)
}

// Stop kills every process that the sandbox has started, newest first, and removes all their state.
func (s *Sandbox) Stop() error {
	err := s.workspace.remove()
	if s.registry != nil {
		s.registry.stop()
	}
	if s.ownsControlPlane {
		err = errors.Join(err, s.ControlPlane.Stop())
	}
	return err
}
