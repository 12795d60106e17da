//go:build !linux

package sandbox

import "syscall"

// childAttributes leaves a child in the parent's process group. Without a
// parent-death signal, that is what ends it on a second Ctrl-C.
func childAttributes() *syscall.SysProcAttr { return nil }
