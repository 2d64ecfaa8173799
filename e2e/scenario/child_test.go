package scenario

import (
	"fmt"
	"path/filepath"
	"testing"
)

// with is an order that comes with other files.
func (h *house) with(task string, files map[string]string) object {
	order, others := h.order(task), map[string][]byte{}
	for name, text := range files {
		others[filepath.Join(h.dir, name)] = []byte(text)
	}
	order["others"] = others
	return order
}

const payChild = `
purpose: Pay ${{ input.iban }}
input: {iban: {type: string}, amount: {type: number, default: 60}}
budget: {EUR: 1000}
otherwise: deny
permits: [{op: bank.transfer, args: {iban: {eq: "${{ input.iban }}", origin: [trusted, person]}, amount: {}}}]
steps: {pay: {call: {op: bank.transfer, args: {iban: "${{ input.iban }}", amount: "${{ input.amount }}"}}}}
output: {paid: "${{ steps.pay.amount }}"}`

func TestAChildTaskPassesEveryLinkAndKeepsOrigins(t *testing.T) {
	h := newHouse(t, "")
	run := func(grant, steps string) doc {
		return h.settled(h.must("POST /runs", h.with(grant+"steps: "+steps+"\noutput: ${{ steps.z }}", map[string]string{"sub/pay.yaml": payChild})).get("run"))
	}
	done := h.want(run(anyCall, `{z: {task: sub/pay.yaml, with: {iban: GB1}}}`), "output.paid", "60", "children.0.state", "done", "budget.0.spent", "60")
	h.want(h.show(done.get("children.0.run")), "parent", done.get("run"), "purpose", "Pay GB1")
	h.want(run("otherwise: deny\nbudget: {EUR: 100}\npermits: [{op: bank.transfer}]\n", `{z: {each: [DE2, DE3], parallel: 1, task: sub/pay.yaml, with: {iban: "${{ item }}"}}}`),
		"state", "failed", "error.code", "over_budget", "error.step", "z[1]/pay")
	h.want(run(anyCall, `{a: {call: {op: bank.echo, args: {iban: XX1}}}, z: {task: sub/pay.yaml, with: {iban: "${{ steps.a.iban }}"}}}`),
		"state", "failed", "error.message", "~comes from [external]")

	held := h.want(run("budget: {EUR: 100}\n", `{z: {task: sub/pay.yaml, with: {iban: GB2}}}`), "state", "waiting", "requests.0.purpose", "A test")
	h.restart()
	h.approve(held.get("requests.0.id"))
	h.want(h.ended(held.get("run")), "state", "done")
	h.wantJournal(paid("GB1", 60), paid("DE2", 60), `echo {"iban":"XX1"}`, paid("GB2", 60))
	h.want(h.must("GET /runs", nil), "#", "4")
}

func TestAFailedChildIsResumedAndACancelledOneCompensates(t *testing.T) {
	h := newHouse(t, "")
	issue := func(steps string) string {
		return h.must("POST /runs", h.with(anyCall+"steps: {z: {task: child.yaml}}", map[string]string{"child.yaml": "purpose: A child\n" + bookings + "steps: " + steps})).get("run")
	}
	h.bank.failFirst("echo", 1)
	run := h.want(h.ended(issue(`{a: {act: book, with: {what: a}}, b: {needs: a, call: {op: bank.echo}}}`)), "state", "failed").get("run")
	h.must("POST /runs/"+run+"/resume", nil)
	h.want(h.ended(run), "state", "done", "children.#", "1")

	run = h.settled(issue(`{a: {act: book, with: {what: b}, compensate: unbook}, b: {needs: a, signal: never}}`)).get("run")
	h.want(h.must("POST /runs/"+run+"/cancel", nil), "state", "cancelled", "children.0.state", "cancelled")
	h.wantJournal(booked("a"), "echo {}", "echo {}", booked("b"), unbooked("b"))
}

