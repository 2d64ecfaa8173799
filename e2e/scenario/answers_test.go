package scenario

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

const (
	secondPerson = clerkRoles + `policy: [{name: second, ask: 'op == "payee.pay"', approvers: [controller]}]`
	weekend      = 72 * time.Hour
)

func TestMondaysYesPaysFridaysInvoiceAndTheRestIsOneRenewal(t *testing.T) {
	for _, clock := range []string{"expires: 24h", "expires: 30d\nidle: 24h"} {
		t.Run(clock, func(t *testing.T) {
			h, paid := payeeHouse(t, costsEuros, secondPerson)
			controller := h.person("max", "controller")
			run := h.must("POST /runs", h.order(clock+`
budget: {EUR: 900}
permits: [{op: payee.pay}, {op: payee.note}, {op: payee.find}]
steps:
  pay: {call: {op: payee.pay, args: {amount: 900}}}
  notes: {needs: pay, each: "${{ [1, 2, 3] }}", parallel: 3, call: {op: payee.note, args: {n: "${{ item }}"}}}
  find: {needs: notes, call: {op: payee.find}}`)).get("run")
			request := h.want(h.openRequest(run, "approval"), "since", "null").get("id")
			h.pass(weekend)
			h.want(controller.must("GET /requests", nil), "0.since", "~has run out since this call was held")
			h.want(controller.approve(request), "state", "done")

			renewal := h.want(h.openRequest(run, "renewal"), "allows", "~payee.find, payee.note, payee.pay for another term")
			h.want(h.settled(run), "requests.#", "1")
			h.want(controller.must("GET /requests", nil), "#", "0")
			paid.want(t, 1)
			h.approve(renewal.get("id"))
			h.want(h.ended(run), "state", "done")
			h.wantSpent(run, "requests", "1")
			paid.want(t, 4)
		})
	}
}

func TestALateYesWakesNoPermit(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, clerkRoles+`policy: [{ask: 'op == "payee.note" && args.n == 1'}]`)
	a := h.open("expires: 30d\npermits: [{op: payee.note, idle: 1h}]")
	request := a.call("payee_note", `{"n":1}`).get("request")
	h.pass(70 * time.Minute)
	h.want(h.approve(request), "state", "done")
	h.want(a.call("payee_note", `{"n":2}`), "codes", `["suspended"]`)
	paid.want(t, 1)
}

func TestAllButTheClocksIsJudgedWhenTheYesComes(t *testing.T) {
	for code, change := range map[string]func(h *house, a *agent){
		"suspended":    func(h *house, a *agent) { h.must("POST /runs/"+a.run+"/suspend", nil) },
		"outside_role": func(h *house, _ *agent) { h.must("PATCH /people/kim", object{"role": "reader"}) },
	} {
		t.Run(code, func(t *testing.T) {
			h, paid := payeeHouse(t, costsEuros, strings.Replace(secondPerson, "roles:", "roles:\n  reader: {permits: [{op: payee.find}]}", 1))
			controller := h.person("max", "controller")
			a := h.person("kim", "clerk").open("budget: {EUR: 900}\npermits: [{op: payee.pay}]")
			request := a.call("payee_pay", `{"amount":900}`).get("request")
			h.pass(weekend)
			change(h, a)
			h.want(controller.approve(request), "reasons.0.code", code)
			paid.want(t, 0)
		})
	}
}

func TestTheYesOfOneWhoNoLongerCountsWaitsForAnother(t *testing.T) {
	for name, change := range map[string]func(*house){
		"disabled": func(h *house) { h.must("POST /people/max/disable", nil) },
		"demoted":  func(h *house) { h.must("PATCH /people/max", object{"role": "reader"}) },
	} {
		t.Run(name, func(t *testing.T) {
			h, paid := payeeHouse(t, costsEuros, clerkRoles+`  reader: {permits: [{op: payee.find}]}
policy:
  - {name: first, ask: 'op == "payee.pay"', approvers: [controller]}
  - {name: second, ask: 'op == "payee.pay"', approvers: [auditor]}`)
			first, other, second := h.person("max", "controller"), h.person("sam", "controller"), h.person("lee", "auditor")
			request := h.openRequest(h.start900(), "approval").get("id")
			first.approve(request)
			change(h)
			h.want(second.approve(request), "state", "waiting", "request", request)
			paid.want(t, 0)
			h.want(other.approve(request), "state", "done")
			paid.want(t, 1)
		})
	}
}

