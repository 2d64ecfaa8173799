package scenario

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func (h *house) resume(run string) doc { return h.api("POST /runs/"+run+"/resume", nil) }

func TestARunIsNotResumedOnceAStepInsideAFinishedOneIsUndone(t *testing.T) {
	h := newHouse(t, "")
	const book = `act: book, with: {what: a}, compensate: unbook`
	for _, first := range []string{`steps: {a: {` + book + `}}`, `each: [1], ` + book, `repeat: {max: 1}, ` + book} {
		run := h.want(h.run(bookings+`steps: {first: {`+first+`}, last: {needs: first, `+fails+`}}`), "state", "failed")
		h.want(h.resume(run.get("run")), "error", "~has been compensated")
	}
	h.bank.failFirst("transfer", 1)
	run := h.run(bookings + `
steps:
  first: {on_error: skip, steps: {a: {` + book + `}, b: {needs: a, ` + fails + `}}}
  last: {if: errors.first != null, call: {op: bank.transfer, args: {iban: GB1, amount: 1}}}`).get("run")
	h.resume(run)
	h.say(h.openRequest(run, "question"), "retry")
	h.want(h.ended(run), "state", "done")
}

func TestAResumeKeepsTheDoubtOfAHandler(t *testing.T) {
	for name, step := range map[string]string{"call": fails, "group": `steps: {b: {` + fails + `}}`} {
		t.Run(name, func(t *testing.T) {
			h, s := shopHouse(t, "indeterminate")
			s.loses = 1
			run := h.want(h.run(`
permits: [{op: bank.echo}, {op: shop.order}]
acts: {order: {call: {op: shop.order, args: {ref: r1}}}}
steps: {a: {on_error: order, `+step+`}}`), "state", "failed", "error.kind", "doubt").get("run")
			h.resume(run)
			asked := h.want(h.settled(run), "requests.0.step", "a.on_error", "requests.0.question", "~If that write did happen")
			h.answer(asked.get("requests.0.id"), "skip")
			h.want(h.ended(run), "state", "done")
			h.wantJournal(failed)
		})
	}
}

func TestAChildThatIsCancelledWithAWriteInFlightHasNotFailed(t *testing.T) {
	h := newHouse(t, "")
	arrived, release := h.bank.hang(t)
	run := h.must("POST /runs", h.with(bookings+"steps: {z: {task: child.yaml, on_error: {act: book, with: {what: instead}}}}",
		map[string]string{"child.yaml": "purpose: A child\n" + bookings + "steps: {a: {act: book, with: {what: a}}}"})).get("run")
	<-arrived
	h.must("POST /runs/"+h.show(run).get("children.0.run")+"/cancel", nil)
	h.until(run, func(d doc) bool { return d.get("state") == "failed" || d.get("calls") == "1" })
	release()
	h.want(h.ended(run), "state", "failed", "error.kind", "doubt")
	h.wantJournal(booked("a"))
}

func TestAnOfferedActThatIsCancelledWithAWriteInFlightIsInDoubt(t *testing.T) {
	a := newHouse(t, "").open(bookings + "offer: [book]")
	arrived, _ := a.bank.hang(t)
	replied := make(chan doc)
	go func() { replied <- a.call("book", `{"what":"a"}`) }()
	<-arrived
	a.must("POST /runs/"+a.show(a.run).get("children.0.run")+"/cancel", nil)
	a.want(<-replied, "state", "in_doubt")
	a.want(a.call("book", `{"what":"a"}`), "state", "in_doubt", "repeat", "true")
	a.wantJournal(booked("a"))
}

func TestAnOfferedActThatWroteAndThenFailedIsNotRepeatedAtOnce(t *testing.T) {
	a := newHouse(t, "").open(anyCall + `
offer: [pay]
acts: {pay: {call: {op: bank.transfer, args: {iban: GB1, amount: 5}}, ensure: has(output.id)}}`)
	a.want(a.call("pay", "{}"), "state", "failed")
	a.want(a.call("pay", "{}"), "state", "failed", "repeat", "true")
	a.wantJournal(paid("GB1", 5))
}

func TestAModelIsNotToldThatACallInDoubtWasMade(t *testing.T) {
	h, model := modelHouse(t, "openai", "")
	pay := uses("bank_transfer", `{"iban":"GB1","amount":7}`)
	model.says(pay, pay, text("paid"))
	h.bank.dropNext()
	run := h.want(h.run(withModel+`steps: {a: {model: {connector: llm, prompt: Pay.}, permits: [{op: bank.transfer}]}}`), "requests.0.kind", "in_doubt")
	id := run.get("run")
	h.answer(run.get("requests.0.id"), "unknown")
	h.want(h.ended(id), "error.kind", "doubt")
	h.resume(id)
	h.answer(h.want(h.settled(id), "requests.0.question", "~a retry may repeat").get("requests.0.id"), "retry")
	h.want(h.ended(id), "state", "done")
	h.wantJournal(paid("GB1", 7), paid("GB1", 7))
}

func TestAValueIsTheSameAfterARestart(t *testing.T) {
	for name, first := range map[string]string{"age": `{act: age, with: {x: 1}}`, "null": `{compute: null}`} {
		t.Run(name, func(t *testing.T) {
			h := newHouse(t, "")
			task := `
acts: {age: {input: {x: {}}, compute: "${{ age.x }}"}}
steps: {go: {signal: go}, a: ` + first + `, b: {needs: go, repeat: {max: 1}, steps: {c: ` + first + `}}}
output: "${{ [steps.a, steps.b.c].map(v, [type(v) == string, type(v) == int, v == null]) }}"`
			run := h.run(task).get("run")
			h.must("POST /runs/"+run+"/signal", object{"name": "go"})
			kept := h.want(h.ended(run), "state", "done").get("output")
			run = h.run(task).get("run")
			h.restart()
			h.must("POST /runs/"+run+"/signal", object{"name": "go"})
			h.want(h.ended(run), "output", kept)
			h.want(h.api("POST /check", h.order(strings.Replace(task, "age.x", "age", 1))), "error", "~the whole of age")
		})
	}
}

