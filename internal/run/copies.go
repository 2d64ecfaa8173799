package run

import (
	"context"
	"fmt"
	"time"

	"behest/internal/gate"
	"behest/internal/record/act"
	"behest/internal/run/folders"
	"behest/internal/sandbox"
)

// haltedRetry is how often a program's changes are tried again while the server is paused or its disk is full.
const haltedRetry = time.Second

// startProgram runs a program with the mounts of its copies, and gives its output or its fault.
type startProgram func(copies []sandbox.Mount) (any, *act.Fault)

// runInCopies runs a program in copies of its `write` folders. What it changed is applied before this returns, even if it failed.
func (c *Coordinator) runInCopies(ctx context.Context, run string, s *act.Sandbox, start startProgram) (output any, fault *act.Fault) {
	if len(s.Write) == 0 {
		return start(nil)
	}
	given, err := c.folders.Enter(ctx, run, folders.Program, false)
	if err != nil {
		return nil, act.Fail(err)
	}
	defer func() {
		if err := c.leave(run, folders.Program); err != nil && fault == nil {
			fault = act.Fail(fmt.Errorf("what the program changed could not be applied: %w", err))
		}
	}()
	return start(given.Mounts)
}

// leave is [folders.Keeper.Leave] for a process of this server's, which can wait until work is taken again.
func (c *Coordinator) leave(run string, who folders.Process) error {
	err := c.folders.Leave(c.ctx, run, who)
	for gate.Halted(err) && c.ctx.Err() == nil {
		time.Sleep(haltedRetry)
		err = c.folders.Finish(c.ctx, run)
	}
	return err
}
