package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"behest/internal/learn/proposal"
)

func TestAnArgumentNamedAsSyntaxAdmitsNoOther(t *testing.T) {
	h := newHouse(t, "")
	a := h.open("permits: [{op: bank.echo}]")
	for i := range proposal.Enough {
		h.approve(a.call("bank_book", fmt.Sprintf(`{"seat": %d, "*": true}`, i)).get("request"))
	}
	h.must("POST /proposals/"+h.must("GET /proposals", nil).get("0.id")+"/accept", object{"runs": []string{a.run}})
	h.want(a.call("bank_book", `{"seat": 1, "force": true}`), "state", "waiting")

	a = h.open("permits: [{op: bank.echo}]")
	a.call("bank_echo", `{"seat": 1, "*": true, "<<": 1}`)
	d := h.must("POST /suggest", object{"runs": []string{a.run}})
	h.want(h.openText(d.get("task")).call("bank_echo", `{"seat": 1, "force": true}`), "state", "waiting")
	h.want(d, "notes.0", "~would now not be allowed")

	a = h.open("permits: [{op: bank.echo}]")
	a.call("bank_echo", `{"options": {"*": true}}`)
	next := h.openText(h.suggest([]string{a.run}))
	h.want(next.call("bank_echo", `{"options": {"force": true}}`), "state", "waiting")
	h.want(next.call("bank_echo", `{"options": {"*": true}}`), "state", "done")
}

func TestASuggestionKeepsAPermitThatAsks(t *testing.T) {
	h := newHouse(t, "")
	for _, name := range []string{"inbox/a.txt", "inbox/b.csv", "inbox/server.key"} {
		h.write(name, "text")
	}
	a := h.open(`permits:
  - {op: files.read, args: {path: {under: ./inbox}}}
  - {name: keys, op: files.read, ask: true, args: {path: {glob: "**/*.key"}}}
  - {name: careful, op: bank.book, ask: true}`)
	a.call("files_read", `{"path": "inbox/a.txt"}`)
	a.call("files_read", `{"path": "inbox/b.csv"}`)
	task := h.suggest([]string{a.run})
	h.want(h.openText(task).call("files_read", `{"path": "inbox/server.key"}`), "state", "waiting")
	h.suggest([]string{a.run}, "# Left out, as unused: careful.")

	h.approve(a.call("files_read", `{"path": "inbox/server.key"}`).get("request"))
	h.want(h.openText(h.suggest([]string{a.run})).call("files_read", `{"path": "inbox/server.key"}`), "state", "done")
}

func TestASuggestionLeavesBudgetForACompensationThatNeverRan(t *testing.T) {
	h := newHouse(t, "")
	order := h.order(`input: {fail: {type: boolean, default: false}}
otherwise: deny
budget: {irreversible: 5}
permits: [{op: bank.book}, {op: bank.unbook}, {op: bank.echo, args: {fail: "${{ input.fail }}"}}]
steps:
  book: {call: {op: bank.book}, compensate: {call: {op: bank.unbook}}}
  check: {needs: book, call: {op: bank.echo, args: {fail: "${{ input.fail }}"}}}`)
	run := h.want(h.settled(h.must("POST /runs", order).get("run")), "state", "done").get("run")
	order["text"], order["input"] = h.suggest([]string{run}), object{"fail": true}
	h.want(h.settled(h.must("POST /runs", order).get("run")), "state", "failed")
	h.wantJournal("book {}", `echo {"fail":false}`, "book {}", `echo {"fail":true}`, "unbook {}")
}

func TestProposalsOutlastATaskThatGainsSteps(t *testing.T) {
	h := newHouse(t, "")
	h.open(proposing).approves(10, 20)
	run := h.run(proposing + "steps: {a: {call: {op: bank.transfer, args: {iban: GB1, amount: 30}}}}")
	h.approve(run.get("requests.0.id"))
	h.want(h.must("GET /proposals", nil), "#", "1", "0.yaml", "~max: 30")
	h.want(h.api("POST /suggest", object{"runs": h.must("GET /runs", nil).at("*.run").v}), "error", "~only one is a workflow")
}

func TestAnEvalIsNoTask(t *testing.T) {
	h := newHouse(t, "  llm: {model: {api: openai, url: $BANK/v1, name: local}}\n")
	h.label(h.paying("[10]"), "all[0]", "right")
	// The rule refuses the envelope before its judge is asked, so the eval's permit for the model lies unused.
	judged := strings.Replace(payAct, "input.amount < 50, refuse: insufficient_authority}]", "input.amount < 5, refuse: not_my_act}], judge: {model: llm, question: 'Is it sound?'}", 1)
	var eval string
	for range proposal.Enough {
		eval = h.eval(judged).get("run")
	}
	h.want(h.must("GET /proposals", nil), "#", "0")
	h.want(h.api("POST /suggest", object{"runs": []string{eval}}), "status", "400", "error", "~is an eval")
}

func TestASuggestedSourceIsReadBeforeEveryWriteInAnyOrderOfSteps(t *testing.T) {
	const (
		read   = `erp: {call: {op: bank.suppliers}}`
		pay    = `pay: {call: {op: bank.transfer, args: {iban: "${{ steps.erp.suppliers[0].iban }}", amount: 5}}}`
		both   = read + ", " + pay
		beside = `book: {needs: %s, call: {op: bank.book}}, nap: {sleep: 1h}, `
	)
	for steps, sourced := range map[string]bool{
		both: true,
		read + `, all: {each: [1, 2], steps: {` + pay + `}}`: true,
		`job: {task: job.yaml}`:                              true,
		fmt.Sprintf(beside, "[nap, pay]") + both:             true,
		fmt.Sprintf(beside, "nap") + both:                    false,
		`all: {each: [1], steps: {` + both + `}}`:            false,
		`all: {each: [1], task: job.yaml}`:                   false,
	} {
		t.Run("", func(t *testing.T) {
			h := newHouse(t, "")
			job := map[string]string{"job.yaml": "purpose: Pay\n" + anyCall + "steps: {" + both + "}"}
			run := h.settled(h.must("POST /runs", h.with(anyCall+"steps: {"+steps+"}", job)).get("run")).get("run")
			h.pass(2 * time.Hour)
			h.want(h.ended(run), "state", "done")
			if task := h.suggest([]string{run}); strings.Contains(task, "from:") != sourced {
				t.Errorf("a from is wanted: %t, in\n%s", sourced, task)
			}
		})
	}
}
