package decision_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
)

type row struct {
	task, call string
	before     []event
	want       string
}

func run(t *testing.T, rows []row) {
	t.Helper()
	for i, r := range rows {
		q := question(r.task, r.call)
		for _, happen := range r.before {
			happen(q)
		}
		d := decision.Decide(q)
		if got := outcome(d); got != r.want {
			t.Errorf("row %d: %s\n%s: %s, want %s (%s)", i, r.task, r.call, got, r.want, decision.Explain(d.Reasons))
		}
		if w := d.Warrant(); (d.Verdict == decision.Allow) != (w.Op() != "" && value.Equal(w.Args(), q.Call.Args)) {
			t.Errorf("row %d: %s with a warrant for %q", i, d.Verdict, w.Op())
		}
	}
}

func pay(amount any) string { return fmt.Sprintf(`transfer {"amount": %v}`, amount) }

// permits gives a permit for bank.transfer with each of these keys.
func permits(each ...string) string {
	return "permits: [{op: bank.transfer, " + strings.Join(each, "}, {op: bank.transfer, ") + "}]"
}

const (
	anyTransfer = "permits: [{op: bank.transfer}]"
	upTo900     = "permits: [{op: bank.transfer, args: {amount: {max: 900}}}]"
	strict      = ", otherwise: deny"
	fourEyes    = ", policy: [{ask: args.amount > 500, approvers: [controller, clerk], not_issuer: true}]"
)

func TestVerdicts(t *testing.T) {
	run(t, []row{
		{upTo900, pay(900), nil, "allow"},
		{upTo900, pay(900.01), nil, "ask outside_grant"},
		{upTo900, `transfer {"amount": 5, "fee": 1}`, nil, "ask outside_grant"},
		{upTo900, "balance", nil, "ask outside_grant"},
		{upTo900 + strict, pay(901), nil, "deny outside_grant"},
		{anyTransfer, pay(2001), nil, "deny outside_role"},
		{upTo900, "close", nil, "deny outside_role outside_grant"},
		{anyTransfer, pay(5), []event{ended}, "deny ended"},
		{anyTransfer, pay(5), []event{changed}, "ask changed_tool"},

		{permits("via: pay"), pay(5), nil, "ask outside_grant"},
		{permits("via: pay"), pay(5), []event{inAct(`{"amount": 5}`)}, "allow"},
		{anyTransfer, pay(6), []event{inAct(`{"amount": 5}`)}, "deny outside_capability"},
		{anyTransfer, pay(5), []event{inAct(`{"amount": 5}`), ended}, "deny ended"},
		{permits("when: args.amount < 5"), pay(5), nil, "ask outside_grant"},
		{permits("when: args.memo == 1", ""), pay(5), nil, "deny rule_error"},
		{permits("args: {amount: {origin: [person, trusted]}}"), pay(5), nil, "ask outside_grant"},

		{permits("name: a, times: 1", "name: b"), pay(5), nil, "allow a"},
		{permits("name: a, times: 1", "name: b"), pay(5), []event{used("a")}, "allow b"},
		{permits("name: a, times: 1"), pay(5), []event{used("a")}, "ask spent"},
		{permits("name: a, times: 1") + strict, pay(5), []event{used("a")}, "deny spent"},
		{permits("starts_on: check"), pay(5), nil, "ask outside_grant"},
		{permits("starts_on: check"), pay(5), []event{checked}, "allow"},
		{permits("ends_on: check"), pay(5), []event{checked}, "deny ended"},
		{permits("ends_on: check, args: {amount: {origin: trusted}}"), pay(5), []event{checked}, "deny ended"},
		{permits("ends_on: check", "name: b"), pay(5), []event{checked}, "allow b"},
		{anyTransfer, pay(5), []event{after(24 * time.Hour)}, "ask expired"},
		{permits("idle: 1h") + strict, pay(5), []event{after(time.Hour)}, "ask suspended"},
		{permits("expires: 1h", "name: b"), pay(5), []event{after(time.Hour)}, "allow b"},

		{permits("ask: true") + strict, pay(5), nil, "ask ask_permit"},
		{permits("", "ask: true, args: {amount: {min: 100}}"), pay(5), nil, "allow"},
		{permits("", "ask: true, args: {amount: {min: 100}}"), pay(100), nil, "ask ask_permit"},
		{permits("", "ask: true, args: {amount: {min: 100}}"), `transfer {"amount": 100, "fee": 1}`, nil, "ask ask_permit"},
		{permits("", "ask: true, args: {amount: 100}"), pay(`"100"`), nil, "ask ask_permit"},
		{permits("", "name: b, ask: true, times: 1, expires: 1h"), pay(5), []event{used("b"), after(time.Hour)}, "ask ask_permit"},
		{permits("ask: true, args: {amount: 100}") + strict, pay(`"7"`), nil, "deny ask_permit outside_grant"},
		{permits("ask: true, ends_on: check"), pay(5), []event{checked}, "deny ask_permit ended"},
	})
}

