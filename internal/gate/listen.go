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

// Editions counts the changes of a connector's lists.
type Editions = connector.Editions

// Editions reaches nothing. It is zero for a connector whose lists are fixed.
func (w *World) Editions(name string) Editions {
	if c, ok := w.connector(name).(connector.Announcer); ok {
		return c.Editions()
	}
	return Editions{}
}
