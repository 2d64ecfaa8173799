package bridge

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"behest/internal/auth/people"
	"behest/internal/door/intake"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/value"
	"behest/internal/panics"
	"behest/internal/sandbox/process"
)

const opConnect = "net.connect"

// linger is how long a tunnel stays open one way after the other has ended.
const linger = time.Minute

func (d *door) proxy(w http.ResponseWriter, r *http.Request) {
	refused := d.connect(w, r)
	if refused == nil {
		return
	}
	refused.label(w.Header())
	if r.Method != http.MethodConnect {
		w.Header().Set("Connection", "close")
		http.Error(w, refused.text(), refused.status)
		return
	}
	text := refused.text() + "\n"
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	process.RefuseTunnel(w, &http.Response{
		ProtoMajor:    1,
		ProtoMinor:    1,
		StatusCode:    refused.status,
		Status:        reasonPhrase(refused.text()),
		Header:        w.Header(),
		ContentLength: int64(len(text)),
		Body:          io.NopCloser(strings.NewReader(text)),
	})
}

// reasonPhrase makes text fit for a status line: printable ASCII, and short.
func reasonPhrase(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, fmt.Sprintf("%.400s", text))
}

func (d *door) connect(w http.ResponseWriter, r *http.Request) *refusal {
	credentials := r.Header.Get("Proxy-Authorization")
	_, password, _ := (&http.Request{Header: http.Header{"Authorization": {credentials}}}).BasicAuth()
	run, ok := d.RunOf(cmp.Or(people.Bearer(credentials), password))
	if !ok {
		w.Header().Set("Proxy-Authenticate", `Basic realm="Behest"`)
		const message = "send a run's token in Proxy-Authorization, as Bearer or as Basic's password"
		return &refusal{status: http.StatusProxyAuthRequired, message: message}
	}
	r, ticket, turnedAway := intake.AdmitRun(d.Budget, r, run)
	if turnedAway != nil {
		turnedAway.Prepare(w, r)
		return &refusal{status: turnedAway.Status, message: turnedAway.Message}
	}
	defer ticket.Close()
	if err := ticket.TakeTurn(r.Context(), 0); err != nil {
		return invalid("the request broke off")
	}
	port := r.URL.Port()
	tunnel := r.Method == http.MethodConnect
	if !tunnel && r.URL.Scheme != "http" {
		return invalid("the proxy forwards only http; use CONNECT for anything else")
	}
	if !tunnel {
		port = cmp.Or(port, "80")
	}
	args, refused := destination(r.URL.Hostname(), port)
	if refused != nil {
		d.Gate.CountRefusal(r.Context(), run, "", decision.CodeInvalid)
		return refused
	}
	ctx, leave, refused := d.visits.begin(r.Context(), run)
	if refused != nil {
		return refused
	}
	defer leave()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reply, last := d.attend(ctx, bridgedCall{run: run, op: opConnect, args: args, cut: cancel})
	if last == nil {
		return refusalOf(opConnect, reply)
	}
	defer context.AfterFunc(d.Life, cancel)()
	if tunnel {
		splice(ctx, w, last.Conn)
	} else {
		forward(w, r.WithContext(ctx), last.Conn)
	}
	return nil
}

// destination spells a host and a port the one way that a permit does. The operation's schema checks the rest.
func destination(host, port string) (map[string]any, *refusal) {
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || strings.ContainsFunc(host, func(r rune) bool { return r > '~' }) {
		return nil, invalid("write the destination as HOST:PORT, with the host in ASCII")
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	if address, err := netip.ParseAddr(host); err == nil {
		host = address.Unmap().String()
	}
	return map[string]any{"host": host, "port": value.Int(int64(number)).Number()}, nil
}

// splice carries bytes both ways, until both have ended or ctx does.
func splice(ctx context.Context, w http.ResponseWriter, far net.Conn) {
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	defer context.AfterFunc(ctx, func() { near.Close() })()
	// The server's own reader would end ctx at the client's half-close, so only what it has already is taken.
	ahead, _ := buffered.Peek(buffered.Reader.Buffered())
	_, _ = io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n")
	_, _ = far.Write(ahead)
	ended := make(chan struct{}, 2)
	carry := func(to, from net.Conn) {
		defer func() { ended <- struct{}{} }()
		_, _ = io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}
	panics.Go(func() { carry(far, near) })
	panics.Go(func() { carry(near, far) })
	<-ended
	select {
	case <-ended:
	case <-time.After(linger):
	}
}

// forward makes one plain request on the connection that was allowed for it.
func forward(w http.ResponseWriter, r *http.Request, far net.Conn) {
	control := http.NewResponseController(w)
	// An answer may begin while the request's body is still being passed on.
	_ = control.EnableFullDuplex()
	// A client that has stopped reading would otherwise keep its place, and be sent the rest whenever it read again.
	defer context.AfterFunc(r.Context(), func() { _ = control.SetWriteDeadline(time.Now()) })()
	(&httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL.RawQuery = p.In.URL.RawQuery },
		Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true,
			DialContext: func(context.Context, string, string) (net.Conn, error) { return far, nil }},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, "Behest: the connection was made, and no HTTP answer came", http.StatusBadGateway)
		},
	}).ServeHTTP(w, r)
}
