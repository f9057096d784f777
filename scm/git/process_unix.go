//go:build unix

package git

import (
	"os/exec"
	"syscall"
)

// detach gives git a session of its own. With no terminal, ssh cannot stop to
// ask a question, and a cancellation reaches git's children too.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
