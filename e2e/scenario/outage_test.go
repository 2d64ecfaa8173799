package scenario

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/connector/model/modeltest"
	"behest/internal/kernel/operation"
	"behest/internal/record/entry"
	"behest/internal/server"
	"behest/internal/store/storetest"
)

// front is an upstream that can stop listening, or answer all that comes with one status.
type front struct {
	testing.TB
	address string
	handler http.Handler
	web     *http.Server
	status  atomic.Int32
	// retryAfter goes with the status.
	retryAfter atomic.Pointer[string]
}

func newFront(t testing.TB, next http.Handler) *front {
	s := &front{TB: t, address: "127.0.0.1:0"}
	s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := int(s.status.Load())
		if status == 0 {
			next.ServeHTTP(w, r)
			return
		}
		if after := s.retryAfter.Load(); after != nil {
			w.Header().Set("Retry-After", *after)
		}
		w.WriteHeader(status)
	})
	// A connection that stays open keeps the port from being given to another while nothing listens.
	listener := s.listen()
	near, err := net.Dial("tcp", s.address)
	if err != nil {
		t.Fatal(err)
	}
	far, _ := listener.Accept()
	s.serve(listener)
	t.Cleanup(func() { s.down(); near.Close(); far.Close() })
	return s
}

func (s *front) listen() net.Listener {
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		s.Fatal(err)
	}
	s.address = listener.Addr().String()
	return listener
}

func (s *front) serve(listener net.Listener) {
	web := &http.Server{Handler: s.handler}
	// A call sent on a kept connection just as that closes is rightly in doubt, which is another test's matter.
	web.SetKeepAlivesEnabled(false)
	s.web = web
	go func() { _ = web.Serve(listener) }()
}

func (s *front) down() { _ = s.web.Close() }
func (s *front) up()   { s.serve(s.listen()) }

// outageHouse reaches the bank through a front: as bank by MCP, and as shop by HTTP.
func outageHouse(t *testing.T, more string) (*house, *front) {
	h := emptyHouse(t)
	t.Cleanup(h.replayAll)
	h.bank.mux.HandleFunc("/shop/{op}", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		h.bank.record(r.Context(), r.PathValue("op"), string(body))
		fmt.Fprint(w, "{}")
	})
	s := newFront(t, h.bank.mux)
	h.configureAll(s.config(more))
	h.start(server.Options{})
	h.must("GET /operations", nil)
	return h, s
}

func (s *front) config(more string) string {
	return strings.ReplaceAll(bankConfig+`
  shop:
    http: {url: $BANK/shop}
    operations:
      book: {method: POST, path: /book, input: {n: {optional: true}}}
      keyed: {method: POST, path: /keyed, on_doubt: {keyed: {header: Idempotency-Key}}}
      echo: {method: GET, path: /echo, effect: read}
`+more, "$BANK", "http://"+s.address)
}

func (h *house) issue(task string) string {
	h.Helper()
	return h.must("POST /runs", h.order(task)).get("run")
}

// held waits until a run waits, and not for a person.
func (h *house) held(run, why string) doc {
	h.Helper()
	return h.want(h.until(run, func(d doc) bool {
		return d.get("state") != "running" && (d.get("state") != "waiting" || d.get("requests.#") != "0" || strings.Contains(d.get("waits"), why))
	}), "state", "waiting", "requests.#", "0")
}

// repairs lists what the home's entries say that Behest did about a connector or a run.
func (h *house) repairs(about string) (actions []string) {
	records, err := h.exported().Records(entry.HomeTree, 0, 10_000)
	if err != nil {
		h.Fatal(err)
	}
	for _, r := range records {
		if r.Kind == entry.HomeRepair && (r.Op == about || r.Run == about) {
			actions = append(actions, r.State)
		}
	}
	return actions
}

func (h *house) repaired(about, action string) {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); !slices.Contains(h.repairs(about), action); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatalf("no entry says %q of %s: %v", action, about, h.repairs(about))
		}
	}
}

