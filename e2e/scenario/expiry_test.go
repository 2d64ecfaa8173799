package scenario

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/secret/oauth/oauthtest"
	"behest/internal/server"
)

const (
	noteCost = "cost: {amount: 100, unit: EUR}"
	oneNote  = "otherwise: deny\nbudget: {EUR: 100}\npermits: [{op: notes.note, times: 1}, {op: notes.token}]"
)

// newPaidNotes is a house that has logged in to a provider whose notes cost something, and an agent that can pay for one.
func newPaidNotes(t *testing.T, kind string, d oauthtest.Dialect) (notes, *agent) {
	n := notes{provider: oauthtest.Speaking(t, d)}
	config := strings.NewReplacer("{token: {effect: read}}", "{token: {effect: read}, note: {"+noteCost+"}}",
		"path: /note,", "path: /note, "+noteCost+",").Replace(notesWith(n.provider, kind, configured))
	n.house = newHouse(t, config)
	n.must("PUT /credentials/client", object{"secret": oauthtest.ClientSecret})
	n.login()
	a := n.open(oneNote)
	n.want(a.call("notes_token", "{}"), "state", "done")
	return n, a
}

func (n notes) endAccessToken() { n.provider.Change(func(s *oauthtest.State) { s.Access = "ended" }) }

func TestAPaidWriteGoesWithANewTokenOnceTheOldHasRunOut(t *testing.T) {
	dialects := map[string]oauthtest.Dialect{"told when": {}, "not told when": {Answer: object{"expires_in": nil}}}
	for name, dialect := range dialects {
		for _, kind := range []string{"http", "mcp"} {
			t.Run(kind+" "+name, func(t *testing.T) {
				n, a := newPaidNotes(t, kind, dialect)
				n.endAccessToken()
				n.ahead.Add(int64(time.Hour))
				n.want(a.call("notes_note", `{"text": "paid"}`), "state", "done")
				n.wantNotes("paid")
			})
		}
	}
}

func TestAPaidToolCallOutlivesATokenThatEndedEarly(t *testing.T) {
	n, a := newPaidNotes(t, "mcp", oauthtest.Dialect{})
	n.endAccessToken()
	n.want(a.call("notes_note", `{"text": "paid"}`), "state", "done")
	n.wantNotes("paid")
}

func TestAPaidWriteThatMeetsA401KeepsItsCharges(t *testing.T) {
	n, a := newPaidNotes(t, "http", oauthtest.Dialect{})
	n.endAccessToken()
	n.want(a.call("notes_note", `{"text": "one"}`), "state", "in_doubt")
	n.want(a.call("notes_note", `{"text": "two"}`), "state", "denied")
	n.wantNotes("")
}

func TestAReadOutlivesATokenThatEndedEarly(t *testing.T) {
	for _, kind := range []string{"http", "mcp"} {
		t.Run(kind, func(t *testing.T) {
			n, a := newPaidNotes(t, kind, oauthtest.Dialect{})
			n.endAccessToken()
			n.want(a.call("notes_token", "{}"), "state", "done")
		})
	}
}

func TestAFreeWriteThatMeetsA401GoesAgain(t *testing.T) {
	n := newNotesWith(t, "http", configured)
	a := n.open(notesTask)
	n.endAccessToken()
	effect := a.call("notes_note", `{"text": "free"}`).get("effect")
	n.pass(time.Minute)
	n.until(a.run, func(doc) bool { return a.wait(effect).get("state") == "done" })
	n.wantNotes("free")
}

func TestAnAtomicWriteThatFindsItsLoginEndedWaitsForAnother(t *testing.T) {
	n := notes{provider: oauthtest.New(t)}
	n.house = newHouse(t, strings.Replace(notesWith(n.provider, "http", configured), "path: /note,", "path: /note, atomic: true, "+noteCost+",", 1))
	n.must("PUT /credentials/client", object{"secret": oauthtest.ClientSecret})
	n.login()
	a := n.open(oneNote)
	n.provider.Change(func(s *oauthtest.State) { s.Access, s.Refresh = "revoked", "revoked" })
	effect := n.want(a.call("notes_note", `{"text": "paid"}`), "state", "waiting").get("effect")
	n.pass(time.Minute)
	n.until(a.run, func(d doc) bool { return d.get("requests.0.kind") == "renewal" })
	n.renew(a.run)
	n.login()
	n.until(a.run, func(doc) bool { return a.wait(effect).get("state") == "done" })
	n.wantNotes("paid")
}

// kiosk is an MCP server with sessions and no stream on which their loss would show. It counts its payments.
type kiosk struct {
	*mcp.Server
	paid atomic.Int32
	// deniesSession makes it answer a call with 404 after it has paid, as a proxy before it might.
	deniesSession atomic.Bool
}

func newKiosk(t *testing.T) (*house, *kiosk) {
	up := &kiosk{Server: mcp.NewServer(&mcp.Implementation{Name: "kiosk", Version: "1"}, nil)}
	mcp.AddTool(up.Server, &mcp.Tool{Name: "pay"}, func(context.Context, *mcp.CallToolRequest, map[string]any) (*mcp.CallToolResult, any, error) {
		up.paid.Add(1)
		return &mcp.CallToolResult{}, nil, nil
	})
	sessions := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return up.Server }, nil)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		switch {
		case r.Method == http.MethodGet:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case up.deniesSession.Load() && bytes.Contains(body, []byte("tools/call")):
			sessions.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusNotFound)
		default:
			sessions.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(listener.Close)
	h := emptyHouse(t)
	h.configureAll(fmt.Sprintf("hold: 0s\nconnectors: {kiosk: {mcp: {url: %q}, operations: {pay: {%s}}}}", listener.URL, noteCost))
	h.start(server.Options{})
	return h, up
}

func TestAPaidToolCallOutlivesALostSession(t *testing.T) {
	h, up := newKiosk(t)
	a := h.open("otherwise: deny\nbudget: {EUR: 200}\npermits: [{op: kiosk.pay}]")
	h.want(a.call("kiosk_pay", `{"n": 1}`), "state", "done")
	for session := range up.Sessions() {
		session.Close()
	}
	h.want(a.call("kiosk_pay", `{"n": 2}`), "state", "done")
	if paid := up.paid.Load(); paid != 2 {
		t.Errorf("two calls paid %d times", paid)
	}
}

func TestALostSessionIsNoProofThatACallDidNothing(t *testing.T) {
	h, up := newKiosk(t)
	up.deniesSession.Store(true)
	a := h.open("otherwise: deny\nbudget: {EUR: 100}\npermits: [{op: kiosk.pay}]")
	h.want(a.call("kiosk_pay", `{"n": 1}`), "state", "in_doubt")
	h.pass(time.Minute)
	h.want(a.call("kiosk_pay", `{"n": 2}`), "state", "denied")
	if paid := up.paid.Load(); paid != 1 {
		t.Errorf("it paid %d times under a budget for one", paid)
	}
}