func batch(items int, budget string) string {
	return fmt.Sprintf(`
budget: {requests: %s}
permits: [{op: payee.note, ask: true}]
steps:
  notes: {each: "${{ [%s0] }}", parallel: 256, max_failures: 1000, call: {op: payee.note, args: {n: "${{ index }}"}}}`, budget, strings.Repeat("0, ", items-1))
}

// approveAll says yes to each open approval.
func (h *house) approveAll(run string) {
	requests, _ := h.show(run).at("requests").v.([]any)
	for _, r := range requests {
		if request := (doc{r}); request.get("kind") == "approval" {
			h.approve(request.get("id"))
		}
	}
}

func TestStepsWaitWhileOneRequestAsksForMoreRequests(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, "")
	run := h.want(h.run(batch(30, "{max: 25, per: 24h}")), "state", "waiting", "requests.#", "26", "waits.#", "5").get("run")
	raise := h.want(h.openRequest(run, "widening"), "budget.requests", "25", "reasons.0.code", "attention")
	h.approveAll(run)
	h.restart()
	h.want(h.settled(run), "state", "waiting", "requests.#", "1")
	paid.want(t, 25)
	h.approve(raise.get("id"))
	h.until(run, func(d doc) bool { return d.get("requests.#") == "5" })
	h.approveAll(run)
	h.want(h.ended(run), "state", "done")
	paid.want(t, 30)
}

func TestStepsWaitWhileTooManyRequestsAreOpen(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, "")
	run := h.want(h.run(batch(103, "unlimited")), "state", "waiting", "requests.#", "100").get("run")
	h.until(run, func(d doc) bool { h.approveAll(run); return d.get("state") == "done" })
	paid.want(t, 103)
}

func TestAnAgentIsToldOfTheRaiseAndANoStands(t *testing.T) {
	h, _ := payeeHouse(t, costsEuros, "")
	a := h.open("budget: {requests: {max: 1, per: 24h}}\npermits: [{op: payee.note, ask: true}]")
	a.call("payee_note", `{"n":1}`)
	told := h.want(a.call("payee_note", `{"n":2}`), "state", "denied", "codes", `["ask_permit","attention"]`)
	raise := h.openRequest(a.run, "widening").get("id")
	h.want(told, "text", "~"+raise+" asks a person to raise it")
	h.want(a.call("behest_ask", `{"question":"Well?"}`), "text", "~"+raise)
	h.want(h.show(a.run), "requests.#", "2")

	h.must("POST /requests/"+raise+"/deny", nil)
	h.want(a.call("payee_note", `{"n":3}`), "state", "denied")
	h.want(h.show(a.run), "requests.#", "1")
}

func TestABudgetOfNoRequestsAsksNobody(t *testing.T) {
	h, _ := payeeHouse(t, costsEuros, "")
	h.want(h.run(batch(2, "0")), "requests.#", "0", "recent.*.state", `["denied","denied"]`)
}

func TestAlwaysIsRefusedWhereItWouldChangeNothing(t *testing.T) {
	for _, c := range []struct {
		name, task, config string
		wait               time.Duration
	}{
		{"an ask permit", "budget: {EUR: 100}\npermits: [{op: payee.pay, ask: true}]", "", 0},
		{"a rule", "budget: {EUR: 100}\npermits: [{op: payee.note}]", `policy: [{ask: 'op == "payee.pay"'}]`, 0},
		{"a budget", "budget: {EUR: 1}\npermits: [{op: payee.pay}]", "", 0},
		{"an expired grant", "budget: {EUR: 100}\npermits: [{op: payee.note}]", "", weekend},
	} {
		t.Run(c.name, func(t *testing.T) {
			h, paid := payeeHouse(t, costsEuros, c.config)
			request := "/requests/" + h.open(c.task).call("payee_pay", `{"amount":5}`).get("request")
			h.pass(c.wait)
			h.want(h.must("GET "+request, nil), "always", "null")
			h.want(h.api("POST "+request+"/approve", object{"always": true}), "status", "400", "error", "~would change nothing")
			paid.want(t, 0)
			h.want(h.must("POST "+request+"/approve", nil), "state", "done")
		})
	}
}

func TestAlwaysWorksInARenewedGrant(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, "")
	a := h.open("permits: [{op: payee.find}]")
	h.pass(weekend)
	h.must("POST /runs/"+a.run+"/renew", nil)
	request := "/requests/" + a.call("payee_note", `{"n":1}`).get("request")
	h.want(h.must("GET "+request, nil), "always", "true")
	h.must("POST "+request+"/approve", object{"always": true, "free": []string{"n"}})
	h.want(a.call("payee_note", `{"n":2}`), "state", "done")
	paid.want(t, 2)
}

