package process

import (
	"bufio"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"time"

	"behest/internal/panics"
)

// ConfinedHeader marks a request that came out of a sandbox.
const ConfinedHeader = "Behest-Confined"

// bridge passes a sandbox's requests to the routes that a run's token opens, and to no other.
type bridge struct {
	// locate gives the server's URL. It is asked at each request, since a new server may have another port.
	locate func() (string, error)
	token  string
	// direct carries requests for Behest itself, and proxied those that name another host.
	direct, proxied *httputil.ReverseProxy
}

// serverKey holds, in a request's context, the *url.URL of the server that it goes to.
type serverKey struct{}

func serverOf(r *http.Request) *url.URL { return r.Context().Value(serverKey{}).(*url.URL) }

func newBridge(locate func() (string, error), token string) *bridge {
	addToken := func(r *httputil.ProxyRequest) {
		r.SetURL(serverOf(r.In))
		r.Out.Header.Del("X-Api-Key")
		r.Out.Header.Set(ConfinedHeader, "1")
		r.Out.Header.Set("Authorization", "Bearer "+token)
		if r.In.URL.Path == "/mcp" && r.In.Method == http.MethodPost {
			fillInCall(r.Out.Header)
		}
	}
	asProxy := func(r *http.Request) (*url.URL, error) {
		proxy := *serverOf(r)
		proxy.User = url.UserPassword("behest", token)
		return &proxy, nil
	}
	return &bridge{
		locate:  locate,
		token:   token,
		direct:  newReverseProxy(addToken, nil),
		proxied: newReverseProxy(func(*httputil.ProxyRequest) {}, asProxy),
	}
}

// fillInCall lets an agent with no SDK make a call with no header, as a program can.
func fillInCall(header http.Header) {
	// The second is what curl and Python give a body that has no type.
	if kind := header.Get("Content-Type"); kind == "" || kind == "application/x-www-form-urlencoded" {
		header.Set("Content-Type", "application/json")
	}
	if header.Get("Accept") == "" {
		header.Set("Accept", "application/json, text/event-stream")
	}
}

// newReverseProxy passes on requests as rewrite leaves them, through proxy unless that is nil.
func newReverseProxy(rewrite func(*httputil.ProxyRequest), proxy func(*http.Request) (*url.URL, error)) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite:       rewrite,
		FlushInterval: -1,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, _ error) { unreachable(w) },
		// The log would tell of each stream that the agent abandons, on the agent's own screen.
		ErrorLog: log.New(io.Discard, "", 0),
		// A connection that is never used twice is one on which net/http sends nothing twice.
		Transport: &http.Transport{Proxy: proxy, DisableKeepAlives: true, DisableCompression: true},
	}
}

func unreachable(w http.ResponseWriter) {
	http.Error(w, "Behest does not answer", http.StatusBadGateway)
}

// isAgentRoute reports whether u is one of Behest's own routes that a run's token opens.
func isAgentRoute(u *url.URL) bool {
	if u.IsAbs() || u.Path != path.Clean(u.Path) {
		return false
	}
	under := func(prefix string) bool { return strings.HasPrefix(u.Path, prefix) }
	return u.Path == "/mcp" || under("/mcp/bytes/") || under("/openai/") || under("/anthropic/")
}

func (b *bridge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Otherwise the answer's first byte closes the request's body, which the transport may still be
	// reading, and it then drops the answer.
	_ = http.NewResponseController(w).EnableFullDuplex()
	server, err := b.server()
	if err != nil {
		unreachable(w)
		return
	}
	r = r.WithContext(context.WithValue(r.Context(), serverKey{}, server))
	switch {
	case r.Method == http.MethodConnect:
		b.tunnel(w, r)
	case r.URL.Scheme == "http":
		b.proxied.ServeHTTP(w, r)
	case isAgentRoute(r.URL):
		b.direct.ServeHTTP(w, r)
	default:
		http.Error(w, "the bridge has only /mcp, /openai, /anthropic and the proxy", http.StatusNotFound)
	}
}

func (b *bridge) server() (*url.URL, error) {
	address, err := b.locate()
	if err != nil {
		return nil, err
	}
	return url.Parse(address)
}

// tunnel hands a connection to the server's proxy. After a refusal it carries nothing more, or the
// agent could go on to send the server a request of its own.
func (b *bridge) tunnel(w http.ResponseWriter, r *http.Request) {
	connect := &http.Request{
		Method: http.MethodConnect,
		URL:    &url.URL{Opaque: r.Host},
		Host:   r.Host,
		Header: http.Header{"Proxy-Authorization": {"Bearer " + b.token}},
	}
	server, err := (&net.Dialer{}).DialContext(r.Context(), "tcp", serverOf(r).Host)
	if err != nil {
		unreachable(w)
		return
	}
	defer server.Close()
	// The request's end cuts short the wait for the server's answer, but not the tunnel.
	stopWatching := context.AfterFunc(r.Context(), func() { _ = server.Close() })
	fromServer := bufio.NewReader(server)
	_ = connect.Write(server)
	response, err := http.ReadResponse(fromServer, connect) //nolint:bodyclose // Closing it would wait for the tunnel to end.
	stopWatching()
	if err != nil {
		unreachable(w)
		return
	}
	if response.StatusCode != http.StatusOK {
		RefuseTunnel(w, response)
		return
	}
	client, fromClient, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	panics.Go(func() {
		_, _ = io.Copy(server, fromClient)
		_ = server.(*net.TCPConn).CloseWrite()
	})
	_, _ = io.Copy(client, fromServer)
}

// RefuseTunnel answers a CONNECT with a response whose status line is kept as it is, and closes the connection.
// Of a proxy's refusal most clients show that line alone, and net/http would write its own.
func RefuseTunnel(w http.ResponseWriter, response *http.Response) {
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_ = client.SetDeadline(time.Now().Add(time.Second))
	response.Close = true
	_ = response.Write(client)
	// To close with bytes unread that the client sent ahead would reset the connection, and could lose the answer.
	if half, ok := client.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	_, _ = io.Copy(io.Discard, client)
}
