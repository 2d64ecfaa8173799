package connector

import (
	"context"
	"errors"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// ErrLate is why a call that was ready only after its deadline is not sent: by then it is in doubt,
// and may have been settled or sent again.
var ErrLate = errors.New("its deadline passed before it could be sent")

// Late reports whether a deadline, unless it is zero, has passed. It reads the clocks, since a process that has
// just been woken runs on for a moment before its timers fire, and both of them, since a suspended machine stops one.
func Late(deadline time.Time) bool {
	now := time.Now()
	return !deadline.IsZero() && (now.After(deadline) || now.Round(0).After(deadline))
}

// HangUpIfLate gives a context for an HTTP request which, if it is late, calls hangUp at the last moment that
// net/http offers: on the goroutine that writes, before any of the body has left. Cut reports whether it did.
func HangUpIfLate(ctx context.Context, deadline time.Time, hangUp func()) (_ context.Context, cut func() bool) {
	var did atomic.Bool
	trace := &httptrace.ClientTrace{WroteHeaders: func() {
		if Late(deadline) {
			did.Store(true)
			hangUp()
		}
	}}
	return httptrace.WithClientTrace(ctx, trace), did.Load
}
