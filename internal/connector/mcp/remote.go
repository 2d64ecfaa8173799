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
)

const (
	// idleLife is below servers' usual keep-alive, since a call on a connection
	// that the server is just closing would be in doubt.
	idleLife        = 2 * time.Second
	farewellTimeout = 2 * time.Second

	headerSession  = "Mcp-Session-Id"
	headerRevision = "Mcp-Protocol-Version"
)

// remote carries messages over HTTP. None of its errors holds the URL.
type remote struct {
	wire   *wire
	client *http.Client
	bearer func(ctx context.Context, rejected string) (string, error)

	mu     sync.Mutex
	target *url.URL
	header http.Header
	// legacy means the HTTP+SSE transport, where every reply comes on one stream.
	legacy atomic.Bool
}

func newRemote(w *wire, o Options) (*remote, error) {
	target, err := url.Parse(o.URL)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("its url is not an http or https address")
	}
	within := connector.ConnectWithin(time.Time{})
	r := &remote{wire: w, bearer: o.Bearer, target: target, header: http.Header{}, client: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: idleLife, MaxIdleConnsPerHost: 64,
			DialContext: (&net.Dialer{Timeout: within}).DialContext, TLSHandshakeTimeout: within, ForceAttemptHTTP2: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for name, setting := range o.Headers {
		r.header.Set(name, setting)
	}
	return r, nil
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
		go r.listen()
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
	defer context.AfterFunc(r.wire.life, cancel)()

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
	return r.readReply(request, resp, cancel)
}

func (r *remote) request(ctx context.Context, method string, body []byte) *http.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	// It cannot fail, as the method is a constant and the URL is set below.
	req, _ := http.NewRequestWithContext(ctx, method, "", bytes.NewReader(body))
	req.URL, req.Header = r.target, r.header.Clone()
	// With no way to rewind the body, net/http never replays the request.
	req.GetBody = nil
	return req
}

// do takes it that a request may have arrived as soon as it had a connection.
func (r *remote) do(req *http.Request) (*http.Response, error) {
	var deadline time.Time
	if req.Method == http.MethodPost { // A GET only takes up a reply.
		deadline = deadlineOf(req.Context())
	}
	if connector.Late(deadline) {
		return nil, &connector.NotDone{Err: connector.ErrLate}
	}
	var conn atomic.Pointer[net.Conn]
	ctx := httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { conn.Store(&got.Conn) }})
	ctx, cut := connector.Punctual(ctx, deadline, func() { (*conn.Load()).Close() })
	resp, err := r.client.Do(req.WithContext(ctx))
	if err == nil {
		return resp, nil
	} else if cut() {
		return nil, &connector.NotDone{Err: connector.ErrLate}
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if conn.Load() == nil {
		if err = fmt.Errorf("the upstream cannot be reached: %w", err); req.Context().Err() == nil {
			err = away(err)
		}
		return nil, &connector.NotDone{Err: err}
	}
	return nil, noReply(err)
}

// setHeader sets a header of every later request, or removes it.
func (r *remote) setHeader(name, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.header.Del(name); text != "" {
		r.header.Set(name, text)
	}
}

// tend tells the upstream when its session is no longer needed.
func (r *remote) tend() string {
	<-r.wire.life.Done()
	defer r.client.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(context.Background(), farewellTimeout)
	defer cancel()
	if req := r.request(ctx, http.MethodDelete, nil); req.Header.Get(headerSession) != "" {
		if resp, err := r.authorized(ctx, func() *http.Request { return req.Clone(ctx) }); err == nil {
			resp.Body.Close()
		}
	}
	return ""
}
