//go:build linux && (amd64 || arm64)

package sandbox

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// A watchdog waits outside the sandbox and kills it if Behest dies. Bubblewrap's own death signal
// is armed only once the sandbox is built, so it misses a death while that is under way.
type watchdog struct {
	shell *exec.Cmd
	// input is the shell's standard input, which ends when Behest does.
	input io.WriteCloser
}

func startWatchdog() (watchdog, error) {
	shell := exec.Command("/bin/sh", "-c", "read first; read _; kill -KILL $first 0")
	shell.Env = []string{}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := shell.StdinPipe()
	if err != nil {
		return watchdog{}, err
	}
	if err := shell.Start(); err != nil {
		return watchdog{}, err
	}
	return watchdog{shell: shell, input: input}, nil
}

// group is the process group for bubblewrap. The first process leaves it only after its release.
func (w watchdog) group() int { return w.shell.Process.Pid }

// watch names the sandbox's first process, which is then killed along with the group.
func (w watchdog) watch(first int) error {
	_, err := fmt.Fprintln(w.input, first)
	return err
}

func (w watchdog) killGroup() { _ = unix.Kill(-w.group(), unix.SIGKILL) }

func (w watchdog) stop() {
	w.killGroup()
	_ = w.shell.Wait()
}
