package scenario

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"behest/internal/audit/replay"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/server"
)

// replayAll holds every run that a test has made to replaying with no difference.
func (h *house) replayAll() {
	if _, measures := h.TB.(*testing.B); h.server == nil || h.Failed() || measures {
		return
	}
	d := h.api("POST /replay", nil)
	if d.at("state").v == nil {
		h.stop()
		h.start(server.Options{Paused: true})
		d = h.api("POST /replay", nil)
	}
	if d.get("differences") != "[]" || strings.Contains(d.get("unreplayed"), replay.NoPayloads) {
		h.Errorf("the runs do not replay: %.3000s", d)
	}
}

func (h *house) exported() *replay.Export {
	r, _ := http.NewRequest(http.MethodGet, h.url+"/v1/export", nil)
	r.Header.Set("Authorization", "Bearer "+h.token)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		h.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	export, err := replay.OpenExport(bytes.NewReader(text), ledger.Anchors{})
	if err != nil {
		h.Fatal(err)
	}
	return export
}

// forged is a record as a faulty Behest would have written it: sound, but for the first entry of a kind that holds some text.
type forged struct {
	replay.Source
	kind     entry.Kind
	old, new string
	as       entry.Kind
}

func (f forged) Records(tree string, after int64, limit int) ([]*ledger.Record, error) {
	all, err := f.Source.Records(tree, 0, 10_000)
	for _, r := range all {
		if r.Kind == f.kind && bytes.Contains(r.Payload, []byte(f.old)) {
			r.Kind, r.Payload = cmp.Or(f.as, r.Kind), bytes.ReplaceAll(r.Payload, []byte(f.old), []byte(f.new))
			break
		}
	}
	all = all[min(int(after), len(all)):]
	return all[:min(limit, len(all))], err
}

const paying = `
budget: {EUR: 1000}
otherwise: deny
permits:
  - {op: bank.suppliers}
  - {name: pay, op: bank.transfer, args: {iban: {from: {op: bank.suppliers, field: "suppliers[].iban"}}, amount: {max: 500}}}
acts:
  pay:
    input: {amount: {type: number}}
    admit: {rules: [{unless: input.amount < 900, refuse: insufficient_authority}]}
    call: {op: bank.transfer, args: {iban: GB1, amount: "${{ input.amount }}"}}
steps:
  list: {call: {op: bank.suppliers}}
  twice: {needs: list, compute: "${{ 21 * 2 }}"}
  small: {act: pay, with: {amount: "${{ steps.twice }}"}}
  large: {needs: small, act: pay, with: {amount: 777}, on_error: {denial: skip}}`

func TestAChangedRecordIsReported(t *testing.T) {
	h := newHouse(t, "policy: [{name: cap, deny: 'op == \"bank.transfer\" && args.amount > 800'}]")
	run := h.want(h.run(paying), "state", "done").get("run")
	h.want(h.must("POST /replay", object{"runs": []string{run}}), "state", "same", "differences", "[]", "runs", "1", "moves", "12")
	export := h.exported()
	for name, c := range map[string]struct {
		forged
		want []string
	}{
		"a denial made an intent": {forged{kind: entry.CallDenied, old: `"verdict":"deny"`, new: `"verdict":"allow"`, as: entry.CallIntent},
			[]string{"kind", "decision", "step", "large", "recorded", "allow", "replayed", "deny", "detail", "~must be at most 500"}},
		"an intent whose payload says no": {forged{kind: entry.CallIntent, old: `"verdict":"allow"`, new: `"verdict":"deny"`}, []string{"kind", "decision", "detail", "~verdict"}},
		"too small a charge": {forged{kind: entry.CallIntent, old: `"meter":"EUR","amount":42`, new: `"meter":"EUR","amount":4`},
			[]string{"kind", "decision", "detail", "charges.2.amount was 4, and is now 42"}},
		"another result to rest on": {forged{kind: entry.CallOutcome, old: "GB1", new: "GB9"}, []string{"kind", "decision", "step", "small", "replayed", "deny"}},
		"another policy":            {forged{kind: entry.HomeConfigured, old: "> 800", new: "> 8"}, []string{"kind", "decision", "detail", "~rule cap"}},
		"another role":              {forged{kind: entry.CallIntent, old: `:"owner"}`, new: `:"guest"}`}, []string{"kind", "decision", "codes", `["outside_role"]`}},
		"a computed value": {forged{kind: entry.StepEnded, old: `"value":42`, new: `"value":43`},
			[]string{"kind", "step", "step", "twice", "detail", "result.value was 43, and is now 42"}},
		"an argument":   {forged{kind: entry.CallIntent, old: `"args":{"amount":42`, new: `"args":{"amount":41`}, []string{"kind", "step", "step", "small", "detail", "~amount was 41"}},
		"an origin":     {forged{kind: entry.StepStarted, old: `"person"`, new: `"trusted"`}, []string{"kind", "step", "detail", "~origins"}},
		"an admission":  {forged{kind: entry.RunIssued, old: "input.amount < 900", new: "input.amount < 700"}, []string{"kind", "step", "step", "large", "detail", "~insufficient_authority"}},
		"a lost policy": {forged{kind: entry.HomeConfigured, old: `"world"`, new: `"lost"`}, []string{"kind", "record", "detail", "~does not hold version"}},
		"nonsense":      {forged{kind: entry.RunIssued, old: `"grant":`, new: `"lost":`}, []string{"kind", "record"}},
	} {
		c.Source = export
		found, err := replay.Runs(t.Context(), c.forged, replay.Query{})
		if err != nil || found.State != replay.Different {
			t.Fatalf("%s: %v, %s", name, err, value.Text(found))
		}
		h.want(parse([]byte(value.Text(found.Differences[0]))), c.want...)
	}
}

