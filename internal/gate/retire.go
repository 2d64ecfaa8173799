package gate

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"behest/internal/connector"
	"behest/internal/ledger"
)

// Berth holds a connector for as many worlds as share it, until a new login, credential or setting replaces it.
type Berth struct {
	Connector connector.Connector
	retired   atomic.Bool
	// deciding is read-locked by each transaction that may send a call through it, and locked for good once it is retired.
	deciding sync.RWMutex
}

// connector is nil if the world has none of that name.
func (w *World) connector(name string) connector.Connector {
	if b := w.berths[name]; b != nil {
		return b.Connector
	}
	return nil
}

// keepOpen holds off the connector's retirement until any call that tx sends is listed as a flight.
func (b *Berth) keepOpen(tx *ledger.Tx) error {
	if !b.deciding.TryRLock() {
		return ErrOutdated
	}
	tx.Finally(b.deciding.RUnlock)
	return nil
}

// Retire closes a connector that the world no longer has, once its calls have answered or timed out.
func (g *Gate) Retire(b *Berth) {
	retire := func() {
		b.deciding.Lock()
		b.retired.Store(true)
		g.mu.Lock()
		flights := slices.Collect(maps.Values(g.flights))
		g.mu.Unlock()
		for _, f := range flights {
			if f.via == b.Connector {
				<-f.over
			}
		}
		_ = b.Connector.Close()
	}
	if !g.spawn(retire) {
		_ = b.Connector.Close()
	}
}

// successor is the world in force, if w's connector has been retired. That one's failures say nothing of its upstream.
func (g *Gate) successor(w *World, name string) *World {
	if old := w.berths[name]; old.retired.Load() {
		if next := g.World(); next.berths[name] != old {
			return next
		}
	}
	return nil
}
