package run

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"behest/internal/ledger"
	"behest/internal/panics"
	"behest/internal/record/tree"
)

// sweepers is how many trees a sweep looks at together, so that they share commits.
const sweepers = 32

// DriveDue answers an alarm for one tree or, given none, looks at all that are pressing.
// That also takes up what a node which is gone has left.
func (c *Coordinator) DriveDue(ctx context.Context, id string) error {
	if id == "" {
		return c.sweep(ctx, c.ledger.Pressing)
	}
	return c.look(ctx, id)
}

// Patrol looks at the trees whose alarms should have rung by now.
func (c *Coordinator) Patrol(ctx context.Context) error { return c.sweep(ctx, c.ledger.Overdue) }

func (c *Coordinator) sweep(ctx context.Context, list func() ([]string, error)) error {
	trees, err := list()
	errs := make([]error, len(trees))
	var all errgroup.Group
	all.SetLimit(sweepers)
	for i, id := range trees {
		all.Go(func() error {
			defer panics.Into(&errs[i])
			errs[i] = c.look(ctx, id)
			return nil
		})
	}
	_ = all.Wait() // Each error is in errs.
	return errors.Join(append(errs, err)...)
}

// look does whatever the clock has made due in a tree.
func (c *Coordinator) look(ctx context.Context, id string) error {
	err := c.gate.Look(ctx, id)
	if errors.Is(err, ledger.ErrErased) || errors.Is(err, ledger.ErrSetAside) {
		return nil
	}
	if err != nil || c.gate.Paused() {
		return err
	}
	err = c.ledger.Update(ctx, id, func(tx *ledger.Tx) error {
		c.receipts.RecallDue(tx)
		if len(tx.Tree.Deferred) > 0 {
			c.wakeAfter(tx)
		}
		for _, run := range tree.InOrder(tx.Tree.Live) {
			c.gate.Abandon(tx, run)
			if run.Workflow != nil && run.End == nil || run.Resumable() {
				c.wakeAfter(tx)
			}
		}
		c.endOrphans(tx)
		return nil
	})
	unerased := c.eraseIfDue(ctx, id)
	return errors.Join(err, unerased)
}
