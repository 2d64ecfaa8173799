package process

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"behest/internal/panics"
)

// What one sandbox may hold of the process that serves it. A further connection is closed.
const (
	maxConnections = 640
	maxHeader      = 32 << 10
)

// Listen serves a handler on a socket that only this account, and a sandbox that is given it, can reach.
func Listen(handler http.Handler) (socket string, stop func(), err error) {
	dir, err := os.MkdirTemp("", "behest-")
	if err != nil {
		return "", nil, err
	}
	socket = filepath.Join(dir, "bridge")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		_ = os.RemoveAll(dir)
		return "", nil, err
	}
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    maxHeader,
		ConnState:         closingBeyond(maxConnections),
	}
	// The folder guards the socket. A sandbox that root starts runs as another user.
	if err := os.Chmod(socket, 0o666); err != nil {
		_ = listener.Close()
		_ = os.RemoveAll(dir)
		return "", nil, err
	}
	panics.Go(func() { _ = server.Serve(listener) })
	stop = func() {
		_ = server.Close()
		_ = os.RemoveAll(dir)
	}
	return socket, stop, nil
}

// closingBeyond gives a hook for a server that closes each new connection past so many. A tunnel has left the server, and does not count.
func closingBeyond(most int32) func(net.Conn, http.ConnState) {
	var open atomic.Int32
	return func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateHijacked {
			open.Add(-1)
		}
		if state == http.StateNew && open.Add(1) > most {
			_ = conn.Close()
		}
	}
}
