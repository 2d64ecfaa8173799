package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"behest/internal/auth/people"
	"behest/internal/gate"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/sandbox/process"
)

// Attach records that an agent's process starts in a run, and gives the sandbox that it is to have.
// With no command, it records only that the run's token has been handed out.
func (c *Coordinator) Attach(ctx context.Context, by people.Person, id string, command []string, unconfined bool) (sandbox act.Sandbox, err error) {
	w := c.gate.World()
	err = c.govern(ctx, &by, id, func(tx *ledger.Tx, run *tree.Run, by string) error {
		switch {
		case run.Workflow != nil:
			return problem.Usage.Errorf("%s has steps, so it takes no agent", id)
		case command == nil && (run.End != nil || (run.Unconfined || run.Loose) && !run.Detached):
			return nil
		case run.End != nil:
			return alreadyEnded(run)
		}
		sandbox, err = attach(tx, w, run, by, &entry.Process{Command: command, Unconfined: unconfined})
		return err
	})
	return sandbox, err
}

func attach(tx *ledger.Tx, w *gate.World, run *tree.Run, by string, process *entry.Process) (act.Sandbox, error) {
	sandbox := *cmp.Or(run.Sandbox, &act.Sandbox{})
	if !process.Unconfined {
		if err := gate.FoldersNow(tx, w, run, &sandbox, tx.Now); err != nil {
			return sandbox, err
		}
		if process.Sandbox = &sandbox; len(sandbox.Read)+len(sandbox.Write) > 0 {
			process.Origins = []string{origin.Names[origin.External]}
		}
	}
	tx.Append(entry.Subject{Kind: entry.ProcessStarted, Run: run.ID, By: by}, process)
	return sandbox, nil
}

// Detach records that an agent's process has exited. The run ends with it, unless something that it asked for is still to come.
func (c *Coordinator) Detach(ctx context.Context, by *people.Person, id string, code int, said string) error {
	return c.govern(ctx, by, id, func(tx *ledger.Tx, run *tree.Run, by string) error {
		if run.Workflow != nil {
			return problem.Usage.Errorf("%s has steps, so it has no agent", id)
		} else if run.End != nil && (run.Attached.IsZero() || run.Detached) {
			return nil
		}
		ended := &entry.Ended{Note: fmt.Sprintf("the agent exited with %d", code)}
		if said != "" {
			ended.Note += ": " + said
		}
		tx.Append(entry.Subject{Kind: entry.ProcessEnded, Run: id, By: by, State: map[bool]string{true: tree.Done, false: tree.Failed}[code == 0]}, ended)
		// An agent that is ended because its grant has stopped leaves the run as it was, for a renewal.
		dormant := run.Link.Dormant()
		stopped := run.Suspended() || code != 0 && run.Resume == nil && !dormant.IsZero() && !tx.Now.Before(dormant)
		switch c.gate.Review(tx); {
		case run.End != nil:
		case stopped || owed(tx.Tree, run):
			tx.After(func() { c.wake(entry.TreeOf(id)) })
		case code == 0:
			c.gate.End(tx, run, tree.Done, by, ended)
		default:
			c.gate.End(tx, run, tree.Failed, by, &entry.Ended{Fault: &act.Fault{Kind: act.Failure, Message: ended.Note}})
		}
		return nil
	})
}

// owed reports whether a request is open, or a held call has come to a result since the agent was started that it never fetched.
// A call that waits for its upstream is as one that is held.
func owed(t *tree.Tree, run *tree.Run) bool {
	if slices.ContainsFunc(run.Effects, func(e *tree.Effect) bool {
		return t.Deferred[e.ID] != nil || e.Child != nil && e.Pending() && len(t.Deferred) > 0 || e.Undelivered && !e.Stalled.IsZero() && e.Settled.After(run.Attached)
	}) {
		return true
	}
	return slices.ContainsFunc(tree.InOrder(t.Requests), func(r *tree.Request) bool {
		call := cmp.Or(t.Runs[r.Run].For, r.Effect, &tree.Effect{})
		return r.Kind != entry.AskNotice && t.Runs[r.Run].Within(run) && (r.State == tree.Open || call.Undelivered && r.Last().At.After(run.Attached))
	})
}

// resume starts a task's own command, in a sandbox, for an agent that left before its answer came.
func (s *stretch) resume(tx *ledger.Tx, run *tree.Run) error {
	c := s.coordinator
	if err := s.world.Confirm(tx); err != nil {
		return err
	}
	sandbox, err := attach(tx, s.world, run, "", &entry.Process{Command: run.Resume})
	if problem.Of(err) == problem.Forbidden {
		c.gate.End(tx, run, tree.Failed, "", &entry.Ended{Fault: act.Fail(err)})
		return nil
	}
	said := &process.Tail{}
	a := &process.Agent{Command: run.Resume, Run: run.ID, Purpose: run.Purpose, Server: c.Host.URL, Token: c.Host.TokenOf(run.ID),
		Sandbox: sandbox, Home: c.Host.Home, Stdout: said, Stderr: said}
	tx.After(func() {
		c.working.Go(func() {
			ctx, end := c.supervise(a.Run, &a.Sandbox)
			defer end(nil)
			code, err := a.Confined(ctx)
			if err != nil {
				code = -1
				if why := process.Stopped(ctx); why != "" {
					err = errors.New("it was stopped: " + why)
				}
				fmt.Fprintln(said, err)
			}
			if err = c.Detach(context.WithoutCancel(ctx), nil, a.Run, code, said.Last(c.gate.Scrub)); err != nil {
				slog.Error("an agent's exit could not be recorded", "run", a.Run, "error", err)
			}
		})
	})
	return err
}
