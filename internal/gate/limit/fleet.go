package limit

import (
	"context"
	"time"

	"behest/internal/store"
)

// wantedHold is a hold for which a call began to wait.
type wantedHold struct {
	hold
	since time.Time
}

// released wakes the calls that wait on any node, once a change to the holds has been committed.
func (l *Limiter) released() {
	l.free()
	l.parts.Store.Notify(store.Holds, "")
}

// KeepFreeing closes [Limiter.Freed] when another node gives up a hold that a call here waits for, until ctx ends.
// That node notifies this one, which also looks for itself in each period, since a notification can be lost.
func (l *Limiter) KeepFreeing(ctx context.Context, period time.Duration) {
	releases := l.parts.Store.Subscribe(store.Holds, period)
	defer releases.Close()
	for {
		if _, err := releases.Next(ctx); err != nil {
			return
		}
		l.freeWanted()
	}
}

// freeWanted wakes the calls that wait for a hold which has room again.
func (l *Limiter) freeWanted() {
	now := l.parts.Now()
	for name, kept := range l.wanted.Range {
		wanted := kept.(*wantedHold)
		use, err := wanted.use(l.parts.Store, now)
		hasRoom := err == nil && use.count < wanted.most
		// A call that still waits asks again within a minute.
		stale := now.Sub(wanted.since) > 2*time.Minute
		if hasRoom || stale {
			l.wanted.CompareAndDelete(name, wanted)
			l.free()
		}
	}
}
