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

// KeepFreeing closes [Limiter.Freed] when another node gives up a hold that a call here waits for, until ctx ends.
func (l *Limiter) KeepFreeing(ctx context.Context, q store.Querier) {
	tick := time.Tick(25 * time.Millisecond)
	for {
		select {
		case <-tick:
			l.freeWanted(q)
		case <-ctx.Done():
			return
		}
	}
}

// freeWanted wakes the calls that wait for a hold which has room again.
func (l *Limiter) freeWanted(q store.Querier) {
	now := l.parts.Now()
	for name, kept := range l.wanted.Range {
		wanted := kept.(*wantedHold)
		use, err := wanted.use(q, now)
		hasRoom := err == nil && use.count < wanted.most
		// A call that still waits asks again within a minute.
		stale := now.Sub(wanted.since) > 2*time.Minute
		if hasRoom || stale {
			l.wanted.CompareAndDelete(name, wanted)
			l.free()
		}
	}
}
