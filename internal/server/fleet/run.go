package fleet

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"behest/internal/panics"
	"behest/internal/problem"
	"behest/internal/store"
)

const (
	// patrolEvery is how often a node looks for runs whose alarms were lost with another.
	patrolEvery = 2 * time.Second
	// takeOverEvery is how soon a need for a take-over is met. With none, it asks the database nothing.
	takeOverEvery = store.HeartbeatEvery / 4
)

// Run does what a node owes its fleet, until ctx ends.
//
// None of this is a periodic job of River's. One of those runs on just one node, and only while River has a leader,
// whom it takes up to 20 seconds to replace. The heartbeat, the clock and the operator's file are each node's
// own, and the patrol and the take-over are most needed just after the leader has died.
func (f *Fleet) Run(ctx context.Context) {
	var working sync.WaitGroup
	defer working.Wait()
	every := func(period time.Duration, failure string, do func(context.Context) error) {
		working.Go(panics.Restart(ctx, func(ctx context.Context) { repeat(ctx, period, failure, do) }))
	}
	every(store.HeartbeatEvery, "this node could not show that it is alive", f.heartbeat)
	every(patrolEvery, "overdue runs could not be looked at", f.parts.Patrol)
	every(takeOverEvery, "some work of another node could not be taken up", f.takeOver)
	every(patrolEvery, "this node's clock is wrong", func(context.Context) error { return f.CheckClock() })
	// An edit of this node's file reaches the others though nothing uses this one.
	every(store.HeartbeatEvery, "", func(context.Context) error {
		f.parts.OfferEdits()
		return nil
	})
}

// repeat calls do in each period, and logs the first of any failures in a row.
func repeat(ctx context.Context, period time.Duration, failure string, do func(context.Context) error) {
	tick := time.Tick(period)
	failing := false
	for {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		err := do(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			slog.Error(failure, "error", err)
		}
		failing = err != nil
	}
}

func (f *Fleet) heartbeat(ctx context.Context) error {
	if err := f.showAlive(ctx); err != nil {
		f.cutOff.Store(true)
		return err
	}
	wasCutOff := f.cutOff.Swap(false)
	if wasCutOff {
		// While the database was away, this node may have dropped work of its own.
		f.NeedsTakeOver()
	}
	return nil
}

func (f *Fleet) showAlive(ctx context.Context) error {
	entered, err := f.parts.Store.Heartbeat(ctx)
	if err != nil {
		return err
	}
	if !entered {
		if err := f.enter(ctx); err != nil {
			return err
		}
	}
	return f.Refresh()
}

func (f *Fleet) takeOver(ctx context.Context) error {
	needed := f.behind.Swap(false)
	if !needed {
		return nil
	}
	err := f.parts.TakeOver(ctx)
	if problem.Of(err) == problem.Unavailable {
		f.NeedsTakeOver()
	}
	return err
}
