package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"behest/internal/store"
)

// Watch signals whenever a tree has grown, until stop is called.
func (l *Ledger) Watch(id string) (grown <-chan struct{}, stop func()) {
	signal := make(chan struct{}, 1)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watchers[id] == nil {
		l.watchers[id] = map[chan struct{}]bool{}
	}
	l.watchers[id][signal] = true
	return signal, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if delete(l.watchers[id], signal); len(l.watchers[id]) == 0 {
			delete(l.watchers, id)
		}
	}
}

func poke(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func (l *Ledger) signal(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for signal := range l.watchers[id] {
		poke(signal)
	}
}

// KeepWatching has [Ledger.Watch] signal what other nodes append too, until ctx ends. It compares
// heads rather than wait to be told, so that no word can be lost with a node or a connection.
func (l *Ledger) KeepWatching(ctx context.Context) {
	seen := map[string]int64{}
	for pause := glance; ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		l.mu.Lock()
		ids := slices.Collect(maps.Keys(l.watchers))
		l.mu.Unlock()
		began, now := time.Now(), map[string]int64{}
		if len(ids) > 0 {
			var id string
			var seq int64
			// A tree that could not be read counts as grown next time.
			_ = store.Each(l.store, `SELECT id, head FROM trees WHERE id = ANY($1)`, []any{ids}, []any{&id, &seq}, func() error {
				if now[id] = seq; seq != seen[id] {
					l.signal(id)
				}
				return nil
			})
		}
		seen, pause = now, min(max(glance, 10*time.Since(began)), time.Second)
	}
}
