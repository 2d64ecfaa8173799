package run

import (
	"context"
	"errors"

	"behest/internal/auth/people"
	"behest/internal/gate"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// IssueEval starts a workflow that was made from the envelopes of other runs.
func (c *Coordinator) IssueEval(ctx context.Context, by people.Person, issued *entry.Issued) (string, error) {
	if c.gate.Paused() {
		return "", gate.ErrPaused
	}
	setting := c.setting(ctx)
	if err := CheckConfig(setting, issued); err != nil {
		return "", err
	}
	retainByDefault(issued, setting.Config)
	run, _, err := c.ledger.Issue(ctx, by.Name, "", issued, stillEnabled(by))
	if err != nil {
		return "", err
	}
	c.Wake(entry.TreeOf(run))
	return run, nil
}

// eraseCopy ends and erases an eval, since a run whose envelopes it holds is being erased.
func (c *Coordinator) eraseCopy(ctx context.Context, id, by string) error {
	err := c.ledger.UpdateRun(ctx, entry.RunID(id), func(tx *ledger.Tx, run *tree.Run) error {
		if run.End == nil {
			c.gate.End(tx, run, tree.RunRevoked, by, &entry.Ended{Note: "a run whose envelopes it holds is being erased"})
		}
		return nil
	})
	if err != nil && !errors.Is(err, ledger.ErrErased) {
		return err
	}
	return c.erase(ctx, id, by, func(tx *ledger.Tx) error {
		if len(tx.Tree.Unsettled) > 0 {
			return problem.Conflict.Errorf("the eval %s holds some of its envelopes, and has a model call in flight; try again when that is over",
				entry.RunID(id))
		}
		return nil
	})
}

// uncopied refuses to erase a tree that an eval has copied from in the meantime.
func uncopied(tx *ledger.Tx) error {
	copies, err := tx.Copies()
	if err != nil {
		return err
	}
	if len(copies) > 0 {
		return problem.Conflict.Errorf("the eval %s has just copied some of its envelopes; try again", entry.RunID(copies[0]))
	}
	return nil
}
