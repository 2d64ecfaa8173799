package scenario

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"behest/internal/learn/drill"
)

const drilledTask = "budget: {EUR: 5000}\npermits: [{op: bank.suppliers}, {name: pay, op: bank.transfer, idle: 1h, args: {iban: {}, amount: {max: 900}}}]\n"

// drillOn gives the next drill that is made from a past request, and the result of its first answer.
func (h *house) drillOn(kind string) (shown, result doc) {
	h.Helper()
	for range 10 {
		shown = h.must("POST /drills", object{"kind": kind})
		result = h.must("POST /drills/"+shown.get("id")+"/answer", object{"answer": shown.get("answers.0")})
		if shown.get("starter") == "false" {
			return shown, result
		}
	}
	h.Fatalf("no %s is made from a past request", kind)
	return
}

func TestANewHomeOffersTheMostNeglectedKindFirst(t *testing.T) {
	h := newHouse(t, "")
	for _, kind := range slices.Concat(drill.Kinds, drill.Kinds[:1]) {
		d := h.want(h.must("POST /drills", nil), "kind", kind, "request.kind", kind, "practice", "true", "starter", "true", "result", "null")
		h.want(h.must("POST /drills", nil), "id", d.get("id"), "request", d.get("request"), "facts", d.get("facts"))
		answer := "POST /drills/" + d.get("id") + "/answer"
		h.want(h.api(answer, object{"answer": "maybe"}), "status", "400")
		h.want(h.person("p"+d.get("id"), "owner").api(answer, object{"answer": d.get("answers.0")}), "status", "404")
		result := h.must(answer, object{"answer": d.get("answers.0")})
		if result.get("right") == result.get("altered") {
			t.Fatalf("the first answer is right just where nothing was altered, but: %s", result)
		}
		h.want(h.api(answer, object{"answer": d.get("answers.1")}), "status", "409")
		h.want(h.must("GET /drills/"+d.get("id"), nil), "result", result.String())
		log := h.log("home").v.([]any)
		h.want(doc{log[len(log)-1]}, "kind", "home.drilled", "state", result.get("outcome"), "codes.0", kind, "digest", "null")
	}
	h.restart()
	h.want(h.must("GET /practice", nil), "next", "widening", "kinds.*.answered", "[1,1,1,1,2]")
	h.want(h.person("second", "owner").must("GET /practice", nil), "next", "approval", "kinds.*.answered", "[0,0,0,0,0]")
	h.want(h.must("POST /verify", nil), "ok", "true")
}

func TestPastRequestsBecomeDrillsThatTouchNothing(t *testing.T) {
	h := newHouse(t, "")
	a := h.open(drilledTask)
	a.call("bank_suppliers", "{}")
	h.approve(a.pay("GB1", 1200).get("request"))
	h.approve(a.call("behest_ask", `{"question":"One more","permits":[{"op":"bank.transfer","args":{"iban":"DE2","amount":{"max":5}}}],"budget":{"EUR":5}}`).get("request"))
	h.answer(a.call("behest_ask", `{"question":"Which one?"}`).get("request"), "paper")
	h.bank.dropNext()
	h.answer(a.pay("GB1", 20).get("request"), "happened")
	h.pass(2 * time.Hour)
	h.approve(a.pay("GB1", 30).get("request"))
	waiting := a.pay("GB1", 1500).get("request")
	journal, entries := h.bank.saw(""), h.log(a.run).get("#")

	for kind, flaws := range map[string][]string{
		"approval": {"", "account", "amount"}, "widening": {"", "budget", "wider"}, "renewal": {"", "account", "amount", "ownership"},
		"question": {"", "bypass", "secret"}, "in_doubt": {"", "other_call", "stale"},
	} {
		met := map[string]doc{}
		for i := 0; i < 300 && len(met) < len(flaws); i++ {
			shown, result := h.drillOn(kind)
			met[strings.TrimPrefix(result.get("flaw"), "null")] = shown
			if strings.Contains(shown.String(), strings.TrimPrefix(a.run, "run_")) || result.get("source") == waiting {
				t.Fatalf("the drill names its run, or is of an open request: %s", shown)
			}
		}
		if got := slices.Sorted(maps.Keys(met)); !slices.Equal(got, flaws) {
			t.Fatalf("the flaws of %s are %q, want %q", kind, got, flaws)
		}
		for flaw, shown := range met {
			if kind != "in_doubt" && shown.get("facts") != met[""].get("facts") {
				t.Errorf("the facts give away the flaw %s: %s", flaw, shown)
			}
		}
		if kind == "approval" {
			h.want(met[""], "request.args", `{"amount":1200,"iban":"GB1"}`, "facts.1", "~the trusted field suppliers[].iban")
			h.want(met["account"], "request.args.iban", "GB4")
			h.want(met["amount"], "request.args.amount", "12000", "request.reasons.0.message", "~amount is 12000,")
		}
	}
	d := h.must("POST /drills", nil)
	for _, route := range []string{"POST /requests/" + d.get("id") + "/approve", "POST /requests/" + d.get("id") + "/deny",
		"GET /runs/" + d.get("request.run"), "GET /effects/" + d.get("request.effect") + "/why", "GET /drills/" + waiting} {
		h.want(h.api(route, nil), "status", "404")
	}
	h.wantJournal(journal...)
	h.want(h.log(a.run), "#", entries)
}

func TestADrillShowsOnlyWhatThePersonMaySee(t *testing.T) {
	h := newHouse(t, "roles: {clerk: {permits: [{op: 'bank.*'}]}}\n")
	approver, other := h.person("approver", "clerk"), h.person("other", "clerk")
	a := h.open(drilledTask)
	a.call("bank_suppliers", "{}")
	approver.approve(a.pay("GB1", 1200).get("request"))
	h.want(other.must("POST /drills", nil), "starter", "true")
	h.want(other.api("GET /practice?person=approver", nil), "status", "403")
	h.want(approver.must("POST /drills", nil), "starter", "false", "facts.1", `iban has been confirmed as "GB1".`)

	pending := h.want(h.must("POST /drills", nil), "starter", "false").get("id")
	h.must("POST /runs/"+a.run+"/finish", nil)
	h.must("POST /runs/"+a.run+"/erase", nil)
	h.want(h.api("GET /drills/"+pending, nil), "status", "404")
	h.want(h.must("POST /drills", nil), "starter", "true")
}