func TestAnApproverIsShownEveryReasonThatAYesWouldWaive(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, clerkRoles)
	controller := h.person("max", "controller")
	a := h.open("permits: [{op: payee.note, ask: true, times: 1}, {op: payee.find, ask: true}]")
	first, second := a.call("payee_note", `{"n":1}`), a.call("payee_note", `{"n":2}`)
	controller.approve(first.get("request"))
	h.want(controller.approve(second.get("request")), "state", "waiting", "reasons.*.code", `["spent"]`)
	h.want(a.call("payee_note", `{"n":3}`), "codes", `["ask_permit","spent"]`)

	h.pass(weekend)
	expired := h.want(a.call("payee_find", `{}`), "codes", `["ask_permit","expired"]`)
	h.want(controller.approve(expired.get("request")), "state", "waiting")
	h.want(a.call("payee_note", `{"n":4}`), "codes", `["ask_permit","spent","grant_suspended"]`, "text", "~the grant has expired")
	paid.want(t, 1)
}

func TestARoleThatSharesTheIssuersNameRenewsNothing(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, clerkRoles)
	a := h.person("clerk", "clerk").open("permits: [{op: payee.note}]")
	h.pass(weekend)
	request := a.call("payee_note", `{"n":1}`).get("request")
	h.want(h.person("kim", "clerk").api("POST /requests/"+request+"/approve", nil), "status", "403")
	paid.want(t, 0)
}

func TestAYesThatDidNotCountDoesNotStopAResend(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros+", on_doubt: {keyed: {header: Idempotency-Key}}", clerkRoles+`
policy:
  - {name: first, ask: 'op == "payee.pay"', approvers: [controller]}
  - {name: second, ask: 'op == "payee.pay"', approvers: [auditor]}`)
	first, other, second := h.person("max", "controller"), h.person("sam", "controller"), h.person("lee", "auditor")
	request := h.openRequest(h.start900(), "approval").get("id")
	first.approve(request)
	h.must("POST /people/max/disable", nil)
	second.approve(request)
	paid.will(lose)
	h.want(other.approve(request), "state", "done")
	paid.want(t, 2)
}

// behindARenewal gives an agent whose offered Act waits behind the request to renew its whole run.
func behindARenewal(t *testing.T) (a *agent, paid *payee, renewal, act string) {
	h, paid := payeeHouse(t, costsEuros, clerkRoles+`policy: [{ask: 'op == "payee.pay" || op == "payee.find"', approvers: [controller]}]`)
	a = h.open(`budget: {EUR: 900}
permits: [{op: payee.pay}, {op: payee.note}, {op: payee.find}]
offer: [note]
acts: {note: {call: {op: payee.note, args: {n: 1}}}}`)
	request := a.call("payee_pay", `{"amount":900}`).get("request")
	h.pass(weekend)
	h.person("max", "controller").approve(request)
	renewal = a.call("payee_find", `{}`).get("request")
	act = h.want(a.call("note", `{}`), "state", "waiting").get("effect")
	h.until(a.run, func(d doc) bool { return d.get("waits.#") == "1" })
	return a, paid, renewal, act
}

func TestAStepBehindARenewalGoesOnOnceItsPermitIsRenewed(t *testing.T) {
	for name, renew := range map[string]func(a *agent, renewal string){
		"with the whole grant": func(a *agent, _ string) { a.must("POST /runs/"+a.run+"/renew", nil) },
		"by itself": func(a *agent, _ string) {
			a.must("POST /runs/"+a.run+"/renew", object{"permits": []string{"payee.note"}})
		},
		"by the first of two yeses": func(a *agent, renewal string) { a.approve(renewal) },
	} {
		t.Run(name, func(t *testing.T) {
			a, paid, renewal, act := behindARenewal(t)
			renew(a, renewal)
			a.until(a.run, func(doc) bool { return a.wait(act).get("state") == "done" })
			paid.want(t, 2)
		})
	}
}

func TestAStepBehindAWithdrawnRenewalAsksForItself(t *testing.T) {
	a, _, renewal, act := behindARenewal(t)
	header := http.Header{"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tasks/cancel"}, "Mcp-Name": {renewal}}
	params := fmt.Sprintf(`{"taskId":%q,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",
		"io.modelcontextprotocol/clientInfo":{"name":"test","version":"1"},
		"io.modelcontextprotocol/clientCapabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}}}`, renewal)
	a.want(a.rpc(t.Context(), header, "tasks/cancel", params), "result.resultType", "complete")
	a.until(a.run, func(doc) bool { return a.wait(act).get("request") != "null" })
}
