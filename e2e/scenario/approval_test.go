package scenario

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const payTask = `
budget: {EUR: 5000}
permits:
  - {op: bank.suppliers}
  - {name: pay, op: bank.transfer, args: {iban: {in: [GB1, DE2]}, amount: {max: 900}}}
`

func paid(iban string, amount any) string {
	return fmt.Sprintf(`transfer {"amount":%v,"iban":%q}`, amount, iban)
}

func TestAHeldCallShowsWhatAYesWouldDo(t *testing.T) {
	a := newHouse(t, "").open(payTask)
	a.want(a.pay("GB1", 10), "state", "done", "isError", "false", "value.amount", "10")
	held := a.callWith(context.Background(), "bank_transfer", `{"iban":"XX9","amount":20.50}`, `{"behest/claim":"the bank has moved"}`)
	a.want(held, "state", "waiting", "isError", "true", "codes", `["outside_grant"]`, "text", "~behest_wait", "reasons.0.line", "null")
	a.want(a.must("GET /requests", nil), "#", "1", "0.id", held.get("request"), "0.run", a.run, "0.kind", "approval", "0.op", "bank.transfer",
		"0.args", `{"amount":20.50,"iban":"XX9"}`, "0.origins.iban", `["model","external"]`, "0.claim", "the bank has moved",
		"0.reasons.0.message", `~iban is "XX9"`, "0.reasons.0.line", "~task.yaml:6", "0.allows", "~this one call")
	a.want(a.show(a.run), "state", "waiting")
	a.wantJournal(paid("GB1", 10))
}

func TestApprovalsAnsweredOutOfOrderReachTheirOwnCalls(t *testing.T) {
	a := newHouse(t, "").open(payTask)
	first, second, third := a.pay("XX1", 1).get("request"), a.pay("XX2", 2).get("request"), a.pay("XX3", 3).get("request")
	a.approve(third)
	a.must("POST /requests/"+first+"/deny", object{"note": "unknown account"})
	a.approve(second)
	a.want(a.wait(first), "state", "denied", "text", "~unknown account")
	a.want(a.wait(second), "state", "done", "value.iban", "XX2")
	a.want(a.wait(third), "state", "done", "value.iban", "XX3")
	a.wantJournal(paid("XX3", 3), paid("XX2", 2))
}

func TestAnArgumentChangedAfterApprovalAsksAnew(t *testing.T) {
	a := newHouse(t, "").open(payTask)
	id := a.pay("XX1", 100).get("request")
	a.approve(id)
	if changed := a.want(a.pay("XX1", 101), "state", "waiting"); changed.get("request") == id {
		t.Fatal("the changed call used the old request")
	}
	a.wantJournal(paid("XX1", 100))
}

func TestAnApprovedCallsResultSurvivesARestart(t *testing.T) {
	a := newHouse(t, "").open(payTask)
	id := a.pay("XX1", 5).get("request")
	a.restart()
	a.want(a.pay("XX1", 5), "state", "waiting", "request", id, "repeat", "true")
	a.approve(id)
	a.restart()
	a.pass(time.Hour)
	a.want(a.pay("XX1", 5), "state", "done", "repeat", "true", "value.amount", "5")
	a.want(a.pay("XX1", 5), "state", "waiting", "repeat", "false")
	a.wantJournal(paid("XX1", 5))
}

func TestRacingApprovalsCarryOutOneCall(t *testing.T) {
	a := newHouse(t, "").open(payTask)
	id := a.pay("XX1", 5).get("request")
	var won atomic.Int32
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			if a.api("POST /requests/"+id+"/approve", nil).get("state") == "done" {
				won.Add(1)
			}
		})
	}
	if racers.Wait(); won.Load() != 1 {
		t.Errorf("%d approvals won", won.Load())
	}
	a.wantJournal(paid("XX1", 5))
}

