package scenario

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/door/bridge"
)

// echoing is a listener that sends back what it is sent, and counts its connections.
func echoing(t *testing.T) (port int, reached *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	reached = &atomic.Int32{}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			reached.Add(1)
			go func() { _, _ = io.Copy(conn, conn); conn.Close() }()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, reached
}

func mayConnect(host string, port int) string {
	return fmt.Sprintf("permits: [{op: net.connect, args: {host: %s, port: %d}}]\n", host, port)
}

type tunnel struct {
	*bufio.Reader
	conn   *net.TCPConn
	status string
}

// tunnel sends "early" ahead of the proxy's answer, as an eager client does.
func (a *agent) tunnel(host string, port int) tunnel {
	conn, err := net.Dial("tcp", strings.TrimPrefix(a.url, "http://"))
	if err != nil {
		a.Fatal(err)
	}
	a.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprintf(conn, "CONNECT %s:%d HTTP/1.1\r\nHost: x\r\nProxy-Authorization: Basic %s\r\n\r\nearly", host, port, base64.StdEncoding.EncodeToString([]byte("run:"+a.runToken)))
	t := tunnel{Reader: bufio.NewReader(conn), conn: conn.(*net.TCPConn)}
	t.status, _ = t.ReadString('\n')
	return t
}

func (a *agent) wantTunnel(t tunnel, status string) tunnel {
	a.Helper()
	if !strings.HasPrefix(t.status, "HTTP/1.1 "+status) {
		rest, _ := t.Peek(t.Buffered())
		a.Fatalf("want %s, got %s%s", status, t.status, rest)
	}
	return t
}

func TestAPermittedTunnelCarriesBothWays(t *testing.T) {
	port, _ := echoing(t)
	h := newHouse(t, `policy: [{name: two, deny: 'outward && "external" in run.origins'}]`)
	a := h.open(mayConnect("localhost", port) + "budget: {irreversible: 0}")
	open := a.wantTunnel(a.tunnel("LocalHost.", port), "200")
	fmt.Fprint(open.conn, " and late")
	_ = open.conn.CloseWrite()
	if text, err := io.ReadAll(open); string(text) != "\r\nearly and late" || err != nil {
		t.Errorf("%q, %v", text, err)
	}
	h.want(h.show(a.run), "recent.0.op", "net.connect", "recent.0.state", "done")
	a.wantTunnel(a.tunnel("localhost", port), "403")
}

func TestNoConnectionIsMadeWithoutAPermitAndATunnel(t *testing.T) {
	port, reached := echoing(t)
	h := newHouse(t, "")
	a := h.open("permits: [{op: '*', effect: read}]")
	a.wantTunnel(a.tunnel("127.0.0.1", port), "403")
	a.wantTunnel(a.tunnel("127.0.0.1", port), "403")
	a.wantTunnel(a.tunnel("127.0.0.1", 0), "400")
	a.wantTunnel((&agent{h, "", h.token}).tunnel("127.0.0.1", port), "407")
	h.want(h.show(a.run), "requests.#", "1")

	args := fmt.Sprintf(`{"host":"127.0.0.1","port":%d}`, port)
	h.want(h.open(mayConnect("127.0.0.1", port)).call("net_connect", args), "state", "failed", "text", "~bridge")
	h.want(h.run(mayConnect("127.0.0.1", port)+"steps: {a: {call: {op: net.connect, args: "+args+"}}}"), "state", "failed")
	if reached.Load() != 0 {
		t.Error("the listener was reached")
	}
}

func TestAHeldTunnelOpensOnceApproved(t *testing.T) {
	port, _ := echoing(t)
	h := newHouse(t, "")
	a, opened := h.open(fmt.Sprintf("hold: 1m\npermits: [{op: net.connect, ask: true, args: {host: 127.0.0.1, port: %d}}]", port)), make(chan tunnel)
	go func() { opened <- a.tunnel("127.0.0.1", port) }()
	h.approve(h.until(a.run, func(d doc) bool { return d.get("requests.#") == "1" }).get("requests.0.id"))
	a.wantTunnel(<-opened, "200")
}

func TestTunnelsAreBoundedAndEndWithTheirRunOrServer(t *testing.T) {
	port, _ := echoing(t)
	h := newHouse(t, "")
	a, other := h.open(mayConnect("127.0.0.1", port)), h.open(mayConnect("127.0.0.1", port))
	var open []tunnel
	for range bridge.MaxOpenInTree {
		open = append(open, a.wantTunnel(a.tunnel("127.0.0.1", port), "200"))
	}
	a.wantTunnel(a.tunnel("127.0.0.1", port), "429")
	last := other.wantTunnel(other.tunnel("127.0.0.1", port), "200")
	h.must("POST /runs/"+a.run+"/cancel", nil)
	for _, each := range append(open, last) {
		if each == last {
			fmt.Fprint(last.conn, "!")
			if _, err := last.ReadString('!'); err != nil {
				t.Fatalf("another run's tunnel ended: %v", err)
			}
			h.stop()
		}
		if _, err := io.ReadAll(each); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAPlainRequestIsForwardedWithoutTheToken(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.RequestURI, r.Header.Get("Proxy-Authorization"))
	}))
	t.Cleanup(site.Close)
	a := newHouse(t, "").open(mayConnect("127.0.0.1", site.Listener.Addr().(*net.TCPAddr).Port))
	proxy, _ := url.Parse(a.url)
	r, _ := http.NewRequest(http.MethodGet, site.URL+"/v1/runs?a=1;b", nil)
	r.Header.Set("Proxy-Authorization", "Bearer "+a.runToken)
	response, err := (&http.Transport{Proxy: http.ProxyURL(proxy), DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); string(text) != "/v1/runs?a=1;b" {
		t.Errorf("the site saw %s", text)
	}
}
