package scenario

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"behest/internal/connector/model/modeltest"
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

func TestAnOfferedActIsNotMadeAgainOnceItsPaymentIsKnownToHaveHappened(t *testing.T) {
	for _, learnt := range []string{"from a person", "from the payee"} {
		t.Run(learnt, func(t *testing.T) {
			h, paid := payeeHouse(t, costsEuros+", timeout: 1s", "")
			late, release := slowly(t)
			paid.will(late)
			a := h.open(roomToPay + "offer: [pay]\nacts: {pay: {call: {op: payee.pay, args: {amount: 900}}}}")
			call := h.want(a.call("pay", "{}"), "state", "in_doubt").get("effect")
			payment := h.say(h.openRequest(a.run, "in_doubt"), "not-happened").get("effect")
			h.until(a.run, func(d doc) bool { return d.get("children.0.state") == "failed" })
			h.want(a.wait(call), "state", "failed")
			if learnt == "from a person" {
				h.settle(payment, "happened")
			} else {
				release()
				h.notice(a.run)
			}
			again := a.call("pay", "{}")
			paid.want(t, 1)
			h.want(again, "repeat", "true", "text", "~did happen")
		})
	}
}

func TestAStepAsksOnceAnEarlierAttemptIsKnownToHaveHappened(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, "")
	paid.will(lose, lose)
	run := h.must("POST /runs", h.order(roomToPay+
		"steps: {pay: {call: {op: payee.pay, args: {amount: 900}}, attempts: {max: 3, backoff: 0s}}}")).get("run")
	first := h.say(h.openRequest(run, "in_doubt"), "not-happened").get("effect")
	second := h.openRequest(run, "in_doubt")
	h.settle(first, "happened")
	h.say(second, "not-happened")
	asked := h.until(run, func(d doc) bool { return d.get("requests.#") == "1" || d.get("state") == "done" })
	paid.want(t, 2)
	h.want(asked, "requests.0.question", "~turned out to have happened")
}

func TestAModelsRepeatOfAPaymentThatMetAnErrorJoinsIt(t *testing.T) {
	h, model := modelHouse(t, "openai", "")
	h.bank.failFirst("transfer", 1)
	pay := uses("bank_transfer", `{"iban":"GB1","amount":7}`)
	model.says(pay, pay, modeltest.Reply{Truncated: true})
	run := h.want(h.run(withModel+fmt.Sprintf(payer, ", attempts: {max: 2, backoff: 0s}")), "state", "waiting").get("run")
	h.wantJournal(paid("GB1", 7))
	h.want(model.request(2), "last.value.error", "~does not prove that nothing was done", "last.value.note", "~not made again")

	model.says(pay, modeltest.Reply{Truncated: true})
	h.say(h.openRequest(run, "question"), "retry")
	h.ended(run)
	h.wantJournal(paid("GB1", 7), paid("GB1", 7))
}

func TestAThrottledWriteThatIsDroppedSaysThatItWasSent(t *testing.T) {
	const sent = "~may have happened"
	throttled := func(w http.ResponseWriter) {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	}
	held := func(t *testing.T) (*agent, *payee, string) {
		h, paid := payeeHouse(t, costsEuros, "")
		paid.will(throttled)
		a := h.open("permits: [{name: it, op: payee.note}, {op: payee.find}]")
		return a, paid, h.want(a.call("payee_note", `{"n":1}`), "state", "waiting").get("effect")
	}
	t.Run("its permit is revoked", func(t *testing.T) {
		a, paid, effect := held(t)
		a.want(rows(a.do("revoke", only("it"))), "queued.detail", sent)
		told := a.want(a.wait(effect), "state", "denied", "text", sent)
		if strings.Contains(told.get("text"), "not done") {
			t.Errorf("the agent is told %s", told.get("text"))
		}
		paid.want(t, 1)
	})
	t.Run("its run is revoked", func(t *testing.T) {
		a, paid, _ := held(t)
		a.want(rows(a.do("revoke", nil)), "queued.detail", sent)
		a.want(a.show(a.run), "recent.0.state", "denied", "recent.0.sent_before", "true")
		paid.want(t, 1)
	})
	t.Run("its step runs out of time", func(t *testing.T) {
		h, paid := payeeHouse(t, costsEuros, "")
		paid.will(throttled)
		run := h.must("POST /runs", h.order("permits: [{op: payee.note}]\nsteps: {a: {timeout: 1m, call: {op: payee.note, args: {n: 1}}}}")).get("run")
		h.until(run, func(doc) bool { return strings.Contains(h.log(run).String(), "call.deferred") })
		h.pass(2 * time.Minute)
		h.want(h.ended(run), "error.code", "timeout", "error.message", sent)
		paid.want(t, 1)
	})
}

