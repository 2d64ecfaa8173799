package scenario

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
)

// A new secret replaces the connectors that use it, and the old ones are closed.

const keyedTask = `permits: [{op: keyed.book}]`

func newKeyed(t *testing.T) (h *house, rotate func()) {
	h, turns := newHouse(t, ""), 0
	rotate = func() {
		turns++
		h.must("PUT /credentials/key", object{"secret": fmt.Sprint("secret number ", turns), "rotation": true})
	}
	rotate()
	h.configure("  keyed:\n    mcp: {url: $BANK/keyed, headers: {X-Key: \"credential://key\"}}\n")
	return h, rotate
}

func (b *bank) serveAsMCP(w http.ResponseWriter, r *http.Request) {
	r.URL.Path = "/mcp"
	b.mux.ServeHTTP(w, r)
}

func TestACallGoesOnWhenItsConnectorIsReplacedAsItConnects(t *testing.T) {
	h, rotate := newKeyed(t)
	var stuck atomic.Value
	arrived, over := make(chan struct{}, 100), make(chan struct{})
	defer close(over)
	h.bank.mux.HandleFunc("/keyed", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") == stuck.Load() {
			arrived <- struct{}{}
			<-over
		}
		h.bank.serveAsMCP(w, r)
	})
	a := h.open(keyedTask)
	stuck.Store("secret number 2")
	rotate()
	answer := make(chan doc, 1)
	go func() { answer <- a.call("keyed_book", "{}") }()
	<-arrived
	rotate()
	h.want(<-answer, "state", "done")
	h.wantJournal("book {}")
}

func TestNoCallIsLostWhileACredentialIsRotated(t *testing.T) {
	h, rotate := newKeyed(t)
	h.bank.mux.HandleFunc("/keyed", h.bank.serveAsMCP)
	var callers sync.WaitGroup
	var calls atomic.Int64
	var enough atomic.Bool
	for range 4 {
		a := h.open(keyedTask)
		callers.Go(func() {
			for !enough.Load() {
				if got := a.call("keyed_book", fmt.Sprintf(`{"n": %d}`, calls.Add(1))); got.get("state") != "done" {
					t.Error(got)
				}
			}
		})
	}
	stop := func() { enough.Store(true); callers.Wait() }
	defer stop()
	var runs []string
	for range 20 {
		runs = append(runs, h.must("POST /runs", h.order(keyedTask+"\nsteps: {one: {call: {op: keyed.book, args: {}}}}")).get("run"))
		rotate()
	}
	stop()
	for _, run := range runs {
		h.want(h.settled(run), "state", "done")
	}
	if got, want := len(h.bank.saw("book")), int(calls.Load())+len(runs); got != want {
		t.Errorf("the bank saw %d calls, want %d", got, want)
	}
}
