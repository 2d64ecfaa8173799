package gate

import (
	"log/slog"
	"slices"
	"strings"
	"time"

	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/receipt"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// A tunnel outlasts its call's outcome, so no entry says that it is open. It has a row among
// the holds for as long as it is, by which a receipt that is made on any node knows of it.

const holdTunnel = "tunnel"

func tunnelsOf(tx *ledger.Tx) string { return holdTunnel + " " + tx.Tree.ID }

func noteTunnel(tx *ledger.Tx, effect string) {
	tx.Local().Exec(`INSERT INTO holds VALUES ($1, $2, $3, $4)`, tunnelsOf(tx), effect, holdTunnel, int64(endOfTime))
}

func forgetTunnel(tx *ledger.Tx, effect string) {
	tx.Local().Exec(`DELETE FROM holds WHERE effect = $1 AND kind = $2`, effect, holdTunnel)
}

// tunnelClosed revises the receipts that wait for a tunnel. If this node stops first, its being gone says the same.
func (g *Gate) tunnelClosed(effect string) {
	// Tunnels that are cut together then cost their receipt one revision, not one each.
	g.access.closedTunnels.Store(effect, true)
	defer g.access.closedTunnels.Delete(effect)
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, 5*time.Second) {
		err := g.ledger.Update(g.ctx, entry.TreeOf(effect), func(tx *ledger.Tx) error {
			forgetTunnel(tx, effect)
			g.Review(tx)
			return nil
		})
		if err == nil || g.isClosing() {
			return
		}
		if problem.Of(err) != problem.Unavailable {
			slog.Warn("a tunnel's end could not be recorded", "effect", effect, "error", err)
			return
		}
		select {
		case <-time.After(wait):
		case <-g.ctx.Done():
			return
		}
	}
}

func (g *Gate) isClosing() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.closing
}

// connections lists the tunnels and the model streams that a tree has open on any node. An error fails the transaction.
func (g *Gate) connections(tx *ledger.Tx) (open []*tree.Effect) {
	tunnels, _ := store.Strings(tx.Local(), `SELECT effect FROM holds WHERE name = $1 ORDER BY effect`, tunnelsOf(tx))
	for _, id := range tunnels {
		e := tx.Tree.Effects[id]
		if _, closed := g.access.closedTunnels.Load(id); closed || holder(tx, e) == store.Gone {
			forgetTunnel(tx, id)
		} else {
			open = append(open, e)
		}
	}
	for _, e := range tree.InOrder(tx.Tree.Unsettled) {
		if e.State == tree.InFlight && strings.HasPrefix(e.Call.Key, bridgeKey) && e.Op != load.Net+".provider_tool" {
			open = append(open, e)
		}
	}
	return open
}

// noteConnections notes those that the end which a receipt is about has yet to cut.
func (g *Gate) noteConnections(tx *ledger.Tx, w *World, s *receipt.Survey) {
	if !s.HasAgent() {
		s.Connections(nil)
		return
	}
	s.Connections(slices.DeleteFunc(g.connections(tx), func(e *tree.Effect) bool { return !endsWith(tx, w, s, e) }))
}

// endsWith reports whether a connection is among what a receipt is about. One that cannot be checked is being cut for that.
func endsWith(tx *ledger.Tx, w *World, s *receipt.Survey, e *tree.Effect) bool {
	run := tx.Tree.Runs[e.Run]
	if !run.Within(s.Run) {
		return false
	}
	if s.Receipt.Permits == nil {
		return true
	}
	sent, err := withDecision(tx, e)
	if err != nil {
		return true
	}
	reasons, _, err := recheckSince(tx, w, run, sent, nil)
	if err != nil {
		return true
	}
	_, ends := endingAmong(reasons, s.Run, s.Receipt.Permits)
	return ends
}
