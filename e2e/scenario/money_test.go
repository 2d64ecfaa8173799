package scenario

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

const payOnce = `
budget: {EUR: 900}
permits: [{op: payee.pay, times: 1}]
steps: {pay: {call: {op: payee.pay, args: {amount: 900}}}}`

func (h *house) start900() string {
	h.Helper()
	return h.must("POST /runs", h.order(payOnce)).get("run")
}

func TestARetryOfAWriteWithNoKeyCannotPassARole(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, clerkRoles)
	clerk := h.person("kim", "clerk")
	paid.will(lose)
	run := clerk.start900()
	doubt := h.openRequest(run, "in_doubt")
	for _, by := range []*house{clerk, clerk, h} {
		h.want(by.say(doubt, "retry"), "status", "409", "error", "~the role clerk has used 900 of 1000")
	}
	paid.want(t, 1)
	h.want(clerk.say(doubt, "happened"), "state", "done")
}

func TestARetryIsChargedAndApprovedAfresh(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, clerkRoles+`policy: [{name: second, ask: 'op == "payee.pay"', approvers: [controller]}]`)
	controller := h.person("max", "controller")
	paid.will(lose, lose)
	run := h.must("POST /runs", h.order(`
budget: {EUR: 5000}
permits: [{op: payee.pay}]
steps: {pay: {call: {op: payee.pay, args: {amount: 900}}}}`)).get("run")
	controller.approve(h.openRequest(run, "approval").get("id"))

	h.want(h.say(h.openRequest(run, "in_doubt"), "retry"), "state", "in_doubt")
	again := h.want(h.openRequest(run, "approval"), "reasons.*.code", `["ask_rule"]`, "question", "~may make it happen twice")
	paid.want(t, 1)
	// A no to the retry says nothing of the first send.
	h.want(controller.must("POST /requests/"+again.get("id")+"/deny", nil), "state", "in_doubt")
	h.say(h.openRequest(run, "in_doubt"), "retry")
	h.restart()
	controller.url = h.url
	controller.approve(h.openRequest(run, "approval").get("id"))
	paid.want(t, 2)
	h.wantSpent(run, "EUR", "1800")

	h.say(h.openRequest(run, "in_doubt"), "retry")
	paid.want(t, 2)
	h.want(controller.approve(h.openRequest(run, "approval").get("id")), "state", "done")
	h.want(h.ended(run), "state", "done", "permits.0.used", "3")
	h.wantSpent(run, "EUR", "2700")
	h.want(h.must("GET /stats", nil), "spend.EUR", "2700")
}

func TestARetryPastTheTasksLimitsShowsThem(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, "")
	paid.will(lose)
	run := h.start900()
	h.say(h.openRequest(run, "in_doubt"), "retry")
	again := h.want(h.openRequest(run, "approval"), "reasons.*.code", `["spent","over_budget"]`)
	paid.want(t, 1)
	h.want(h.approve(again.get("id")), "state", "done")
	paid.want(t, 2)
}

func TestARetryUnderALiveKeyIsTheSameCall(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros+", on_doubt: {keyed: {header: Idempotency-Key}}", "")
	paid.will(lose, lose, lose)
	run := h.start900()
	h.until(run, func(doc) bool { return paid.count() == 2 })
	h.until(run, func(d doc) bool { h.pass(100 * time.Millisecond); return d.get("requests.#") == "1" })
	h.want(h.say(h.openRequest(run, "in_doubt"), "retry"), "state", "done")
	h.wantSpent(run, "EUR", "900")
}

func TestOnlyAnOwnersWordReturnsARolesCharges(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, clerkRoles)
	clerk := h.person("kim", "clerk")
	paid.will(lose)
	first := clerk.start900()
	said := h.want(clerk.say(h.openRequest(first, "in_doubt"), "not-happened"), "state", "failed", "error", "~counts against the role clerk until an owner")
	h.wantSpent(first, "EUR", "0")
	h.want(h.ended(clerk.start900()), "error.code", "over_budget")

	settle := "POST /effects/" + said.get("effect") + "/settle"
	h.want(clerk.api(settle, object{"value": "not-happened"}), "status", "403")
	h.must(settle, object{"value": "not-happened"})
	h.want(h.api(settle, object{"value": "not-happened"}), "status", "409")
	paid.want(t, 1)

	paid.will(lose)
	h.say(h.openRequest(clerk.start900(), "in_doubt"), "not-happened")
	h.want(h.ended(clerk.start900()), "state", "done")
	h.want(h.ended(clerk.start900()), "error.code", "over_budget")
	paid.want(t, 3)
}

