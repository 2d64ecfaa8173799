package scenario

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/kernel/value"
	"behest/internal/server"
)

func (h *house) ended(run string) doc {
	h.Helper()
	return h.until(run, func(d doc) bool { return d.at("ended_at").v != nil })
}

// failFirst makes the next calls of a tool fail.
func (b *bank) failFirst(tool string, times int32) {
	var failed atomic.Int32
	b.on(func(_ context.Context, called string) *mcp.CallToolResult {
		if called != tool || failed.Add(1) > times {
			return nil
		}
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "try later"}}}
	})
}

func TestRepeatRunsUntilItsConditionHolds(t *testing.T) {
	h := newHouse(t, "")
	for steps, output := range map[string]string{
		`{z: {repeat: {until: result.n == 2, max: 5}, call: {op: bank.echo, args: {n: "${{ iteration }}"}}}}`:       `{"n":2}`,
		`{z: {repeat: {until: steps.z > 5, max: 9}, compute: "${{ previous == null ? 1 : previous * 2 }}"}}`:        `8`,
		`{z: {repeat: {until: steps.y == 1, max: 3}, steps: {y: {compute: "${{ iteration }}"}}}}`:                   `{"y":1}`,
		`{z: {each: [2, 3], repeat: {max: 2}, compute: "${{ item * iteration }}"}}`:                                 `[2,3]`,
		`{y: {repeat: {until: "false", max: 2}, compute: 1, on_error: skip}, z: {compute: "${{ errors.y.kind }}"}}`: `failure`,
	} {
		h.want(h.run(anyCall+"steps: "+steps+"\noutput: ${{ steps.z }}"), "state", "done", "output", output)
	}
	run := h.want(h.run(anyCall+`steps: {z: {repeat: {max: 2, every: 1h}, call: {op: bank.book}}}`), "state", "waiting", "calls", "1").get("run")
	h.pass(time.Hour)
	h.want(h.ended(run), "state", "done", "calls", "2")
}

func TestAttemptsBackOff(t *testing.T) {
	h := newHouse(t, "")
	h.bank.failFirst("book", 2)
	run := h.want(h.run(anyCall+`steps: {a: {attempts: {max: 3, backoff: 1h}, call: {op: bank.book}}}`), "state", "waiting", "calls", "1").get("run")
	h.pass(time.Hour)
	h.until(run, func(d doc) bool { return d.get("calls") == "2" && d.get("state") == "waiting" })
	h.pass(time.Hour)
	h.want(h.ended(run), "state", "done", "calls", "3")

	h.want(h.run(anyCall+`steps: {a: {attempts: {max: 2, backoff: 0s}, call: {op: bank.book, args: {fail: true}}}}`), "state", "failed", "calls", "2")
	h.want(h.run("otherwise: deny\n"+`steps: {a: {attempts: 3, call: {op: bank.book}}}`), "state", "failed", "calls", "1")
}

func TestAWriteThatSucceededIsNotTriedAgainUnasked(t *testing.T) {
	h := newHouse(t, "")
	run := h.run(anyCall + `
acts: {book: {call: {op: bank.book}, ensure: "has(output.id)"}}
steps: {a: {act: book, attempts: {max: 3, backoff: 0s}}}`)
	h.want(run, "state", "waiting", "requests.0.question", "~already sent a write")
	h.wantJournal("book {}")
}

func TestARunSleeps45DaysAcrossRestarts(t *testing.T) {
	h := newHouse(t, "")
	run := h.run(anyCall + `
expires: 60d
steps:
  before: {call: {op: bank.book, args: {n: 1}}}
  rest: {needs: before, sleep: 45d}
  after: {needs: rest, call: {op: bank.book, args: {n: 2}}}`).get("run")
	for range 4 {
		h.stop()
		h.ahead.Add(int64(11 * value.Day))
		h.start(server.Options{})
		h.want(h.settled(run), "state", "waiting", "waits.0.step", "rest")
	}
	h.wantJournal(`book {"n":1}`)
	h.stop()
	h.ahead.Add(int64(value.Day))
	h.start(server.Options{})
	h.want(h.ended(run), "state", "done")
	h.wantJournal(`book {"n":1}`, `book {"n":2}`)
}

func TestAShortSleepEndsByItsOwnAlarm(t *testing.T) {
	h := newHouse(t, "")
	h.want(h.ended(h.run("steps: {a: {sleep: 30ms}}").get("run")), "state", "done")
}