// Whatever is said in whatever order, the task and the role are charged for no more than was sent, the role for no less
// than the task, and a payment that is known to have happened stays charged.
func TestNoOrderOfCorrectionsReturnsAChargeTwice(t *testing.T) {
	beginnings := map[string]func(h, clerk *house, paid *payee) (run string){
		"refused": func(h, clerk *house, paid *payee) string {
			paid.will(refuse(400))
			return clerk.must("POST /runs", h.order(payTwiceAtMost)).get("run")
		},
	}
	for _, answers := range [][]string{{"not-happened"}, {"unknown"}, {"retry", "not-happened"}, {"retry", "happened"}, {"retry", "unknown"}} {
		beginnings[strings.Join(answers, " ")] = func(h, clerk *house, paid *payee) string {
			paid.will(lose, lose)
			run := clerk.must("POST /runs", h.order(payTwiceAtMost)).get("run")
			for _, answer := range answers {
				clerk.say(h.openRequest(run, "in_doubt"), answer)
			}
			return run
		}
	}
	orders := []string{"kn on kh on", "on on oh kh", "kh kn on oh", "on kn oh on", "kn kn on on"}
	for name, begin := range beginnings {
		for _, order := range orders {
			t.Run(name+": "+order, func(t *testing.T) {
				h, paid := payeeHouse(t, costsEuros, clerkRoles)
				clerk := h.person("kim", "clerk")
				run := begin(h, clerk, paid)
				effect := h.ended(run).get("recent.0.effect")
				happened := strings.HasSuffix(name, " happened")
				for said := range strings.FieldsSeq(order) {
					by := map[byte]*house{'k': clerk, 'o': h}[said[0]]
					word := map[byte]string{'h': "happened", 'n': "not-happened"}[said[1]]
					taken := by.settle(effect, word).get("run") == run
					happened = happened || taken && word == "happened"
					wantSoundCharges(h, clerk, run, paid.count(), happened)
				}
				h.restart()
				clerk.url = h.url
				wantSoundCharges(h, clerk, run, paid.count(), happened)
			})
		}
	}
}

func wantSoundCharges(h, clerk *house, run string, sends int, happened bool) {
	h.Helper()
	task, err := strconv.Atoi(h.spent(run, "EUR"))
	if err != nil {
		h.Fatal(err)
	}
	denial := clerk.run("budget: {EUR: 2000}\npermits: [{op: payee.pay}]\nsteps: {pay: {call: {op: payee.pay, args: {amount: 1001}}}}").get("error.message")
	_, used, _ := strings.Cut(denial, "the role clerk has used ")
	var role int
	if _, err := fmt.Sscan(used, &role); err != nil {
		h.Fatalf("%s: %v", denial, err)
	}
	if task < 0 || role < task || role > 400*sends || happened && task < 400 {
		h.Fatalf("after %d sends (happened: %v), the task has spent %d and the role %d", sends, happened, task, role)
	}
}

func TestAnAgentThatRepeatsAPaymentAfterItsRunHasEndedIsNotToldThatItWasNotMade(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, `policy: [{ask: 'op == "payee.pay" && args.amount == 2'}]`)
	a := h.open("budget: {EUR: 1000}\npermits: [{op: payee.pay}]")
	keyed := func() doc { return a.callWith(t.Context(), "payee_pay", `{"amount":1}`, `{"behest/key":"k"}`) }
	effect := keyed().get("effect")
	h.approve(a.call("payee_pay", `{"amount":2}`).get("request"))
	h.must("POST /runs/"+a.run+"/revoke", nil)

	h.want(keyed(), "state", "done", "effect", effect, "withheld", "true", "value", "null")
	h.want(a.call("payee_pay", `{"amount":2}`), "state", "done", "withheld", "true", "value", "null")
	h.want(a.call("payee_pay", `{"amount":1}`), "state", "denied")
	paid.want(t, 2)
}