func TestPolicyChangedSinceTheRequestDecides(t *testing.T) {
	a := newHouse(t, "").open(payTask)
	forbidden, reasked := a.pay("XX1", 5).get("request"), a.pay("XX2", 6).get("request")
	a.configure(`policy: [{name: frozen, deny: 'args.iban == "XX1"'}, {name: second-look, ask: 'args.iban == "XX2"'}]`)
	a.want(a.approve(forbidden), "state", "denied", "reasons.0.name", "frozen")
	again := a.want(a.approve(reasked), "state", "waiting", "reasons.0.name", "second-look").get("request")
	a.wantJournal()
	a.want(a.approve(again), "state", "done")
	a.wantJournal(paid("XX2", 6))
}

func TestARequestOutlivesAClientThatGivesUp(t *testing.T) {
	a := newHouse(t, "").open(payTask + "hold: 1h\n")
	ctx, giveUp := context.WithCancel(context.Background())
	gone := make(chan doc)
	go func() { gone <- a.callWith(ctx, "bank_transfer", `{"iban":"XX1","amount":5}`, "{}") }()
	id := a.settled(a.run).get("requests.0.id")
	giveUp()
	<-gone
	go func() { gone <- a.call("behest_wait", "{}") }()
	a.approve(id)
	if result := <-gone; result.get("state") != "done" {
		a.want(a.wait(id), "state", "done") // The approval came, and was handed to the first call, before the wait began.
	}
	a.wantJournal(paid("XX1", 5))
}

func TestAHeldCallAnswersOnceItIsApproved(t *testing.T) {
	a := newHouse(t, "").open(payTask + "hold: 1h\n")
	answer := make(chan doc)
	go func() { answer <- a.pay("XX1", 5) }()
	a.approve(a.settled(a.run).get("requests.0.id"))
	a.want(<-answer, "state", "done", "value.iban", "XX1")
}

func TestEachAskRuleNeedsItsOwnApprover(t *testing.T) {
	owner := newHouse(t, `
roles:
  clerk: {permits: [{op: "bank.*"}]}
  controller: {permits: [{op: bank.transfer, args: {amount: {max: 2000}, "*": {}}}]}
  auditor: {permits: [{op: bank.transfer}]}
  intern: {permits: [{op: "files.*"}]}
policy:
  - {name: four-eyes, ask: 'op == "bank.transfer" && args.amount > 500', approvers: [controller], not_issuer: true}
  - {name: audit, ask: 'op == "bank.transfer" && args.amount > 500', approvers: [auditor]}`)
	clerk, controller, auditor, intern := owner.person("clerk", "clerk"), owner.person("controller", "controller"), owner.person("auditor", "auditor"), owner.person("intern", "intern")
	a := clerk.open(payTask)
	id := a.pay("GB1", 600).get("request")
	for _, stranger := range []*house{clerk, owner, intern, owner.as(a.runToken)} {
		owner.want(stranger.api("POST /requests/"+id+"/approve", nil), "status", "403")
	}
	owner.want(intern.must("GET /requests", nil), "#", "0")
	owner.want(controller.approve(id), "state", "waiting", "request", id)
	owner.want(controller.api("POST /requests/"+id+"/approve", nil), "status", "403", "error", "~auditor")
	owner.wantJournal()
	owner.want(auditor.approve(id), "state", "done")

	large := a.pay("GB1", 2500).get("request")
	owner.want(controller.api("POST /requests/"+large+"/approve", nil), "error", "~their own role")
	owner.wantJournal(paid("GB1", 600))
}

func TestAlwaysPinsAllButTheFreeArguments(t *testing.T) {
	owner := newHouse(t, `roles: {lead: {permits: [{op: bank.transfer, args: {amount: {max: 50}, "*": {}}}]}}`)
	a := owner.open(payTask)
	owner.person("lead", "lead").must("POST /requests/"+a.pay("XX1", 5).get("request")+"/approve", object{"always": true, "free": []string{"amount"}, "times": 2})
	a.want(a.pay("XX1", 6), "state", "done")
	a.want(a.pay("XX2", 6), "state", "waiting")
	a.want(a.pay("XX1", 51), "state", "waiting") // Past the role of the one who added the permit.
	a.want(a.pay("XX1", 7), "state", "done")
	a.want(a.pay("XX1", 8), "state", "waiting", "codes", `["spent"]`)
}

