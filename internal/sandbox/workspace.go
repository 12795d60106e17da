package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"cvo.dev/cluster-version-operator/internal/sandbox/loopback"
)

// privateFile is the mode of the files in a workspace. Several of them hold credentials.
const privateFile = 0o600

// workspace is a temporary directory, and the processes that keep their state and their logs in it.
type workspace struct {
	dir string
	// proxy is the HTTP proxy of every process. It refuses all requests, so they fail whichever outside host a payload
	// names. Requests to loopback do not go through a proxy.
	proxy *httpServer

	mu sync.Mutex
	// processes holds every process that was started, oldest first.
	processes []*Process
	// ports holds the ports on which the processes listen.
	ports []*loopback.Reservation
}

// newWorkspace makes a workspace whose directory's name begins with prefix.
func newWorkspace(ctx context.Context, prefix string) (*workspace, error) {
	dir, err := os.MkdirTemp("", prefix)
	if err != nil {
		return nil, err
	}
	proxy, err := startHTTPServer(ctx, http.HandlerFunc(refuseToForward))
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return &workspace{dir: dir, proxy: proxy}, nil
}

func refuseToForward(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "the sandbox reaches no other host", http.StatusBadGateway)
}

// path returns the path of a file in the workspace's directory.
func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

// reserveAddress returns a loopback host and port that are kept for one of the workspace's processes.
func (w *workspace) reserveAddress(ctx context.Context) (string, error) {
	port, err := loopback.Reserve(ctx)
	if err != nil {
		return "", err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ports = append(w.ports, port)
	return port.Address(), nil
}

// spawn is as [Sandbox.Spawn] describes.
func (w *workspace) spawn(name string, command, env []string) (*Process, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	logFile, err := os.Create(w.path(fmt.Sprintf("%s-%d.log", name, len(w.processes))))
	if err != nil {
		return nil, err
	}
	defer logFile.Close()

	//nolint:noctx // The processes must end in reverse order, which a context cannot do.
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout = logFile
	cmd.Stderr = logFile
	cmd.SysProcAttr = childAttributes()
	cmd.Env = slices.Concat(os.Environ(), w.isolationEnv(), env)

	process := &Process{LogFile: logFile.Name(), name: name, cmd: cmd, exited: make(chan struct{})}
	if err := process.start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	w.processes = append(w.processes, process)
	return process, nil
}

// isolationEnv returns the environment variables that keep a process inside the workspace.
func (w *workspace) isolationEnv() []string {
	proxy := w.proxy.url()
	return []string{"HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy, "NO_PROXY=localhost", "TMPDIR=" + w.dir}
}

// remove kills every process, newest first, releases the ports and removes the directory.
func (w *workspace) remove() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, process := range slices.Backward(w.processes) {
		process.Kill()
	}
	for _, port := range w.ports {
		port.Release()
	}
	w.proxy.stop()
	return os.RemoveAll(w.dir)
}
