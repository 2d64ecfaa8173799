package scenario

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/server"
	"behest/internal/server/home"
	"behest/internal/store/storetest"
)

func TestTheSameCallGetsTheSameDecisionAtEveryDoor(t *testing.T) {
	h := newHouse(t, `
roles: {clerk: {permits: [{op: bank.suppliers}, {op: bank.echo}, {op: bank.transfer, args: {amount: {max: 2000}, "*": {}}}]}}
policy: [{name: frozen, deny: 'op == "bank.transfer" && args.iban == "DE2"'}]`).person("clerk", "clerk")
	const grant = `
otherwise: deny
budget: {EUR: 800}
permits:
  - {op: bank.book}
  - {op: bank.transfer, args: {iban: {in: [GB1, DE2]}, amount: {any_of: [{max: 900}, "lots"]}}}
`
	for _, c := range []struct{ op, args, codes string }{
		{"transfer", `{"iban": "XX1", "amount": 1}`, `["outside_grant"]`},
		{"transfer", `{"iban": "GB1", "amount": 1, "memo": "x"}`, `["outside_grant"]`},
		{"transfer", `{"iban": "GB1", "amount": 850}`, `["over_budget"]`},
		{"transfer", `{"iban": "GB1", "amount": 2001}`, `["outside_role","outside_grant","over_budget"]`},
		{"transfer", `{"iban": "DE2", "amount": 1}`, `["deny_rule"]`},
		{"transfer", `{"iban": "GB1", "amount": -1}`, `["bad_amount"]`},
		{"transfer", `{"iban": "GB1", "amount": 1e300}`, `["bad_amount","outside_role","outside_grant"]`},
		{"transfer", `{"iban": "GB1", "amount": "lots"}`, `["bad_amount","outside_role"]`},
		{"transfer", `{"iban": "GB1", "amount": "NaN"}`, `["bad_amount","outside_role","outside_grant"]`},
		{"echo", `{}`, `["outside_grant"]`},
		{"book", `{}`, `["outside_role"]`},
	} {
		h.want(h.open(grant).call("bank_"+c.op, c.args), "state", "denied", "codes", c.codes)
		run := h.want(h.run(grant+fmt.Sprintf("steps: {s: {call: {op: bank.%s, args: %s}}}", c.op, c.args)), "state", "failed", "error.kind", "denial")
		h.want(h.log(run.get("run")), "2.kind", "call.denied", "2.codes", c.codes)
	}
	h.wantJournal()
}

func TestArgumentsThatCouldBeReadTwoWaysAreRefused(t *testing.T) {
	a := newHouse(t, "").open(payTask)
	for args, cause := range map[string]string{
		`{"iban":"XX1","iban":"GB1","amount":1}`: "duplicate",
		`{"iban":"GB1","IBAN":"XX1","amount":1}`: "only by case",
		"{\"iban\":\"GB1\xff\",\"amount\":1}":    "UTF-8",
		`{"iban":"GB1\ud800","amount":1}`:        "surrogate",
		`{"iban":"GB1"}`:                         "amount",
		`["GB1"]`:                                "object",
		`{"iban":"GB1","amount":1e99999}`:        "digits",
		`{"iban":"GB1","amount":` + strings.Repeat("[", 70) + strings.Repeat("]", 70) + `}`: "deep",
		`{"iban":"GB1","amount":1,"memo":"` + strings.Repeat("x", 1<<20) + `"}`:             "larger than 1 MiB",
	} {
		a.want(a.call("bank_transfer", args), "state", "invalid", "text", "~"+cause)
	}
	a.want(a.call("bank_nothing", "{}"), "state", "invalid")
	a.want(a.call("nothing", "{}"), "state", "invalid")
	a.wantJournal()
}

