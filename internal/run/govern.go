package run

import (
	"context"
	"errors"
	"slices"
	"strings"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/load/syntax"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// MaxSignals bounds those of one name that no step has taken.
const MaxSignals = 1000

// govern runs fn on a run that a person answers for. By is nil when the run's own agent acts.
func (c *Coordinator) govern(ctx context.Context, by *people.Person, id string, fn func(tx *ledger.Tx, run *tree.Run, by string) error) error {
	c.upstreams.Current() // An end is accounted for under the operator's file as it is now.
	if by != nil && c.ledger.IsSetAside(entry.TreeOf(id)) {
		// Even to read the tree may end the server, so the person's right is first checked without it.
		listed, err := c.ledger.Run(id)
		if err != nil {
			return err
		}
		if err := access.MayGovern(*by, listed.Issuer, id); err != nil {
			return err
		}
		ctx = ledger.Insisting(ctx)
	}
	return c.ledger.UpdateRun(ctx, id, func(tx *ledger.Tx, run *tree.Run) error {
		if by == nil {
			return fn(tx, run, "")
		}
		if err := access.MayGovern(*by, run.Issuer, id); err != nil {
			return err
		}
		return fn(tx, run, by.Name)
	})
}

func alreadyEnded(run *tree.Run) error {
	return problem.Conflict.Errorf("%s has already ended as %s", run.ID, run.State())
}

// Finish ends an agent's run as done. By is nil when the agent itself says so.
func (c *Coordinator) Finish(ctx context.Context, by *people.Person, id string, output any) error {
	return c.govern(ctx, by, id, func(tx *ledger.Tx, run *tree.Run, by string) error {
		switch {
		case run.State() == tree.RunDone:
			return nil
		case run.End != nil:
			return alreadyEnded(run)
		case by == "" && tx.Tree.Flooded != 0:
			return problem.Conflict.Errorf("%s is suspended for a flood, and only a person can end it or renew it", id)
		case run.Workflow != nil:
			return problem.Conflict.Errorf("%s is a workflow, which finishes by itself; `behest cancel %[1]s` ends it early", id)
		}
		from := origin.Of(origin.Person, tx.Tree.Seq+1)
		if by == "" {
			from = tx.Tree.Origins.Union(origin.Of(origin.Model, tx.Tree.Seq+1))
		}
		c.gate.End(tx, run, tree.RunDone, by, &entry.Ended{Result: &origin.Value{V: output, Label: &origin.Label{Own: from}}})
		return nil
	})
}

// Cancel ends a run early. A workflow that may have something to undo first lets its calls settle
// and compensates, unless force is set.
func (c *Coordinator) Cancel(ctx context.Context, by people.Person, id, note string, force bool) error {
	err := c.govern(ctx, &by, id, func(tx *ledger.Tx, run *tree.Run, by string) error {
		switch {
		case run.State() == tree.RunCancelled:
		case run.End != nil:
			return alreadyEnded(run)
		case force || !run.Compensates:
			c.gate.End(tx, run, tree.RunCancelled, by, &entry.Ended{Note: note})
		default:
			c.stop(tx, run, tree.RunCancelled, by, note)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.takeBack(ctx, by, id)
}

// stop has a workflow and those below it settle and compensate, and then end in a state.
func (c *Coordinator) stop(tx *ledger.Tx, run *tree.Run, state tree.RunState, by, note string) {
	for _, r := range tree.InOrder(tx.Tree.Live) {
		begins := r.Within(run) && r.Stopping == nil
		becomesRevocation := r == run && state == tree.RunRevoked && r.StopAs != state
		if !begins && !becomesRevocation {
			continue
		}
		subject := entry.Subject{Kind: entry.RunStopping, Run: r.ID, By: by, State: string(tree.RunCancelled)}
		if r == run {
			subject.State = string(state)
		}
		tx.Append(subject, &entry.Ended{Note: note})
	}
	c.wakeAfter(tx)
}

// Resume puts a failed run back under way from the steps that failed. Those that succeeded are not run again.
// It lets a run that is set aside go on from where it stands.
func (c *Coordinator) Resume(ctx context.Context, by people.Person, id string) error {
	if id == entry.RunID(entry.TreeOf(id)) && c.isSetAside(entry.TreeOf(id)) {
		return c.takeBack(ctx, by, id)
	}
	return c.govern(ctx, &by, id, func(tx *ledger.Tx, run *tree.Run, by string) error {
		if run.Above != nil {
			return problem.Usage.Errorf("%s is a child run; resume %s", id, run.Chain()[0].ID)
		}
		runs, err := resumable(run)
		if err != nil {
			return err
		}
		for _, r := range runs {
			tx.Append(entry.Subject{Kind: entry.RunResumed, Run: r.ID, By: by}, nil)
		}
		c.wakeAfter(tx)
		return nil
	})
}

// resumable lists a failed run and the child runs that brought its failure.
func resumable(run *tree.Run) ([]*tree.Run, error) {
	if run.State() != tree.RunFailed {
		return nil, problem.Conflict.Errorf("%s is %s, and only a failed run can be resumed with --failed", run.ID, run.State())
	}
	if late := run.LateSuccess(); late != nil {
		return nil, problem.Conflict.Errorf("%s of step %s did happen after all, so resuming would repeat it; "+
			"see `behest why %[1]s`, and issue a task for what is left",
			late.ID, late.Step)
	}
	for _, path := range run.Undone {
		if step := tree.ParentPath(path); run.ReliesOn(step) {
			return nil, problem.Conflict.Errorf("step %s of %s has been compensated, so what followed it no longer holds; issue the task anew",
				step, run.ID)
		}
	}
	runs := []*tree.Run{run}
	var errs []error
	for _, path := range run.FailedSteps() {
		if child := run.Steps[path].Child; child != nil && run.Steps[path+tree.HandlerSuffix] == nil {
			more, err := resumable(child)
			runs = append(runs, more...)
			errs = append(errs, err)
		}
	}
	return runs, errors.Join(errs...)
}

// Signal tells a run's tree of an outside event. One that comes before its step is kept for it.
func (c *Coordinator) Signal(ctx context.Context, by people.Person, id string, signal entry.Signalled) error {
	return c.govern(ctx, &by, id, func(tx *ledger.Tx, run *tree.Run, by string) error {
		c.gate.Abandon(tx, run)
		switch known := run.Chain()[0].Signals; {
		case signal.Key != "" && tx.Tree.SignalKeys[signal.Key]:
			return nil
		case run.End != nil:
			return alreadyEnded(run)
		case !slices.Contains(known, signal.Name):
			return problem.Usage.Errorf("the task of %s names no signal %q; %s", id, signal.Name,
				strings.Replace(syntax.Suggest(signal.Name, known), "there are none here, so remove it", "it names none", 1))
		case len(tx.Tree.Signals[signal.Name]) >= MaxSignals:
			return problem.Conflict.Errorf("%d signals %s have not been taken", MaxSignals, signal.Name)
		}
		if err := tx.Room(); err != nil {
			return err
		}
		tx.Append(entry.Subject{Kind: entry.RunSignalled, Run: id, By: by}, &signal)
		c.wakeAfter(tx)
		return nil
	})
}