func (h *house) health(connector string) doc {
	h.Helper()
	all, _ := h.must("GET /connectors", nil).v.([]any)
	return doc{all[slices.IndexFunc(all, func(c any) bool { return doc{c}.get("connector") == connector })]}
}

func (h *house) neverAsked(run string) {
	h.Helper()
	if log := h.log(run).String(); strings.Contains(log, string(entry.RequestOpened)) || !strings.Contains(log, "call.") {
		h.Errorf("a person was asked: %s", log)
	}
}

func (a *agent) outcome(id string) doc {
	a.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if d := a.wait(id); d.get("state") != "waiting" || time.Now().After(deadline) {
			return d
		}
	}
}

func eachUpstream(t *testing.T, test func(t *testing.T, connector string)) {
	t.Parallel()
	for kind, connector := range map[string]string{"mcp": "bank", "http": "shop"} {
		t.Run(kind, func(t *testing.T) { test(t, connector) })
	}
}

// booking may make its one write once.
func booking(connector string, n int) string {
	return fmt.Sprintf("permits: [{name: book, op: %s.book, times: 1}]\nsteps: {a: {call: {op: %[1]s.book, args: {n: %d}}}}\n", connector, n)
}

func TestAMinutesOutageFailsNoRunAndAsksNobody(t *testing.T) {
	eachUpstream(t, func(t *testing.T, c string) {
		h, site := outageHouse(t, "")
		site.down()
		runs := []string{h.issue(booking(c, 1)), h.issue(booking(c, 2)),
			h.issue(fmt.Sprintf("permits: [{op: '%s.*'}]\nsteps: {a: {call: {op: %[1]s.echo}}, b: {needs: a, each: [3, 4], call: {op: %[1]s.book, args: {n: '${{ item }}'}}}}", c))}
		a := h.open("permits: [{op: " + c + ".book, times: 1}]")
		call := h.want(a.call(c+"_book", `{"n":5}`), "state", "waiting", "codes", `["outage"]`, "text", "~do not make it again").get("effect")
		for i := range 6 {
			for _, run := range append(runs, a.run) {
				h.held(run, c+" is down")
			}
			if i == 3 {
				h.restart()
				a.house = h
			}
			h.pass(10 * time.Second)
		}
		h.want(a.call(c+"_book", `{"n":5}`), "state", "waiting", "effect", call, "repeat", "true")
		h.want(h.health(c), "state", "down")
		h.want(h.must("GET /doctor", nil), "ok", "false")
		h.wantJournal()

		site.up()
		h.pass(30 * time.Second)
		for _, run := range runs {
			h.want(h.ended(run), "state", "done")
			h.neverAsked(run)
		}
		h.want(a.outcome(call), "state", "done")
		h.neverAsked(a.run)
		if got := slices.Sorted(slices.Values(h.bank.saw("book"))); strings.Join(got, "") != `book {"n":1}book {"n":2}book {"n":3}book {"n":4}book {"n":5}` {
			t.Errorf("the upstream saw %v", got)
		}
		h.want(h.health(c), "state", "up")
		if got := slices.DeleteFunc(h.repairs(c), func(action string) bool { return action == "shared" }); !slices.Equal(got, []string{"opened", "closed"}) {
			t.Errorf("the entries say %v", got)
		}
	})
}

func TestAHeldCallGoesOnByItsOwnAlarmWhileItsAgentWaits(t *testing.T) {
	eachUpstream(t, func(t *testing.T, c string) {
		h, site := outageHouse(t, "")
		a, answer := h.open("hold: 1m\npermits: [{op: "+c+".book}]"), make(chan doc, 1)
		site.down()
		go func() { answer <- a.call(c+"_book", `{"n":1}`) }()
		h.held(a.run, "is down")
		site.up()
		h.want(<-answer, "state", "done")
		h.wantJournal(`book {"n":1}`)
	})
}

