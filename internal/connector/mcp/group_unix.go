//go:build unix

package mcp

import (
	"fmt"
	"os/exec"
	"syscall"
)

// keeperScript waits for the end of its input. Only Behest holds that pipe, so
// the end comes however Behest dies.
const keeperScript = `trap '' HUP INT TERM; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0`

// group is a process group led by a keeper. Until the keeper is waited for, the
// group's id cannot pass to a stranger.
type group struct{ keeper *exec.Cmd }

func startGroup(cmd *exec.Cmd) (*group, error) {
	keeper := exec.Command("/bin/sh", "-c", keeperScript, "behest-keeper")
	keeper.Env, keeper.SysProcAttr = environment(nil), &syscall.SysProcAttr{Setpgid: true}
	// The command itself holds the pipe open until Wait.
	_, err := keeper.StdinPipe()
	if err == nil {
		err = keeper.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the shell that watches over it: %w", err)
	}
	g := &group{keeper}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: keeper.Process.Pid}
	if err := cmd.Start(); err != nil {
		g.kill()
		return nil, err
	}
	return g, nil
}

func (g *group) terminate() { _ = syscall.Kill(-g.keeper.Process.Pid, syscall.SIGTERM) }

func (g *group) kill() {
	_ = syscall.Kill(-g.keeper.Process.Pid, syscall.SIGKILL)
	_ = g.keeper.Wait()
}
