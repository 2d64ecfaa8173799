package scenario

import (
	"fmt"
	"testing"
	"time"
)

const bookings = anyCall + `
acts:
  book: {input: {what: {type: string}}, call: {op: bank.book, args: {what: "${{ input.what }}"}}}
  unbook: {input: {what: {type: string}}, call: {op: bank.unbook, args: {what: "${{ input.what }}"}}}
`

const fails = `call: {op: bank.echo, args: {fail: true}}`

func booked(what string) string   { return fmt.Sprintf(`book {"what":%q}`, what) }
func unbooked(what string) string { return "un" + booked(what) }

const failed = `echo {"fail":true}`

func TestCompensationsRunInReverse(t *testing.T) {
	h := newHouse(t, "")
	run := h.run(bookings + `
steps:
  flight: {act: book, with: {what: flight}, compensate: unbook}
  hotel: {needs: flight, act: book, with: {what: hotel}, compensate: {act: unbook, with: {what: "${{ steps.hotel.what }}"}}}
  car: {needs: hotel, call: {op: bank.book, args: {what: car}}, compensate: {call: {op: bank.unbook, args: {what: "${{ result.what }}"}}}}
  last: {needs: car, ` + fails + `, compensate: {act: unbook, with: {what: last}}}`)
	h.want(run, "state", "failed", "error.step", "last")
	h.wantJournal(booked("flight"), booked("hotel"), booked("car"), failed, unbooked("car"), unbooked("hotel"), unbooked("flight"))
	h.want(h.api("POST /runs/"+run.get("run")+"/resume", nil), "error", "~has been compensated")
}

func TestCommitDiscardsEarlierCompensations(t *testing.T) {
	h := newHouse(t, "")
	h.run(bookings + `
steps:
  a: {act: book, with: {what: a}, compensate: unbook}
  b: {needs: a, act: book, with: {what: b}, commit: true}
  c: {needs: b, act: book, with: {what: c}, compensate: unbook}
  d: {needs: c, ` + fails + `}`)
	h.wantJournal(booked("a"), booked("b"), booked("c"), failed, unbooked("c"))
}

func TestAFailedItemUndoesOnlyItsOwnSteps(t *testing.T) {
	h := newHouse(t, "")
	h.want(h.run(bookings+`
steps:
  trips:
    each: [a, b]
    parallel: 1
    on_error: skip
    steps:
      seat: {act: book, with: {what: "${{ item }}"}, compensate: unbook}
      pay: {needs: seat, call: {op: bank.echo, args: {fail: "${{ item == 'b' }}"}}}`), "state", "done")
	h.wantJournal(booked("a"), `echo {"fail":false}`, booked("b"), failed, unbooked("b"))
}

func TestCancelCompensatesEvenAfterExpiry(t *testing.T) {
	h := newHouse(t, "")
	const task = bookings + `
expires: 1h
steps:
  a: {act: book, with: {what: a}, compensate: unbook}
  rest: {needs: a, signal: never}`
	run, forced := h.run(task).get("run"), h.run(task).get("run")
	h.pass(48 * time.Hour)
	h.want(h.must("POST /runs/"+forced+"/cancel", object{"force": true}), "state", "cancelled")
	h.wantJournal(booked("a"), booked("a"))
	h.want(h.must("POST /runs/"+run+"/cancel", object{"note": "plans changed"}), "state", "cancelled", "note", "plans changed")
	h.wantJournal(booked("a"), booked("a"), unbooked("a"))
}

func TestACompensationNeedsAPermitAndOneThatFailsAsks(t *testing.T) {
	h := newHouse(t, "")
	const steps = `
steps:
  a: {call: {op: bank.book}, compensate: {call: {op: bank.unbook}}}
  b: {needs: a, ` + fails + `}`
	unpermitted := h.want(h.run("permits: [{op: bank.book}, {op: bank.echo}]"+steps), "state", "waiting", "requests.0.op", "bank.unbook")
	h.approve(unpermitted.get("requests.0.id"))
	h.want(h.ended(unpermitted.get("run")), "state", "failed")

	h.bank.failFirst("unbook", 1)
	run := h.want(h.run(anyCall+steps), "requests.0.choices", `["retry","skip"]`)
	h.answer(run.get("requests.0.id"), "retry")
	h.want(h.ended(run.get("run")), "state", "failed", "error.step", "b")
	if undone := h.bank.saw("unbook"); len(undone) != 3 {
		t.Errorf("the bank saw %v", undone)
	}
}

func TestAWriteInDoubtHoldsTheCompensations(t *testing.T) {
	for answer, undone := range map[string]int{"keep": 0, "compensate": 1} {
		t.Run(answer, func(t *testing.T) {
			h := newHouse(t, "")
			run := h.run(bookings + `
steps:
  a: {act: book, with: {what: a}, compensate: unbook}
  go: {needs: a, signal: go}
  pay: {needs: go, call: {op: bank.transfer, args: {iban: GB1, amount: 1}}}`).get("run")
			h.bank.dropNext()
			h.must("POST /runs/"+run+"/signal", object{"name": "go"})
			h.answer(h.want(h.settled(run), "requests.0.kind", "in_doubt").get("requests.0.id"), "unknown")
			held := h.want(h.settled(run), "requests.0.choices", `["compensate","keep"]`)
			h.wantJournal(booked("a"), paid("GB1", 1))
			h.answer(held.get("requests.0.id"), answer)
			if h.want(h.ended(run), "state", "failed", "error.kind", "doubt"); len(h.bank.saw("unbook")) != undone {
				t.Errorf("the bank saw %v", h.bank.saw(""))
			}
		})
	}
}

func TestARunIsResumedPastARoundThatWasCompensatedAndHandled(t *testing.T) {
	h := newHouse(t, "")
	run := h.want(h.run(anyCall+`
acts: {instead: {compute: 0}}
steps:
  poll:
    repeat: {max: 1, until: "false"}
    on_error: instead
    steps:
      hold: {compute: 1, compensate: {call: {op: bank.echo, args: {}}}}
  last: {needs: poll, compute: "${{ 1 / 0 }}"}`), "state", "failed", "calls", "1")
	h.must("POST /runs/"+run.get("run")+"/resume", nil)
}
