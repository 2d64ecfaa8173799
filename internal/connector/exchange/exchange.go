// Package exchange makes one HTTP request, at most once. Start at [Send]. It also reads a reply's body and text,
// and has the [Guard] on the addresses that an agent's request may reach.
package exchange

import (
	"cmp"
	"compress/flate"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"behest/internal/connector"
)

// UserAgent is how Behest names itself to a server.
const UserAgent = "Behest"

// compressed finds the registered content codings that net/http leaves undecoded. Servers put other
// words in that header by mistake, such as UTF-8 or none, and those change nothing.
var compressed = regexp.MustCompile(`(?i)\b(br|compress|deflate|gzip|zstd|dcb|dcz|exi|aes128gcm)\b`)

var ports = map[string]string{"http": "80", "https": "443"}

// Send makes the request on a connection of its own, which ends with the reply's
// body. A pool would replay a GET, or anything with an Idempotency-Key, and
// would put a call in doubt whenever a server closed an idle connection.
//
// Nothing is sent after the deadline, unless that is zero, but the reply is
// awaited for as long as the request's context lasts. The error is a
// [*connector.NotDone] if nothing was sent. It holds no part of the URL.
func Send(via *http.Transport, req *http.Request, deadline time.Time) (*http.Response, error) {
	conn, err := connect(via, req, deadline)
	if err != nil {
		return nil, &connector.NotDone{Err: unconnected(req.Context(), err)}
	}
	req.Close = true
	ctx, cut := connector.HangUpIfLate(req.Context(), deadline, func() { conn.Close() })
	resp, err := conn.RoundTrip(req.WithContext(ctx))
	if err != nil {
		conn.Close()
		// HTTP/2 has sent the headers by then, which are all of a request with no body.
		if cut() && req.ContentLength > 0 {
			return nil, &connector.NotDone{Err: connector.ErrLate}
		}
		return nil, fmt.Errorf("the request was sent and no reply came: %w", Cause(err))
	}
	resp.Body = body{resp.Body, conn}
	return resp, nil
}

// unconnected marks a failure to connect as the server's absence, unless the caller gave up or no wait would mend it.
func unconnected(ctx context.Context, cause error) error {
	err := fmt.Errorf("no connection was made: %w", Cause(cause))
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](cause)
	if untrusted || ctx.Err() != nil {
		return err
	}
	return &connector.Away{Err: err}
}

// body reads a reply, and closes its connection.
type body struct {
	io.Reader
	io.Closer
}

func connect(via *http.Transport, req *http.Request, deadline time.Time) (*http.ClientConn, error) {
	ctx, cancel := context.WithTimeout(req.Context(), connector.ConnectWithin(deadline))
	defer cancel()
	port := cmp.Or(req.URL.Port(), ports[req.URL.Scheme])
	address, err := httpguts.PunycodeHostPort(net.JoinHostPort(req.URL.Hostname(), port))
	if err != nil {
		return nil, errors.New("the host's name is not valid")
	}
	socket := new(atomic.Pointer[net.Conn])
	conn, err := via.NewClientConn(context.WithValue(ctx, socketKey{}, socket), req.URL.Scheme, address)
	if err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		conn.Close()
		return nil, ctx.Err()
	}
	if dialed := socket.Load(); dialed != nil {
		connector.StopSendingAt(*dialed, deadline)
	}
	return conn, nil
}

// socketKey is where [Dial] finds the place for its socket.
type socketKey struct{}

// Dial is for a transport that carries writes. With it, [Send] also keeps the system from sending after the deadline.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if socket, wanted := ctx.Value(socketKey{}).(*atomic.Pointer[net.Conn]); wanted {
		socket.Store(&conn)
	}
	return conn, nil
}

// Cause leaves out the names and addresses, which may come from a credential.
func Cause(err error) error {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		if dns.IsNotFound {
			return errors.New("there is no host of that name")
		}
		return errors.New("the host's name could not be looked up")
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return errors.New("the server's certificate is for another name")
	}
	if address, ok := errors.AsType[*net.AddrError](err); ok {
		return errors.New(address.Err)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return Cause(op.Err)
	}
	return err
}

// Read gives a reply's whole body, decompressed. One of more than limit bytes is a
// [*connector.Unreadable], and comes with its beginning. A large one stays in its socket until the call has room.
func Read(call connector.Call, resp *http.Response, limit int) ([]byte, error) {
	waiting := connector.NewAnswerReader(resp.Body, func() error { return call.MakeRoomToRead(MostBytes(resp, limit)) })
	data, err := io.ReadAll(io.LimitReader(waiting, int64(limit)+1))
	coding := resp.Header.Get("Content-Encoding")
	switch {
	case len(data) > limit:
		return data[:limit], connector.TooLarge(limit)
	case isCorrupt(err):
		return nil, &connector.Unreadable{Why: "it is marked as gzip, and is not valid gzip", Fix: connector.FixUpstream}
	case err != nil:
		return nil, fmt.Errorf("the reply broke off: %w", Cause(err))
	case len(data) > 0 && compressed.MatchString(coding):
		why := fmt.Sprintf("it is compressed with %.40q, and Behest reads only gzip", coding)
		return nil, &connector.Unreadable{Why: why, Fix: connector.FixUpstream}
	}
	return data, nil
}

// MostBytes bounds what is kept of a reply's body. One that net/http decompresses has no stated length.
func MostBytes(resp *http.Response, limit int) int {
	if resp.ContentLength <= 0 {
		return limit
	}
	return int(min(resp.ContentLength, int64(limit)))
}

// HTTP2 is for every transport. By default HTTP/2 takes 4 MiB of a reply out of the socket while nobody reads it.
func HTTP2() *http.HTTP2Config { return &http.HTTP2Config{MaxReceiveBufferPerStream: 512 << 10} }

func isCorrupt(err error) bool {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	return corrupt || errors.Is(err, gzip.ErrHeader) || errors.Is(err, gzip.ErrChecksum)
}
