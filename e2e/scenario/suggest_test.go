package scenario

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"behest/internal/kernel/value"
)

// suggest gives a task that has needed no note, and must hold each of some texts.
func (h *house) suggest(runs []string, holds ...string) string {
	h.Helper()
	d := h.want(h.must("POST /suggest", object{"runs": runs, "dir": h.dir}), "notes", "[]")
	for _, text := range holds {
		if !strings.Contains(strings.Join(strings.Fields(d.get("task")), " "), text) {
			h.Fatalf("%q is not in\n%s", text, d.get("task"))
		}
	}
	return d.get("task")
}

func (h *house) openText(task string) *agent {
	h.Helper()
	d := h.must("POST /runs", object{"file": filepath.Join(h.dir, "task.yaml"), "text": task, "agent": true})
	return &agent{h, d.get("run"), d.get("token")}
}

func (h *house) deny(id string) { h.Helper(); h.must("POST /requests/"+id+"/deny", nil) }

func TestASuggestionHasFoldersHostsRangesCountsAndSources(t *testing.T) {
	h := newHouse(t, "")
	for _, name := range []string{"inbox/a.txt", "inbox/old/b.txt", "secret.txt"} {
		h.write(name, "text")
	}
	a := h.open("budget: {EUR: 9999}\npermits: [{op: 'files.*'}, {op: 'bank.*'}]")
	a.call("files_read", `{"path": "inbox/a.txt"}`)
	a.call("files_read", `{"path": "inbox/old/b.txt"}`)
	a.call("bank_suppliers", "{}")
	a.pay("GB1", 10)
	a.call("bank_transfer", `{"iban": "DE2", "amount": 250.50, "memo": "For the freight that came on Monday."}`)
	a.call("bank_book", `{"page": "https://docs.example.com/guide/a?x=1", "to": ["a@example.com"], "day": "2031-01-02"}`)
	a.call("bank_book", `{"page": "https://docs.example.com/guide/b", "to": ["b@example.com"], "day": "2031-01-09"}`)
	task := h.suggest([]string{a.run}, `path: {under: ./inbox, glob: "**/*.txt"}`, `iban: {from: {op: bank.suppliers, field: "suppliers[].iban"}}`,
		"amount: {min: 10, max: 250.50}", "memo: {max_length: 40, links: [], optional: true}", "times: 2", "budget: {EUR: 260.50}",
		`page: {url: "https://docs.example.com/guide"}`, "to: {each: {email: [a@example.com, b@example.com]}}", `day: {min: "2031-01-02", max: "2031-01-09"}`)

	next := h.openText(task)
	h.want(next.call("files_read", `{"path": "secret.txt"}`), "state", "waiting")
	h.want(next.pay("GB1", 20), "state", "waiting")
	next.call("bank_suppliers", "{}")
	h.want(next.pay("XX9", 30), "state", "waiting")
	h.want(next.pay("GB1", 30), "state", "done")
}

func TestASuggestionKeepsOutWhatAPersonDenied(t *testing.T) {
	h := newHouse(t, "")
	a := h.open("budget: {EUR: 9999}\nexpires: 1h\npermits: [{op: bank.suppliers}]")
	a.call("bank_suppliers", "{}")
	h.approve(a.pay("GB1", 100).get("request"))
	h.pass(3 * time.Hour)
	h.approve(a.pay("DE2", 900).get("request"))
	h.suggest([]string{a.run}, "amount: {min: 100, max: 900}", "expires: 4h", "A person approved these")

	// Each denial lies inside the suggestion before it, and would be kept out only by the count.
	h.deny(a.pay("GB1", 500).get("request"))
	h.suggest([]string{a.run}, "amount: {in: [100, 900]}", "otherwise: deny")
	h.deny(a.pay("GB1", 900).get("request"))
	next := h.openText(h.suggest([]string{a.run}, "{amount: 100, iban: GB1}", "{amount: 900, iban: DE2}"))
	h.want(next.pay("GB1", 900), "state", "denied")
	h.want(next.pay("DE2", 900), "state", "done")
}

func TestADenialHoldsThoughItsValueIsReadLater(t *testing.T) {
	h := newHouse(t, "")
	a := h.open("budget: {EUR: 9999}\npermits: [{op: bank.suppliers}, {name: spare, op: bank.echo}]")
	h.deny(a.pay("DE2", 100).get("request"))
	a.call("bank_suppliers", "{}")
	h.approve(a.pay("GB1", 100).get("request"))
	h.suggest([]string{a.run}, "iban: GB1", "# Left out, as unused: spare.")
}

