package ledger

import (
	"context"
	"time"

	"behest/internal/store"
)

// Watch signals whenever a tree has grown, until stop is called. It may also signal when it has not.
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
		delete(l.watchers[id], signal)
		if len(l.watchers[id]) == 0 {
			delete(l.watchers, id)
		}
	}
}

// feedWatchers stands in place of a tree's id for those who watch the feed.
const feedWatchers = "the feed"

// WatchFeed signals whenever this node may have sealed entries, until stop is called.
func (v *View) WatchFeed() (sealed <-chan struct{}, stop func()) { return v.watch(feedWatchers) }

// poke signals on a channel with room for one, unless a signal is already waiting there.
func poke(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// signal tells the watchers on every node that this one has appended to a tree.
func (l *Ledger) signal(id string) {
	l.wake(id)
	l.store.Notify(store.Trees, id)
}

// wake signals to this node's watchers of a tree.
func (l *Ledger) wake(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for signal := range l.watchers[id] {
		poke(signal)
	}
}

// KeepWatching has [Ledger.Watch] signal what other nodes append too, until ctx ends. They notify this one, but a
// notification can be lost with a node or a connection, so it also compares the watched trees' heads in each period.
func (l *Ledger) KeepWatching(ctx context.Context, period time.Duration) {
	appends := l.store.Subscribe(store.Trees, period)
	defer appends.Close()
	var heads map[string]int64
	for {
		changes, err := appends.Next(ctx)
		if err != nil {
			return
		}
		for _, id := range changes.Names {
			l.wake(id)
		}
		if changes.Recheck {
			heads = l.wakeGrown(heads)
		}
	}
}

// wakeGrown wakes the watchers of each tree whose head is not as it was, and gives the heads that it read.
// A tree that could not be read is left out, and so counts as grown next time.
func (l *Ledger) wakeGrown(before map[string]int64) map[string]int64 {
	ids := l.watched()
	if len(ids) == 0 {
		return nil
	}
	heads := map[string]int64{}
	var id string
	var head int64
	_ = store.Each(l.store, `SELECT id, head FROM trees WHERE id = ANY($1)`, []any{ids}, []any{&id, &head}, func() error {
		heads[id] = head
		if head != before[id] {
			l.wake(id)
		}
		return nil
	})
	return heads
}

func (l *Ledger) watched() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var ids []string
	for id := range l.watchers {
		if id != feedWatchers {
			ids = append(ids, id)
		}
	}
	return ids
}
