package gate

import (
	"sync"
	"time"

	"behest/internal/ledger"
	"behest/internal/record/entry"
)

// deliveryDelay is how long a delivery waits to share the commit of the agent's next call.
const deliveryDelay = 100 * time.Millisecond

// deliveries holds, by tree, the effects whose replies have reached their agents without the ledger saying so yet.
type deliveries struct {
	mu     sync.Mutex
	byTree map[string][]string
}

// add reports whether the effect is its tree's only one.
func (d *deliveries) add(tree, effect string) (first bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.byTree[tree] = append(d.byTree[tree], effect)
	return len(d.byTree[tree]) == 1
}

func (d *deliveries) take(tree string) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	effects := d.byTree[tree]
	delete(d.byTree, tree)
	return effects
}

// Delivered notes that a reply has reached the agent, so that the same call made
// again is a new one. If the note is lost in a crash, that call joins this one: the safe mistake.
func (g *Gate) Delivered(reply Reply) {
	if !reply.undelivered {
		return
	}
	id := entry.TreeOf(reply.Effect)
	if first := g.deliveries.add(id, reply.Effect); !first {
		return
	}
	g.background.Go(func() {
		if !g.peers.Load() { // Otherwise the next call may go to a node that knows nothing of this.
			time.Sleep(deliveryDelay)
		}
		_ = g.ledger.Update(g.background.Context(), id, func(tx *ledger.Tx) error {
			g.RecordDeliveries(tx)
			return nil
		})
	})
}

// RecordDeliveries records what [Gate.Delivered] has noted in the tree. Call it before an agent's call is submitted.
func (g *Gate) RecordDeliveries(tx *ledger.Tx) {
	for _, id := range g.deliveries.take(tx.Tree.ID) {
		// An effect that an agent was told of is missing if it was read from a primary whose standby never had it.
		effect := tx.Tree.Effects[id]
		if effect != nil && effect.Undelivered && !writesNothing(tx.Tree, tx.Tree.Runs[effect.Run]) {
			tx.Append(About(entry.CallDelivered, effect), nil)
		}
	}
}
