package inflight

import (
	"context"
	"sync"
	"time"

	"behest/internal/panics"
)

// An owner does one piece of heavy work at a time, so that it takes about one core. While other owners are
// active it also does one piece of light work at a time. Light work never waits for heavy work.

const (
	// Heavy is the [Cost] from which work is heavy.
	Heavy = 256 << 10

	// A turn runs out after this long, since its work has by then most likely come to wait for something else.
	heavyTurn = 10 * time.Second
	lightTurn = 100 * time.Millisecond
	// crowdedFor is how long after another owner's ticket light work takes turns.
	crowdedFor = time.Second
)

// TakeTurn ends any turn that the ticket has, and waits for one at work of some [Cost], or until ctx ends.
// Reserve memory first: a turn that waited for memory would hold up the work that frees it.
func (t *Ticket) TakeTurn(ctx context.Context, cost int) error {
	if t == nil {
		return nil
	}
	b := t.budget
	b.mu.Lock()
	t.leaveTurn()
	crowded := time.Since(b.switched) < crowdedFor
	b.mu.Unlock()
	switch {
	case cost >= Heavy:
		return t.take(ctx, t.account.heavy, heavyTurn)
	case crowded:
		return t.take(ctx, t.account.light, lightTurn)
	}
	return nil
}

func (t *Ticket) take(ctx context.Context, turn chan struct{}, lasts time.Duration) error {
	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	end := sync.OnceFunc(func() { <-turn })
	timer := time.AfterFunc(lasts, panics.Guard(end))
	t.budget.mu.Lock()
	defer t.budget.mu.Unlock()
	t.leaveTurn()
	t.endTurn = func() {
		timer.Stop()
		end()
	}
	return nil
}

// EndTurn says that the ticket's work now waits for something, or is done.
func (t *Ticket) EndTurn() {
	if t == nil {
		return
	}
	t.budget.mu.Lock()
	defer t.budget.mu.Unlock()
	t.leaveTurn()
}

func (t *Ticket) leaveTurn() {
	if t.endTurn != nil {
		t.endTurn()
		t.endTurn = nil
	}
}

// rest is how long [Ticket.Rest] keeps a turn.
const rest = 2 * time.Millisecond

// Rest keeps the ticket's turn, if it has one, a little longer. It is for a refusal that waited for no disk,
// and that a client could otherwise ask for as fast as the server can answer.
func (t *Ticket) Rest() {
	if t == nil {
		return
	}
	t.budget.mu.Lock()
	hasTurn := t.endTurn != nil
	t.budget.mu.Unlock()
	if hasTurn {
		time.Sleep(rest)
	}
}
