package http

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
	"behest/internal/kernel/operation"
)

// upstream is a loopback server that keeps each request as "METHOD target body".
type upstream struct {
	*httptest.Server
	mu    sync.Mutex
	lines []string
	last  *http.Request
}

func unstarted(t *testing.T, answer http.HandlerFunc) *upstream {
	u := &upstream{}
	u.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		u.mu.Lock()
		u.lines, u.last = append(u.lines, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+string(body))), r
		u.mu.Unlock()
		if answer != nil {
			answer(w, r)
		}
	}))
	u.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(u.Close)
	return u
}

func serve(t *testing.T, answer http.HandlerFunc) *upstream {
	u := unstarted(t, answer)
	u.Start()
	return u
}

func (u *upstream) seen() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.lines)
}

func (u *upstream) header(name string) string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.last.Header.Get(name)
}

var bank = map[string]Route{
	"pay":     {Method: "post", Path: "/pay", Input: object{"properties": object{"amount": object{"type": "number"}}}},
	"balance": {Method: "GET", Path: "/balance"},
	"close":   {Method: "DELETE", Path: "/account"},
}

func open(t *testing.T, o Options) *Connector {
	t.Helper()
	c, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func do(t *testing.T, c *Connector, op, args string) (operation.Result, error) {
	return c.Do(t.Context(), connectortest.Call(t, op, args))
}

func notDone(err error) bool {
	_, ok := errors.AsType[*connector.NotDone](err)
	return ok
}

// sent is a call, and either the request that it makes or, after "!", part of its refusal.
type sent struct{ op, args, want string }

func checkSent(t *testing.T, u *upstream, c *Connector, cases []sent) {
	t.Helper()
	for _, test := range cases {
		before := len(u.seen())
		_, err := do(t, c, test.op, test.args)
		got := strings.Join(u.seen()[before:], "\n")
		if reason, refused := strings.CutPrefix(test.want, "!"); refused {
			if got != "" || !notDone(err) || !strings.Contains(err.Error(), reason) {
				t.Errorf("%s %s: sent %q with error %v, want a refusal with %q", test.op, test.args, got, err, reason)
			}
		} else if err != nil || got != test.want {
			t.Errorf("%s %s: %v\n got %s\nwant %s", test.op, test.args, err, got, test.want)
		}
	}
}