func TestASuccessAfterNotHappenedIsChargedAgainAndTheOwnersAreTold(t *testing.T) {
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
			release()
			h.until(run, func(d doc) bool { return d.get("recent.0.late") == "true" })
			h.wantSpent(run, "EUR", "900")
			h.want(h.ended(clerk.start900()), "error.message", "~the role clerk has used 900 of 1000")

			notice := h.want(h.must("GET /requests", nil), "#", "1", "0.kind", "notice", "0.reasons.0.message", "~"+effect+") did happen").at("0")
			h.want(clerk.must("GET /requests", nil), "#", "0")
			h.want(clerk.say(notice, "seen"), "status", "403")
			h.want(clerk.api("POST /runs/"+run+"/erase", nil), "error", "~an owner has yet to answer")
			h.want(h.api("POST /effects/"+effect+"/settle", object{"value": "not-happened"}), "status", "409")
			h.want(h.say(notice, "seen"), "state", "done")
			h.want(h.show(run), "state", "failed", "error.message", "~did happen")
			h.want(h.api("POST /runs/"+run+"/resume", nil), "status", "409", "error", "~would repeat it")
			h.want(h.must("GET /inbox", nil), "open", "0")
			paid.want(t, 1)
		})
	}
}

func TestASendIsStillHeardAfterItsRetry(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros+", timeout: 1s", "")
	late, release := slowly(t)
	paid.will(late)
	run := h.must("POST /runs", h.order(strings.NewReplacer("900}\npermits", "5000}\npermits", ", times: 1", "").Replace(payOnce))).get("run")
	h.want(h.say(h.openRequest(run, "in_doubt"), "retry"), "state", "done")
	release()
	h.until(run, func(doc) bool { return h.must("GET /requests", nil).get("#") == "1" })
	h.want(h.must("GET /requests", nil), "0.reasons.0.message", "~happened twice")
	h.wantSpent(run, "EUR", "1800")
}

func TestATaskCannotPutItsOwnWriteInDoubt(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros+", timeout: 1h", "")
	late, release := slowly(t)
	paid.will(late)
	run := h.must("POST /runs", h.order(`
budget: {EUR: 900}
permits: [{op: payee.pay}]
acts: {pay: {does: Pays, lifetime: 1m, call: {op: payee.pay, args: {amount: 900}}}}
steps: {pay: {act: pay, timeout: 2m}}`)).get("run")
	h.until(run, func(doc) bool { return paid.count() == 1 })
	h.pass(10 * time.Minute)
	h.want(h.show(run), "requests.#", "0", "recent.0.state", "in_flight")
	release()
	h.want(h.ended(run), "recent.0.state", "done")
}

func TestNoErrorCodeReturnsTheChargeOfAWrite(t *testing.T) {
	for _, status := range []int{400, 401, 403, 404, 408, 409, 422, 429, 499, 500, 503} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			h, paid := payeeHouse(t, costsEuros, "")
			paid.will(refuse(status))
			a := h.open("otherwise: deny\nbudget: {EUR: 1000}\npermits: [{op: payee.pay}]")
			a.call("payee_pay", `{"amount":900}`)
			h.pass(time.Hour)
			h.want(a.call("payee_pay", `{"amount":901}`), "codes", `["over_budget"]`)
			paid.want(t, 1)
		})
	}
}

func TestAThrottledWriteGoesAgainOnlyWhereThatIsHarmlessOrPaidFor(t *testing.T) {
	ended := func(d doc) bool { return d.get("ended_at") != "null" }
	note := "steps: {a: {call: {op: payee.note, args: {n: 1}}}}"
	t.Run("atomic", func(t *testing.T) {
		h, paid := payeeHouse(t, costsEuros+", atomic: true", "")
		paid.will(refuse(http.StatusTooManyRequests))
		run := h.start900()
		h.want(h.ringUntil(run, ended), "state", "done", "permits.0.used", "1")
		h.wantSpent(run, "EUR", "900")
	})
	t.Run("keyed", func(t *testing.T) {
		h, paid := payeeHouse(t, costsEuros+", on_doubt: {keyed: {header: Idempotency-Key}}", "")
		paid.will(refuse(http.StatusTooManyRequests))
		h.want(h.ringUntil(h.start900(), ended), "state", "done", "permits.0.used", "1")
	})
	t.Run("with a cost", func(t *testing.T) {
		h, paid := payeeHouse(t, costsEuros, "")
		paid.will(refuse(http.StatusTooManyRequests))
		h.want(h.openRequest(h.start900(), "in_doubt"), "reasons.0.message", "~atomic: true")
		paid.want(t, 1)
	})
	t.Run("with none", func(t *testing.T) {
		h, paid := payeeHouse(t, costsEuros, "")
		paid.will(refuse(http.StatusTooManyRequests), refuse(http.StatusTooManyRequests))
		run := h.must("POST /runs", h.order("permits: [{op: payee.note, times: 3}]\n"+note)).get("run")
		h.want(h.ringUntil(run, ended), "state", "done", "permits.0.used", "3")
		paid.want(t, 3)
	})
	for _, permit := range []string{"times: 1", "ask: true"} {
		t.Run(permit, func(t *testing.T) {
			h, paid := payeeHouse(t, costsEuros, "")
			paid.will(refuse(http.StatusTooManyRequests))
			run := h.must("POST /runs", h.order("permits: [{op: payee.note, "+permit+"}]\n"+note)).get("run")
			if permit == "ask: true" {
				h.approve(h.openRequest(run, "approval").get("id"))
			}
			h.openRequest(run, "in_doubt")
			h.pass(time.Hour)
			paid.want(t, 1)
		})
	}
}