func TestCheckReadsTheFilesThatATaskRefersTo(t *testing.T) {
	h := newHouse(t, "")
	files := map[string]string{
		"acts/double.yaml": `{input: {n: {type: number}}, output: {n: {type: number}}, compute: {n: "${{ input.n * 2 }}"}}`,
		"acts/more.yaml":   `label: {input: {text: {type: string}}, compute: "is ${{ input.text }}"}`,
		"bad/x.yaml":       "does: nothing\ncomput: 1",
		"loop.yaml":        "purpose: Loop\nsteps: {a: {task: task.yaml}}",
		"task.yaml":        "purpose: Loop\nsteps: {a: {task: loop.yaml}}",
		"pay.yaml":         payChild,
	}
	const use = "use: [acts/*.yaml]\n"
	h.want(h.settled(h.must("POST /runs", h.with(use+"steps: {a: {act: double, with: {n: 2}}}\noutput: ${{ steps.a.n }}", files)).get("run")), "output", "4")
	for task, cause := range map[string]string{
		"use: bad/*.yaml\nsteps: {a: {compute: 1}}":                                                        `bad/x.yaml:2: unknown key "comput"`,
		"use: none/*.yaml\nsteps: {a: {compute: 1}}":                                                       "no file matches",
		"steps: {a: {task: loop.yaml}}":                                                                    "start each other",
		"steps: {a: {task: gone.yaml}}":                                                                    "cannot be read",
		"steps: {a: {task: pay.yaml, with: {ibna: x}}}":                                                    `did you mean "iban"`,
		"steps: {a: {task: pay.yaml, with: {iban: 5}}}":                                                    "iban cannot be 5",
		use + "steps: {a: {act: double, with: {n: two}}}":                                                  `n cannot be "two"`,
		use + "steps: {a: {act: double, with: {n: 1}}, b: {compute: '${{ steps.a.m }}'}}":                  `field "m" that is not there`,
		use + "steps: {a: {act: double, with: {n: 1}}, b: {act: label, with: {text: '${{ steps.a.n }}'}}}": "text is of type number, and label takes string",
		"steps: {a: {attempts: 2, steps: {b: {compute: 1}}}}":                                              "would repeat",
		"steps: {a: {sleep: soon}}":                                                                        "a duration, a date or a time",
		"steps: {a: {repeat: {until: 'true'}, compute: 1}}":                                                `has no "max"`,
		"permits: [{op: bank.book, args: {x: {from: {op: memory.get, field: value}}}}]":                    "confers nothing",
	} {
		h.want(h.api("POST /check", h.with(task, files)), "status", "422", "error", "~"+cause)
	}
}

const planned = `
otherwise: deny
budget: {EUR: 100}
permits: [{op: bank.suppliers}, {op: bank.echo}, {op: bank.transfer, via: [pay]}]
input: {plan: {}}
acts:
  planner: {input: {plan: {}}, call: {op: bank.echo, args: {plan: "${{ input.plan }}"}}}
  suppliers: {call: {op: bank.suppliers}}
  pay:
    input: {iban: {type: string}, amount: {type: number}}
    admit: {origin: {iban: [trusted, person]}}
    call: {op: bank.transfer, args: {iban: "${{ input.iban }}", amount: "${{ input.amount }}"}}
  unlisted: {call: {op: bank.transfer, args: {iban: XX1, amount: 1}}}
policy: [{name: small-plans, deny: 'proposer == "planner" && op == "bank.transfer" && args.amount > 50'}]
steps:
  think: {act: planner, with: {plan: "${{ input.plan }}"}}
  do: {plan: {steps: "${{ steps.think.plan }}", acts: [suppliers, pay], max_steps: 3}, with: {own: DE2}}
output: ${{ steps.do }}`

func TestAPlanHasOnlyListedActsPathsAndThePlannersLiterals(t *testing.T) {
	h := newHouse(t, "")
	run := func(plan string) doc {
		order := h.order(planned)
		order["input_text"], order["input"] = object{}, object{"plan": parse([]byte(plan)).v}
		return h.settled(h.must("POST /runs", order).get("run"))
	}
	const lookUp = `[{"name":"list","act":"suppliers"},{"name":"pay","act":"pay","with":{"iban":%q,"amount":%d}}]`
	h.want(run(fmt.Sprintf(lookUp, "${{ steps.list.suppliers[0].iban }}", 5)), "state", "done", "output.pay.iban", "GB1")
	h.want(run(`{"a":{"act":"pay","with":{"iban":"${{ input.own }}","amount":6}}}`), "state", "done")
	for plan, cause := range map[string]string{
		fmt.Sprintf(lookUp, "XX1", 5):                                   "comes from [external]",
		fmt.Sprintf(lookUp, "GB1", 5):                                   "comes from [external]",
		fmt.Sprintf(lookUp, "${{ 'XX1' }}", 5):                          "is an expression",
		fmt.Sprintf(lookUp, "X${{ input.own }}", 5):                     "is an expression",
		fmt.Sprintf(lookUp, "${{ steps.think.plan }}", 5):               `no field "think"`,
		fmt.Sprintf(lookUp, "${{ steps.list.suppliers[0].iban }}", 51):  "small-plans",
		`[{"act":"unlisted"}]`:                                          `cannot be "unlisted"`,
		`[{"call":{"op":"bank.transfer","args":{"iban":"X"}}}]`:         `unknown key "call"`,
		`[{"act":"suppliers","each":[1,2]}]`:                            `unknown key "each"`,
		`[{"act":"suppliers"},{"act":"pay"},{"act":"pay"},{"act":"x"}]`: "may have 3",
		`"pay everyone"`: "must be a map",
		`[]`:             "empty",
	} {
		h.want(run(plan), "state", "failed", "error.message", "~"+cause)
	}
	if got := fmt.Sprint(h.bank.saw("transfer")); got != fmt.Sprint([]string{paid("GB1", 5), paid("DE2", 6)}) {
		t.Errorf("the bank saw %s", got)
	}
}

