//go:build linux && (amd64 || arm64)

package sandbox

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"behest/internal/panics"
)

// loopbacks are both addresses that a browser may take localhost for.
var loopbacks = []string{"127.0.0.1", "::1"}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// ports is the host's end of a sandbox's Ports. The helper inherits a listening socket, in a folder that only this
// account can enter. A connection to it begins with a port in two bytes, and the helper answers one byte once it has reached that.
type ports struct {
	dir string
	// inner is the helper's socket.
	inner     *os.File
	servers   []*http.Server
	listeners []net.Listener
}

// openPorts listens on all of the ports, or on none.
func openPorts(numbers []int) (*ports, error) {
	dir, err := os.MkdirTemp("", "behest-")
	if err != nil {
		return nil, err
	}
	p := &ports{dir: dir}
	if err := p.open(numbers); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *ports) socket() string { return filepath.Join(p.dir, "ports") }

func (p *ports) open(numbers []int) error {
	for _, port := range slices.Compact(slices.Sorted(slices.Values(numbers))) {
		if err := p.listen(port); err != nil {
			return err
		}
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: p.socket()})
	if err != nil {
		return err
	}
	defer listener.Close()
	listener.SetUnlinkOnClose(false)
	p.inner, err = listener.File()
	return err
}

func (p *ports) listen(port int) error {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return p.dial(ctx, port) }
	server := &http.Server{Handler: newPageRelay(port, dial), ReadHeaderTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	p.servers = append(p.servers, server)
	for _, host := range loopbacks {
		listener, err := net.Listen("tcp", hostPort(host, port))
		switch {
		case errors.Is(err, unix.EADDRINUSE):
			return fmt.Errorf("port %d is taken on this machine; end what listens on it, or give another under `ports`", port)
		case host == "::1" && (errors.Is(err, unix.EADDRNOTAVAIL) || errors.Is(err, unix.EAFNOSUPPORT)):
			continue // The machine has no IPv6.
		case err != nil:
			return fmt.Errorf("port %d under `ports` cannot be opened: %w", port, err)
		}
		p.listeners = append(p.listeners, listener)
		panics.Go(func() { _ = server.Serve(listener) })
	}
	return nil
}

// dial connects to a port inside the sandbox.
func (p *ports) dial(ctx context.Context, port int) (net.Conn, error) {
	conn, err := (&net.Dialer{}).DialContext(ctx, "unix", p.socket())
	if err != nil {
		return nil, err
	}
	stopWatching := context.AfterFunc(ctx, func() { conn.Close() })
	defer stopWatching()
	_, writeErr := conn.Write(binary.BigEndian.AppendUint16(nil, uint16(port)))
	_, readErr := io.ReadFull(conn, make([]byte, 1))
	if err := errors.Join(writeErr, readErr); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (p *ports) close() {
	for _, server := range p.servers {
		_ = server.Close()
	}
	for _, listener := range p.listeners { // A server knows only those that it has begun to serve.
		listener.Close()
	}
	p.inner.Close()
	_ = os.RemoveAll(p.dir)
}

// answerPort is the helper's end of one connection.
func answerPort(host stream) {
	defer host.Close()
	var port uint16
	if err := binary.Read(host, binary.BigEndian, &port); err != nil {
		return
	}
	for _, address := range loopbacks {
		server, err := net.Dial("tcp", hostPort(address, int(port)))
		if err != nil {
			continue
		}
		_, _ = host.Write([]byte{1})
		join(server.(*net.TCPConn), host)
		server.Close()
		return
	}
}