func TestAModelActWaitsOutAnOutage(t *testing.T) {
	h := emptyHouse(t)
	t.Cleanup(h.replayAll)
	provider, _ := url.Parse(modeltest.Serve(t, func(modeltest.Request) modeltest.Reply { return text(`{"total": 12}`) }))
	site := newFront(t, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: provider.Host}))
	h.configure(fmt.Sprintf("  llm: {model: {api: openai, url: 'http://%s%s', name: test, key: k, price: {input: 2, output: 10, unit: USD}}}", site.address, provider.Path))
	h.start(server.Options{})
	site.down()
	run := h.issue(withModel + extract)
	h.want(h.held(run, "llm is down"), "budget.3.spent", "0")
	h.pass(time.Minute)
	site.up()
	h.pass(30 * time.Second)
	h.want(h.ended(run), "output", "12", "budget.3.spent", "110")
	h.neverAsked(run)
}

func TestAModelCallThatMayBeBilledIsNotSentWithoutEnd(t *testing.T) {
	h := emptyHouse(t)
	t.Cleanup(h.replayAll)
	h.bank.mux.HandleFunc("POST /llm/", func(w http.ResponseWriter, r *http.Request) {
		h.bank.record(r.Context(), "chat", "")
		w.WriteHeader(http.StatusGatewayTimeout)
	})
	h.configure("  llm: {model: {api: openai, url: $BANK/llm, name: test, key: k, price: {input: 2, output: 10, unit: USD}}}")
	h.start(server.Options{})
	run := h.issue(withModel + extract)
	h.want(h.until(run, func(d doc) bool { return d.get("requests.#") != "0" }), "requests.0.kind", "in_doubt")
	if sends := len(h.bank.saw("chat")); sends != operation.MaxSends {
		t.Errorf("it was sent %d times", sends)
	}
}

func TestAHeldCallIsDecidedAgain(t *testing.T) {
	const task = "otherwise: deny\npermits: [{name: book, op: shop.book%s}, {op: shop.echo}]\nsteps: {a: {%scall: {op: shop.book}}}"
	for name, c := range map[string]struct {
		permit, step string
		meanwhile    func(h *house, s *front, run string)
		want         []string
	}{
		"revoked": {meanwhile: func(h *house, _ *front, run string) {
			h.must("POST /runs/"+run+"/revoke", nil)
			h.want(doc{object{"receipt": h.must("GET /runs/"+run+"/receipt", nil).v}}, "receipt", "~waited for its upstream, was dropped")
		}, want: []string{"state", "revoked"}},
		"its permit revoked": {meanwhile: func(h *house, _ *front, run string) {
			h.must("POST /runs/"+run+"/revoke", object{"permits": []string{"book"}})
		}, want: []string{"state", "failed", "error.kind", "denial"}},
		"cancelled": {meanwhile: func(h *house, _ *front, run string) { h.must("POST /runs/"+run+"/cancel", nil); h.ended(run) }, want: []string{"state", "cancelled"}},
		"suspended": {meanwhile: func(h *house, _ *front, run string) { h.must("POST /runs/"+run+"/suspend", nil) }, want: []string{"requests.0.kind", "renewal"}},
		"expired":   {permit: ", expires: 20m", meanwhile: func(h *house, _ *front, _ string) { h.pass(21 * time.Minute) }, want: []string{"requests.0.kind", "renewal"}},
		"timed out": {step: "timeout: 20m, ", meanwhile: func(h *house, _ *front, run string) { h.pass(21 * time.Minute); h.ended(run) }, want: []string{"state", "failed"}},
		"policy": {meanwhile: func(h *house, s *front, _ string) {
			h.configureAll(s.config(`policy: [{name: closed, deny: 'op == "shop.book"'}]`))
			h.must("GET /operations", nil)
		}, want: []string{"state", "failed", "error.code", "deny_rule"}},
	} {
		t.Run(name, func(t *testing.T) {
			h, site := outageHouse(t, "")
			site.down()
			run := h.issue(fmt.Sprintf(task, c.permit, c.step))
			h.held(run, "is down")
			c.meanwhile(h, site, run)
			site.up()
			h.pass(time.Minute)
			h.repaired("shop", "closed")
			h.want(h.until(run, func(d doc) bool { return d.at("ended_at").v != nil || d.get("requests.#") != "0" }), c.want...)
			h.wantJournal()
		})
	}
}

