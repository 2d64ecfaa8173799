package scenario

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/server"
	"behest/internal/upstream"
)

// repeatable lifts a task's `times: 1`, since a write that is throttled keeps the use that it was charged.
func repeatable(task string) string { return strings.Replace(task, ", times: 1", "", 1) }

func TestRetryAfterPausesEveryRun(t *testing.T) {
	eachUpstream(t, func(t *testing.T, c string) {
		h, site := outageHouse(t, "")
		site.retryAfter.Store(new("1200"))
		site.status.Store(http.StatusTooManyRequests)
		first := h.issue(repeatable(booking(c, 1)))
		h.held(first, "asked for no calls")
		site.status.Store(0)
		second := h.issue(booking(c, 1))
		h.held(second, "asked for no calls")
		h.want(h.health(c), "state", "throttled", "why", "it answered 429")
		h.pass(10 * time.Minute)
		h.held(first, "asked for no calls")
		h.wantJournal()
		h.pass(11 * time.Minute)
		h.want(h.ended(first), "state", "done")
		h.want(h.ended(second), "state", "done")
		h.wantJournal(`book {"n":1}`, `book {"n":1}`)
		h.repaired(c, "paused")
	})
}

func TestConcurrencyFallsAfter429sAndIsLiftedOnceCalm(t *testing.T) {
	h, site := outageHouse(t, "")
	site.status.Store(http.StatusTooManyRequests)
	first := h.issue(repeatable(booking("shop", 0)))
	h.repaired("shop", "lowered")
	h.want(h.health("shop"), "state", "throttled", "limit", "1")
	site.status.Store(0)
	h.want(h.ended(first), "state", "done")
	h.repaired("shop", "raised")
	h.want(h.health("shop"), "limit", "2")

	const many = "permits: [{op: shop.book}]\nsteps: {a: {each: [1, 2, 3, 4, 5, 6], parallel: 6, call: {op: shop.book}}}"
	arrived, release := h.bank.hang(t)
	run := h.issue(many)
	arrival(t, arrived)
	arrival(t, arrived)
	h.want(h.show(run), "calls", "2")
	release()
	h.want(h.ended(run), "state", "done")

	h.pass(upstream.Calm)
	h.repaired("shop", "lifted")
	arrived, _ = h.bank.hang(t)
	h.issue(many)
	for range 6 {
		arrival(t, arrived)
	}
}

func TestConcurrencyFallsWhenAnUpstreamSlowsUnderLoad(t *testing.T) {
	h, _ := outageHouse(t, "      slow: {method: GET, path: /slow, effect: read, timeout: 24h}")
	batch := func() string {
		return h.issue("permits: [{op: shop.slow}]\nsteps: {a: {each: [" + strings.Repeat("1, ", 19) + "1], parallel: 20, call: {op: shop.slow}}}")
	}
	h.ended(batch())
	var came atomic.Int32
	all := make(chan struct{})
	h.bank.on(func(context.Context, string) *mcp.CallToolResult {
		if came.Add(1) == 20 {
			h.ahead.Add(int64(2 * time.Minute))
			close(all)
		}
		<-all
		return nil
	})
	h.want(h.ended(batch()), "state", "done")
	h.want(h.health("shop"), "state", "throttled", "why", "shop.slow has become slow")
	h.repaired("shop", "lowered")
}

func TestASmallRunIsNotStarvedByALargeOne(t *testing.T) {
	h := emptyHouse(t)
	t.Cleanup(h.replayAll)
	h.configureAll("connectors: {bank: {mcp: {url: $BANK/mcp}, parallel: 1}}")
	h.start(server.Options{})
	arrived, release := h.bank.hang(t)
	large := h.issue("permits: [{op: bank.book}]\nsteps: {a: {each: [" + strings.Repeat("1, ", 29) + "1], call: {op: bank.book}}}")
	arrival(t, arrived)
	small := h.issue("permits: [{op: bank.unbook}]\nsteps: {a: {each: [1, 2, 3], call: {op: bank.unbook}}}")
	h.until(small, func(doc) bool { return strings.Contains(h.log(small).String(), "step.") })
	release()
	h.want(h.ended(small), "state", "done")
	h.want(h.ended(large), "state", "done")
	// Strict turns put the small run's last call seventh. A starved machine may cost it a turn or two.
	if journal := h.bank.saw(""); slices.Contains(journal[12:], "unbook {}") {
		t.Errorf("the calls came in this order: %v", journal)
	}
}

func TestARunThatStandsStillIsNudgedAndThenFlagged(t *testing.T) {
	h := emptyHouse(t)
	t.Cleanup(h.replayAll)
	h.configureAll("connectors: {bank: {mcp: {url: $BANK/mcp}, parallel: 1, operations: {book: {timeout: 24h}}}}")
	h.start(server.Options{})
	arrived, release := h.bank.hang(t)
	slow := h.issue(booking("bank", 1))
	arrival(t, arrived)
	asleep, asking := h.run("steps: {a: {sleep: 24h}}").get("run"), h.run("permits: [{op: bank.book, ask: true}]\nsteps: {a: {call: {op: bank.book}}}").get("run")
	behind := h.issue(booking("bank", 2))
	h.until(behind, func(doc) bool { return strings.Contains(h.log(behind).String(), "step.") })
	h.pass(6 * time.Minute)
	h.repaired(behind, "nudged")
	h.want(h.must("GET /runs?stuck=true", nil), "#", "0")
	h.pass(6 * time.Minute)
	h.repaired(behind, "stuck")
	h.want(h.must("GET /runs?stuck=true", nil), "*.run", `["`+behind+`"]`, "0.stuck", "~nothing has happened since")
	h.want(h.must("GET /doctor", nil), "checks", "~"+behind+" is stuck")
	for _, run := range []string{slow, asleep, asking} {
		if got := h.repairs(run); got != nil {
			t.Errorf("a run with a reason to wait was %v", got)
		}
	}
	release()
	h.want(h.ended(behind), "state", "done", "stuck", "null")
	h.want(h.must("GET /runs?stuck=true", nil), "#", "0")
}
