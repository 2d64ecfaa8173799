package scenario

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"behest/internal/server"
)

// payee is an HTTP API that does all that it is sent, and only then answers as its script says.
type payee struct {
	mu     sync.Mutex
	got    int
	script []reply
}

// reply answers one call. Once the script has run out, each is a success.
type reply func(http.ResponseWriter)

func lose(http.ResponseWriter) { panic(http.ErrAbortHandler) }

func succeed(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, `{"id": 7}`)
}

func refuse(status int) reply {
	return func(w http.ResponseWriter) { http.Error(w, "no", status) }
}

// slowly succeeds once release is called.
func slowly(t testing.TB) (_ reply, release func()) {
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return func(w http.ResponseWriter) { <-released; succeed(w) }, release
}

func (s *payee) will(script ...reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

func (s *payee) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	s.mu.Lock()
	s.got++
	next := succeed
	if len(s.script) > 0 {
		next, s.script = s.script[0], s.script[1:]
	}
	s.mu.Unlock()
	next(w)
}

func (s *payee) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.got
}

// want checks how many calls have reached the payee.
func (s *payee) want(t testing.TB, calls int) {
	t.Helper()
	if got := s.count(); got != calls {
		t.Fatalf("the payee got %d calls, want %d", got, calls)
	}
}

const clerkRoles = `
roles:
  clerk: {permits: [{op: "payee.*"}], budget: {EUR: {max: 1000, per: 24h}}}
  controller: {permits: [{op: "payee.*"}]}
  auditor: {permits: [{op: "payee.*"}]}
`

const costsEuros = `cost: {amount: "${{ args.amount }}", unit: EUR}`

// payeeHouse has the operations payee.pay, with the given traits, and payee.note, a write that costs nothing.
func payeeHouse(t *testing.T, traits, more string) (*house, *payee) {
	h, s := emptyHouse(t), &payee{}
	h.bank.mux.Handle("POST /payee/", s)
	h.bank.mux.HandleFunc("GET /payee/find", func(w http.ResponseWriter, _ *http.Request) { succeed(w) })
	h.configure(`
  payee:
    http: {url: $BANK/payee}
    operations:
      pay: {method: POST, path: /pay, input: {amount: {type: number}}, ` + traits + `}
      note: {method: POST, path: /note, input: {n: {type: number}}}
      find: {method: GET, path: /find, effect: read}
` + more)
	h.start(server.Options{})
	return h, s
}

// openRequest waits until a run has an open request of a kind, and gives the first.
func (h *house) openRequest(run, kind string) doc {
	h.Helper()
	var found doc
	h.until(run, func(d doc) bool {
		requests, _ := d.at("requests").v.([]any)
		for _, r := range requests {
			if found = (doc{r}); found.get("kind") == kind {
				return true
			}
		}
		return false
	})
	return found
}

// say gives an answer, and what came of it.
func (h *house) say(request doc, word string) doc {
	return h.api("POST /requests/"+request.get("id")+"/answer", object{"value": word})
}

func (h *house) spent(run, meter string) string {
	h.Helper()
	meters, _ := h.show(run).at("budget").v.([]any)
	for _, m := range meters {
		if (doc{m}).get("meter") == meter {
			return doc{m}.get("spent")
		}
	}
	return ""
}

func (h *house) wantSpent(run, meter, want string) {
	h.Helper()
	if got := h.spent(run, meter); got != want {
		h.Fatalf("%s has spent %s %s, want %s", run, got, meter, want)
	}
}

// ringUntil moves the clock on a second at a time, for as long as a run is not as wanted.
func (h *house) ringUntil(run string, holds func(doc) bool) doc {
	h.Helper()
	return h.until(run, func(d doc) bool {
		if !holds(d) && d.get("state") == "waiting" {
			h.pass(time.Second)
		}
		return holds(d)
	})
}
