package sandbox

import "syscall"

// childAttributes keeps a terminal's Ctrl-C from reaching a child, so that the
// sandbox can stop it in order, and kills the child if the parent is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
