package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"behest/internal/server/home"
)

const payAct = `
  pay:
    input: {iban: {type: string}, amount: {type: number}}
    admit: {rules: [{unless: input.amount < 50, refuse: insufficient_authority}]}
    call: {op: bank.transfer, args: {iban: "${{ input.iban }}", amount: "${{ input.amount }}"}}
`

// hashes are random text, which now and then spells a short word.
var hashes = regexp.MustCompile(`"(hash|prev|digest)":"[A-Za-z0-9+/]{43}="`)

// paying pays each amount to a trusted account, an hour after it has read that.
func (h *house) paying(amounts string) string {
	h.Helper()
	run := h.run(`budget: {EUR: 1000}
permits: [{op: "bank.*"}]
acts:` + payAct + `steps:
  erp: {call: {op: bank.suppliers}}
  nap: {sleep: 1h, needs: erp}
  all:
    needs: nap
    each: ` + amounts + `
    max_failures: 10
    act: pay
    with: {iban: "${{ steps.erp.suppliers[0].iban }}", amount: "${{ item }}"}`).get("run")
	h.pass(61 * time.Minute)
	h.until(run, func(d doc) bool { return d.get("state") == "done" })
	return run
}

func (h *house) label(run, step, label string) {
	h.Helper()
	h.must("POST /runs/"+run+"/labels", object{"step": step, "label": label, "note": "a note on " + step})
}

func (h *house) evalOrder(text string) object {
	return object{"file": filepath.Join(h.dir, "changed.yaml"), "text": text}
}

func (h *house) evaluated(order object) doc {
	h.Helper()
	run := h.must("POST /evals", order).get("run")
	h.settled(run)
	return h.must("GET /evals/"+run, nil)
}

func (h *house) eval(text string) doc { h.Helper(); return h.evaluated(h.evalOrder(text)) }

func (h *house) replaysAlike(run string) {
	h.Helper()
	h.want(h.must("POST /replay", object{"runs": []string{run}}), "state", "same", "differences", "[]")
}

func TestLabelsAreCountedByVersionAndOutliveErasure(t *testing.T) {
	h := newHouse(t, "roles: {clerk: {permits: [{op: 'bank.*'}]}}\npolicy: [{name: unlucky, deny: 'op == \"bank.transfer\" && args.amount == 13'}]")
	run := h.paying("[10, 40, 60, 70, 13]")
	before := h.show(run).String()
	h.label(run, "all[0]", "wrong")
	for step, label := range map[string]string{"all[0]": "right", "all[1]": "wrong", "all[2]": "wrong", "all[3]": "right"} {
		h.label(run, step, label)
	}
	h.want(h.api("POST /runs/"+run+"/labels", object{"step": "erp", "label": "right"}), "status", "404")
	h.restart()
	if after := h.show(run).String(); after != before {
		t.Fatalf("labels changed the run from\n%s\nto\n%s", before, after)
	}
	h.replaysAlike(run)
	h.must("GET /effects/"+h.show(run).get("recent.1.effect")+"/why", nil)
	h.want(h.must("GET /invocations?label=none", nil), "*.step", `["all[4]"]`, "0.outcome", "denied")
	h.want(h.must("GET /envelopes?label=wrong&limit=1", nil), "input", `{"amount":60,"iban":"GB1"}`, "origins.iban", `["trusted"]`,
		"age_seconds.iban", "~366", "domains", `["finance"]`, "fault.code", "insufficient_authority", "note", "a note on all[2]")

	clerk := h.person("clerk", "clerk")
	for _, route := range []string{"GET /invocations", "GET /stats/acts"} {
		h.want(clerk.must(route, nil), "#", "0")
	}
	h.want(clerk.api("POST /runs/"+run+"/labels", object{"step": "all[0]", "label": "wrong"}), "status", "403")
	h.want(clerk.api("POST /evals", h.evalOrder(payAct)), "status", "404")
	if got := clerk.must("GET /envelopes", nil).String(); got != "" {
		t.Fatalf("a clerk is given %s", got)
	}

	eval := h.eval(payAct).get("run")
	h.want(clerk.api("GET /evals/"+eval, nil), "status", "403")
	readable := func() string {
		return hashes.ReplaceAllString(h.must("GET /envelopes", nil).String()+h.log(run).String()+h.log(eval).String(), "")
	}
	if got := readable(); !strings.Contains(got, "a note") || !strings.Contains(got, "GB1") {
		t.Fatalf("there is nothing to erase in %s", got)
	}
	h.must("POST /runs/"+run+"/erase", nil)
	h.want(h.show(eval), "erased", "true")
	if got := readable(); strings.Contains(got, "a note") || strings.Contains(got, "GB1") {
		t.Fatalf("erasure left %s", got)
	}
	h.want(h.must("GET /stats/acts?act=pay", nil), "#", "1", "0.invocations", "5", "0.admitted", "3", "0.refused", "2",
		"0.falsely_accepted", "1", "0.falsely_refused", "1", "0.failed", "0", "0.denied_by_policy", "1", "0.labelled", "4")
	h.want(h.must("POST /verify", nil), "ok", "true")
}

