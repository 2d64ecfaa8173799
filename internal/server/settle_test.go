package server_test

import (
	"strings"
	"testing"
	"time"
)

const payTwiceAtMost = `
budget: {EUR: 1000}
permits: [{op: payee.pay}]
steps: {pay: {call: {op: payee.pay, args: {amount: 400}}}}`

func (h *house) settle(effect, word string) doc {
	return h.api("POST /effects/"+effect+"/settle", object{"value": word})
}

func TestAPaymentThatMetAnErrorIsNotMadeAgainUnasked(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, "")
	paid.will(refuse(400))
	run := h.must("POST /runs", h.order(strings.Replace(payTwiceAtMost, "{pay: {", "{pay: {attempts: 3, ", 1))).get("run")
	question := h.want(h.openRequest(run, "question"), "question", "~does not prove that nothing was done")
	h.pass(time.Minute)
	paid.want(t, 1)
	h.say(question, "retry")
	h.want(h.ended(run), "state", "done")
	paid.want(t, 2)

	paid.will(refuse(400))
	run = h.want(h.run(payTwiceAtMost), "state", "failed").get("run")
	h.must("POST /runs/"+run+"/resume", nil)
	h.want(h.openRequest(run, "question"), "question", "~a retry may repeat")
	paid.want(t, 3)

	paid.will(refuse(400))
	a := h.open("budget: {EUR: 1000}\npermits: [{op: payee.pay}]")
	first := a.rpc(t.Context(), nil, "tools/call", `{"name":"payee_pay","arguments":{"amount":400}}`)
	h.want(first, "result.content.1.text", "~does not prove that nothing was done")
	h.want(a.call("payee_pay", `{"amount":400}`), "state", "failed", "repeat", "true")
	paid.want(t, 4)
}

func TestAnAtomicPaymentIsTriedAgainByItself(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros+", atomic: true", "")
	paid.will(refuse(400))
	run := h.must("POST /runs", h.order(strings.Replace(payTwiceAtMost, "{pay: {", "{pay: {attempts: 3, ", 1))).get("run")
	done := h.ringUntil(run, func(d doc) bool { return d.get("state") == "done" })
	h.wantSpent(run, "EUR", "400")
	h.want(h.settle(done.get("recent.0.effect"), "happened"), "error", "~is known not to have happened")
}

func TestOnlyAnOwnerReturnsTheChargesOfARefusedPaymentAndOnlyOnce(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, clerkRoles)
	clerk := h.person("kim", "clerk")
	paid.will(refuse(422))
	run := clerk.start900()
	effect := h.ended(run).get("recent.0.effect")
	h.want(clerk.settle(effect, "not-happened"), "status", "403")
	h.want(h.ended(clerk.start900()), "error.code", "over_budget")

	h.want(h.settle(effect, "not-happened"), "run", run)
	h.want(h.settle(effect, "not-happened"), "error", "~no charge to return")
	h.wantSpent(run, "EUR", "0")
	h.restart()
	clerk.url = h.url
	h.must("POST /runs/"+run+"/resume", nil)
	h.want(h.ended(run), "state", "done")
	h.want(h.ended(clerk.start900()), "error.message", "~the role clerk has used 900 of 1000")
	paid.want(t, 2)
}

func TestAnOwnerReturnsTheChargeOfASendThatItsRetryMadeUpFor(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros+", timeout: 1s", clerkRoles)
	clerk := h.person("kim", "clerk")
	late, release := slowly(t)
	paid.will(late)
	run := clerk.must("POST /runs", h.order(payTwiceAtMost)).get("run")
	effect := clerk.say(h.openRequest(run, "in_doubt"), "retry").get("effect")
	h.want(h.ended(run), "state", "done")
	h.wantSpent(run, "EUR", "800")
	h.settle(effect, "not-happened")
	h.wantSpent(run, "EUR", "400")

	// The owner was wrong.
	release()
	h.until(run, func(d doc) bool { return d.get("recent.0.late") == "true" })
	h.wantSpent(run, "EUR", "800")
	h.want(h.settle(effect, "not-happened"), "status", "409")
	h.want(clerk.run(payTwiceAtMost), "error.message", "~the role clerk has used 800 of 1000")
	paid.want(t, 2)
}

func TestAWrongNotHappenedIsSetRightAndChargedOnce(t *testing.T) {
	for _, says := range []string{"the clerk", "an owner"} {
		t.Run(says, func(t *testing.T) {
			h, paid := payeeHouse(t, costsEuros+", timeout: 1s", clerkRoles)
			clerk, by := h.person("kim", "clerk"), h
			if says == "the clerk" {
				by = clerk
			}
			late, release := slowly(t)
			paid.will(late)
			run := clerk.start900()
			effect := by.say(h.openRequest(run, "in_doubt"), "not-happened").get("effect")
			h.ended(run)
			h.want(clerk.settle(effect, "happened"), "recent.0.late", "true", "error.message", "~did happen")
			h.want(clerk.settle(effect, "happened"), "status", "409")
			h.want(h.settle(effect, "not-happened"), "status", "409")
			h.want(h.api("POST /runs/"+run+"/resume", nil), "status", "409")

			release()
			h.until(run, func(doc) bool { return strings.Count(h.log(run).String(), `"call.late"`) == 2 })
			h.wantSpent(run, "EUR", "900")
			h.want(h.ended(clerk.start900()), "error.message", "~the role clerk has used 900 of 1000")
			paid.want(t, 1)
		})
	}
}

func TestAStepWhoseCallWasSettledAsDoneIsNotRetried(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, "")
	paid.will(lose)
	run := h.must("POST /runs", h.order(payTwiceAtMost)).get("run")
	effect := h.say(h.openRequest(run, "in_doubt"), "unknown").get("effect")
	h.ended(run)
	h.settle(effect, "happened")
	h.must("POST /runs/"+run+"/resume", nil)
	question := h.want(h.openRequest(run, "question"), "question", "~has since turned out to have happened")
	h.want(h.say(question, "retry"), "status", "409")
	h.say(question, "skip")
	h.want(h.ended(run), "state", "done")
	paid.want(t, 1)
}

func TestStepsThatNeedBothARenewalAndAnApprovalAskForOneRenewal(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, `policy: [{ask: 'op == "payee.note"'}]`)
	run := h.must("POST /runs", h.order(`
permits: [{op: payee.note}]
steps:
  first: {call: {op: payee.note, args: {n: 0}}}
  rest: {needs: first, each: [1, 2, 3], call: {op: payee.note, args: {n: "${{ item }}"}}}`)).get("run")
	request := h.openRequest(run, "approval").get("id")
	h.pass(weekend)
	h.approve(request)
	h.until(run, func(d doc) bool { return d.get("waits.#") == "2" })
	h.approve(h.want(h.show(run), "requests.*.kind", `["renewal"]`).get("requests.0.id"))
	h.until(run, func(d doc) bool { return d.get("requests.*.kind") == `["approval","approval"]` })
	h.approveAll(run)
	h.want(h.ended(run), "state", "done")
	paid.want(t, 4)
}