func TestDelegationOnlyNarrows(t *testing.T) {
	parent := newHouse(t, "").open(payTask + "otherwise: deny")
	delegate := func(from *agent, terms string) *agent {
		d := from.want(from.call("behest_delegate", terms), "state", "done")
		return &agent{from.house, d.get("value.run"), d.get("value.token")}
	}
	child := delegate(parent, `{"purpose":"Pay one","permits":[{"op":"bank.transfer","args":{"iban":{"in":["GB1","XX1"]},"amount":{}}},{"op":"bank.book"}],"budget":{"EUR":50}}`)
	child.want(child.pay("GB1", 30), "state", "done")
	child.want(child.pay("DE2", 1), "state", "denied")
	child.want(child.pay("XX1", 1), "state", "denied")
	child.want(child.pay("GB1", 31), "codes", `["over_budget"]`)
	child.want(child.call("bank_book", "{}"), "state", "denied")
	parent.want(parent.show(parent.run), "budget.0.spent", "30")

	deepest := child
	for range 12 {
		deepest = delegate(deepest, `{"purpose":"Deeper","permits":[{"op":"bank.*"}]}`)
	}
	parent.want(deepest.call("behest_delegate", `{"purpose":"Too deep","permits":[{"op":"bank.*"}]}`), "state", "invalid")
	parent.want(deepest.pay("GB1", 2), "state", "done")
	parent.call("behest_finish", "{}")
	parent.want(deepest.pay("GB1", 3), "state", "denied")
	parent.want(parent.show(deepest.run), "state", "cancelled")
	parent.wantJournal(paid("GB1", 30), paid("GB1", 2))
}

func TestAnAgentCallsAnOfferedActThroughItsAdmission(t *testing.T) {
	a := newHouse(t, "").open(`
otherwise: deny
budget: {EUR: 100}
permits: [{op: bank.transfer, via: [refund]}, {op: bank.book, via: [reserve], ask: true}]
offer: [refund, reserve]
acts:
  refund:
    does: Refund a small amount
    input: {amount: {type: number}}
    admit: {rules: [{unless: input.amount < 20, refuse: insufficient_authority, why: too large}]}
    call: {op: bank.transfer, args: {iban: GB1, amount: "${{ input.amount }}"}}
  reserve: {call: {op: bank.book}}
  hidden: {compute: 1}`)
	a.want(a.tools(), "0.name", "refund", "0.description", "Refund a small amount", "0.inputSchema.required", `["amount"]`, "2.name", "behest_ask")
	a.want(a.call("refund", `{"amount":5}`), "state", "done", "value.amount", "5")
	a.want(a.call("refund", `{"amount":5}`), "state", "done", "repeat", "true")
	a.want(a.call("refund", `{"amount":50}`), "state", "denied", "codes", `["insufficient_authority"]`, "text", "~too large")
	a.want(a.call("refund", `{"amount":"5"}`), "codes", `["inappropriate_input"]`)
	a.want(a.pay("GB1", 5), "state", "denied")
	a.want(a.call("hidden", "{}"), "state", "invalid")

	id := a.want(a.call("reserve", "{}"), "state", "waiting").get("request")
	a.restart()
	a.want(a.call("reserve", "{}"), "request", id, "repeat", "true")
	a.approve(id)
	a.want(a.wait(id), "state", "done")
	a.wantJournal(paid("GB1", 5), "book {}")
}
