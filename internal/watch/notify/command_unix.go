//go:build unix

package notify

import (
	"os/exec"
	"syscall"
)

// endTogether has the time limit end whatever the command has started too.
func endTogether(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
