package process

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"behest/internal/panics"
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
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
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
