package scenario

import (
	"fmt"
	"testing"
	"time"

	"behest/internal/learn/proposal"
)

const proposing = "budget: {EUR: 1000}\npermits: [{op: bank.echo}, {name: spare, op: bank.unbook}]\n"

// approves has an agent pay each amount, with a person's yes.
func (a *agent) approves(amounts ...int) {
	a.Helper()
	for _, amount := range amounts {
		request := a.want(a.pay("GB1", amount), "state", "waiting").get("request")
		a.approve(request)
		a.want(a.wait(request), "state", "done")
	}
}

func TestWhatKeepsBeingApprovedIsProposedAndOnlyAPersonAcceptsIt(t *testing.T) {
	h := newHouse(t, "")
	t.Cleanup(h.replayAll)
	a, other := h.open(proposing), h.open(proposing)
	a.approves(10, 20)
	h.want(h.must("GET /proposals", nil), "#", "0")
	a.approves(30)
	first := h.want(h.must("GET /proposals", nil), "#", "1", "0.kind", "permit", "0.op", "bank.transfer", "0.yaml", "~GB1", "0.evidence.#", "3", "0.live_runs.#", "2").get("0.id")

	// It changes nothing by itself, and a yes is to the permit that was shown.
	a.approves(400)
	here := object{"runs": []string{a.run}}
	h.want(h.api("POST /proposals/"+first+"/accept", here), "status", "404")
	accept := "POST /proposals/" + h.must("GET /proposals", nil).get("0.id") + "/accept"
	h.want(h.as(a.runToken).api(accept, here), "status", "403")
	h.want(h.api(accept, object{"runs": []string{"run_none"}}), "error", "~no live run")
	h.want(h.must(accept, here), "state", "accepted", "applied.0", a.run)
	h.want(h.api(accept, here), "status", "404")

	h.want(a.pay("GB1", 25), "state", "done")
	h.want(a.pay("XX1", 25), "state", "waiting")
	h.want(a.pay("GB1", 500), "state", "waiting")
	h.want(other.pay("GB1", 25), "state", "waiting")
}

func TestADenialOrARuleKeepsAPermitFromBeingProposed(t *testing.T) {
	t.Run("denied", func(t *testing.T) {
		h := newHouse(t, "")
		a := h.open(proposing)
		a.approves(1, 2, 3)
		h.must("POST /requests/"+a.pay("GB1", 4).get("request")+"/deny", nil)
		h.want(h.must("GET /proposals", nil), "#", "0")
	})
	t.Run("a rule asks", func(t *testing.T) {
		h := newHouse(t, `policy: [{name: careful, ask: 'op == "bank.transfer"'}]`)
		h.open(proposing).approves(1, 2, 3)
		h.want(h.must("GET /proposals", nil), "#", "0")
	})
}

func TestADismissedProposalStaysAwayAndOthersSeeNone(t *testing.T) {
	h := newHouse(t, "roles: {clerk: {permits: [{op: bank.echo}]}}")
	h.open(proposing).approves(1, 2, 3)
	id := h.must("GET /proposals", nil).get("0.id")
	clerk := h.person("clerk", "clerk")
	h.want(clerk.must("GET /proposals", nil), "#", "0")
	h.want(clerk.api("POST /proposals/"+id+"/accept", nil), "status", "404")
	h.want(h.must("POST /proposals/"+id+"/dismiss", nil), "state", "dismissed")
	h.open(proposing).approves(4, 5, 6)
	h.restart()
	h.want(h.must("GET /proposals", nil), "#", "0")
	h.pass(proposal.Quiet + time.Hour)
	h.want(h.must("GET /proposals", nil), "#", "1", "0.evidence.#", "3")
}

func TestAnUnusedPermitIsProposedAsACut(t *testing.T) {
	h := newHouse(t, "")
	t.Cleanup(h.replayAll)
	for i := range proposal.Enough {
		h.want(h.must("GET /proposals", nil), "#", "0")
		h.want(h.run(proposing+fmt.Sprintf("steps: {a: {call: {op: bank.echo, args: {n: %d}}}}", i)), "state", "done")
	}
	a := h.open("otherwise: deny\n" + proposing)
	id := h.want(h.must("GET /proposals", nil), "*.name", `["spare"]`, "0.kind", "cut", "0.edit", "~task.yaml:").get("0.id")
	h.must("POST /proposals/"+id+"/accept", object{"runs": []string{a.run}})
	h.want(a.call("bank_unbook", "{}"), "state", "denied")
	h.want(a.call("bank_echo", "{}"), "state", "done")
	h.want(h.must("GET /proposals", nil), "#", "0")
}

func TestAPermitThatWasTooNarrowIsNotProposedAsACut(t *testing.T) {
	h := newHouse(t, "")
	for range proposal.Enough {
		a := h.open("budget: {EUR: 1000}\npermits: [{op: bank.transfer, args: {iban: GB1, amount: {max: 5}}}, {name: spare, op: bank.unbook}]")
		a.approves(10)
		h.must("POST /runs/"+a.run+"/finish", nil)
	}
	h.want(h.must("GET /proposals", nil), "*.op", `["bank.unbook","bank.transfer"]`, "*.kind", `["cut","permit"]`)
}