func (h *house) whatIf(task string, runs ...string) doc {
	h.Helper()
	return h.must("POST /replay", object{"runs": runs, "task": h.order(task)})
}

func (h *house) whatIfConfig(config string) doc {
	h.Helper()
	return h.must("POST /replay", object{"config": object{"file": h.home.Path("new.yaml"), "text": strings.ReplaceAll(config, "$BANK", h.bank.url)}})
}

func TestAChangedTaskShowsWhatItWouldDecideOtherwise(t *testing.T) {
	h := newHouse(t, "")
	permit := func(more string) string { return "budget: {EUR: 1000}\npermits: [{op: bank.transfer, " + more + "}]" }
	const upTo = "args: {iban: {}, amount: {max: %d}}"
	a := h.open(permit(fmt.Sprintf(upTo, 100)))
	a.pay("GB1", 10)
	a.pay("GB1", 90)
	h.approve(a.pay("GB1", 200).get("request"))
	h.must("POST /requests/"+a.pay("GB1", 300).get("request")+"/deny", nil)
	a.pay("GB1", 20)
	sent := len(h.bank.saw(""))

	verdicts := func(d doc, recorded, replayed string) doc {
		h.Helper()
		return h.want(d, "differences.*.recorded", recorded, "differences.*.replayed", replayed)
	}
	h.want(h.whatIf(permit(fmt.Sprintf(upTo, 100)), a.run), "state", "same")
	h.want(verdicts(h.whatIf(permit(fmt.Sprintf(upTo, 50)), a.run), `["allow"]`, `["ask"]`), "differences.0.args", `amount=90 iban="GB1"`, "stopped", "null")
	h.want(verdicts(h.whatIf(permit(fmt.Sprintf(upTo, 250)), a.run), `["ask"]`, `["allow"]`), "stopped", "null")
	// The approved call would have gone at once, and used up the permit.
	h.want(verdicts(h.whatIf(permit("times: 3"), a.run), `["ask","allow"]`, `["allow","ask"]`), "differences.1.codes", `["spent"]`)
	// A call that would be denied is charged to nothing, so the last one still fits.
	verdicts(h.whatIf("otherwise: deny\nbudget: {EUR: 30}\npermits: [{op: bank.transfer}]", a.run), `["allow","ask","ask"]`, `["deny","deny","deny"]`)
	wide := h.want(verdicts(h.whatIf(permit("times: 4"), a.run), `["ask","ask"]`, `["allow","allow"]`), "stopped.0.why", "~never recorded")
	h.want(wide, "stopped.0.entry", wide.get("differences.1.entry"))

	h.want(h.api("POST /replay", object{"runs": []string{a.run}, "task": h.order("permits: [{op: bank.none}]")}), "status", "422")
	h.want(h.must("POST /replay", object{"task": h.order(permit(fmt.Sprintf(upTo, 50)))}), "differences.#", "1")
	other := object{"file": h.home.Path("other.yaml"), "text": "purpose: x"}
	h.want(h.api("POST /replay", object{"task": other}), "status", "400", "error", "~task.yaml")
	if len(h.bank.saw("")) != sent {
		t.Error("a replay called the bank")
	}
}

func TestAChangedWorkflowStopsWhereItGoesAnotherWay(t *testing.T) {
	h := newHouse(t, "")
	run := h.run(paying).get("run")
	h.want(h.whatIf("\n\n# The lines have moved.\n"+paying, run), "state", "same")
	h.want(h.whatIf(strings.Replace(paying, "21 * 2", "21 * 3", 1), run), "differences.*.step", `["twice"]`, "stopped.0.why", "~another way")
	h.want(h.whatIf(strings.Replace(paying, "max: 500", "max: 5", 1), run), "differences.*.step", `["small"]`, "differences.0.replayed", "deny", "stopped", "null")
	h.want(h.whatIf(anyCall, run), "differences.*.step", `["large"]`, "stopped.#", "1")
}