func TestALabelLeavesAWaitingRunWaiting(t *testing.T) {
	h := newHouse(t, "")
	run := h.run(`acts: {twice: {input: {n: {type: number}}, ensure: output.n > 5, compute: {n: "${{ input.n * 2 }}"}}}
steps:
  a: {act: twice, with: {n: 1}, attempts: 2, on_error: skip}
  ask: {person: "Go on?"}`).get("run")
	h.until(run, func(doc) bool {
		return h.must("GET /invocations?act=twice", nil).get("#") == "2" && h.show(run).get("state") == "waiting"
	})
	h.want(h.must("POST /runs/"+run+"/labels", object{"step": "a", "attempt": 1, "label": "wrong"}), "attempt", "1", "outcome", "failed")
	h.want(h.api("POST /runs/"+run+"/labels", object{"step": "ask", "label": "right"}), "status", "409")
	h.want(h.show(run), "state", "waiting")
	h.want(h.must("GET /stats/acts?act=twice", nil), "0.failed", "2", "0.falsely_accepted", "0")
	h.want(h.eval(`twice: {input: {n: {type: number}}, compute: {n: "${{ input.n * 2 }}"}}`), "better", "1", "cases.0.after.output.n", "2", "cases.0.ran", "true")
	h.replaysAlike(run)
}

func TestEvalJudgesRecordedEnvelopesAndSendsNothing(t *testing.T) {
	h := newHouse(t, "")
	run := h.paying("[10, 40, 60, 70]")
	for i, label := range []string{"right", "wrong", "wrong", "right"} {
		h.label(run, fmt.Sprintf("all[%d]", i), label)
	}
	journal := h.bank.saw("")
	h.pass(100 * time.Hour)
	for change, verdicts := range map[string]string{
		"input.amount < 50":                       "same same same same",
		"input.amount < 65 && input.amount != 40": "same better better same",
		"input.amount > 20":                       "worse same better worse",
		`'input.amount < 50 && age.iban > duration("1h") && age.iban < duration("2h")'`:             "same same same same",
		`'input.amount < 50 && mandate.purpose == "A test" && mandate.via == ""'`:                   "same same same same",
		"input.amount < 50, refuse: not_my_act}], origin: {iban: trusted}} #":                       "same same same same",
		"input.amount < 50, refuse: not_my_act}], origin: {iban: person}} #":                        "worse better same same",
		"input.amount < 50, refuse: not_my_act}]}\n    ensure: output.amount < 20\n    does: Pay #": "same better same same",
	} {
		report := h.eval(strings.Replace(payAct, "input.amount < 50", change, 1))
		h.want(report, "cases.*.verdict", `["`+strings.ReplaceAll(verdicts, " ", `","`)+`"]`, "cases.0.ran", "false")
		h.want(h.show(report.get("run")), "calls", "0", "permits", "[]")
		h.replaysAlike(report.get("run"))
	}
	h.wantJournal(journal...)
	h.want(h.must("GET /stats/acts", nil), "*.invocations", "[4]")
	h.want(h.api("POST /evals", h.evalOrder("pay: {compute: 1, inptu: {}}")), "status", "422")
}

func TestAnEvalsModelCallsPassTheGate(t *testing.T) {
	h, model := modelHouse(t, "openai", "")
	base, err := os.ReadFile(h.home.Path(home.Config))
	if err != nil {
		t.Fatal(err)
	}
	model.says(text(`{"total": 12.10}`))
	h.label(h.run(withModel+"policy: [{name: own, deny: 'op == \"llm.chat\" && args.system.contains(\"Guess\")'}]"+extract).get("run"), "read", "right")
	task := "purpose: Changed\n" + withModel + strings.Replace(extract, "    ensure:", "    admit: {judge: {model: llm, question: An invoice}}\n    ensure:", 1)

	model.says(text(`{"admit": true, "reason": "yes"}`), text(`{"total": 1210}`))
	report := h.want(h.eval(task), "worse", "1", "cases.0.after.output.total", "1210")
	h.want(model.request(1), "first.input.text.origins", `["external"]`, "first.purpose.value", "A test", "first.purpose.origins", `["person"]`)
	h.want(h.show(report.get("run")), "recent.*.op", `["llm.chat","llm.chat"]`, "permits.*.op", `["llm.chat"]`)
	h.replaysAlike(report.get("run"))

	model.says(text(`{"admit": false, "reason": "a letter"}`))
	order := h.evalOrder(task)
	order["budget"] = object{"tokens": "5000"}
	report = h.want(h.evaluated(order), "worse", "1", "cases.0.after.why", "~a letter")
	h.want(h.show(report.get("run")), "budget.1.spent", "110")

	// A model that has tools is not run.
	model.says(text(`{"admit": true, "reason": "yes"}`))
	h.want(h.eval(strings.Replace(task, "    ensure:", "    permits: [{op: bank.book}]\n    ensure:", 1)), "same", "1", "cases.0.ran", "false")

	model.says(text("unasked"))
	order["budget"] = object{"tokens": "10"}
	h.want(h.evaluated(order), "untested", "1", "cases.0.after.why", "~tokens")
	h.want(h.eval(strings.Replace(task, "An invoice", "Guess", 1)), "untested", "1", "cases.0.after.why", "~rule own")
	const private = `'op == "llm.chat" && "finance" in run.domains && "external" in run.origins'`
	h.configureAll(string(base) + "policy: [{name: private, deny: " + private + "}]")
	h.want(h.eval(task), "untested", "1", "cases.0.after.why", "~rule private")
	h.configureAll(string(base) + "policy: [{name: private, ask: " + private + "}]")
	waiting := h.want(h.eval(task), "state", "waiting").get("run")
	if len(model.asked) > 0 {
		t.Fatal("the model was asked")
	}
	h.must("POST /runs/"+report.get("cases.0.run")+"/erase", nil)
	h.want(h.show(waiting), "erased", "true")
	h.want(h.must("GET /requests", nil), "#", "0")
}