func TestALongBackoffDoesNotWrapAround(t *testing.T) {
	h := newHouse(t, "")
	run := h.run(anyCall + "expires: 5000d\nsteps: {a: {attempts: {max: 12, backoff: 365d}, " + fails + "}}").get("run")
	for calls := 1; calls < 12; calls++ {
		h.want(h.until(run, func(d doc) bool { return d.get("state") != "running" && d.get("calls") != fmt.Sprint(calls-1) }), "calls", fmt.Sprint(calls))
		h.pass(365 * 24 * time.Hour)
	}
}

func TestAPlannersKeysAreNotPassedOffAsAPersons(t *testing.T) {
	h := newHouse(t, "")
	run := func(payees string) doc {
		order := h.order(anyCall + `
input: {plan: {}}
acts:
  pay:
    input: {payees: {type: object, properties: {GB1: {}}}}
    admit: {origin: {payees: [person]}}
    call: {op: bank.book, args: "${{ input.payees }}"}
steps:
  think: {call: {op: bank.echo, args: {plan: "${{ input.plan }}"}}}
  do: {plan: {steps: "${{ steps.think.plan }}", acts: [pay]}, with: {amount: 5}}`)
		order["input"] = object{"plan": parse([]byte(`[{"act":"pay","with":{"payees":` + payees + `}}]`)).v}
		return h.settled(h.must("POST /runs", order).get("run"))
	}
	h.want(run(`{"XX1":"${{ input.amount }}"}`), "state", "failed", "error.message", "~XX1")
	h.want(run(`{"GB1":"${{ input.amount }}"}`), "state", "done")
}

func TestAReadThatWasLostKeepsItsChargeThoughItsResendFails(t *testing.T) {
	h, sends := emptyHouse(t), &atomic.Int32{}
	h.bank.mux.HandleFunc("POST /quote", func(w http.ResponseWriter, _ *http.Request) {
		if sends.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusUnprocessableEntity)
	})
	h.configure("  shop: {http: {url: $BANK}, operations: {quote: {method: POST, path: /quote, effect: read, cost: {amount: 5, unit: EUR}}}}")
	h.restart()
	h.want(h.run("budget: {EUR: 10}\npermits: [{op: shop.quote}]\nsteps: {a: {call: {op: shop.quote}}}"), "state", "failed", "budget.0.spent", "5")
}

// At one of these lengths of chain, the commit and the compensation fall due at the same moment.
func TestACommitLeavesNoCompensationHalfBegun(t *testing.T) {
	h := newHouse(t, "")
	for length := range 8 {
		chain := ""
		for i := range length {
			chain += fmt.Sprintf("c%d: {needs: c%d, compute: 1}, ", i+1, i)
		}
		for _, first := range []string{"compute: 1", "if: 'false', compute: 1, on_error: skip"} {
			run := h.run(fmt.Sprintf(`
acts: {undo: {compute: 1}}
steps: {c0: {%s}, %slast: {needs: c%d, if: "errors.c%[3]d == null", compute: 1, commit: true},
  g: {on_error: skip, steps: {a: {compute: 1, compensate: undo}, b: {compute: "${{ steps.a / 0 }}"}}}}`, first, chain, length))
			var kinds []string
			for _, line := range h.log(run.get("run")).v.([]any) {
				if e := (doc{line}); e.get("step") == "g.a.(compensate)" {
					kinds = append(kinds, e.get("kind"))
				}
			}
			if len(kinds) == 1 {
				t.Errorf("with a chain of %d, the compensation has only %v", length, kinds)
			}
		}
	}
}

func TestACancelWaitsForAModelsWriteThoughItsQuestionLapsed(t *testing.T) {
	h, model := modelHouse(t, "openai", "")
	model.says(uses("behest_ask", `{"question":"Shall I?"}`), uses("bank_book", "{}"))
	arrived, release := h.bank.hang(t)
	run := h.want(h.run(withModel+`
answer_within: 1h
steps:
  a: {model: {connector: llm, prompt: Book.}, tools: [behest_ask], permits: [{op: bank.book}], compensate: {call: {op: bank.unbook}}}`), "state", "waiting").get("run")
	h.pass(time.Hour)
	<-arrived
	h.bank.on(nil)
	go h.api("POST /runs/"+run+"/cancel", nil)
	h.until(run, func(doc) bool { return strings.Contains(h.log(run).get("*.kind"), "run.stopping") })
	release()
	h.want(h.ended(run), "state", "cancelled")
	h.want(h.log(run), "*.kind", `~"run.stopping","call.outcome","step.ended"`)
	h.wantJournal("book {}", "unbook {}")
}

func TestAnAgentCannotOutspendAttentionThroughAnOfferedQuestion(t *testing.T) {
	a := newHouse(t, "").open(`
budget: {requests: 1}
offer: [confirm]
acts: {confirm: {input: {n: {type: number}}, person: "Is it ${{ input.n }}?"}}`)
	a.want(a.call("confirm", `{"n":1}`), "state", "waiting")
	a.want(a.call("confirm", `{"n":2}`), "state", "denied", "text", "~is spent")
	a.want(a.call("confirm", `{"n":3}`), "state", "denied")
	a.want(a.show(a.run), "requests.*.kind", `["question","widening"]`)
}