func TestAChangedConfigurationIsTriedOnAPeriod(t *testing.T) {
	h := newHouse(t, "")
	for _, amount := range []int{100, 200, 300} {
		a := h.open(anyCall)
		a.call("bank_suppliers", "{}")
		a.pay("GB1", amount)
		h.pass(10 * time.Hour)
	}
	paid := func(d doc, amounts ...int) {
		h.Helper()
		h.want(d, "differences.#", fmt.Sprint(len(amounts)))
		for i, amount := range amounts {
			h.want(d, fmt.Sprintf("differences.%d.args", i), fmt.Sprintf("~amount=%d ", amount))
		}
	}
	paid(h.whatIfConfig(bankConfig))
	paid(h.whatIfConfig(bankConfig+`policy: [{name: big, ask: 'op == "bank.transfer" && args.amount > 150', approvers: [owner], not_issuer: true}]`), 200, 300)
	paid(h.whatIfConfig(bankConfig+"roles: {owner: {permits: [{op: '*'}], budget: {EUR: 550}}}"), 300)
	paid(h.whatIfConfig(bankConfig + "roles: {owner: {permits: [{op: '*'}], budget: {EUR: {max: 550, per: 15h}}}}"))
	paid(h.whatIfConfig(strings.Replace(bankConfig, "${{ args.amount }}", "${{ args.amount * 4 }}", 1)), 300)
	paid(h.whatIfConfig(strings.Replace(bankConfig, "finance", "secret", 1)+`policy: [{name: keep, deny: 'outward && "secret" in run.domains'}]`), 100, 200, 300)
	misspelt := object{"file": h.home.Path("new.yaml"), "text": strings.NewReplacer("$BANK", h.bank.url, "transfer", "transfr").Replace(bankConfig)}
	h.want(h.api("POST /replay", object{"config": misspelt}), "status", "422", "error", "~transfr")

	h.want(h.must("POST /replay", object{"since": time.Now().Add(5 * time.Hour)}), "runs", "2")
	h.want(h.must("POST /replay", object{"since": time.Now().Add(5 * time.Hour), "until": time.Now().Add(15 * time.Hour)}), "runs", "1")
}

func TestAnErasedRunIsNotTheSameAndOthersRunsAreNotShown(t *testing.T) {
	h := newHouse(t, "roles: {clerk: {permits: [{op: 'bank.*'}]}}")
	erased := h.run("retain: 1h\n" + paying).get("run")
	h.pass(2 * time.Hour)
	kept := h.run(paying).get("run")
	h.want(h.must("POST /replay", object{"runs": []string{erased}}), "state", "erased", "runs", "0")
	h.want(h.must("POST /replay", nil), "state", "partial", "runs", "1", "unreplayed.0.run", erased)
	h.want(h.must("GET /runs/"+erased+"/replay", nil), "state", "erased")
	h.want(h.api("POST /suggest", object{"runs": []string{erased}}), "status", "409", "error", "~erased")

	clerk := h.person("clerk1", "clerk")
	h.want(clerk.must("POST /replay", nil), "runs", "0", "unreplayed", "null")
	for route, body := range map[string]any{"POST /replay": object{"runs": []string{kept}}, "POST /suggest": object{"runs": []string{kept}}, "GET /runs/" + kept + "/replay": nil} {
		h.want(clerk.api(route, body), "status", "403")
	}
	h.want(h.api("POST /replay", object{"runs": []string{"run_home"}}), "status", "404")
}

func TestStepThroughGivesTheStateAfterEachEntry(t *testing.T) {
	h := newHouse(t, "")
	a := h.open("budget: {EUR: 100}\npermits: [{op: bank.transfer, times: 1}]")
	a.pay("GB1", 30)
	a.pay("GB1", 40)
	first := h.want(h.must("GET /runs/"+a.run+"/replay?limit=2", nil), "state", "same", "more", "true", "frames.*.kind", `["run.issued","call.intent"]`,
		"frames.*.permits.0.state", `["active","spent"]`, "frames.*.budget.0.spent", "[0,30]", "frames.1.verdict", "allow")
	rest := h.want(h.must("GET /runs/"+a.run+"/replay?after="+first.get("frames.1.seq"), nil), "more", "false", "frames.0.seq", "3", "frames.*.verdict", `~"ask"`)
	h.want(rest, "frames.*.reasons", "~has been used all 1 times", "frames.*.run_state", `~"waiting"`)
}

func TestAChildRunThatNeverWasIsNotReplayed(t *testing.T) {
	h := newHouse(t, "")
	done := h.settled(h.must("POST /runs", h.with(anyCall+"steps: {z: {task: pay.yaml, with: {iban: GB1}}}", map[string]string{"pay.yaml": payChild})).get("run"))
	h.replaysAlike(done.get("children.0.run"))
	h.want(h.api("POST /replay", object{"runs": []string{done.get("run") + "_99"}}), "status", "404", "error", "~there is no run")
}
