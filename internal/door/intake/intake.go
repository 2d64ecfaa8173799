// Package intake is how every door takes a request in: how long a client may take, how many connections it may hold,
// and how a body is read within the budget of package inflight. Start at [Serve] for a listener, and at [Read] for a body.
package intake

import (
	"context"
	"net"
	"net/http"
	"time"
)

const (
	// MaxHeader bounds a request's line and headers together, in bytes.
	MaxHeader = 32 << 10

	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
)

// Serve makes the server of a listener, and gives the listener that it is to accept from.
func Serve(l net.Listener, handler http.Handler) (*http.Server, net.Listener) {
	all := newConnections(l)
	server := &http.Server{
		Handler:           Paced(handler),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    MaxHeader,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connectionKey{}, all.add(conn))
		},
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				all.remove(conn)
			}
		},
	}
	return server, all
}
