package connectors

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"behest/internal/sandbox"
)

// probe finds out whether this machine has sandboxes of one reach.
type probe struct {
	reach sandbox.Reach

	mu    sync.Mutex
	known bool
	lack  error
}

// result is nil if it has. That answer is kept, so a sandbox which has worked and then fails makes calls fail.
// A lack leaves connectors unconfined, so it is believed only if it is seen twice and is not temporary.
func (p *probe) result() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.known {
		return p.lack
	}
	// It hides nothing, so that only the machine decides, and nothing that has been done to the home.
	spec := sandbox.Spec{Reach: p.reach}
	first := sandbox.ProbeFor(context.Background(), spec)
	if first == nil {
		p.known = true
		return nil
	}
	second := sandbox.ProbeFor(context.Background(), spec)
	switch {
	case second == nil:
	case IsTemporary(first):
		return first
	case IsTemporary(second):
		return second
	default:
		slog.Warn("connectors run inside the server, unconfined", "error", second)
	}
	p.known = true
	p.lack = second
	return second
}

// IsTemporary reports whether a sandbox failed in a way that does not show that the machine has none.
func IsTemporary(err error) bool {
	u, ok := errors.AsType[*sandbox.Unavailable](err)
	return ok && u.Temporary
}
