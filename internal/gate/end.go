package gate

import (
	"behest/internal/kernel/decision"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/receipt"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// End ends a run, and any below it. Their requests and waiting calls end with them; a call in flight still has its outcome recorded.
func (g *Gate) End(tx *ledger.Tx, run *tree.Run, state tree.RunState, by string, how *entry.Ended) {
	// Neither is recorded once the run has ended.
	g.RecordDeliveries(tx)
	if run.Above == nil {
		g.recordCounts(tx)
	}
	ended := g.above.Ending(tx, run, state, by)
	g.end(tx, run, state, by, how)
	ended()
}

func (g *Gate) end(tx *ledger.Tx, run *tree.Run, state tree.RunState, by string, how *entry.Ended) {
	childState := tree.RunCancelled
	if state == tree.RunRevoked {
		childState = tree.RunRevoked
	}
	for _, child := range tree.InOrder(tx.Tree.Live) {
		if child.Above == run {
			g.end(tx, child, childState, by, &entry.Ended{Note: run.ID + " has ended"})
		}
	}
	for _, r := range tree.InOrder(tx.Tree.Open) {
		if r.Run == run.ID {
			g.Drop(tx, r)
		}
	}
	for _, effect := range tree.InOrder(tx.Tree.Unsettled) {
		if effect.Run == run.ID && effect.State == tree.EffectInDoubt {
			g.giveUp(tx, effect)
		}
	}
	for _, effect := range tree.InOrder(tx.Tree.Deferred) {
		if effect.Run == run.ID && effect.State == tree.EffectWaiting {
			DropCall(tx, effect, tree.EffectDenied, denial(decision.CodeEnded, "the run ended while the call was held"))
		}
	}
	tx.Append(entry.Subject{Kind: entry.RunEnded, Run: run.ID, By: by, State: string(state)}, how)
	if run.Above == nil {
		return
	}
	if how.Result != nil {
		PassBytes(tx, run, run.Above, how.Result.V)
	}
	g.Wake(tx, run.Above)
}

// Abandon revokes those of a run and the runs above it that have lain dormant too long, so that no late timer leaves one renewable.
func (g *Gate) Abandon(tx *ledger.Tx, run *tree.Run) {
	for ; run != nil; run = run.Above {
		if tx.Now.Sub(run.Link.Since) < run.Abandon {
			continue
		}
		if at := run.AbandonAt(); !at.IsZero() && !tx.Now.Before(at) {
			note := "abandoned: no permit was usable for " + value.FormatDuration(run.Abandon)
			g.End(tx, run, tree.RunRevoked, "", &entry.Ended{Note: note})
		}
	}
}

// DenyWaiting ends the held and deferred calls that the end of a survey's permits denies, and notes each in the survey.
func (g *Gate) DenyWaiting(tx *ledger.Tx, set *upstream.Set, s *receipt.Survey) error {
	for _, r := range tree.InOrder(tx.Tree.Open) {
		if r.Effect == nil {
			continue
		}
		err := g.denyIfEnded(tx, set, s, r.Effect, func() {
			s.Dropped(r)
			tx.Append(AboutRequest(entry.RequestClosed, r, tree.RequestClosed), nil)
		})
		if err != nil {
			return err
		}
	}
	for _, effect := range tree.InOrder(tx.Tree.Deferred) {
		if err := g.denyIfEnded(tx, set, s, effect, func() { s.Deferred(effect) }); err != nil {
			return err
		}
	}
	return nil
}

// denyIfEnded is [Gate.DenyWaiting] for one call. It calls endWait before it ends it.
func (g *Gate) denyIfEnded(tx *ledger.Tx, set *upstream.Set, s *receipt.Survey, effect *tree.Effect, endWait func()) error {
	run := tx.Tree.Runs[effect.Run]
	if effect.State != tree.EffectWaiting || !run.Within(s.Run) {
		return nil
	}
	a, err := g.Redecide(tx, effect, Cause{Why: PermitEnded, Set: set, Catalog: upstream.Only(set.Known(effect.Op))})
	if err != nil {
		return err
	}
	reason, denied := s.Denial(a.Decided.Reasons)
	if !denied {
		return nil
	}
	endWait()
	DropCall(tx, effect, tree.EffectDenied, reason)
	g.Wake(tx, run)
	return nil
}
