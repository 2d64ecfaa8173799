//go:build unix

package mcp

import (
	"fmt"
	"os/exec"
	"syscall"
)

// watchdogScript waits for the end of its input, and then ends its group. Only Behest holds that pipe, so
// the end comes however Behest dies.
const watchdogScript = `trap '' HUP INT TERM; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0`

// group is a process group led by a watchdog. Until the watchdog is waited for, the
// group's id cannot pass to a stranger.
type group struct{ watchdog *exec.Cmd }

func startGroup(cmd *exec.Cmd) (*group, error) {
	watchdog, err := startWatchdog()
	if err != nil {
		return nil, fmt.Errorf("starting the shell that watches over it: %w", err)
	}
	g := &group{watchdog}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.Process.Pid}
	if err := cmd.Start(); err != nil {
		g.kill()
		return nil, err
	}
	return g, nil
}

func startWatchdog() (*exec.Cmd, error) {
	shell := exec.Command("/bin/sh", "-c", watchdogScript, "behest-keeper")
	shell.Env = environment(nil)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The command itself holds the pipe open until Wait.
	if _, err := shell.StdinPipe(); err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, err
	}
	return shell, nil
}

func (g *group) terminate() { _ = syscall.Kill(-g.watchdog.Process.Pid, syscall.SIGTERM) }

func (g *group) kill() {
	_ = syscall.Kill(-g.watchdog.Process.Pid, syscall.SIGKILL)
	_ = g.watchdog.Wait()
}