func TestASuggestionIsNoWiderThanItsTask(t *testing.T) {
	h := newHouse(t, "policy: [{name: second-look, ask: 'op == \"bank.book\"'}]")
	var runs []string
	for _, who := range []string{"paper", "freight"} {
		order := h.order(`input: {who: {type: string}}
budget: {EUR: {max: 5000, per: 1d}, requests: 3}
permits:
  - {op: bank.book}
  - name: pay # a comment
    op: bank.transfer
    args: {iban: {match: "[A-Z]+[0-9]"}, amount: {min: 1}, memo: "${{ input.who }}"}
    when: args.amount != 13
    sum: {of: amount, by: iban, max: 50}`)
		order["agent"], order["input"] = true, object{"who": who}
		d := h.must("POST /runs", order)
		a := &agent{h, d.get("run"), d.get("token")}
		a.call("bank_transfer", fmt.Sprintf(`{"iban": "GB1", "amount": %d, "memo": %q}`, 10+10*len(runs), who))
		if runs = append(runs, a.run); len(runs) == 2 {
			h.suggest(runs, "name: pay", `memo: "${{ input.who }}"`, "when: args.amount != 13", "sum: {of: amount, by: iban, max: 50}", "times: 1", "{EUR: {max: 20, per: 1d}, requests: 3}")
			h.approve(a.call("bank_book", "{}").get("request"))
		}
	}
	h.want(h.must("POST /suggest", object{"runs": runs}), "notes.0", "~rule second-look still asks")
}

func TestASuggestedWorkflowKeepsItsSteps(t *testing.T) {
	h := newHouse(t, "")
	const steps = "# The work.\nsteps:\n  pay:   {call: {op: bank.transfer, args: {iban: GB1, amount: 5}}} # as written\n"
	for text, want := range map[string]string{
		"purpose: Pay\n" + anyCall + steps:                                                                                                     "times: 1}\n" + steps,
		"\ufeff" + strings.ReplaceAll("purpose: Pay\n"+steps+anyCall, "\n", "\r\n"):                                                            steps + "budget: {EUR: 5}",
		"purpose: Pay\nbudget: {EUR: &most 5}\npermits: [{op: 'bank.*'}]\n" + strings.Replace(steps, "5", "*most", 1):                          "amount: 5}}}",
		`{"purpose": "5", "budget": {"EUR": 9}, "permits": [{"op": "*"}], "steps": {"a": {"call": {"op": "bank.echo", "args": {"n": "no"}}}}}`: `purpose: "5"`,
	} {
		file := object{"file": filepath.Join(h.dir, "task.yaml"), "text": text}
		task := h.suggest([]string{h.ended(h.must("POST /runs", file).get("run")).get("run")})
		if file["text"] = task; !strings.Contains(task, want) {
			t.Errorf("%q is not in\n%s", want, task)
		}
		h.want(h.settled(h.must("POST /runs", file).get("run")), "state", "done")
	}
}

func TestSuggestedValuesStayLiteral(t *testing.T) {
	h := newHouse(t, "")
	pieces := []string{"${{ 6 * 7 }}", "${{", "}}", "'", `"`, `\`, "\n", "\t", " ", "#", ": ", "- ", "*", "&a", "!", "{", "[", ",", "null", "~", "true", "no", "007", "1e3", "0x1F",
		"2031-01-02", "\x1b[2J", "\u202e", "\u0085", "\u2028", "\ufeff", "é", "😀", "\U000e0041", "https://a.example/*", "a@example.com", "/tmp/x", "%", "<<", "|", "?", "..."}
	random := rand.New(rand.NewPCG(1, 2))
	word := func() (s string) {
		for range random.IntN(3) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	for round := range 6 {
		a, calls := h.open(anyCall), make([]object, 1+round%3)
		for i := range calls {
			calls[i] = object{"nested": object{"k" + word(): []any{word(), value.Number("1.50"), nil}}}
			for j, piece := range pieces {
				calls[i][fmt.Sprint("a", j)] = map[bool]string{true: piece, false: word()}[round == 0]
			}
			h.want(a.call("bank_echo", value.Text(calls[i])), "state", "done")
		}
		task := h.suggest([]string{a.run})
		if strings.ContainsAny(task, "\x1b\u202e\u2028\ufeff\t\U000e0041") {
			t.Errorf("something is hidden in %q", task)
		}
		next := h.openText(task)
		if round == 0 {
			calls[0]["a0"] = value.Number("42")
			h.want(next.call("bank_echo", value.Text(calls[0])), "state", "waiting")
			calls[0]["a0"] = pieces[0]
		}
		h.want(next.call("bank_echo", value.Text(calls[0])), "state", "done")
	}
}

func TestASuggestionKeepsThePermitOfACompensationThatNeverRan(t *testing.T) {
	h := newHouse(t, "")
	run := h.want(h.run(`
permits: [{name: undo, op: bank.echo, args: {undo: true}}, {op: bank.book}, {name: spare, op: bank.suppliers}]
steps:
  book: {call: {op: bank.book, args: {seats: 1}}, compensate: {call: {op: bank.echo, args: {undo: true}}}}`), "state", "done").get("run")
	h.suggest([]string{run}, "{name: undo, op: bank.echo, args: {undo: true}}", "# Left out, as unused: spare.")
}