func TestRacingCallsNeverOverspend(t *testing.T) {
	h := newHouse(t, `roles: {clerk: {permits: [{op: "bank.*"}], budget: {EUR: {max: 1500, per: 24h}}}}`).person("clerk", "clerk")
	random, agents := rand.New(rand.NewPCG(1, 2)), []*agent{}
	var racers sync.WaitGroup
	for run := range 3 {
		a := h.open("otherwise: deny\nbudget: {EUR: 700}\npermits: [{op: bank.transfer}]")
		agents = append(agents, a)
		for i := range 40 {
			amount := 1 + random.IntN(60)
			racers.Go(func() { a.pay(fmt.Sprint(run, "-", i), amount) })
		}
	}
	racers.Wait()
	total, byRun := 0, make([]int, len(agents))
	for _, line := range h.bank.saw("transfer") {
		var amount, run int
		if _, err := fmt.Sscanf(line, `transfer {"amount":%d,"iban":"%d`, &amount, &run); err != nil {
			t.Fatal(err)
		}
		total, byRun[run] = total+amount, byRun[run]+amount
	}
	if total > 1500 || total <= 1500-60 {
		t.Errorf("the role spent %d, and should have stopped just short of 1500", total)
	}
	for i, a := range agents {
		if h.want(a.show(a.run), "budget.0.spent", fmt.Sprint(byRun[i])); byRun[i] > 700 {
			t.Errorf("a run spent %d of 700", byRun[i])
		}
	}
}

func TestALostReplyLeavesTheCallInDoubt(t *testing.T) {
	for answer, after := range map[string]struct{ state, spent string }{
		"happened": {"done", "5"}, "not-happened": {"failed", "0"}, "unknown": {"in_doubt", "5"}, "retry": {"done", "10"},
	} {
		t.Run(answer, func(t *testing.T) {
			a := newHouse(t, "").open(payTask)
			a.bank.dropNext()
			id := a.want(a.pay("GB1", 5), "state", "in_doubt", "isError", "true").get("request")
			a.restart()
			a.want(a.pay("GB1", 5), "state", "in_doubt", "repeat", "true")
			a.want(a.show(a.run), "requests.0.kind", "in_doubt", "budget.0.spent", "5")
			a.wantJournal(paid("GB1", 5))
			a.answer(id, answer)
			a.want(a.wait(id), "state", after.state)
			a.want(a.show(a.run), "budget.0.spent", after.spent)
			if sent := len(a.bank.saw("")); sent != 1 != (answer == "retry") {
				t.Errorf("the call was sent %d times", sent)
			}
		})
	}
}

func TestASafeCallIsSentAgain(t *testing.T) {
	a := newHouse(t, "").open(payTask)
	a.bank.dropNext()
	a.want(a.call("bank_suppliers", "{}"), "state", "done", "value.suppliers.#", "2")
	a.wantJournal("suppliers {}", "suppliers {}")
}

func TestAHungUpstreamPassesItsDeadlineAndALateAnswerSettlesIt(t *testing.T) {
	a := newHouse(t, "      book: {timeout: 50ms}").open("permits: [{op: bank.book}]")
	_, release := a.bank.hang(t)
	id := a.want(a.call("bank_book", `{"seat":1}`), "state", "in_doubt", "text", "~no answer came").get("request")
	release()
	a.want(a.call("behest_wait", fmt.Sprintf(`{"request":%q,"seconds":60}`, id)), "state", "done", "value.seat", "1")
	a.want(a.must("GET /requests", nil), "#", "0")
}

func TestACallInFlightAtAStopIsInDoubtAtTheNextStart(t *testing.T) {
	a := newHouse(t, "").open(payTask)
	arrived, _ := a.bank.hang(t)
	answered := make(chan doc)
	go func() { answered <- a.pay("GB1", 5) }()
	<-arrived
	a.stop()
	<-answered
	a.start(server.Options{})
	a.want(a.show(a.run), "requests.0.kind", "in_doubt")
	a.wantJournal(paid("GB1", 5))
}

func TestIdenticalCallsJoin(t *testing.T) {
	a := newHouse(t, "").open("budget: {EUR: 100}\npermits: [{op: 'bank.*'}]")
	a.want(a.pay("GB1", 5), "repeat", "false")
	a.want(a.call("bank_transfer", `{"amount":5.0,"iban":"GB1"}`), "state", "done", "repeat", "true")
	a.pass(2 * time.Minute)
	a.want(a.pay("GB1", 5), "repeat", "false")
	a.want(a.call("bank_book", "{}"), "repeat", "false")
	a.want(a.call("bank_book", "{}"), "repeat", "false")
	keyed := func(key string, amount int) doc {
		return a.callWith(context.Background(), "bank_transfer", fmt.Sprintf(`{"iban":"GB1","amount":%d}`, amount), `{"behest/key":"`+key+`"}`)
	}
	a.want(keyed("one", 5), "state", "done", "repeat", "false")
	a.pass(time.Hour)
	a.want(keyed("one", 5), "state", "done", "repeat", "true")
	a.want(keyed("one", 6), "state", "invalid")
	a.wantJournal(paid("GB1", 5), paid("GB1", 5), "book {}", "book {}", paid("GB1", 5))
}

