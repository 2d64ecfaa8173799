//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"fmt"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// runInForeground runs a command as a shell runs a job, on the terminal that is standard input, and gives its exit code.
//
// A job that is suspended is continued at once. The person's shell cannot have it: Behest would have to stop too, and
// the sandbox's other processes would run on unwatched. The job must not lead the session, since the kernel would then
// discard its SIGTSTP, and a program that has put its screen away would wait for SIGCONT for ever.
func runInForeground(cmd *exec.Cmd) (int, error) {
	if _, err := unix.Setsid(); err != nil {
		return 0, fmt.Errorf("starting a session: %w", err)
	}
	if err := unix.IoctlSetInt(unix.Stdin, unix.TIOCSCTTY, 0); err != nil {
		return 0, fmt.Errorf("taking the terminal: %w", err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Foreground: true, Ctty: unix.Stdin}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	// This lets the helper hand the terminal over from the background. The job has started, and does not inherit it.
	signal.Ignore(unix.SIGTTOU)
	job := cmd.Process.Pid
	for {
		var status unix.WaitStatus
		_, err := unix.Wait4(job, &status, unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, err
		case status.Signaled():
			return 128 + int(status.Signal()), nil
		case status.Exited():
			return status.ExitStatus(), nil
		default:
			continueJob(job)
		}
	}
}

// continueJob does what a shell's fg does. It fails only for a job that has gone, which the next wait reports.
func continueJob(job int) {
	group, err := unix.Getpgid(job)
	if err != nil {
		return
	}
	_ = unix.IoctlSetPointerInt(unix.Stdin, unix.TIOCSPGRP, group)
	_ = unix.Kill(-group, unix.SIGCONT)
}