func TestEachSendOfAReadThatCostsIsCharged(t *testing.T) {
	for budget, sends := range map[string]int{"30": 3, "25": 2} {
		t.Run(budget, func(t *testing.T) {
			h, paid := payeeHouse(t, costsEuros+", effect: read", "")
			paid.will(lose, lose)
			run := h.must("POST /runs", h.order("budget: {EUR: "+budget+"}\npermits: [{op: payee.pay}]\nsteps: {a: {call: {op: payee.pay, args: {amount: 10}}}}")).get("run")
			h.until(run, func(d doc) bool {
				h.pass(100 * time.Millisecond)
				return d.get("state") == "done" || d.get("requests.#") == "1"
			})
			paid.want(t, sends)
			h.wantSpent(run, "EUR", fmt.Sprint(10*sends))
		})
	}
}

func TestACallInDoubtThatWasDeclinedCanStillBeSettled(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, "")
	paid.will(lose)
	a := h.open("budget: {EUR: 900}\npermits: [{op: payee.pay}]")
	effect := h.want(a.call("payee_pay", `{"amount":900}`), "state", "in_doubt").get("effect")
	doubt := h.openRequest(a.run, "in_doubt")
	h.must("POST /requests/"+doubt.get("id")+"/deny", nil)
	h.want(h.say(doubt, "happened"), "status", "409", "error", "~behest settle "+effect)
	h.want(h.must("POST /effects/"+effect+"/settle", object{"value": "happened"}), "state", "running", "recent.0.state", "done")
	h.want(a.wait(effect), "state", "done")
}

func TestAWriteWhoseAnswerIsTooLargeIsDone(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, "")
	paid.will(func(w http.ResponseWriter) {
		// Each of these takes six bytes in JSON.
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(w, strings.Repeat("\x01", 2<<20))
	})
	run := h.want(h.ended(h.start900()), "state", "done").get("run")
	h.want(h.log(run), "*.payload.result.structuredContent.$unreadable.why", "~it is larger than 8 MiB")
}

func TestASuccessAfterItsCompensationIsToldToTheOwners(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros+", timeout: 1s, on_doubt: compensate", "")
	late, release := slowly(t)
	paid.will(late)
	run := h.must("POST /runs", h.order(`
budget: {EUR: 900}
permits: [{op: payee.pay}, {op: payee.note}]
steps: {pay: {call: {op: payee.pay, args: {amount: 900}}, compensate: {call: {op: payee.note, args: {n: 1}}}}}`)).get("run")
	h.want(h.ended(run), "error.message", "~was compensated")
	release()
	h.until(run, func(d doc) bool { return d.get("recent.0.state") == "done" })
	h.want(h.must("GET /requests", nil), "*.kind", `["notice"]`, "0.reasons.0.message", "~after the compensation")
}

func TestAnOfferedActStaysInDoubtWhileItsRetryAwaitsApproval(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros, "")
	paid.will(lose)
	a := h.open("budget: {EUR: 900}\npermits: [{op: payee.pay}]\noffer: [pay]\nacts: {pay: {call: {op: payee.pay, args: {amount: 900}}}}")
	effect := h.want(a.call("pay", "{}"), "state", "in_doubt").get("effect")
	h.say(h.openRequest(a.run, "in_doubt"), "retry")
	h.openRequest(a.run, "approval")
	h.until(a.run, func(d doc) bool { return d.get("children.0.state") == "waiting" })
	h.want(a.wait(effect), "state", "in_doubt")
}

func TestARetryThatFailsKeepsItsChargesWhileTheFirstSendIsInDoubt(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros+", atomic: true", "")
	paid.will(lose, refuse(http.StatusConflict))
	run := h.must("POST /runs", h.order(roomToPay+"steps: {pay: {call: {op: payee.pay, args: {amount: 900}}}}")).get("run")
	h.want(h.say(h.openRequest(run, "in_doubt"), "retry"), "state", "in_doubt")
	h.wantSpent(run, "EUR", "1800")
	h.say(h.openRequest(run, "in_doubt"), "not-happened")
	h.wantSpent(run, "EUR", "0")
}
