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
	working.Go(panics.Restart(ctx, f.keepLooking))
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
	select {
	case f.beaten <- struct{}{}:
	default:
	}
	return nil
}

func (f *Fleet) showAlive(ctx context.Context) error {
	entered, err := f.parts.Store.Heartbeat(ctx)
	if err != nil {
		return err
	}
	if !entered {
		return f.enter(ctx)
	}
	return nil
}

// keepLooking looks at the other nodes after each heartbeat. It is no part of the heartbeat, because a
// read from a database that is cut off waits until a heartbeat has failed.
func (f *Fleet) keepLooking(ctx context.Context) {
	evicted := map[int64]bool{}
	failing := false
	for {
		select {
		case <-f.beaten:
		case <-ctx.Done():
			return
		}
		err := f.look(ctx, evicted)
		if err != nil && !failing && ctx.Err() == nil {
			slog.Error("the other nodes could not be looked at", "error", err)
		}
		failing = err != nil
	}
}

// look reads the nodes, and frees the locks of each that has fallen silent. Evicted holds those for which that is done.
func (f *Fleet) look(ctx context.Context, evicted map[int64]bool) error {
	if err := f.Refresh(); err != nil {
		return err
	}
	for _, p := range f.Peers() {
		if p.Presence != store.Silent {
			delete(evicted, p.ID)
			continue
		}
		if evicted[p.ID] {
			continue
		}
		if err := f.parts.Store.Evict(ctx, p.ID); err != nil {
			return err
		}
		evicted[p.ID] = true
	}
	return nil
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