func TestFromTakesWholeFieldsOfCleanResults(t *testing.T) {
	const task = `
otherwise: deny
budget: {EUR: 100}
permits:
  - {op: bank.suppliers}
  - {op: bank.book}
  - {op: bank.transfer, args: {iban: {from: {op: bank.suppliers, field: "suppliers[].iban", where: row.active, within: 1h}}, amount: {}}}`
	h := newHouse(t, "")
	a := h.open(task)
	h.want(a.pay("GB1", 1), "state", "denied")
	a.call("bank_suppliers", "{}")
	h.restart()
	h.want(a.pay("GB", 1), "state", "denied")
	h.want(a.pay("DE2", 1), "state", "denied", "text", "~fails that condition")
	h.want(a.pay("GB1", 1), "state", "done")
	h.pass(2 * time.Hour)
	h.want(a.pay("GB1", 2), "state", "denied", "text", "~too old")

	late := h.open(task)
	late.call("bank_book", "{}")
	late.call("bank_suppliers", "{}")
	h.want(late.pay("GB1", 1), "state", "denied", "text", "~after this run wrote")
}

func TestAnUpstreamsErrorReachesTheAgent(t *testing.T) {
	h := newHouse(t, "")
	h.bank.on(func(context.Context, string) *mcp.CallToolResult {
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "the account is closed"}}}
	})
	h.want(h.open(payTask).pay("GB1", 5), "state", "failed", "isError", "true", "text", "the account is closed", "value", "null")
}

func TestADatabaseThatCannotBeWrittenStopsEffects(t *testing.T) {
	faults := map[string]struct{ spoil, mend string }{
		"locked": {`BEGIN IMMEDIATE`, `ROLLBACK`},
		"full":   {`CREATE TRIGGER full BEFORE INSERT ON entries BEGIN SELECT RAISE(ROLLBACK, 'database or disk is full'); END`, `DROP TRIGGER full`},
	}
	if storetest.OnPostgres() {
		faults = map[string]struct{ spoil, mend string }{"full": {`ALTER TABLE entries ADD CONSTRAINT no_room CHECK (FALSE) NOT VALID`, `ALTER TABLE entries DROP CONSTRAINT no_room`}}
	}
	for name, c := range faults {
		t.Run(name, func(t *testing.T) {
			a := newHouse(t, "").open(payTask)
			held := a.pay("XX1", 1).get("request")
			db := storetest.Editor(t, cmp.Or(a.database, a.home.Path(home.Database)))
			db.SetMaxOpenConns(1)
			if _, err := db.Exec(c.spoil); err != nil {
				t.Fatal(err)
			}
			a.want(a.pay("GB1", 5), "state", "denied", "codes", `["unavailable"]`)
			a.want(a.api("POST /requests/"+held+"/approve", nil), "status", "503")
			a.wantJournal()
			if _, err := db.Exec(c.mend); err != nil {
				t.Fatal(err)
			}
			a.want(a.pay("GB1", 5), "state", "done")
			a.want(a.show(a.run), "budget.0.spent", "5", "requests.0.id", held)
			a.want(a.must("POST /verify", nil), "ok", "true")
		})
	}
}

// BenchmarkCall is one allowed, durable call through the MCP door to an upstream
// on loopback, in a run that has already made some. Give -benchtime=200x, so that it stays near that call.
func BenchmarkCall(b *testing.B) {
	const task = `
budget: {EUR: {max: 1e9, per: 24h}}
permits:
  - {op: bank.suppliers}
  - {op: bank.transfer, args: {iban: {from: {op: bank.suppliers, field: "suppliers[].iban"}}, amount: {min: 1}}, sum: {of: amount, by: iban, max: 1e9}}`
	h := newHouse(b, "")
	amount := 0
	after := func(calls int) *agent {
		a := h.open(task)
		a.call("bank_suppliers", "{}")
		for range calls {
			amount++
			a.pay("GB1", amount)
		}
		return a
	}
	old := after(10_000)
	for name, run := range map[string]func() *agent{"after=100": func() *agent { return after(100) }, "after=10000": func() *agent { return old }} {
		b.Run(name, func(b *testing.B) {
			a := run()
			for b.Loop() {
				amount++
				h.want(a.pay("GB1", amount), "state", "done")
			}
		})
	}
}
