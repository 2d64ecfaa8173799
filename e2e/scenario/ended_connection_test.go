package scenario

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"behest/internal/server/home"
	"behest/internal/store/storetest"
)

func connecting(port int) string {
	return fmt.Sprintf("op: net.connect, args: {host: 127.0.0.1, port: %d}", port)
}

// wantCarries sends a byte through a tunnel to an echoing listener, and back.
func (h *house) wantCarries(t tunnel) {
	h.Helper()
	fmt.Fprint(t.conn, "!")
	if _, err := t.ReadString('!'); err != nil {
		h.Fatalf("the tunnel has ended: %v", err)
	}
}

func (h *house) wantCut(t tunnel) {
	h.Helper()
	if _, err := t.WriteTo(io.Discard); errors.Is(err, os.ErrDeadlineExceeded) {
		h.Fatal("the tunnel is still open")
	}
}

// endless is a site whose answer begins and never ends. It says when a request has been given up.
func endless(t *testing.T) (site *httptest.Server, left chan struct{}) {
	left = make(chan struct{}, 1)
	site = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		left <- struct{}{}
	}))
	t.Cleanup(func() { site.CloseClientConnections(); site.Close() })
	return site, left
}

func (h *house) wantSignal(signal <-chan struct{}, otherwise string) {
	h.Helper()
	select {
	case <-signal:
	case <-time.After(time.Minute):
		h.Fatal(otherwise)
	}
}

func TestEveryConnectionEndsWithItsAccess(t *testing.T) {
	for name, e := range endings() {
		t.Run(name, func(t *testing.T) {
			owner, providerLeft, _ := hangingRelay(t)
			owner.configureAll(owner.read(home.Config) + "\n" + endingRoles)
			port, _ := echoing(t)
			site, siteLeft := endless(t)
			// The one permit is for net.connect and claude.chat.
			a := owner.person("ana", "clerk").open(endingTask("op: '[nc]*.c*', args: {host: {in: [127.0.0.1], optional: true}, '*': {}}"))

			direct := a.wantTunnel(a.tunnel("127.0.0.1", port), "200")
			delegated := a.wantTunnel(a.delegate(`[{"op":"net.connect"}]`).tunnel("127.0.0.1", port), "200")
			proxy, _ := url.Parse(a.url)
			proxy.User = url.UserPassword("run", a.runToken)
			page, err := (&http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}}).Get(site.URL)
			if err != nil {
				t.Fatal(err)
			}
			defer page.Body.Close()
			stream := a.begin(messagesPath, streamedHi)
			defer stream.Body.Close()
			if page.StatusCode != http.StatusOK || stream.StatusCode != http.StatusOK {
				t.Fatalf("the page has %s, and the stream %s", page.Status, stream.Status)
			}
			a.wantCarries(direct)

			e.end(owner, a)
			a.wantCut(direct)
			a.wantCut(delegated)
			a.wantSignal(siteLeft, "the plain request is still open")
			a.wantSignal(providerLeft, "the stream is still open")
			if _, err := io.ReadAll(page.Body); err == nil {
				t.Error("the page that was cut looks whole")
			}
			if text, _ := io.ReadAll(stream.Body); !strings.Contains(string(text), e.why) {
				t.Errorf("the stream ends in %s", text)
			}
		})
	}
}

func TestATunnelOutlastsWhatDoesNotEndItsAccess(t *testing.T) {
	h := newHouse(t, `policy: [{name: two, deny: 'outward && "external" in run.origins'}, {name: look, ask: 'op == "net.connect" && input.asks'}]`)
	port, _ := echoing(t)
	task := func(asks bool, keys string) *agent {
		return h.open(fmt.Sprintf("hold: 1m\ninput: {asks: {type: boolean, default: %v}}\npermits: [{name: it, %s%s}, {op: bank.echo}]", asks, connecting(port), keys))
	}
	spent, approved, witness := task(false, ", times: 1"), task(true, ", ask: true, expires: 1h"), task(false, "")
	spentOpen, witnessOpen := spent.tunnel("127.0.0.1", port), witness.tunnel("127.0.0.1", port)
	h.drift(2 * time.Hour)
	opened := make(chan tunnel)
	go func() { opened <- approved.tunnel("127.0.0.1", port) }()
	h.approve(h.asked(approved.run))
	approvedOpen := <-opened

	spent.do("revoke", only("bank.echo"))
	h.person("ana", "owner")
	h.edit("policy: [", fmt.Sprintf(`policy: [{ask: 'run.id == %q'}, `, witness.run))
	h.wantCut(witnessOpen)
	// One more cut shows that the watcher has been round again.
	last := task(false, "")
	lastOpen := last.tunnel("127.0.0.1", port)
	last.do("revoke", nil)
	h.wantCut(lastOpen)
	h.wantCarries(spentOpen)
	h.wantCarries(approvedOpen)
}

