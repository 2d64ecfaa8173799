//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// insideVariable gives a harness that was started by [torture.runIsolated] the folder of its evidence.
const insideVariable = "BEHEST_TORTURE_INSIDE"

// insideScript gives the run a /run of its own, for its namespaces and its disk. The shell stays, as the first process, to reap orphans.
const insideScript = `mount -t tmpfs -o mode=755 tmpfs /run && TMPDIR=/run "$@"; exit $?`

// runIsolated runs the harness again in new namespaces for the network, mounts and processes. It can reach nothing outside
// them, and the kernel removes all that is in them when this process ends, however it does.
func (t *torture) runIsolated(ctx context.Context) error {
	if os.Geteuid() != 0 {
		return errors.New("only root can make the network's namespaces")
	}
	if _, err := findBouncer(); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{"--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c", insideScript, "sh", self}
	c := exec.CommandContext(ctx, "unshare", append(args, t.arguments()...)...)
	c.Env = append(os.Environ(), insideVariable+"="+t.dir)
	c.Stdout = t.out
	c.Stderr = t.out
	c.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	// That signal comes when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := c.Run(); err != nil {
		return fmt.Errorf("the run in its namespaces: %w", err)
	}
	return nil
}

// arguments are the flags for the run inside, which takes the binary that was built outside.
func (t *torture) arguments() []string {
	return []string{
		"-database=" + network,
		"-binary=" + t.binary,
		"-mutant=" + t.mutant,
		"-only=" + t.only,
		fmt.Sprint("-laps=", t.laps),
		fmt.Sprint("-seed=", t.seed),
		fmt.Sprint("-brief=", t.brief),
	}
}

// runInside is the other side of [torture.runIsolated].
func runInside(ctx context.Context, o options, dir string) error {
	// The load's floors are those of so many kills.
	o.kills = 10 * o.laps
	t := &torture{options: o, dir: dir, binary: o.given, tokens: map[string]string{}}
	return t.run(ctx)
}