func TestBudgets(t *testing.T) {
	budget := func(text string) string { return `permits: [{op: "bank.*"}], budget: {` + text + "}" }
	exchange := func(currency string) string { return `exchange {"amount": 10, "currency": "` + currency + `"}` }
	rows := []row{
		{budget("EUR: 100"), pay(40), []event{spent("EUR", 60)}, "allow bank.*"},
		{budget("EUR: 100"), pay("40.000000000000000000001"), []event{spent("EUR", 60)}, "ask over_budget"},
		{budget("EUR: 100") + strict, pay(`"101"`), nil, "deny over_budget"},
		{budget("EUR: {max: 100, per: 1h}"), pay(1), []event{spent("EUR", 100), after(time.Hour - time.Second)}, "ask over_budget"},
		{budget("EUR: {max: 100, per: 1h}"), pay(100), []event{spent("EUR", 100), after(time.Hour)}, "allow bank.*"},
		{budget(""), pay(0), nil, "ask over_budget"},
		{budget("calls: 1"), "balance", []event{spent("calls", 1)}, "ask over_budget"},
		{budget("irreversible: 0"), "balance", nil, "allow bank.*"},
		{budget("irreversible: 0, EUR: 5"), pay(5), nil, "ask over_budget"},
		{budget("EUR: 11"), exchange("EUR"), nil, "allow bank.*"},
		{budget("EUR: 10"), exchange("EUR"), nil, "ask over_budget"},
		{budget("EUR: 11"), exchange("USD"), nil, "ask over_budget"},
		{budget("EUR: 11"), exchange("calls"), nil, "deny bad_amount"},
		{anyTransfer, pay(10), []event{roleSpent(19990)}, "allow"},
		{anyTransfer, pay(11), []event{roleSpent(19990)}, "deny over_budget"},

		{upTo900, pay(901), []event{spent("requests", 24)}, "ask outside_grant"},
		{upTo900, pay(901), []event{spent("requests", 25)}, "deny outside_grant attention"},
		{upTo900, pay(901), []event{crowded}, "deny outside_grant attention"},
		{upTo900, pay(900), []event{spent("requests", 25), crowded}, "allow"},
		{permits("idle: 1m"), pay(5), []event{spent("requests", 25)}, "ask suspended"},
		{permits("idle: 1m") + fourEyes, pay(501), []event{spent("requests", 25)}, "deny suspended ask_rule attention"},
	}
	for _, amount := range []string{`-1`, `-1e-400`, `1e30`, `1e400`, `"NaN"`, `"Infinity"`, `"1e2"`, `"1,000"`, `null`, `true`, `[1]`} {
		rows = append(rows, row{budget("EUR: unlimited"), `exchange {"currency": "EUR", "amount": ` + amount + `}`, nil, "deny bad_amount"})
	}
	run(t, append(rows, row{budget("EUR: unlimited"), `exchange {"currency": "EUR"}`, nil, "deny bad_amount"}))
}

