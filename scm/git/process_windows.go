package git

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// detach keeps git from our console, so that ssh cannot ask a question there.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
}
