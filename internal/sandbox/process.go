package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	// stopTimeout is how long a process has to exit after SIGTERM, before it is killed.
	stopTimeout = 30 * time.Second
	// crashLogLines is how many of its last lines of output are in the error about a process that has exited.
	crashLogLines = 10
)

// Process is a child process whose output goes to a file.
type Process struct {
	// LogFile is the path of the file that holds the process's standard output and standard error.
	LogFile string

	name   string
	cmd    *exec.Cmd
	exited chan struct{}
	// exitErr is the result of cmd.Wait. It may be read once exited is closed.
	exitErr error
}

// start starts the process, and a goroutine that lives until the process exits.
func (p *Process) start() error {
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the thread that started the child ends, even if the parent process
		// lives on. Holding on to the thread keeps that from happening.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err != nil {
			return
		}
		p.exitErr = p.cmd.Wait()
		close(p.exited)
	}()
	return <-started
}

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited returns a channel that is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait waits for the process to end, and returns nil if its exit code was zero.
func (p *Process) Wait() error {
	<-p.exited
	return p.exitErr
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the process at once, as a crash would, and waits until it is gone.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.exited
}

// Terminate sends SIGTERM, and kills the process if it does not exit in time. It returns what [Process.Wait] does.
func (p *Process) Terminate() error {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		p.Kill()
	}
	return p.exitErr
}

// Log returns the process's output so far or, if that cannot be read, the reason.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.LogFile)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// ExitError returns nil while the process is running. Once it has ended, for whatever reason, ExitError returns an
// error with its exit status and the end of its output.
func (p *Process) ExitError() error {
	select {
	case <-p.exited:
		return fmt.Errorf("%s exited (%s):\n%s", p.name, p.cmd.ProcessState, lastLines(p.Log(), crashLogLines))
	default:
		return nil
	}
}

func lastLines(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	first := max(0, len(lines)-count)
	return strings.Join(lines[first:], "\n")
}
