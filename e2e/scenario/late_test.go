package scenario

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const roomToPay = "budget: {EUR: 5000}\npermits: [{op: payee.pay}, {op: payee.note, ask: true}]\n"

// notice waits for the owners' one notice.
func (h *house) notice(run string) doc {
	h.Helper()
	var found doc
	h.until(run, func(doc) bool {
		requests, _ := h.must("GET /requests", nil).v.([]any)
		for _, r := range requests {
			if found = (doc{r}); found.get("kind") == "notice" {
				return true
			}
		}
		return false
	})
	return found
}

func TestATaskCannotCutItsOwnNoticeShort(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros+", timeout: 1s", clerkRoles)
	clerk := h.person("kim", "clerk")
	late, release := slowly(t)
	paid.will(late)
	run := clerk.must("POST /runs", h.order("answer_within: 5m"+payOnce)).get("run")
	clerk.say(h.openRequest(run, "in_doubt"), "not-happened")
	release()
	h.notice(run)
	h.pass(weekend)
	h.want(h.must("GET /requests", nil), "*.kind", `["notice"]`)
}

func TestARunIsNotErasedWhileItsWriteMayStillSucceed(t *testing.T) {
	for _, retain := range []string{"", "retain: 1s"} {
		t.Run(retain, func(t *testing.T) {
			h, paid := payeeHouse(t, costsEuros+", timeout: 1s", clerkRoles)
			clerk := h.person("kim", "clerk")
			late, release := slowly(t)
			paid.will(late)
			run := clerk.must("POST /runs", h.order(retain+payOnce)).get("run")
			h.say(h.openRequest(run, "in_doubt"), "not-happened")
			h.ended(run)
			h.pass(time.Minute)
			h.want(h.show(run), "erased", "null")
			h.want(clerk.api("POST /runs/"+run+"/erase", nil), "status", "409", "error", "~may still answer")
			release()
			h.say(h.notice(run), "seen")
			h.want(h.ended(clerk.start900()), "error.code", "over_budget")
			paid.want(t, 1)
			h.pass(time.Hour)
			clerk.must("POST /runs/"+run+"/erase", nil)
		})
	}
}

func TestAStepAsksBeforeItRepeatsAWriteThatSucceededLate(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros+", timeout: 1s", "")
	late, release := slowly(t)
	paid.will(late)
	run := h.must("POST /runs", h.order(roomToPay+
		"steps: {pay: {call: {op: payee.pay, args: {amount: 900}}, attempts: {max: 2, backoff: 10m}}}")).get("run")
	h.say(h.openRequest(run, "in_doubt"), "not-happened")
	release()
	h.notice(run)
	h.pass(time.Hour)
	asked := h.until(run, func(d doc) bool { return d.get("requests.#") == "1" || d.get("state") == "done" })
	paid.want(t, 1)
	h.want(asked, "requests.0.question", "~turned out to have happened")
}

func TestAnAgentLearnsThatItsCallSucceededLate(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros+", timeout: 1s", "")
	late, release := slowly(t)
	paid.will(late)
	a := h.open(roomToPay)
	effect := h.want(a.call("payee_pay", `{"amount":900}`), "state", "in_doubt").get("effect")
	h.say(h.openRequest(a.run, "in_doubt"), "not-happened")
	h.want(a.wait(effect), "state", "failed")
	release()
	h.notice(a.run)
	h.want(a.wait(effect), "state", "done", "value.id", "7")
	h.want(a.call("payee_pay", `{"amount":900}`), "state", "done", "repeat", "true")
	paid.want(t, 1)
}

func TestAnAgentDoesNotWaitForANotice(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros+", timeout: 1s", "")
	late, release := slowly(t)
	paid.will(late)
	a := h.open(roomToPay)
	effect := a.call("payee_pay", `{"amount":900}`).get("effect")
	h.say(h.openRequest(a.run, "in_doubt"), "not-happened")
	a.wait(effect)
	release()
	h.notice(a.run)
	request := a.call("payee_note", `{"n":1}`).get("request")
	h.want(a.call("behest_wait", `{}`), "request", request)
}

func TestTwoLateSuccessesAreBothChargedWhateverSettledTheCall(t *testing.T) {
	t.Run("a person", func(t *testing.T) {
		h, paid := payeeHouse(t, costsEuros+", timeout: 1s", "")
		late, release := slowly(t)
		paid.will(late, late)
		run := h.must("POST /runs", h.order(roomToPay+"steps: {pay: {call: {op: payee.pay, args: {amount: 900}}}}")).get("run")
		h.say(h.openRequest(run, "in_doubt"), "retry")
		h.say(h.openRequest(run, "in_doubt"), "happened")
		release()
		h.want(h.notice(run), "reasons.0.message", "~happened twice")
		h.wantSpent(run, "EUR", "1800")
	})
	t.Run("a read", func(t *testing.T) {
		h, paid := payeeHouse(t, costsEuros+", timeout: 1s, on_doubt: {verify: {op: paid, test: result.found, settle: 1s}}",
			"      paid: {method: GET, path: /paid, effect: read}\n")
		var found atomic.Bool
		h.bank.mux.HandleFunc("GET /payee/paid", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"found": %v}`, found.Load())
		})
		late, release := slowly(t)
		paid.will(late, func(w http.ResponseWriter) { found.Store(true); late(w) })
		run := h.must("POST /runs", h.order(roomToPay+"steps: {pay: {call: {op: payee.pay, args: {amount: 900}}}}")).get("run")
		h.want(h.ended(run), "state", "done")
		paid.want(t, 2)
		release()
		h.want(h.notice(run), "reasons.0.message", "~happened twice")
		h.wantSpent(run, "EUR", "1800")
	})
}

func TestANoticeDoesNotKeepARunFromEndingWithItsAgent(t *testing.T) {
	h, paid := payeeHouse(t, costsEuros+", timeout: 1s", "")
	late, release := slowly(t)
	paid.will(late)
	a := h.open(roomToPay)
	h.must("POST /runs/"+a.run+"/attach", object{"command": []string{"true"}, "unconfined": true})
	effect := a.call("payee_pay", `{"amount":900}`).get("effect")
	h.say(h.openRequest(a.run, "in_doubt"), "not-happened")
	release()
	h.notice(a.run)
	h.want(a.wait(effect), "state", "done")
	h.until(a.run, func(doc) bool { return strings.Contains(h.log(a.run).String(), "call.delivered") })
	h.want(h.must("POST /runs/"+a.run+"/detach", object{"code": 0}), "state", "done")
}
