package gate

import (
	"context"

	"behest/internal/ledger"
	"behest/internal/record/tree"
	"behest/internal/store"
	"behest/internal/upstream"
)

// Look lapses a tree's overdue requests and puts its overdue calls in doubt.
// A call whose node is gone is overdue at once, since nobody is listening for it.
func (g *Gate) Look(ctx context.Context, id string) error {
	set := g.upstreams.Current()
	return g.ledger.Update(ctx, id, func(tx *ledger.Tx) error {
		for _, r := range tx.Tree.Asking() {
			switch {
			case r.FromUpstream() && holder(tx, r.Effect) >= store.Silent:
				g.Drop(tx, r)
			case !tx.Now.Before(r.Lapses):
				g.closeRequest(tx, r, tree.RequestLapsed)
				g.Wake(tx, tx.Tree.Runs[r.Run])
			}
		}
		for _, effect := range tree.InOrder(tx.Tree.Unsettled) {
			if err := g.lookAt(tx, set, effect); err != nil {
				return err
			}
		}
		return nil
	})
}

func (g *Gate) lookAt(tx *ledger.Tx, set *upstream.Set, effect *tree.Effect) error {
	if effect.State != tree.EffectInFlight {
		if tx.Now.Before(effect.Deadline) {
			return nil
		}
		return g.doubt(tx, set, effect).resolve()
	}
	if f := g.flights.of(effect.ID); f.underWay() && f.reserved.Load() {
		return nil // Its answer has come. Its own clock, which stands still while that waits for room, says when it is overdue.
	}
	if why := overdue(tx, effect); why != "" {
		return g.doubt(tx, set, effect).begin(why)
	}
	return nil
}

// holder says what has become of the node that listens for a call's answer.
func holder(tx *ledger.Tx, effect *tree.Effect) store.Presence { return tx.Holder(effect.SentEntry()) }

// overdue says why a call in flight is in doubt, if it is. Another node that is not known to be
// gone may yet send it, however long it has been silent, until its own clock has passed the deadline.
func overdue(tx *ledger.Tx, effect *tree.Effect) string {
	switch node := holder(tx, effect); {
	case node == store.Gone:
		return "Behest stopped before the answer came"
	case node == store.Self && !tx.Now.Before(effect.Deadline), tx.Now.After(effect.Deadline.Add(2 * store.Skew)):
		return "no answer came by its deadline"
	}
	return ""
}