func TestATunnelThatWasApprovedPastItsGrantEndsUnlessThatIsRenewed(t *testing.T) {
	h := newHouse(t, `policy: [{ask: 'op == "net.connect"'}]`)
	port, _ := echoing(t)
	late := func() (*agent, tunnel) {
		a := h.open("hold: 1m\nexpires: 1h\npermits: [{" + connecting(port) + "}]")
		opened := make(chan tunnel)
		h.drift(time.Hour - 20*time.Second)
		go func() { opened <- a.tunnel("127.0.0.1", port) }()
		request := h.asked(a.run)
		h.drift(21 * time.Second)
		h.approve(request)
		open := <-opened
		h.wantCarries(open)
		return a, open
	}
	_, lapsed := late()
	h.drift(11 * time.Minute)
	h.wantCut(lapsed)

	a, renewed := late()
	a.do("renew", nil)
	h.drift(11 * time.Minute)
	// A cut in another run shows that the watcher has been round again.
	other := h.open("hold: 1m\n" + mayConnect("127.0.0.1", port))
	opened := make(chan tunnel)
	go func() { opened <- other.tunnel("127.0.0.1", port) }()
	h.approve(h.asked(other.run))
	otherOpen := <-opened
	other.do("revoke", nil)
	h.wantCut(otherOpen)
	h.wantCarries(renewed)
}

func TestAReceiptNamesTheConnectionsThatItCloses(t *testing.T) {
	h, _, _ := hangingRelay(t)
	port, _ := echoing(t)
	a := h.open("permits: [{name: it, " + connecting(port) + "}, {op: claude.chat}]")
	earlier := a.wantTunnel(a.tunnel("127.0.0.1", port), "200")
	open := a.wantTunnel(a.tunnel("127.0.0.1", port), "200")
	stream := a.begin(messagesPath, streamedHi)
	defer stream.Body.Close()
	calls := h.show(a.run).at("recent")

	first := h.want(h.closedReceipt(a, only("it")), "findings.*.about", fmt.Sprintf("[%q,%q]", calls.get("0.effect"), calls.get("1.effect")))
	h.want(first, "ops", `["net.connect"]`, "detail", "~has been closed")
	h.wantCut(earlier)
	h.wantCut(open)
	h.want(h.closedReceipt(a, nil), "findings.*.about", fmt.Sprintf("[%q]", calls.get("2.effect")), "ops", `["claude.chat"]`)
	h.want(h.log(a.run), "*.codes", "~connections=open")
}

// closedReceipt revokes, and gives the receipt's row of connections once that says stopped.
func (h *house) closedReceipt(a *agent, what any) (row doc) {
	h.Helper()
	h.until(a.run, func(doc) bool {
		row = rows(h.must("POST /runs/"+a.run+"/revoke", what)).at("connections")
		return row.get("result") != "open"
	})
	return h.want(row, "result", "stopped")
}

func TestATunnelThatClosedWithItsServerIsInNoReceipt(t *testing.T) {
	h := newHouse(t, "")
	port, _ := echoing(t)
	a := h.open(mayConnect("127.0.0.1", port))
	a.wantTunnel(a.tunnel("127.0.0.1", port), "200")
	h.restart()
	h.want(rows(a.do("revoke", nil)), "connections.result", "none")
}

