package gate

import (
	"context"
	"sync"
	"time"

	"behest/internal/panics"
)

// Background runs the work that outlasts a caller: sends, resends, probes and recalls.
// The ledger holds all that such work would do, so the next start takes up what a stop leaves.
type Background struct {
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	closing bool
	working sync.WaitGroup
}

// NewBackground makes one that runs until the gate that has it is closed.
func NewBackground() *Background {
	ctx, cancel := context.WithCancel(context.Background())
	return &Background{ctx: ctx, cancel: cancel}
}

// Go starts f, unless the gate is closing, and reports which. A panic in f ends only f.
func (b *Background) Go(f func()) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closing {
		return false
	}
	b.working.Go(panics.Guard(f))
	return true
}

// Context ends when a closing gate has stopped waiting.
func (b *Background) Context() context.Context { return b.ctx }

// Closing reports whether the gate has begun to close.
func (b *Background) Closing() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.closing
}

// Sleep waits for a while. It reports false, at once, if the context ends.
func (b *Background) Sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-b.ctx.Done():
		return false
	}
}

// close starts nothing more. It waits for what runs, cancels that, and waits as long again.
func (b *Background) close(patience time.Duration) {
	b.mu.Lock()
	b.closing = true
	b.mu.Unlock()
	done := make(chan struct{})
	panics.Go(func() {
		b.working.Wait()
		close(done)
	})
	for range 2 {
		select {
		case <-done:
		case <-time.After(patience):
		}
		b.cancel()
	}
}
