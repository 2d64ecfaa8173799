package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"behest/internal/connector"
	httpexchange "behest/internal/connector/exchange"
	"behest/internal/panics"
)

const (
	// idleTimeout is below servers' usual keep-alive, since a call on a TCP connection
	// that the server is just closing would be in doubt.
	idleTimeout    = 2 * time.Second
	cleanupTimeout = 2 * time.Second

	headerSession  = "Mcp-Session-Id"
	headerRevision = "Mcp-Protocol-Version"
)

// remote carries messages over HTTP. None of its errors holds the URL.
type remote struct {
	conn   *connection
	client *http.Client
	bearer func(ctx context.Context, rejected string) (string, error)

	mu     sync.Mutex
	target *url.URL
	header http.Header
	// legacy means the HTTP+SSE transport, where every reply comes on one stream.
	legacy atomic.Bool
}

func newRemote(conn *connection, o Options) (*remote, error) {
	target, err := url.Parse(o.URL)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("its url is not an http or https address")
	}
	header := http.Header{}
	for name, setting := range o.Headers {
		header.Set(name, setting)
	}
	return &remote{conn: conn, client: newHTTPClient(), bearer: o.Bearer, target: target, header: header}, nil
}

// newHTTPClient gives a client that follows no redirect.
func newHTTPClient() *http.Client {
	within := connector.ConnectWithin(time.Time{})
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			IdleConnTimeout:     idleTimeout,
			MaxIdleConnsPerHost: 64,
			DialContext:         (&net.Dialer{Timeout: within}).DialContext,
			TLSHandshakeTimeout: within,
			ForceAttemptHTTP2:   true,
			HTTP2:               httpexchange.HTTP2(),
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func (r *remote) send(ctx context.Context, request *jsonrpc.Request, data []byte) error {
	if request == nil {
		request = &jsonrpc.Request{}
	}
	switch request.Method {
	case "initialize":
		r.setHeader(headerRevision, "")
	case "server/discover":
		r.setHeader(headerRevision, statelessRevision)
	}
	err := r.post(ctx, request, data)
	if (request.Method == "initialize" || request.Method == "server/discover") && r.followRedirect(err) {
		err = r.post(ctx, request, data)
	}
	switch {
	case request.Method == "initialize" && refused(err) && r.openLegacy(ctx):
		return r.post(ctx, request, data)
	case request.Method == "notifications/initialized" && !r.legacy.Load():
		panics.Go(r.listen)
	}
	return err
}

// followRedirect moves the session to where a handshake was redirected, if that is within its origin.
// Python's web frameworks redirect /mcp to /mcp/ in this way.
func (r *remote) followRedirect(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	if !ok || status.code != http.StatusTemporaryRedirect && status.code != http.StatusPermanentRedirect {
		return false
	}
	return status.location != "" && r.moveTo(status.location)
}

// post returns once a call's reply has been delivered, unless that comes on another stream.
func (r *remote) post(ctx context.Context, request *jsonrpc.Request, data []byte) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopWatching := context.AfterFunc(r.conn.life, cancel)
	defer stopWatching()

	send := r.authorized
	if request.Method == methodCall {
		send = r.authorizedOnce
	}
	resp, err := send(ctx, func() *http.Request {
		req := r.request(ctx, http.MethodPost, data)
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Accept", "application/json, text/event-stream")
		if request.Method != "" && req.Header.Get(headerRevision) >= statelessRevision {
			setMirrors(ctx, req.Header, request.Method)
		}
		return req
	})
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode >= http.StatusMultipleChoices:
		return r.rejection(resp)
	case !request.IsCall() || r.legacy.Load():
		return nil
	}
	return r.readReply(ctx, request, resp, cancel)
}

func (r *remote) request(ctx context.Context, method string, body []byte) *http.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	// It cannot fail, as the method is a constant and the URL is set below.
	req, _ := http.NewRequestWithContext(ctx, method, "", bytes.NewReader(body))
	req.URL = r.target
	req.Header = r.header.Clone()
	// With no way to rewind the body, net/http never replays the request.
	req.GetBody = nil
	return req
}

// do takes it that a request may have arrived as soon as it had a TCP connection.
func (r *remote) do(req *http.Request) (*http.Response, error) {
	var deadline time.Time
	if req.Method == http.MethodPost { // A GET only takes up a reply.
		deadline = deadlineOf(req.Context())
	}
	if connector.Late(deadline) {
		return nil, &connector.NotDone{Err: connector.ErrLate}
	}
	var socket atomic.Pointer[net.Conn]
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		socket.Store(&got.Conn)
		connector.StopSendingAt(got.Conn, deadline)
	}}
	ctx := httptrace.WithClientTrace(req.Context(), trace)
	ctx, cut := connector.HangUpIfLate(ctx, deadline, func() { (*socket.Load()).Close() })
	resp, err := r.client.Do(req.WithContext(ctx))
	if err == nil {
		return resp, nil
	}
	if cut() {
		return nil, &connector.NotDone{Err: connector.ErrLate}
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if socket.Load() != nil {
		return nil, noReply(err)
	}
	err = fmt.Errorf("the upstream cannot be reached: %w", err)
	if req.Context().Err() == nil {
		err = markAway(err)
	}
	return nil, &connector.NotDone{Err: err}
}

// setHeader sets a header of every later request, or removes it.
func (r *remote) setHeader(name, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.header.Del(name)
	if text != "" {
		r.header.Set(name, text)
	}
}

// run waits for the connection to end, and then tells the upstream that its session is not needed.
func (r *remote) run() string {
	<-r.conn.life.Done()
	r.deleteSession()
	r.client.CloseIdleConnections()
	return ""
}

func (r *remote) deleteSession() {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	req := r.request(ctx, http.MethodDelete, nil)
	if req.Header.Get(headerSession) == "" {
		return
	}
	resp, err := r.authorized(ctx, func() *http.Request { return req.Clone(ctx) })
	if err != nil {
		return // The upstream ends an idle session by itself.
	}
	resp.Body.Close()
}