func TestSums(t *testing.T) {
	const byOrder = "name: a, sum: {of: amount, by: order, max: 100}"
	const ofOrder = "name: a, args: {amount: {}, order: {from: {op: bank.balance, field: id}}}, sum: {of: amount, by: order, max: source.order.total}"
	refund := func(order string, amount int) string {
		return fmt.Sprintf(`transfer {"order": %s, "amount": %d}`, order, amount)
	}
	sixty := summed("a", "A", 60)
	run(t, []row{
		{permits(byOrder), refund(`"A"`, 40), []event{sixty}, "allow a"},
		{permits(byOrder), refund(`"A"`, 41), []event{sixty}, "ask over_budget"},
		{permits(byOrder), refund(`"B"`, 100), []event{sixty}, "allow a"},
		{permits(byOrder), refund(`"7"`, 41), []event{summed("a", value.Number("7.0"), 60)}, "ask over_budget"},
		{permits(byOrder), pay(5), nil, "deny bad_amount"},
		{permits("sum: {of: fee, max: 100}"), `transfer {"amount": 1, "fee": -1}`, nil, "deny bad_amount"},
		{permits(byOrder, "name: b"), refund(`"A"`, 41), []event{sixty}, "allow b"},
		{permits("ends_on: check", byOrder), refund(`"A"`, 101), []event{checked}, "ask over_budget"},
		{permits(byOrder + ", idle: 1m"), refund(`"A"`, 101), nil, "ask suspended over_budget"},
		{permits(byOrder+", ask: true") + strict, refund(`"A"`, 40), []event{sixty}, "ask ask_permit"},
		{permits(byOrder+", ask: true") + strict, refund(`"A"`, 41), []event{sixty}, "deny ask_permit over_budget"},
		{permits(ofOrder), refund(`"A"`, 100), nil, "allow a"},
		{permits(ofOrder), refund(`"A"`, 101), nil, "ask over_budget"},
		{permits(ofOrder), refund(`"B"`, 1), nil, "ask outside_grant"},
	})
	for _, keys := range []string{byOrder, byOrder + ", ask: true"} {
		q := question(permits(keys), refund(`"A"`, 101))
		approvedBy("clerk")(q)
		if d := decision.Decide(q); !strings.Contains(value.Text(d.Uses), `{"link":"run","permit":"a","sum_key":"s1:A","sum":101}`) {
			t.Errorf("%s: an approved call must count towards the sum: %s", keys, value.Text(d))
		}
	}
}

func TestPolicy(t *testing.T) {
	rules := func(text string) string { return anyTransfer + ", policy: [" + text + "]" }
	run(t, []row{
		{anyTransfer + fourEyes, pay(500), nil, "allow"},
		{anyTransfer + fourEyes, pay(500.01), nil, "ask ask_rule"},
		{anyTransfer + fourEyes, pay(`"501"`), nil, "deny rule_error"},
		{rules(`{ask: outward}, {deny: cost.EUR > 4}`), pay(5), nil, "deny ask_rule deny_rule"},
		{rules(`{deny: 'op == "bank.close" && args.account == 1'}`), pay(5), nil, "allow"},
		{rules(`{ask: args.account == 1}`), pay(5), nil, "deny rule_error"},
		{rules(`{ask: args.amount}`), pay(5), nil, "deny rule_error"},
		{rules(`{ask: '"model" in origins.amount && run.role == "clerk" && connector == "bank" && effect == "irreversible" && act == ""'}`), pay(5), nil, "ask ask_rule"},
		{rules(`{deny: now.getHours() >= 17}`), pay(5), []event{after(17 * time.Hour)}, "deny deny_rule"},

		{permits("name: a, times: 1") + ", budget: {EUR: 5}", pay(5), []event{used("a"), spent("EUR", 5), roleSpent(20000), resent}, "allow"},
		{rules(`{deny: outward}`), pay(5), []event{resent}, "deny deny_rule"},
		{anyTransfer, pay(2001), []event{resent}, "deny outside_role"},
		{anyTransfer, pay(5), []event{resent, ended}, "deny ended"},
	})
}

