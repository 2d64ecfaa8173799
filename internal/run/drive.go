package run

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"behest/internal/gate"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// wake has a tree's workflows driven, by one goroutine at a time.
func (c *Coordinator) wake(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, driven := c.woken[id]
	if c.woken[id] = true; !driven && c.ctx.Err() == nil {
		c.working.Go(func() { c.drive(id) })
	}
}

// again reports whether the tree was woken since it last asked, and lets it go if not.
func (c *Coordinator) again(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.woken[id] || c.ctx.Err() != nil || c.gate.Paused.Load() {
		delete(c.woken, id)
		return false
	}
	c.woken[id] = false
	return true
}

// drive moves a tree's workflows on until each has to wait for a call, a person, a time or nothing more.
func (c *Coordinator) drive(id string) {
	s := &stretch{coordinator: c, gate: c.gate, offers: map[string]*gate.Offer{}}
	for c.again(id) {
		s.world, s.more, s.busy = c.gate.World(), false, nil
		err := s.reach()
		freed := c.gate.Freed()
		if err == nil {
			err = c.ledger.Update(c.ctx, id, s.advance)
		}
		switch {
		case err == nil || c.ctx.Err() != nil || errors.Is(err, gate.ErrPaused) || errors.Is(err, ledger.ErrErased):
		case problem.Of(err) == problem.Unavailable:
			slog.Error("a run could not be advanced", "run", entry.RunID(id), "error", err)
			s.more, s.busy = false, &gate.Busy{For: time.Second}
		default:
			s.more = false
			c.fail(id, err)
		}
		if c.turns.Delete(id); s.more {
			c.wake(id)
		} else if s.busy != nil {
			c.turns.Store(id, s.busy.Error())
			c.queue(id, s.busy.For, freed)
		}
	}
}

// queue wakes a tree that waits for its turn, in place of any earlier wait of its own.
func (c *Coordinator) queue(id string, most time.Duration, freed <-chan struct{}) {
	ctx, cancel := context.WithCancel(c.ctx)
	if earlier, waits := c.queued.Swap(id, &cancel); waits {
		(*earlier.(*context.CancelFunc))()
	}
	go func() {
		defer cancel()
		defer c.queued.CompareAndDelete(id, &cancel)
		select {
		case <-freed:
		case <-time.After(most):
		case <-ctx.Done():
			return
		}
		c.wake(id)
	}()
}

// fail ends the workflows of a tree that cannot go on, where trying again would fail again.
func (c *Coordinator) fail(id string, cause error) {
	err := c.ledger.Update(c.ctx, id, func(tx *ledger.Tx) error {
		for _, run := range tree.InOrder(tx.Tree.Live) {
			if run.Workflow != nil && run.End == nil {
				c.gate.End(tx, run, tree.Failed, "", &entry.Ended{Fault: act.Fail(cause)})
			}
		}
		return nil
	})
	if err != nil {
		slog.Error("a run could not be ended", "run", entry.RunID(id), "error", err)
	}
}