func TestAnApprovalOutlastsAnOutage(t *testing.T) {
	h, site := outageHouse(t, "")
	run := h.run("budget: {EUR: 10}\npermits: [{op: bank.echo}]\nsteps: {a: {call: {op: bank.transfer, args: {iban: XX1, amount: 7}}}}")
	site.down()
	h.want(h.approve(run.get("requests.0.id")), "state", "waiting")
	h.want(h.held(run.get("run"), "is down"), "budget.0.spent", "0")
	site.up()
	h.pass(time.Minute)
	h.want(h.ended(run.get("run")), "state", "done", "budget.0.spent", "7")
	h.wantJournal(paid("XX1", 7))
}

func TestAnHoursOutageAsksOnce(t *testing.T) {
	h, site := outageHouse(t, "")
	asks := func(run string) string {
		return h.want(h.until(run, func(d doc) bool { return d.get("requests.#") != "0" }), "requests.#", "1", "requests.0.question", "~go on waiting").get("requests.0.id")
	}
	site.down()
	patient := h.issue("permits: [{op: shop.book}]\nsteps: {a: {each: [1, 2], call: {op: shop.book, args: {n: 1}}}}")
	dropped, unanswered := h.issue(booking("shop", 2)), h.issue(booking("shop", 1))
	for _, run := range []string{patient, dropped, unanswered} {
		h.held(run, "is down")
	}
	h.pass(61 * time.Minute)
	h.approve(asks(patient))
	h.must("POST /requests/"+asks(dropped)+"/deny", nil)
	asks(unanswered)
	h.want(h.ended(dropped), "state", "failed")
	h.pass(10 * time.Minute)
	h.held(patient, "is down")
	site.up()
	h.pass(time.Minute)
	h.want(h.ended(patient), "state", "done")
	h.want(h.ended(unanswered), "state", "done", "requests.#", "0")
	h.wantJournal(`book {"n":1}`, `book {"n":1}`, `book {"n":1}`)
}

func TestAWriteThatAProxyMayHavePassedOnFollowsItsOnDoubt(t *testing.T) {
	h, site := outageHouse(t, "")
	site.status.Store(http.StatusBadGateway)
	first := h.want(h.run(booking("shop", 1)), "requests.0.kind", "in_doubt").get("run")
	second := h.issue(booking("shop", 2))
	h.held(second, "is down")
	site.status.Store(0)
	h.pass(time.Minute)
	h.want(h.ended(second), "state", "done")
	h.want(h.show(first), "requests.0.kind", "in_doubt")
	h.wantJournal(`book {"n":2}`)
}

func TestReadsAndKeyedWritesWaitOutAProxysErrors(t *testing.T) {
	for _, op := range []string{"shop.echo", "shop.keyed", "bank.echo"} {
		t.Run(op, func(t *testing.T) {
			h, site := outageHouse(t, "")
			site.status.Store(http.StatusServiceUnavailable)
			run := h.issue(fmt.Sprintf("permits: [{op: %s, times: 1}]\nsteps: {a: {call: {op: %[1]s}}}", op))
			for range 6 {
				h.held(run, "is down")
				h.pass(10 * time.Second)
			}
			site.status.Store(0)
			h.pass(30 * time.Second)
			h.want(h.ended(run), "state", "done")
			if h.neverAsked(run); len(h.bank.saw("")) != 1 {
				t.Errorf("the upstream saw %v", h.bank.saw(""))
			}
		})
	}
}

