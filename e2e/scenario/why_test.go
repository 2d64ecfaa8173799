package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func (h *house) why(effect string) doc { h.Helper(); return h.must("GET /effects/"+effect+"/why", nil) }

// whyLast explains the last call of an operation in a run's tree.
func (h *house) whyLast(run doc, op string) doc {
	h.Helper()
	effect := ""
	for _, line := range h.log(run.get("run")).v.([]any) {
		if (doc{line}).get("op") == op && (doc{line}).get("kind") != "call.probed" {
			effect = doc{line}.get("effect")
		}
	}
	return h.why(effect)
}

// sourceOf follows an origin of an account to its source.
func sourceOf(account doc, origin string) doc {
	for _, s := range account.at("sources").v.([]any) {
		if (doc{s}).get("entry") == account.get(origin+".entry") {
			return doc{s}
		}
	}
	return doc{}
}

const explained = withModel + `acts:
  read:
    input: {text: {type: string}}
    output: {supplier: {type: string}, total: {type: number}}
    admit: {rules: [{unless: "size(input.text) > 0", refuse: insufficient_evidence}], judge: {model: llm, question: "Is it an invoice?"}}
    model: {connector: llm, prompt: Read it.}
steps:
  file: {call: {op: bank.echo, args: {text: "paper, 12"}}}
  list: {call: {op: bank.suppliers}}
  read: {act: read, with: {text: "${{ steps.file.text }}"}}
  row: {pick: {in: "${{ steps.list.suppliers }}", where: row.name == steps.read.supplier}}
  pay: {task: pay.yaml, with: {iban: "${{ steps.row.iban }}", amount: "${{ steps.read.total }}"}}`

func TestWhyFollowsAPaymentThroughAChildRunAndAModel(t *testing.T) {
	h, model := modelHouse(t, "openai", "roles:\n  clerk:\n    permits:\n      - {op: 'llm.*'}\n      - {op: 'bank.*'}\n")
	clerk := h.person("clerk1", "clerk")
	model.says(text(`{"admit": true, "reason": "it has a total"}`), text(`{"supplier": "paper", "total": 12}`))
	run := h.want(h.ended(clerk.must("POST /runs", h.with(explained, map[string]string{"pay.yaml": payChild})).get("run")), "state", "done")
	// The account is of how things stood then.
	h.configure("roles: {clerk: {permits: [{op: 'bank.*'}]}}")
	h.restart()

	paid := h.want(h.whyLast(run, "bank.transfer"), "state", "done", "asked_by", "act", "act.runner", "call", "act.attempt", "1", "act.line", "~pay.yaml:7",
		"args.*.name", `["amount","iban"]`, "args.1.value", "GB1", "args.1.origins.*.class", `["trusted"]`, "capability.one_call", "true",
		"decisions.0.links.*.level", `["role","grant","grant","capability"]`, "decisions.0.links.0.line", "behest.yaml:16",
		"decisions.0.links.1.line", "~task.yaml:3", "decisions.0.links.2.line", "~pay.yaml:6", "decisions.0.balances.*.max", "[100,1000]",
		"workflow.*.kind", `["task","root"]`, "workflow.*.step", `["pay","pay"]`, "mandate.issuer", "clerk1", "mandate.role", "clerk",
		"mandate.purpose", "A test", "events.*.what", `["sent","outcome"]`, "truncated", "false")
	h.want(sourceOf(paid, "args.1.origins.0"), "kind", "effect", "op", "bank.suppliers")
	h.want(paid, "args.1.decided_by.*.class", "~model", "args.0.origins.0.class", "model")
	read := h.want(sourceOf(paid, "args.0.origins.0"), "kind", "model", "act.name", "read", "act.model", `{"connector":"llm","name":"test"}`,
		"act.admission.*.check", `["schema","rules","judge"]`, "act.admission.*.result", `["passed","passed","passed"]`, "act.admission.2.reason", "it has a total")
	h.want(sourceOf(doc{object{"sources": paid.at("sources").v, "in": read.at("act.input.0").v}}, "in.origins.0"), "op", "bank.echo", "args.0.value", "paper, 12")
	h.want(h.why(read.get("act.admission.2.effect")), "op", "llm.chat", "capability.one_call", "true")
}

