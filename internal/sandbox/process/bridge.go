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
)

// ConfinedHeader marks a request that came out of a sandbox.
const ConfinedHeader = "Behest-Confined"

// bridge passes a sandbox's requests to the routes that a run's token opens, and to no other.
type bridge struct {
	server *url.URL
	token  string
	// direct carries requests for Behest itself, and proxied those that name another host.
	direct, proxied *httputil.ReverseProxy
}

func newBridge(server, token string) *bridge {
	b := &bridge{token: token}
	b.server, _ = url.Parse(server)
	unreachable := func(w http.ResponseWriter, _ *http.Request, _ error) {
		http.Error(w, "Behest does not answer", http.StatusBadGateway)
	}
	// A stream that the agent abandons is no news, and a word of it would land on the agent's screen.
	quiet := log.New(io.Discard, "", 0)
	// A connection that is never used twice is one on which net/http sends nothing twice.
	b.direct = &httputil.ReverseProxy{FlushInterval: -1, ErrorHandler: unreachable, ErrorLog: quiet, Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(b.server)
			r.Out.Header.Del("X-Api-Key")
			r.Out.Header.Set(ConfinedHeader, "1")
			r.Out.Header.Set("Authorization", "Bearer "+token)
		}}
	through := *b.server
	through.User = url.UserPassword("behest", token)
	b.proxied = &httputil.ReverseProxy{FlushInterval: -1, ErrorHandler: unreachable, ErrorLog: quiet, Rewrite: func(*httputil.ProxyRequest) {},
		Transport: &http.Transport{Proxy: http.ProxyURL(&through), DisableKeepAlives: true, DisableCompression: true}}
	return b
}

func (b *bridge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Otherwise the answer's first byte closes the request's body, which the transport may still be reading, and it then drops the answer.
	_ = http.NewResponseController(w).EnableFullDuplex()
	switch p := r.URL.Path; {
	case r.Method == http.MethodConnect:
		b.tunnel(w, r)
	case r.URL.Scheme == "http":
		b.proxied.ServeHTTP(w, r)
	case !r.URL.IsAbs() && p == path.Clean(p) && (p == "/mcp" || strings.HasPrefix(p, "/openai/") || strings.HasPrefix(p, "/anthropic/")):
		b.direct.ServeHTTP(w, r)
	default:
		http.Error(w, "the bridge has only /mcp, /openai, /anthropic and the proxy", http.StatusNotFound)
	}
}

// tunnel hands a connection to the server's proxy. After a refusal it carries nothing more, or the
// agent could go on to send the server a request of its own.
func (b *bridge) tunnel(w http.ResponseWriter, r *http.Request) {
	connect := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: r.Host}, Host: r.Host, Header: http.Header{"Proxy-Authorization": {"Bearer " + b.token}}}
	server, err := (&net.Dialer{}).DialContext(r.Context(), "tcp", b.server.Host)
	if err != nil {
		http.Error(w, "Behest does not answer", http.StatusBadGateway)
		return
	}
	defer server.Close()
	waiting := context.AfterFunc(r.Context(), func() { _ = server.Close() })
	fromServer := bufio.NewReader(server)
	_ = connect.Write(server)
	response, err := http.ReadResponse(fromServer, connect) //nolint:bodyclose // Closing it would wait for the tunnel to end.
	if waiting(); err != nil {
		http.Error(w, "Behest does not answer", http.StatusBadGateway)
		return
	} else if response.StatusCode != http.StatusOK {
		RefuseTunnel(w, response)
		return
	}
	client, fromClient, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, fromClient)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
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