func TestApprovalsWaiveOnlyWhatWasShown(t *testing.T) {
	clerk, controller := approvedBy("clerk"), approvedBy("controller")
	reworded := func(q *decision.Question) { _, q.Policy = taskFile(anyTransfer + ", policy: [{ask: outward}]") }
	run(t, []row{
		{upTo900, pay(901), []event{clerk}, "allow"},
		{upTo900, pay(901), []event{clerk, spent("requests", 25)}, "allow"},
		{upTo900, pay(901), []event{approvedBy("auditor")}, "deny outside_role"},
		{upTo900, pay(901), []event{approvedBy("stranger")}, "deny outside_role"},
		{upTo900 + strict, pay(901), []event{controller}, "deny outside_grant"},
		{anyTransfer, pay(2001), []event{approvedBy("owner")}, "deny outside_role"},
		{upTo900, pay(901), []event{controller, roleSpent(20000)}, "deny over_budget"},
		{upTo900, pay(901), []event{clerk, ended}, "deny ended"},
		{upTo900 + ", budget: {EUR: 1000}", pay(901), []event{clerk, spent("EUR", 100)}, "ask over_budget"},
		{permits("name: EUR, sum: {of: amount, max: 5}") + ", budget: {EUR: 10}", pay(6), []event{clerk, spent("EUR", 5)}, "ask over_budget"},
		{anyTransfer, pay(5), []event{changed, clerk}, "allow"},
		{anyTransfer, pay(5), []event{changed, clerk, changed}, "ask changed_tool"},
		{permits("idle: 1m"), pay(5), []event{clerk}, "allow"},
		{permits("idle: 1m"), pay(5), []event{controller}, "ask suspended"},

		{anyTransfer + fourEyes, pay(501), []event{controller}, "allow"},
		{anyTransfer + fourEyes, pay(501), []event{approvedBy("owner")}, "ask ask_rule"},
		{anyTransfer + fourEyes, pay(501), []event{controller, reworded}, "ask ask_rule"},
		{upTo900 + fourEyes, pay(901), []event{clerk}, "ask ask_rule"},
		{upTo900 + fourEyes, pay(901), []event{clerk, controller}, "allow"},

		{anyTransfer, pay(5), []event{addedBy("controller")}, "allow"},
		{anyTransfer, pay(5), []event{addedBy("auditor")}, "ask outside_grant"},
		{anyTransfer, pay(5), []event{addedBy("stranger")}, "ask outside_grant"},
	})
}

func TestChainIsNeitherEmptyNorTooDeep(t *testing.T) {
	q := question(anyTransfer, pay(5))
	for depth, want := range map[int]string{0: "deny rule_error", decision.MaxChain: "allow", decision.MaxChain + 1: "deny rule_error"} {
		if q.Chain = slices.Repeat([]*grant.Link{role("clerk")}, depth); outcome(decision.Decide(q)) != want {
			t.Errorf("%d links: %s", depth, outcome(decision.Decide(q)))
		}
	}
}

func TestRecordedDecisionHasReasonsAndNoWarrant(t *testing.T) {
	r := decision.Decide(question(upTo900, pay(901))).Reasons[0]
	if r.Message != "outside the grant: permit bank.transfer: amount is 901, but must be at most 900" || r.Line != "/tasks/task.yaml:1" {
		t.Errorf("%+v", r)
	}
	var stored decision.Decision
	if err := value.Decode([]byte(value.Text(decision.Decide(question(upTo900, pay(5))))), &stored); err != nil || stored.Verdict != decision.Allow || stored.Warrant().Op() != "" {
		t.Errorf("%+v, %v", stored, err)
	}
}

func TestPrepareRefusesALookalikeOfAnythingThatIsRead(t *testing.T) {
	for _, c := range []struct{ task, args string }{
		{anyTransfer, `{"amount": 1, "AMOUNT": 9}`},
		{permits("args: {iban: {optional: true}, '*': {}}"), `{"IBAN": "a"}`},
		{permits("when: '!has(args.to.bank)'"), `{"to": {"Bank": "a"}}`},
		{permits("sum: {of: amount, by: order, max: 1}"), `{"order": 1, "Order": 2}`},
		{permits("sum: {of: amount, max: args.limit}"), `{"limit": 1, "Limit": 2}`},
		{anyTransfer + ", policy: [{deny: has(args.urgent)}]", `{"Urgent": true}`},
	} {
		if _, err := decision.Prepare(question(c.task, "transfer "+c.args), "/tasks"); !strings.Contains(fmt.Sprint(err), "only by case") {
			t.Errorf("%s with %s: %v", c.task, c.args, err)
		}
	}
}
