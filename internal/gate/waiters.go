package gate

import (
	"strings"
	"sync"

	"behest/internal/record/tree"
)

// waiters counts the clients that wait at this node for each bridged call.
type waiters struct {
	mu     sync.Mutex
	counts map[string]int
}

func (w *waiters) add(effect string, n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.counts == nil {
		w.counts = map[string]int{}
	}
	w.counts[effect] += n
	if w.counts[effect] == 0 {
		delete(w.counts, effect)
	}
}

// ClientLeft reports whether a held call is bridged, and nobody waits for it. Where there are other nodes, that cannot be known.
func (g *Gate) ClientLeft(effect *tree.Effect) bool {
	g.waiters.mu.Lock()
	defer g.waiters.mu.Unlock()
	return strings.HasPrefix(effect.Key, BridgeKey) && !g.peers.Load() && g.waiters.counts[effect.ID] == 0
}
