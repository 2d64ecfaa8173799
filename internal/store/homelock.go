package store

import (
	"context"
	"sync"
)

// homeLock is held alone by a transaction on the home's tree, and shared by all others.
//
// An ordinary read-write lock would stop every tree while a claim waits for one that is slow. Here a claim first lets
// newcomers pass, until those that it found running have ended. Only then does it stop them, and wait for the rest.
// An urgent claim stops them at once.
type homeLock struct {
	mu      sync.Mutex
	sharers int
	// claims counts the claims so far, and current is the one that waits or holds, or nil.
	claims  int
	current *homeClaim
}

type homeClaim struct {
	// older counts the sharers that came before the claim, while it still lets newcomers pass.
	older int
	// stopped counts those who wait for it to be over. They then share the lock, ahead of any later claim.
	stopped       int
	granted, over chan struct{}
}

// claim takes the lock alone. There is one claim at a time, since its maker holds the lock of the home's tree.
func (h *homeLock) claim(ctx context.Context, urgent bool) (release func(), err error) {
	c := &homeClaim{granted: make(chan struct{}), over: make(chan struct{})}
	h.mu.Lock()
	h.claims++
	h.current = c
	if !urgent {
		c.older = h.sharers
	}
	if h.sharers == 0 {
		close(c.granted)
	}
	h.mu.Unlock()
	select {
	case <-c.granted:
		return h.endClaim, nil
	case <-ctx.Done():
		h.endClaim()
		return nil, ctx.Err()
	}
}

func (h *homeLock) endClaim() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sharers += h.current.stopped
	close(h.current.over)
	h.current = nil
}

func (h *homeLock) claimWaits() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.current != nil && h.sharers > 0
}

// share takes the lock beside others. One who is urgent passes any claim that has yet to be granted.
func (h *homeLock) share(ctx context.Context, urgent bool) (release func(), err error) {
	h.mu.Lock()
	c := h.current
	claimsBefore := h.claims
	release = func() { h.unshare(claimsBefore) }
	if c == nil || c.older > 0 || urgent && h.sharers > 0 {
		h.sharers++
		h.mu.Unlock()
		return release, nil
	}
	c.stopped++
	h.mu.Unlock()
	select {
	case <-c.over:
		return release, nil
	case <-ctx.Done():
	}
	if left := h.stopWaiting(c); !left {
		release()
	}
	return nil, ctx.Err()
}

// stopWaiting reports false if the claim is over, so that the waiter already shares the lock.
func (h *homeLock) stopWaiting(c *homeClaim) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	c.stopped--
	return h.current == c
}

func (h *homeLock) unshare(claimsBefore int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sharers--
	c := h.current
	if c == nil {
		return
	}
	if claimsBefore < h.claims && c.older > 0 {
		c.older--
	}
	if h.sharers == 0 {
		close(c.granted)
	}
}