func TestEachSignalIsTakenByOneStep(t *testing.T) {
	h := newHouse(t, "")
	run := h.run(`
steps:
  gate: {signal: open}
  both: {needs: gate, each: [1, 2], signal: paid}
output: ${{ steps.both }}`).get("run")
	signal := func(body object) doc { return h.api("POST /runs/"+run+"/signal", body) }
	h.want(signal(object{"name": "payd"}), "status", "400", "error", `~"paid"`)
	signal(object{"name": "paid", "data": "early", "key": "one"})
	signal(object{"name": "paid", "data": "early", "key": "one"})
	signal(object{"name": "open"})
	h.restart()
	h.want(h.settled(run), "state", "waiting", "waits.0.step", "both[1]")
	signal(object{"name": "paid", "data": "late"})
	h.want(h.ended(run), "output", `["early","late"]`)
}

func TestASignalStartsAndEndsAPermit(t *testing.T) {
	a := newHouse(t, "").open("otherwise: deny\npermits: [{op: bank.book, starts_on: opened, ends_on: closed}]")
	a.want(a.call("bank_book", "{}"), "state", "denied")
	a.must("POST /runs/"+a.run+"/signal", object{"name": "opened"})
	a.want(a.call("bank_book", "{}"), "state", "done")
	a.must("POST /runs/"+a.run+"/signal", object{"name": "closed"})
	a.want(a.call("bank_book", "{}"), "codes", `["ended"]`)
}

func TestATimeoutEndsWhateverWaits(t *testing.T) {
	h := newHouse(t, "")
	for _, step := range []string{`signal: never`, `sleep: 2d`, `person: Well?`, `call: {op: bank.book}`, `steps: {b: {call: {op: bank.book}, on_error: skip}}`} {
		run := h.want(h.run("permits: [{op: bank.book, ask: true}]\nsteps: {a: {timeout: 1h, on_error: {timeout: skip}, "+step+"}}\noutput: ${{ errors.a.code }}"), "state", "waiting")
		h.ahead.Add(int64(time.Hour))
		if id := run.get("requests.0.id"); id != "null" {
			h.want(h.api("POST /requests/"+id+"/approve", nil), "status", "409")
		}
		h.pass(0)
		h.want(h.ended(run.get("run")), "state", "done", "output", "timeout", "requests.#", "0")
	}
	h.wantJournal()
}

func TestTimeRunsOutOnAReadInFlight(t *testing.T) {
	h := newHouse(t, "")
	h.must("GET /operations", nil)
	h.bank.hang(t)
	h.want(h.run(anyCall+`steps: {a: {timeout: 300ms, call: {op: bank.suppliers}}}`), "state", "failed", "error.code", "timeout")
	h.want(h.run(anyCall+"acts: {list: {lifetime: 50ms, call: {op: bank.suppliers}}}\nsteps: {a: {act: list}}"), "state", "failed", "error.kind", "failure", "error.step", "a")
}

func TestAFailureCutsSleepsShortAndLetsHeldCallsBe(t *testing.T) {
	h := newHouse(t, "")
	run := h.run(`
permits: [{op: bank.echo}, {op: bank.book, ask: true}]
steps: {rest: {sleep: 1h}, held: {call: {op: bank.book}}, bad: {call: {op: bank.echo, args: {fail: true}}}}`)
	h.approve(h.want(run, "waits", "null").get("requests.0.id"))
	h.want(h.ended(run.get("run")), "state", "failed", "error.step", "bad")
}

func TestResumeTriesOnlyTheFailedSteps(t *testing.T) {
	h := newHouse(t, "")
	h.bank.failFirst("book", 1)
	run := h.want(h.run(anyCall+`
steps:
  first: {call: {op: bank.echo}}
  all:
    needs: first
    each: [1, 2]
    parallel: 1
    steps:
      pay: {call: {op: bank.transfer, args: {iban: GB1, amount: "${{ item }}"}}}
      book: {needs: pay, call: {op: bank.book, args: {n: "${{ item }}"}}}
output: ${{ steps.all.map(s, s.book.n) }}`), "state", "failed").get("run")
	h.restart()
	h.must("POST /runs/"+run+"/resume", nil)
	h.want(h.ended(run), "state", "done", "output", "[1,2]")
	h.wantJournal("echo {}", paid("GB1", 1), `book {"n":1}`, `book {"n":1}`, paid("GB1", 2), `book {"n":2}`)
	h.want(h.api("POST /runs/"+run+"/resume", nil), "status", "409")
	h.want(h.must("GET /runs", nil), "0.state", "done")
}

// BenchmarkEach is a whole run that fans out over a list, with a step that computes and one that makes a durable call for each item.
