package gate

import (
	"context"
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/tree"
	"behest/internal/ledger"
)

// An escort looks at its call's permits at most once in glance, and at least once in stare.
const glance, stare = 250 * time.Millisecond, 15 * time.Second

// escort gives a context that ends when a permit of a tunnel or a stream does, since one decision would otherwise last for hours.
func (g *Gate) escort(ctx context.Context, f *flight) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		grown, stop := g.ledger.Watch(entry.TreeOf(f.effect.Run))
		defer stop()
		for lapsed := false; !lapsed && ctx.Err() == nil; {
			time.Sleep(glance)
			_ = g.ledger.UpdateRun(ctx, f.effect.Run, func(tx *ledger.Tx, _ *tree.Run) error {
				lapsed = slices.ContainsFunc(f.effect.Intent.Uses, func(u decision.Use) bool { return stoppedSince(tx, u, f.effect.Sent) })
				return nil
			})
			if lapsed {
				cancel()
			}
			select {
			case <-grown:
			case <-time.After(stare):
			case <-ctx.Done():
			}
		}
	}()
	return ctx, cancel
}

// stoppedSince passes over a stop that came before the call, which a person then approved.
func stoppedSince(tx *ledger.Tx, use decision.Use, sent time.Time) bool {
	run := tx.Tree.Runs[use.Link]
	if run == nil {
		return false
	}
	after := func(halt *grant.Halt) bool { return halt != nil && !halt.Since.Before(sent) }
	p := run.Link.Grant.Find(use.Permit)
	if p == nil {
		return after(run.Link.Usage.Halt)
	}
	expiry := run.Link.Expiry(p)
	return run.Link.State(p, tx.Now).Final() || after(run.Link.Usage.Of(p.Name).Halt) || expiry.After(sent) && !tx.Now.Before(expiry)
}
