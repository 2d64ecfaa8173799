package coordinator

import (
	"context"
	"errors"

	"behest/internal/kernel/entry"
	"behest/internal/kernel/tree"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
)

// Ring answers an alarm for one tree or, given none, looks at all that are pressing.
func (c *Coordinator) Ring(ctx context.Context, id string) error {
	if id == "" {
		return c.sweep(ctx, false)
	}
	return c.look(ctx, id, false)
}

// Recover takes up what the last process left. Call it before serving anything.
func (c *Coordinator) Recover(ctx context.Context) error { return c.sweep(ctx, true) }

func (c *Coordinator) sweep(ctx context.Context, restarted bool) error {
	trees, err := c.ledger.Pressing()
	for _, id := range trees {
		err = errors.Join(err, c.look(ctx, id, restarted))
	}
	return err
}

// look does whatever the clock has made due in a tree.
func (c *Coordinator) look(ctx context.Context, id string, restarted bool) error {
	err := c.gate.Look(ctx, id, restarted)
	if errors.Is(err, ledger.ErrErased) {
		return nil
	} else if err != nil || c.gate.Paused.Load() {
		return err
	}
	err = c.ledger.Update(ctx, id, func(tx *ledger.Tx) error {
		for _, run := range tree.InOrder(tx.Tree.Live) {
			if at := run.AbandonAt(); !at.IsZero() && !tx.Now.Before(at) {
				c.gate.End(tx, run, tree.Revoked, "", &entry.Ended{Note: "abandoned: no permit was usable for " + value.FormatDuration(run.Abandon)})
			} else if run.Workflow != nil && run.End == nil || run.Resumable() {
				tx.After(func() { c.wake(id) })
			}
		}
		if restarted {
			c.bury(tx)
		}
		return nil
	})
	return errors.Join(err, c.eraseIfDue(ctx, id))
}
