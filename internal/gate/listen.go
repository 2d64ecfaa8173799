package gate

import (
	"context"

	"behest/internal/connector"
)

// Progress is an upstream's account of a call in flight, with known secrets removed.
type Progress = connector.Progress

// Listener is the caller's side of a call in flight.
type Listener struct {
	// Progress, if set, is called while the caller waits, and never after.
	Progress func(Progress)
	// Cancelled is closed when the caller no longer wants the call.
	Cancelled <-chan struct{}
	// LeavingCancels means that the end of the caller's context says the same.
	LeavingCancels bool
}

type listenerKey struct{}

// Listen gives a context in which calls, and waits for them, have a listener.
func Listen(ctx context.Context, l Listener) context.Context {
	return context.WithValue(ctx, listenerKey{}, l)
}

// listenerOf is the zero listener for a context that has none.
func listenerOf(ctx context.Context) Listener {
	listener, _ := ctx.Value(listenerKey{}).(Listener)
	return listener
}