func TestAWriteThatAnOutageCutsOffIsSentAgainOnlyByItsOnDoubt(t *testing.T) {
	for op, sends := range map[string]int{"shop.book": 1, "bank.book": 1, "shop.keyed": 2} {
		t.Run(op, func(t *testing.T) {
			h, site := outageHouse(t, "")
			arrived, release := h.bank.hang(t)
			run := h.issue(fmt.Sprintf("permits: [{op: %s, times: 1}]\nsteps: {a: {call: {op: %[1]s}}}", op))
			arrival(t, arrived)
			site.down()
			release()
			h.repaired(op[:4], "opened")
			for range 6 {
				h.want(h.settled(run), "state", "waiting")
				h.pass(10 * time.Second)
			}
			site.up()
			h.pass(30 * time.Second)
			if h.repaired(op[:4], "closed"); sends == 1 {
				h.want(h.settled(run), "requests.0.kind", "in_doubt")
			} else {
				h.want(h.ended(run), "state", "done")
				h.neverAsked(run)
			}
			if got := h.bank.saw(""); len(got) != sends {
				t.Errorf("the upstream saw %v", got)
			}
		})
	}
}

func TestA503ProvesNothingOfAWriteEvenWithRetryAfter(t *testing.T) {
	eachUpstream(t, func(t *testing.T, c string) {
		h, site := outageHouse(t, "")
		site.retryAfter.Store(new("1"))
		site.status.Store(http.StatusServiceUnavailable)
		h.want(h.run(booking(c, 1)), "requests.0.kind", "in_doubt")
	})
}

func TestAnotherNodeSendsWhatWasHeldOnOneThatHasGone(t *testing.T) {
	storetest.OnlyPostgres(t)
	eachUpstream(t, func(t *testing.T, c string) {
		first, site := outageHouse(t, "")
		second := first.node()
		site.down()
		runs := []string{first.issue(booking(c, 1)), second.issue(booking(c, 1))}
		for _, run := range runs {
			second.held(run, "is down")
		}
		first.stop()
		second.pass(time.Minute)
		site.up()
		second.pass(30 * time.Second)
		for _, run := range runs {
			second.want(second.ended(run), "state", "done")
			second.neverAsked(run)
		}
		second.wantJournal(`book {"n":1}`, `book {"n":1}`)
	})
}

func TestStatsAndMetricsCountAHeldCallOnce(t *testing.T) {
	h, site := outageHouse(t, "")
	run := h.run("budget: {EUR: 10}\npermits: [{op: bank.echo}]\nsteps: {a: {call: {op: bank.transfer, args: {iban: XX1, amount: 7}}}}")
	site.down()
	h.pass(10 * time.Minute)
	h.approve(run.get("requests.0.id"))
	h.held(run.get("run"), "is down")
	h.want(h.must("GET /stats", nil), "spend.EUR", "null")
	site.up()
	h.pass(time.Minute)
	h.want(h.ended(run.get("run")), "state", "done")
	h.must("POST /runs/"+h.run("steps: {a: {sleep: 1h}}").get("run")+"/cancel", nil)
	stats := h.want(h.must("GET /stats", nil), "runs", "2", "spend.EUR", "7", "system_kinds", `{"approval":1}`, "operator_kinds", `{"cancel":1}`, "time_to_answer.count", "1")
	if waited, _ := strconv.ParseFloat(stats.get("time_to_answer.median_seconds"), 64); waited < 600 || waited > 900 {
		t.Errorf("the answer took %v seconds", waited)
	}

	r, _ := http.NewRequest(http.MethodGet, h.url+"/metrics", nil)
	r.Header.Set("Authorization", "Bearer "+h.token)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	h.want(doc{object{"page": string(page)}}, "page", `~behest_calls_deferred_total{code="outage",connector="bank",operation="transfer"} 1`,
		"page", `~behest_repairs_total{action="closed",connector="bank"} 1`)
}

func TestAnMCPServerThatHasNeverAnsweredIsAMistakeAndNoOutage(t *testing.T) {
	h := emptyHouse(t)
	missing := httptest.NewServer(http.NotFoundHandler())
	defer missing.Close()
	h.configureAll("connectors: {bank: {mcp: {url: " + missing.URL + "}}}")
	h.start(server.Options{})
	h.want(h.must("GET /operations?match=bank", nil), "0.problem", "~404")
	h.want(h.health("bank"), "state", "up")
}