func TestAnAgentMayAskAQuestionOrForMore(t *testing.T) {
	a := newHouse(t, "").open(payTask)
	question := a.want(a.call("behest_ask", `{"question":"Which one?","choices":["paper","freight"]}`), "state", "waiting").get("request")
	a.want(a.api("POST /requests/"+question+"/answer", object{"value": "both"}), "status", "400")
	a.answer(question, "Paper")
	a.want(a.wait(question), "state", "done", "text", `~"paper"`)

	a.want(a.call("behest_ask", `{"question":"More","permits":[{"op":"bank.transfr"}]}`), "state", "invalid", "text", "~bank.transfer")
	more := a.call("behest_ask", `{"question":"More","permits":[{"op":"bank.transfer","args":{"iban":"${{ 'XX' }}","amount":{}}}],"budget":{"EUR":1000}}`).get("request")
	a.want(a.must("GET /requests", nil), "0.kind", "widening", "0.permits.0.args.iban", `"${{ 'XX' }}"`, "0.budget.EUR", "1000")
	a.approve(more)
	a.want(a.pay("XX", 1), "state", "waiting")
	a.want(a.pay("${{ 'XX' }}", 5500), "state", "done")
}

func TestAttentionIsABudget(t *testing.T) {
	a := newHouse(t, "").open(`
budget: {EUR: 100, requests: {max: 2, per: 1h}}
permits: [{op: bank.suppliers}]`)
	a.want(a.pay("XX1", 1), "state", "waiting")
	a.want(a.pay("XX2", 1), "state", "waiting")
	a.want(a.pay("XX3", 1), "state", "denied", "codes", "~attention")
	a.want(a.call("behest_ask", `{"question":"Anyone?"}`), "state", "denied")
	a.pass(61 * time.Minute)
	a.want(a.pay("XX3", 1), "state", "waiting")
}

func TestOpenRequestsAreBounded(t *testing.T) {
	a := newHouse(t, "").open("budget: {requests: unlimited}\npermits: [{op: bank.suppliers}]")
	for i := range 100 {
		a.want(a.pay("XX1", i), "state", "waiting")
	}
	a.want(a.pay("XX1", 100), "state", "denied", "text", "~too many requests")
}

func TestARequestLapsesAndDiesWithItsRun(t *testing.T) {
	a := newHouse(t, "").open(payTask + "answer_within: 1h\n")
	lapsing := a.pay("XX1", 1).get("request")
	a.ahead.Add(int64(2 * time.Hour))
	a.want(a.api("POST /requests/"+lapsing+"/approve", nil), "status", "409", "error", "~lapsed")
	a.pass(0)
	a.want(a.wait(lapsing), "state", "denied", "codes", `["lapsed"]`)
	dying := a.pay("XX2", 1).get("request")
	a.want(a.call("behest_finish", `{"output":{"paid":0}}`), "state", "done")
	a.want(a.api("POST /requests/"+dying+"/approve", nil), "status", "409")
	a.want(a.pay("GB1", 1), "state", "denied", "codes", `["ended"]`)
	a.want(a.show(a.run), "state", "done", "output.paid", "0")
	a.wantJournal()
}

func TestAnExpiredPermitAsksForRenewal(t *testing.T) {
	a := newHouse(t, "").open(payTask + "expires: 1h\nabandon: 2h\n")
	a.ahead.Add(int64(time.Hour))
	id := a.want(a.pay("GB1", 1), "state", "waiting", "codes", `["expired"]`).get("request")
	a.want(a.must("GET /requests", nil), "0.kind", "renewal")
	a.approve(id)
	a.want(a.pay("GB1", 2), "state", "done")
	a.want(a.show(a.run), "permits.*.state", `["expired","active"]`)
	a.pass(4 * time.Hour)
	a.want(a.show(a.run), "state", "revoked")
}