func TestWhyExplainsARefusalAndAModelsToolCall(t *testing.T) {
	h, model := modelHouse(t, "openai", "")
	model.says(text(`{"admit": false, "reason": "it is a poem"}`))
	run := h.ended(h.must("POST /runs", h.with(explained, map[string]string{"pay.yaml": payChild})).get("run"))
	h.want(h.whyLast(run, "llm.chat"), "act.admission.2.result", "refused", "act.refusal", "~it is a poem", "act.model.name", "null")

	model.says(uses("bank_echo", `{"n":1}`), uses("bank_echo", `{"n":2}`), uses("bank_transfer", `{"iban":"XX1","amount":1}`), text("no"))
	h.want(h.whyLast(h.run(withModel+fmt.Sprintf(payer, "")), "bank.transfer"), "state", "denied", "act.name", "payer", "act.model.name", "test", "act.read.#", "2",
		"capability.permits.1.args.iban", `"GB1"`, "capability.budget.0.max", "60", "decisions.0.reasons.0.code", "outside_capability")
}

func TestWhyExplainsAnAgentsCalls(t *testing.T) {
	h := newHouse(t, "")
	a := h.open(payTask)
	held := a.pay("XX1", 5)
	account := h.want(h.why(held.get("effect")), "state", "waiting", "asked_by", "agent", "act", "null", "workflow.0.unconfined", "true",
		"decisions.0.verdict", "ask", "decisions.0.reasons.0.line", "~task.yaml:6")
	h.want(sourceOf(account, "args.0.origins.0"), "kind", "agent")
	h.approve(held.get("request"))
	a.wait(held.get("request"))
	h.want(h.why(held.get("effect")), "state", "done", "decisions.1.waived.0.code", "outside_grant", "decisions.1.approved_by.0", account.get("mandate.issuer"),
		"events.*.what", `["held","asked","answered","sent","outcome"]`)
	h.want(h.why(a.call("bank_transfer", `{"iban":5}`).get("effect")), "state", "invalid", "args", "null", "decisions", "[]", "events.0.summary", "~do not fit")
	h.want(h.why(a.call("bank_nothing", `{}`).get("effect")), "state", "invalid", "op", "")

	d := a.call("behest_delegate", `{"purpose":"Pay one","permits":[{"op":"bank.transfer"}]}`)
	child := &agent{h, d.get("value.run"), d.get("value.token")}
	h.want(h.why(child.pay("GB1", 1).get("effect")), "workflow.*.kind", `["delegation","root"]`, "workflow.0.purpose", "Pay one")
}

func TestWhyExplainsOfferedActsAndPlans(t *testing.T) {
	h := newHouse(t, "")
	a := h.open(anyCall + `offer: [refund, trusting]
acts:
  trusting: {input: {iban: {}}, admit: {origin: {iban: [trusted]}, rules: [{unless: "true", refuse: not_my_act}]}, compute: 1}
  refund:
    input: {amount: {type: number}}
    admit: {rules: [{unless: input.amount < 20, refuse: insufficient_authority}]}
    call: {op: bank.transfer, args: {iban: GB1, amount: "${{ input.amount }}"}}`)
	results := func(tool, args, want string) doc {
		return h.want(h.why(a.call(tool, args).get("effect")), "run", a.run, "asked_by", "agent", "act.admission.*.result", want)
	}
	h.want(results("refund", `{"amount":50}`, `["passed","refused"]`), "state", "denied", "act.refusal", "~insufficient_authority")
	results("refund", `{"amount":"5"}`, `["refused","undecided"]`)
	results("trusting", `{"iban":"X"}`, `["passed","refused","undecided"]`)
	outer := h.want(results("refund", `{"amount":5}`, `["passed","passed"]`), "events.*.what", `["started","call","ended"]`)
	inner := h.want(h.why(outer.get("events.1.effect")), "act.name", "refund", "workflow.0.kind", "offered_act", "workflow.0.for", outer.get("effect"))
	h.want(sourceOf(inner, "args.0.origins.0"), "kind", "agent")

	order := h.order(planned)
	order["input"] = object{"plan": parse([]byte(`{"a":{"act":"pay","with":{"iban":"${{ input.own }}","amount":6}}}`)).v}
	h.want(h.whyLast(h.ended(h.must("POST /runs", order).get("run")), "bank.transfer"), "workflow.0.kind", "plan", "workflow.0.proposer", "planner", "workflow.1.step", "do")
}