func TestATunnelEndsWhenTheLedgerCannotBeRead(t *testing.T) {
	if storetest.OnPostgres() {
		t.Skip("a node that loses its database has a test of its own")
	}
	h := newHouse(t, "")
	port, _ := echoing(t)
	open := h.open(mayConnect("127.0.0.1", port)).tunnel("127.0.0.1", port)
	h.wantCarries(open)
	db := storetest.Editor(t, h.home.Path(home.Database))
	if _, err := db.Exec(`ALTER TABLE entries RENAME TO away`); err != nil {
		t.Fatal(err)
	}
	h.wantCut(open)
	if _, err := db.Exec(`ALTER TABLE away RENAME TO entries`); err != nil {
		t.Fatal(err)
	}
}

func TestATunnelEndsByWhatAnotherNodeDoes(t *testing.T) {
	for name, e := range endings() {
		t.Run(name, func(t *testing.T) {
			owner := newFleet(t, endingRoles)
			port, _ := echoing(t)
			a := owner.person("ana", "clerk").open(endingTask(connecting(port)))
			open := a.at(owner.node()).tunnel("127.0.0.1", port)
			a.wantCarries(open)
			e.end(owner, a)
			a.wantCut(open)
		})
	}
}

func TestANodeThatLosesItsDatabaseEndsItsTunnels(t *testing.T) {
	h := newFleet(t, "")
	node, relay := h.relayed()
	port, _ := echoing(t)
	a := h.open(mayConnect("127.0.0.1", port))
	open := a.at(node).tunnel("127.0.0.1", port)
	h.wantCarries(open)
	thaw := relay.Freeze()
	defer thaw()
	h.wantCut(open)
	// No other node can know that it has, until it says so.
	h.want(rows(a.do("revoke", nil)), "connections.result", "open")
	thaw()
	h.closedReceipt(a, nil)
}

func TestAYesReachesThePrivateAddressThatItNames(t *testing.T) {
	h := newHouse(t, "")
	port, reached := echoing(t)
	approved := func(host string, port int) (tunnel, doc) {
		a, opened := h.open("hold: 1m\npermits: [{op: bank.echo}]"), make(chan tunnel)
		go func() { opened <- a.tunnel(host, port) }()
		told := h.approve(h.asked(a.run))
		return <-opened, told
	}
	for _, host := range []string{"127.0.0.1", "localhost"} {
		open, _ := approved(host, port)
		h.wantCarries(open)
	}

	// A permit that names no host still reaches nothing private.
	broad := h.open("permits: [{op: net.connect}]")
	refused := broad.wantTunnel(broad.tunnel("127.0.0.1", port), "502")
	if !strings.Contains(refused.status, "private network") || reached.Load() != 2 {
		t.Errorf("after %d connections, the client is told %s", reached.Load(), refused.status)
	}

	own, _ := net.ResolveTCPAddr("tcp", strings.TrimPrefix(h.url, "http://"))
	refused, told := approved("127.0.0.1", own.Port)
	if text, _ := io.ReadAll(refused); !strings.Contains(string(text), "Behest's own") || !strings.Contains(told.String(), "Behest's own") {
		t.Errorf("the client is told %s, and the approver %s", text, told)
	}
}

func TestARefusalsWordsAddNothingToItsHead(t *testing.T) {
	h := newHouse(t, `policy: [{name: none, deny: 'op == "net.connect"', why: "nicht für dich\r\nSet-Cookie: a=1"}]`)
	port, _ := echoing(t)
	refused := h.open(mayConnect("127.0.0.1", port)).tunnel("127.0.0.1", port)
	if !strings.HasSuffix(refused.status, "(nicht f?r dich??Set-Cookie: a=1)\r\n") {
		t.Errorf("the status line is %q", refused.status)
	}
}

func TestAYesToAPageDoesNotCoverItsRedirect(t *testing.T) {
	h := newHouse(t, "")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/page", http.StatusFound)
			return
		}
		fmt.Fprint(w, "the page")
	}))
	t.Cleanup(site.Close)
	get := func(path string) doc {
		a := h.open(`permits: [{op: web.get}]` + "\npolicy: [{ask: '!args.url.endsWith(\"/page\") || input.asks'}]\n" + fmt.Sprintf("input: {asks: {type: boolean, default: %v}}", path == "/page"))
		held := a.call("web_get", fmt.Sprintf(`{"url":%q}`, site.URL+path)).get("request")
		h.approve(held)
		return a.wait(held)
	}
	h.want(get("/page"), "state", "done", "text", "~the page")
	h.want(get("/moved"), "state", "failed", "text", "~private network")
}
