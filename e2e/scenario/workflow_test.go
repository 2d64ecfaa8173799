package scenario

import (
	"fmt"
	"strings"
	"testing"
)

const anyCall = "budget: {EUR: 1000}\npermits: [{op: 'bank.*'}]\n"

func TestStepsGiveTheirOutput(t *testing.T) {
	h := newHouse(t, "")
	for steps, output := range map[string]string{
		`{a: {compute: "${{ 0.1 + 0.2 }}"}, z: {compute: "total ${{ steps.a }}"}}`:             "total 0.3",
		`{z: {each: [3, 1, 2], call: {op: bank.echo, args: {n: "${{ item * 10 + index }}"}}}}`: `[{"n":30},{"n":11},{"n":22}]`,
		`{z: {each: [1, 2, 3], if: item != 2, compute: "${{ item }}"}}`:                        `[1,null,3]`,
		`{z: {each: [], compute: 1}}`: `[]`,
		`{z: {each: [1, 2], steps: {y: {each: ["${{ item }}", 5], compute: "${{ item + 1 }}"}}, output: "${{ steps.y }}"}}`: `[[2,6],[3,6]]`,
		`{a: {if: "false", compute: {n: 1}}, z: {compute: "${{ steps.a.n }}"}}`:                                             `null`,
		`{a: {call: {op: bank.book, args: {fail: true}}, on_error: skip}, z: {compute: "${{ errors.a.message }}"}}`:         "bank.book: no seats are left",
		`{a: {call: {op: bank.suppliers}}, z: {pick: {in: "${{ steps.a.suppliers }}", where: row.active}}}`:                 `{"active":true,"iban":"GB1","name":"paper"}`,
		`{a: {call: {op: bank.echo, args: {s: "$${{ '{{ 1 + 1 }}' }}"}}}, z: {compute: "${{ steps.a.s }}"}}`:                "${{ 1 + 1 }}",
		`{z: {each: [true, false], max_failures: 1, call: {op: bank.book, args: {fail: "${{ item }}"}}}}`:                   `[null,{"fail":false}]`,
	} {
		h.want(h.run(anyCall+"steps: "+steps+"\noutput: ${{ steps.z }}"), "state", "done", "output", output)
	}
}

func TestAFailureStopsWhatComesAfter(t *testing.T) {
	h := newHouse(t, "")
	for steps, cause := range map[string]string{
		`{a: {call: {op: bank.echo, args: {fail: true}}}, z: {needs: a, call: {op: bank.book}}}`:             "no seats are left",
		`{a: {pick: {in: [1, 2], where: row > 0}}, z: {needs: a, call: {op: bank.book}}}`:                    "2 of 2 rows fit",
		`{a: {compute: "${{ 1 / 0 }}"}, z: {needs: a, call: {op: bank.book}}}`:                               "task.yaml:4",
		`{a: {each: [0, 1], parallel: 1, call: {op: bank.book, args: {n: "${{ 1 / item }}"}}}}`:              "zero",
		`{a: {call: {op: bank.echo, args: {fail: true}}, on_error: {denial: skip}}, z: {compute: "unused"}}`: "no seats are left",
	} {
		h.want(h.run(anyCall+"steps: "+steps), "state", "failed", "error.message", "~"+cause)
	}
	if booked := h.bank.saw("book"); booked != nil {
		t.Errorf("the bank saw %v", booked)
	}
}

func TestARunPausesThreeTimesAcrossRestarts(t *testing.T) {
	h := newHouse(t, "")
	var steps, journal []string
	for i := range 3 {
		needs := map[bool]string{true: fmt.Sprintf("needs: pay%d, ", i-1)}[i > 0]
		steps = append(steps, fmt.Sprintf("  book%d: {%scall: {op: bank.book, args: {n: %[1]d}}}", i, needs),
			fmt.Sprintf("  pay%d: {needs: book%[1]d, call: {op: bank.transfer, args: {iban: XX1, amount: %[1]d}}}", i))
		journal = append(journal, fmt.Sprintf(`book {"n":%d}`, i), paid("XX1", i))
	}
	run := h.run("budget: {EUR: 10}\npermits: [{op: bank.book}]\nsteps:\n" + strings.Join(steps, "\n")).get("run")
	for range 3 {
		h.restart()
		h.approve(h.want(h.settled(run), "state", "waiting", "requests.#", "1").get("requests.0.id"))
		h.settled(run)
	}
	h.want(h.settled(run), "state", "done")
	h.wantJournal(journal...)
}

func TestOnErrorMayAskOrRunAnotherAct(t *testing.T) {
	h := newHouse(t, "")
	const failing = "steps: {a: {call: {op: bank.book, args: {fail: true}}, on_error: %s}}\noutput: ${{ steps.a }}\n"
	run := h.run(anyCall + fmt.Sprintf(failing, "ask"))
	h.answer(h.want(run, "requests.0.choices", `["retry","skip","fail"]`).get("requests.0.id"), "retry")
	h.answer(h.settled(run.get("run")).get("requests.0.id"), "skip")
	h.want(h.settled(run.get("run")), "state", "done", "calls", "2")

	h.want(h.run(anyCall+fmt.Sprintf(failing, `{act: note, with: {why: "${{ error.message }}"}}`)+
		`acts: {note: {input: {why: {type: string}}, compute: "noted: ${{ input.why }}"}}`), "output", "noted: bank.book: no seats are left")
}

func TestOnErrorNeverPassesOverADoubt(t *testing.T) {
	h := newHouse(t, "")
	h.must("GET /operations", nil)
	h.bank.dropNext()
	run := h.run(anyCall + "steps: {a: {call: {op: bank.book}, on_error: skip}}")
	h.answer(h.want(run, "requests.0.kind", "in_doubt").get("requests.0.id"), "unknown")
	h.want(h.settled(run.get("run")), "state", "failed", "error.kind", "doubt")
}

func TestOnlyABarePathKeepsAnOrigin(t *testing.T) {
	h := newHouse(t, "")
	const task = `
otherwise: deny
budget: {EUR: 100}
permits: [{op: bank.suppliers}, {op: bank.echo}, {op: bank.transfer, args: {iban: {origin: [trusted, person]}, amount: {}}}]
steps:
  list: {call: {op: bank.suppliers}}
  told: {call: {op: bank.echo, args: {iban: GB1, name: paper}}}
  row: {pick: {in: "${{ steps.list.suppliers }}", where: row.name == steps.told.name}}
  pay: {call: {op: bank.transfer, args: {iban: "%s", amount: 1}}}`
	for iban, state := range map[string]string{
		"GB1": "done", "${{ steps.row.iban }}": "done",
		"${{ steps.told.iban }}": "failed", "${{ steps.row.name }}": "failed", "${{ steps.told.name != '' ? steps.row.iban : '' }}": "failed",
	} {
		h.want(h.run(fmt.Sprintf(task, iban)), "state", state)
	}
}

func TestCancelDropsAHeldCall(t *testing.T) {
	h := newHouse(t, "")
	run := h.run("permits: [{op: bank.book, ask: true}]\nsteps: {a: {call: {op: bank.book}}}")
	h.must("POST /runs/"+run.get("run")+"/cancel", nil)
	h.want(h.settled(run.get("run")), "state", "cancelled", "requests.#", "0")
	h.want(h.api("POST /requests/"+run.get("requests.0.id")+"/approve", nil), "status", "409")
	h.wantJournal()
}