func TestWhyNamesAnswersSignalsAndKeys(t *testing.T) {
	h := newHouse(t, "")
	terms := h.order(anyCall + `input: {who: {type: string}}
steps:
  go: {signal: go}
  ask: {needs: go, person: "Which seat?", output: {seat: {type: string}}}
  book: {call: {op: bank.book, args: {a: "${{ steps.ask.seat }}", b: "${{ steps.go }}", c: "${{ input.who }}"}}}`)
	terms["name"] = "desk"
	backend := h.as(h.must("POST /keys", terms).get("token"))
	run := backend.must("POST /runs", object{"input": object{"who": "a customer"}}).get("run")
	backend.must("POST /runs/"+run+"/signal", object{"name": "go", "data": "now"})
	h.answer(h.until(run, func(d doc) bool { return d.get("requests.#") == "1" }).get("requests.0.id"), object{"seat": "12A"})
	account := h.want(h.whyLast(h.ended(run), "bank.book"), "mandate.via", "key:desk", "args.2.origins.0.class", "external")
	h.want(sourceOf(account, "args.0.origins.0"), "kind", "answer", "summary", "~Which seat?")
	h.want(sourceOf(account, "args.1.origins.0"), "kind", "signal", "summary", "~go from key:desk")
	h.want(sourceOf(account, "args.2.origins.0"), "kind", "task", "summary", "~key:desk")

	route := "GET /effects/" + account.get("effect") + "/why"
	h.want(backend.api(route, nil), "status", "403")
	h.configure("roles: {clerk: {permits: [{op: 'bank.*'}]}}")
	h.restart()
	h.want(h.person("clerk1", "clerk").api(route, nil), "status", "403")
	for _, id := range []string{run, account.get("effect") + "0", "eff_none_1", "eff_home_1", "x"} {
		h.want(h.api("GET /effects/"+id+"/why", nil), "status", "404", "error", "~there is no effect")
	}
}

func TestWhyTellsWhatCameOfADoubt(t *testing.T) {
	for onDoubt, want := range map[string][]string{
		`{keyed: {header: Idempotency-Key}}`: {"events.*.what", `["sent","doubt","resent","outcome"]`, "decisions.*.on", `["call","resend"]`},
		verify:                               {"events.*.what", `["sent","doubt","verification","outcome"]`, "events.3.summary", "~verified by eff_"},
		`ask`:                                {"state", "in_doubt", "events.*.what", `["sent","doubt","asked"]`},
		`compensate`:                         {"state", "in_doubt", "events.3.step", "a.(compensate)", "events.3.op", "shop.undo", "events.4.state", "done"},
	} {
		t.Run(onDoubt, func(t *testing.T) {
			h, s := shopHouse(t, onDoubt)
			s.loses = 1
			run := h.run(orderTask)
			account := h.want(h.whyLast(run, "shop.order"), want...)
			switch onDoubt {
			case verify:
				h.want(h.whyLast(run, "shop.find"), "asked_by", "verifier", "verifies", account.get("effect"))
			case "compensate":
				h.want(h.whyLast(run, "shop.undo"), "undoes", "a", "events.*.what", `["sent","outcome"]`)
			}
		})
	}
}

func TestWhyIsBoundedAndSaysWhenARunIsErased(t *testing.T) {
	h := newHouse(t, "")
	run := h.run(anyCall + `retain: 1d
steps: {a: {repeat: {max: 80}, call: {op: bank.echo, args: {secret: private, n: "${{ previous == null ? 0 : previous.n + 1 }}"}}}}`)
	account := h.want(h.whyLast(run, "bank.echo"), "step", "a[79]", "sources.#", "50", "truncated", "true")
	h.pass(25 * time.Hour)
	erased := h.want(h.why(account.get("effect")), "erased", "true", "op", "bank.echo", "state", "done", "sources", "[]", "events.*.what", `["sent","outcome"]`)
	if strings.Contains(erased.String(), "private") {
		t.Errorf("an erased value is in %s", erased)
	}
}
