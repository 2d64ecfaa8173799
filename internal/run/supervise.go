package run

import (
	"context"
	"errors"

	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/sandbox/process"
	"behest/internal/upstream"
)

// supervise gives a context that ends when a process which this server started in a sandbox may not go on.
func (c *Coordinator) supervise(run string, sandbox *act.Sandbox) (context.Context, context.CancelCauseFunc) {
	grown, stop := c.ledger.Watch(entry.TreeOf(run))
	ctx, end := process.Supervise(c.ctx, grown, func(ctx context.Context) error {
		if c.ledger.Shared() {
			c.Wake(entry.TreeOf(run)) // Only this node can tear a program down for what another has recorded.
		}
		why, err := c.mustStop(ctx, run, func(*tree.Run) *act.Sandbox { return sandbox })
		if why != "" {
			return &process.Stop{Why: why}
		}
		return err
	})
	context.AfterFunc(ctx, stop)
	return ctx, end
}

// AgentMustStop says why a run's agent may not go on. It is empty while it may.
func (c *Coordinator) AgentMustStop(ctx context.Context, run string, confined bool) (string, error) {
	return c.mustStop(ctx, run, func(r *tree.Run) *act.Sandbox {
		if confined {
			return r.Sandbox
		}
		return nil
	})
}

func (c *Coordinator) mustStop(ctx context.Context, id string, sandboxOf func(*tree.Run) *act.Sandbox) (string, error) {
	var why string
	set := c.upstreams.Current()
	err := c.ledger.UpdateRun(ctx, id, func(tx *ledger.Tx, run *tree.Run) error {
		var err error
		why, err = whyStop(tx, set, run, sandboxOf(run))
		return err
	})
	if errors.Is(err, ledger.ErrErased) {
		return "its run has been erased", nil
	}
	return why, err
}

func whyStop(tx *ledger.Tx, set *upstream.Set, run *tree.Run, sandbox *act.Sandbox) (string, error) {
	issuer, err := people.Find(tx, run.Issuer)
	if err != nil {
		return "", err
	}
	switch {
	case run.ProcessesMustEnd(tx.Now):
		return outlived(run), nil
	case issuer.Disabled:
		return run.Issuer + ", who issued its run, is disabled", nil
	case !hasFolders(sandbox):
		return "", nil
	case run.Suspended():
		return "its grant is suspended", nil
	}
	err = checkFolders(tx, set, run.Issuer, sandbox)
	if problem.Of(err) == problem.Forbidden {
		return err.Error(), nil
	}
	return "", err
}

// outlived words [tree.Run.Outlived].
func outlived(run *tree.Run) string {
	switch {
	case run.End != nil:
		return "its run has ended as " + string(run.State())
	case run.Suspended():
		return "its grant is suspended"
	}
	return "all of its permits have expired or are suspended, and it has asked for no renewal"
}
