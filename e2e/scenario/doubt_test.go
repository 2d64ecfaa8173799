package scenario

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"behest/internal/server"
)

// shop is an HTTP API that honours idempotency keys, and can lose a request or a reply.
type shop struct {
	mu             sync.Mutex
	orders         map[string]string
	sends          int
	loses, ignores int
}

func (s *shop) counts() (orders, sends int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.orders), s.sends
}

func shopHouse(t *testing.T, onDoubt string) (*house, *shop) {
	h, s := emptyHouse(t), &shop{orders: map[string]string{}}
	h.bank.mux.HandleFunc("POST /orders", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sends++
		key := r.Header.Get("Idempotency-Key") + parse(body).get("token")
		if s.ignores--; s.ignores >= 0 {
			panic(http.ErrAbortHandler)
		} else if key == "null" {
			key = fmt.Sprint(s.sends)
		}
		s.orders[key] = parse(body).get("ref")
		if s.loses--; s.loses >= 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"id": 7}`)
	})
	h.bank.mux.HandleFunc("/orders/{ref}", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		found := false
		for key, ref := range s.orders {
			if found = found || ref == r.PathValue("ref"); ref == r.PathValue("ref") && r.Method == http.MethodDelete {
				delete(s.orders, key)
			}
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"found": %t, "id": 7, "private": "x"}`, found)
	})
	h.configure(`
  shop:
    http: {url: $BANK}
    operations:
      order: {method: POST, path: /orders, input: {ref: {type: string}, token: {type: string, optional: true}}, on_doubt: ` + onDoubt + `}
      find: {method: GET, path: "/orders/{ref}", input: {ref: {type: string}}, effect: read}
      undo: {method: DELETE, path: "/orders/{ref}", input: {ref: {type: string}}}`)
	h.start(server.Options{})
	return h, s
}

const (
	verify    = `{verify: {op: find, args: {ref: "${{ args.ref }}"}, test: result.found, result: {id: "${{ result.id }}"}, settle: 1h}}`
	orderTask = `
permits: [{op: shop.order}, {op: shop.undo}]
steps: {a: {call: {op: shop.order, args: {ref: r1}}, compensate: {call: {op: shop.undo, args: {ref: r1}}}}}
output: ${{ steps.a }}`
)

func TestAServerThatCommitsAndDropsItsReplyGetsOneEffect(t *testing.T) {
	for _, c := range []struct {
		onDoubt       string
		orders, sends int
		want          []string
	}{
		{`{keyed: {header: Idempotency-Key}}`, 1, 2, []string{"state", "done", "output", `{"id":7}`}},
		{`{keyed: {arg: token, window: 1h}}`, 1, 2, []string{"state", "done", "output", `{"id":7}`}},
		{verify, 1, 1, []string{"state", "done", "output", `{"id":7}`}},
		{`ask`, 1, 1, []string{"state", "waiting", "requests.0.kind", "in_doubt"}},
		{`indeterminate`, 1, 1, []string{"state", "failed", "error.kind", "doubt"}},
		{`compensate`, 0, 1, []string{"state", "failed", "error.kind", "failure", "error.message", "~was compensated"}},
	} {
		t.Run(c.onDoubt, func(t *testing.T) {
			h, s := shopHouse(t, c.onDoubt)
			s.loses = 1
			run := h.want(h.run(orderTask), c.want...).get("run")
			h.restart()
			h.pass(2 * time.Hour)
			h.want(h.settled(run), c.want...)
			if orders, sends := s.counts(); orders != c.orders || sends != c.sends {
				t.Errorf("the shop has %d orders from %d sends", orders, sends)
			}
		})
	}
}

func TestVerifysNoCountsOnlyAfterItsSettleTime(t *testing.T) {
	h, s := shopHouse(t, verify)
	s.ignores = 1
	run := h.must("POST /runs", h.order(orderTask)).get("run")
	h.until(run, func(d doc) bool { return d.get("recent.1.state") == "done" })
	h.restart()
	h.pass(59 * time.Minute)
	if _, sends := s.counts(); sends != 1 {
		t.Fatalf("it was sent %d times before the settle time", sends)
	}
	h.pass(time.Minute)
	h.want(h.ended(run), "state", "done", "recent.*.op", `["shop.order","shop.find","shop.find"]`)
	if orders, sends := s.counts(); orders != 1 || sends != 2 {
		t.Errorf("the shop has %d orders from %d sends", orders, sends)
	}
}

func TestAKeyThatAnArgumentCarriesIsBehestsOwn(t *testing.T) {
	h, s := shopHouse(t, `{keyed: {arg: token, window: 1h}}`)
	a := h.open("permits: [{op: shop.order}]")
	h.want(a.tools(), "1.name", "shop_order", "1.inputSchema.properties", `{"ref":{"type":"string"}}`)
	h.want(a.call("shop_order", `{"ref":"r1","token":"mine"}`), "state", "invalid")
	if _, sends := s.counts(); sends != 0 {
		t.Error("the call was sent")
	}
}

func TestAKeyedCallIsNotSentAgainPastItsWindowOrAgainstPolicy(t *testing.T) {
	for name, change := range map[string]func(*house){
		"window": func(h *house) { h.ahead.Add(int64(time.Hour)) },
		"policy": func(h *house) { h.configure(keyedBook + `policy: [{deny: 'op == "bank.rebook"'}]`) },
	} {
		t.Run(name, func(t *testing.T) {
			h := emptyHouse(t)
			h.bank.add(`{"name":"rebook","inputSchema":{"type":"object","required":["token"],"properties":{"token":{}}}}`, nil)
			h.configure(keyedBook)
			h.restart()
			arrived, _ := h.bank.hang(t)
			run := h.must("POST /runs", h.order(anyCall+"steps: {a: {call: {op: bank.rebook}}}")).get("run")
			<-arrived
			h.stop()
			change(h)
			h.restart()
			effect := h.want(h.settled(run), "requests.0.kind", "in_doubt").get("requests.0.effect")
			h.wantJournal(`rebook {"token":"` + effect + `"}`)
		})
	}
}

const keyedBook = "      rebook: {on_doubt: {keyed: {arg: token, window: 1h}}}\n"

func TestAnAgentCannotReadTheOperatorsCheck(t *testing.T) {
	h, s := shopHouse(t, verify)
	s.loses = 1
	a := h.open("permits: [{op: shop.order}]")
	h.want(a.call("shop_order", `{"ref":"r1"}`), "state", "done", "value", `{"id":7}`)
	h.want(a.wait(h.show(a.run).get("recent.1.effect")), "state", "invalid")
}

func TestVerifysNoSendsNothingOnceTheRunIsCancelled(t *testing.T) {
	h, s := shopHouse(t, verify)
	s.ignores = 1
	run := h.must("POST /runs", h.order(orderTask)).get("run")
	h.until(run, func(d doc) bool { return d.get("recent.1.state") == "done" })
	cancelled := make(chan doc)
	go func() { cancelled <- h.api("POST /runs/"+run+"/cancel", nil) }()
	h.until(run, func(doc) bool { return strings.Contains(h.log(run).get("*.kind"), "run.stopping") })
	h.pass(time.Hour)
	h.want(<-cancelled, "state", "cancelled", "recent.0.state", "failed")
	if _, sends := s.counts(); sends != 1 {
		t.Errorf("it was sent %d times", sends)
	}
}
