package mcp

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestHTTPFailuresAreSentOnce(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, "Cannot POST "+r.URL.Path, code)
		}
	}
	partial := func(contentType, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			fmt.Fprint(w, body)
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
	}
	rows := []struct {
		name   string
		answer http.HandlerFunc
		want   string
	}{
		{"lost reply", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "in doubt"},
		{"lost body", partial("application/json", `{"jsonrpc"`), "in doubt"},
		{"lost stream", partial("text/event-stream", "id: 1\ndata:\n\n"), "in doubt"},
		{"200 without a reply", status(200), "unreadable"},
		{"303", status(303), "in doubt"}, {"408", status(408), "in doubt"},
		{"500", status(500), "in doubt"}, {"503", status(503), "in doubt"},
		{"499", status(499), "in doubt"},
		{"307", status(307), "failed"}, {"400", status(400), "failed"}, {"401", status(401), "failed"},
		{"403", status(403), "failed"}, {"404 with no session", status(404), "failed"}, {"429", status(429), "turned away with 429"},
		{"403 that throttles", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "60")
			w.WriteHeader(http.StatusForbidden)
		}, "turned away with 403"},
	}
	for _, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			var sends atomic.Int32
			count := func(w http.ResponseWriter, r *http.Request) { sends.Add(1); row.answer(w, r) }
			o := serving(t, intercept("tools/call", count, rawHandler("application/json")))
			// This header is what tempts net/http to replay a POST.
			o.URL, o.Headers = o.URL+"/s3cret", map[string]string{"Idempotency-Key": "1"}
			result, err := connect(t, o).do("say", `{}`)
			equal(t, "outcome", verdict(result, err), row.want)
			equal(t, "sends", sends.Load(), 1)
			equal(t, "the URL is in the error", strings.Contains(fmt.Sprint(err, result), "s3cret"), false)
		})
	}
}

func TestUnreachableUpstreamIsNotDone(t *testing.T) {
	server := httptest.NewServer(rawHandler("application/json"))
	server.Config.SetKeepAlivesEnabled(false)
	connected := connect(t, Options{URL: server.URL + "/s3cret"})
	connected.tools()
	server.Close()
	for _, s := range []*subject{connected, connect(t, Options{URL: server.URL + "/s3cret"}), connect(t, Options{URL: server.URL + "/s3cret%"})} {
		result, err := s.do("say", `{}`)
		equal(t, "outcome", outcome(result, err), "not done")
		equal(t, "the URL is in the error", strings.Contains(fmt.Sprint(err), "s3cret"), false)
	}
}

func TestOneExpiredSessionReconnectsAlone(t *testing.T) {
	var calls atomic.Int32
	upstream := func() (*sdk.Server, *subject) {
		server := sdkServer("")
		addTool(server, "session", func(r *sdk.CallToolRequest) string { calls.Add(1); return r.Session.ID() })
		return server, connect(t, serving(t, withoutStream(streamable(server, ""))))
	}
	server, expiring := upstream()
	_, other := upstream()
	listing, before, otherBefore := expiring.tools(), expiring.text("session", `{}`), other.text("session", `{}`)
	for session := range server.Sessions() {
		session.Close()
	}
	equal(t, "the call that finds it out", outcome(expiring.do("session", `{}`)), "turned away with 404")
	equal(t, "the session is the same", expiring.text("session", `{}`) == before, false)
	equal(t, "the other session", other.text("session", `{}`), otherBefore)
	equal(t, "calls performed", calls.Load(), 4)
	equal(t, "listing", expiring.tools(), listing)
}

// withoutStream is an upstream that offers no stream of notifications.
func withoutStream(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func TestASessionThatAlwaysExpiresFailsTheSecondSend(t *testing.T) {
	var sends atomic.Int32
	gone := func(w http.ResponseWriter, r *http.Request) { sends.Add(1); http.NotFound(w, r) }
	s := connect(t, serving(t, intercept("tools/call", gone, streamable(sdkServer(""), ""))))
	equal(t, "the first outcome", verdict(s.do("echo", `{}`)), "turned away with 404")
	equal(t, "sends", sends.Load(), 1)
	equal(t, "the second outcome", verdict(s.do("echo", `{}`)), "failed")
	equal(t, "sends", sends.Load(), 2)
}

func TestRotatedCredentialSparesCallsInFlight(t *testing.T) {
	var token atomic.Value
	token.Store("old")
	arrived, release := make(chan struct{}), make(chan struct{})
	server := sdkServer("")
	addTool(server, "slow", func(*sdk.CallToolRequest) string { close(arrived); <-release; return "done" })
	next := streamable(server, "")
	o := serving(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != token.Load() || r.URL.Path != "/mcp" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}))
	o.URL, o.Headers = o.URL+"/credential://path", map[string]string{"Authorization": "credential://token"}
	o.Resolve = func(_ context.Context, setting string) (string, error) {
		return strings.NewReplacer("credential://token", token.Load().(string), "credential://path", "mcp").Replace(setting), nil
	}
	s := connect(t, o)
	slow, _ := s.background("slow", `{}`)
	receive(t, arrived)
	token.Store("new")
	equal(t, "with the old token", verdict(s.do("echo", `{}`)), "failed")
	equal(t, "with the new token", s.text("echo", `{}`), "{} test-key")
	close(release)
	equal(t, "the call in flight", slow(), `{"content":[{"text":"done","type":"text"}]}`)
}

func TestHTTPHangEnds(t *testing.T) {
	arrived := make(chan struct{})
	hang := func(_ http.ResponseWriter, r *http.Request) { arrived <- struct{}{}; <-r.Context().Done() }
	s := connect(t, serving(t, intercept("tools/call", hang, rawHandler("application/json"))))
	cancelled, cancel := s.background("say", `{}`)
	receive(t, arrived)
	cancel()
	equal(t, "ended by its context", cancelled(), "in doubt")

	closed, _ := s.background("say", `{}`)
	receive(t, arrived)
	s.Close()
	equal(t, "ended by Close", closed(), "in doubt")
	equal(t, "after Close", outcome(s.do("say", `{}`)), "not done")
}

func TestLegacyEndpointMustKeepItsOrigin(t *testing.T) {
	other := serving(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other origin was reached") }))
	s := connect(t, serving(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", other.URL)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})))
	equal(t, "outcome", outcome(s.do("say", `{}`)), "not done")
}
