package receipt

import (
	"log/slog"
	"slices"
	"strings"
	"time"

	"behest/internal/gate"
	"behest/internal/gate/limit"
	"behest/internal/gate/recheck"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/problem"
	"behest/internal/record/entry"
	record "behest/internal/record/receipt"
	"behest/internal/record/tree"
	"behest/internal/store"
	"behest/internal/upstream"
)

// TunnelOpened has the receipts that any node makes from now on wait for an effect's tunnel.
func (k *Keeper) TunnelOpened(tx *ledger.Tx, effect string) { limit.NoteTunnel(tx, effect) }

// TunnelClosed revises, in the background, the receipts that wait for a tunnel. If this node stops first, its being gone says the same.
func (k *Keeper) TunnelClosed(effect string) {
	k.background.Go(func() { k.recordClosed(effect) })
}

func (k *Keeper) recordClosed(effect string) {
	// Tunnels that are cut together then cost their receipt one revision, not one each.
	k.closedTunnels.Store(effect, true)
	defer k.closedTunnels.Delete(effect)
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, 5*time.Second) {
		err := k.ledger.Update(k.background.Context(), entry.TreeOf(effect), func(tx *ledger.Tx) error {
			limit.ForgetTunnel(tx, effect)
			k.Review(tx)
			return nil
		})
		if err == nil || k.background.Closing() {
			return
		}
		if problem.Of(err) != problem.Unavailable {
			slog.Warn("a tunnel's end could not be recorded", "effect", effect, "error", err)
			return
		}
		if running := k.background.Sleep(wait); !running {
			return
		}
	}
}

// connections lists the tunnels and the model streams that a tree has open on any node.
func (k *Keeper) connections(tx *ledger.Tx) []*tree.Effect {
	var open []*tree.Effect
	tunnels, _ := limit.Tunnels(tx) // An error fails the transaction.
	for _, id := range tunnels {
		e := tx.Tree.Effects[id]
		if _, closed := k.closedTunnels.Load(id); closed || tx.Holder(e.SentEntry()) == store.Gone {
			limit.ForgetTunnel(tx, id)
			continue
		}
		open = append(open, e)
	}
	for _, e := range tree.InOrder(tx.Tree.Unsettled) {
		if e.State == tree.EffectInFlight && strings.HasPrefix(e.Key, gate.BridgeKey) && e.Op != config.Net+".provider_tool" {
			open = append(open, e)
		}
	}
	return open
}

// noteConnections notes those that the end which a receipt is about has yet to cut.
func (k *Keeper) noteConnections(tx *ledger.Tx, set *upstream.Set, s *record.Survey) {
	if !s.HasAgent() {
		s.Connections(nil)
		return
	}
	s.Connections(slices.DeleteFunc(k.connections(tx), func(e *tree.Effect) bool { return !endsWith(tx, set, s, e) }))
}

// endsWith reports whether a connection is among what a receipt is about. One that cannot be checked is being cut for that.
func endsWith(tx *ledger.Tx, set *upstream.Set, s *record.Survey, e *tree.Effect) bool {
	if !tx.Tree.Runs[e.Run].Within(s.Run) {
		return false
	}
	if s.Receipt.Permits == nil {
		return true
	}
	reasons, err := recheck.Grants(tx, set, e)
	if err != nil {
		return true
	}
	_, ends := s.Denial(reasons)
	return ends
}
