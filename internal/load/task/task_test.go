package task_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/load/loadtest"
	"behest/internal/load/task"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

func TestGrantExample(t *testing.T) {
	issued := issue(t, loadtest.Example("grant"), loadtest.Object(`{"month": "May"}`))
	g := issued.Grant
	got := value.Text([]any{issued.Purpose, g.Expires / value.Day, g.Idle / value.Day, issued.Retain / value.Day, g.Budget["EUR"].Max,
		g.Permits[1].Name, g.Permits[1].Ops, g.Permits[2].Times, g.Permits[2].Line})
	if want := `["Pay May's supplier invoices",7,2,90,5000,"erp.*",["erp.list_suppliers"],10,"/tasks/task.yaml:16"]`; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestWorkflowExample(t *testing.T) {
	after := map[string][]string{}
	for _, step := range issue(t, loadtest.Example("workflow"), loadtest.Object(`{"file": "inbox/1.txt"}`)).Workflow.Root.Steps {
		after[step.Name] = append([]string{}, step.After...)
	}
	if got, want := value.Text(after), `{"erp":[],"file":[],"invoice":["file"],"pay":["invoice","supplier"],"supplier":["erp","invoice"]}`; got != want {
		t.Errorf("steps wait for %s, want %s", got, want)
	}
}

func TestDefaults(t *testing.T) {
	issued := issue(t, "purpose: p\npermits: [{op: files.read}, {op: files.read}]", nil)
	g := issued.Grant
	if requests := g.Budget["requests"]; g.Strict || g.Expires != value.Day || issued.Abandon != 30*value.Day || issued.AnswerWithin != 31*value.Day ||
		requests.Max.String() != "25" || requests.Per != value.Day || g.Permits[1].Name != "files.read-2" {
		t.Error(value.Text(issued))
	}
}

func TestIssuedTaskDecidesTheSameAfterStorage(t *testing.T) {
	const every = `
purpose: p
budget: {EUR: 900.10}
policy: [{deny: 'has(args.memo) && args.memo == "gift"'}]
permits:
  - {op: erp.list_suppliers, args: {}}
  - {op: erp.add_supplier, args: {name: {in: []}}}
  - {op: files.write, args: {path: {glob: ./out/*.md}, text: {links: [], max_length: 20}}}
  - op: bank.transfer
    sum: {of: amount, by: iban, max: 500}
    args:
      iban: {match: 'DE\d+'}
      amount: {min: 0.01}
      memo: {any_of: [{eq: null}, 9007199254740993, {url: "*.example.com/a"}, {email: "@example.com"}, {each: {fields: {}}}]}
`
	pay := func(memo string) string { return `{"iban": "DE1", "amount": 5, "memo": ` + memo + `}` }
	for _, c := range []struct {
		task, input, op, args string
		want                  decision.Verdict
	}{
		{loadtest.Example("grant"), `{"month": "May"}`, "files.read", `{"path": "inbox/a.pdf"}`, decision.Allow},
		{loadtest.Example("grant"), `{"month": "May"}`, "files.read", `{"path": "inbox/old/a.key"}`, decision.Ask},
		{loadtest.Example("grant"), `{"month": "May"}`, "files.read", `{"path": "inbox/../a.pdf"}`, decision.Ask},
		{loadtest.Example("grant"), `{"month": "May"}`, "bank.transfer", `{"iban": "DE1", "amount": 5, "currency": "EUR", "memo": ""}`, decision.Ask},
		{loadtest.Example("workflow"), `{"file": "a"}`, "bank.transfer", pay(`""`), decision.Ask},
		{every, `{}`, "erp.list_suppliers", `{}`, decision.Allow},
		{every, `{}`, "erp.list_suppliers", `{"country": "DE"}`, decision.Ask},
		{every, `{}`, "erp.add_supplier", `{"name": "a"}`, decision.Ask},
		{every, `{}`, "files.write", `{"path": "out/a.md", "text": "plain"}`, decision.Allow},
		{every, `{}`, "files.write", `{"path": "out/a.md", "text": "see example.com"}`, decision.Ask},
		{every, `{}`, "bank.transfer", pay(`null`), decision.Allow},
		{every, `{}`, "bank.transfer", pay(`9007199254740993`), decision.Allow},
		{every, `{}`, "bank.transfer", pay(`9007199254740992`), decision.Ask},
		{every, `{}`, "bank.transfer", pay(`"https://www.example.com/a/b"`), decision.Allow},
		{every, `{}`, "bank.transfer", pay(`"https://example.com/a/b"`), decision.Ask},
		{every, `{}`, "bank.transfer", pay(`[{}]`), decision.Allow},
		{every, `{}`, "bank.transfer", pay(`"gift"`), decision.Deny},
		{every, `{}`, "bank.transfer", `{"iban": "DE1", "amount": 500.01, "memo": null}`, decision.Ask},
	} {
		issued, stored := issue(t, c.task, loadtest.Object(c.input)), &entry.Issued{}
		if err := value.Decode(loadtest.Must(value.Encode(issued)), stored); err != nil || value.Text(stored) != value.Text(issued) {
			t.Fatalf("%v\n got %s\nwant %s", err, value.Text(stored), value.Text(issued))
		}
		if before, after := decide(issued, c.op, c.args), decide(stored, c.op, c.args); before.Verdict != c.want || value.Text(before) != value.Text(after) {
			t.Errorf("%s %s: want %s\nbefore %s\n after %s", c.op, c.args, c.want, value.Text(before), value.Text(after))
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = "purpose: Pay Zürich\npermits:\n  - op: files.read\n"
	utf16 := func(order unicode.Endianness) string {
		return loadtest.Must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, "\n", "\r\n")))
	}
	for name, text := range map[string]string{
		"BOM": "\ufeff" + plain, "CRLF": strings.ReplaceAll(plain, "\n", "\r\n"), "no last newline": strings.TrimSpace(plain),
		"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian), "closing ---": plain + "---\n",
		"JSON":           `{"purpose":"Pay Z\u00fcrich",` + "\n" + `"permits":[` + "\n" + `{"op":"files.read","why":"a\/b"}]}`,
		"JSON with tabs": "{\n\t\"purpose\": \"Pay Zürich\", \"permits\": [\n\t\t{\"op\": \"files.read\"}\n\t]\n}",
	} {
		t.Run(name, func(t *testing.T) {
			issued := issue(t, text, nil)
			if issued.Purpose != "Pay Zürich" || issued.Grant.Permits[0].Line != "/tasks/task.yaml:3" {
				t.Error(value.Text(issued))
			}
			var stored entry.Issued
			if err := value.Decode(loadtest.Must(value.Encode(issued)), &stored); err != nil || issue(t, stored.Source, nil).Purpose != issued.Purpose {
				t.Errorf("the stored source is %q: %v", stored.Source, err)
			}
		})
	}
}

func TestScalarsAreYAML12AndExact(t *testing.T) {
	for written, want := range map[string]string{
		"no": `"no"`, "on": `"on"`, "True": "true", "2031-01-31": `"2031-01-31"`, "12:30": `"12:30"`, "2031_01": `"2031_01"`, `"5"`: `"5"`,
		"0x1F": "31", "+.50": "0.50", "5.": "5", "1.e2": "1e2", "1e400": "1e400", "9007199254740993": "9007199254740993",
	} {
		issued := issue(t, "purpose: p\npermits:\n- op: bank.transfer\n  args:\n    memo: "+written, nil)
		if got := value.Text(issued.Grant.Permits[0].Args.Find("memo").Eq[0]); got != want {
			t.Errorf("%s is read as %s, want %s", written, got, want)
		}
	}
}

func TestInputsStayLiterals(t *testing.T) {
	withName := func(constraint string) string {
		return "purpose: p\ninput: {x: {}}\npermits: [{op: erp.add_supplier, args: {name: " + strings.ReplaceAll(constraint, "X", "${{ input.x }}") + "}}]"
	}
	for _, c := range []struct{ constraint, input, fits, misses string }{
		{`"X"`, `{}`, `{}`, `"a"`},
		{`"X"`, `{"min": 1}`, `{"min": 1}`, `5`},
		{`"X"`, `"${{ 1 + 1 }}"`, `"${{ 1 + 1 }}"`, `2`},
		{`{in: "X"}`, `["a", {}]`, `"a"`, `"b"`},
		{`{glob: "a/X/*"}`, `"**"`, `"a/**/c"`, `"a/b/c"`},
		{`{glob: "{a,X}"}`, `"b,c"`, `"b,c"`, `"c"`},
		{`{match: "id-X"}`, `"1|.*"`, `"id-1|.*"`, `"id-2"`},
		{`{under: "./X"}`, `"may"`, `"may/a"`, `"june/a"`},
		{`{under: "X"}`, `"~"`, `"~/a"`, `"/users/clerk/a"`},
		{`{url: "https://X.example.com"}`, `"shop"`, `"https://shop.example.com"`, `"https://www.example.com"`},
		{`{url: "https://example.com/X"}`, `"a/b"`, `"https://example.com/a/b/c"`, `"https://example.com/a"`},
		{`{url: "X/docs"}`, `"https://example.com"`, `"https://example.com/docs"`, `"https://example.com"`},
	} {
		issued := issue(t, withName(c.constraint), loadtest.Object(`{"x": `+c.input+`}`))
		for name, want := range map[string]decision.Verdict{c.fits: decision.Allow, c.misses: decision.Ask} {
			if got := decide(issued, "erp.add_supplier", `{"name": `+name+`}`); got.Verdict != want {
				t.Errorf("%s with %s, given %s: %s", c.constraint, c.input, name, value.Text(got))
			}
		}
	}
	for _, c := range []struct{ task, input string }{
		{withName(`{under: "./inbox/X"}`), `".."`},
		{withName(`{under: "./inbox/X"}`), `""`},
		{withName(`{under: "./inbox/X"}`), `"/"`},
		{withName(`{glob: "inbox/X/*"}`), `"../keys"`},
		{withName(`{glob: "X"}`), `["a"]`},
		{withName(`{url: "X"}`), `"*.example.com"`},
		{withName(`{url: "https://X.example.com"}`), `"other.test/"`},
		{withName(`{url: "https://example.com/a/X"}`), `".."`},
		{withName(`{email: "X"}`), `"@example.com"`},
		{"purpose: p\ninput: {x: {}}\nbudget: {EUR: '${{ input.x }}'}", `"unlimited"`},
	} {
		if _, err := task.Load(loadtest.File(c.task), task.Given{Values: loadtest.Object(`{"x": ` + c.input + `}`)}, home); err == nil || !strings.Contains(err.Error(), "task.yaml:3") {
			t.Errorf("%q with %s: %v", c.task, c.input, err)
		}
	}
}

func TestTypedInputsTakeTheirTypeFromTheTask(t *testing.T) {
	const text = "purpose: p\ninput: {s: {type: string}, n: {type: number}, l: {type: array}, d: {default: 3}, o: {optional: true}}"
	issued, err := task.Load(loadtest.File(text), task.Given{Texts: map[string]string{"s": "12", "n": "12.50", "l": "[1]"}}, home)
	if err != nil || value.Text(issued.Grant.Input) != `{"d":3,"l":[1],"n":12.50,"o":null,"s":"12"}` {
		t.Error(value.Text(issued), err)
	}
}

func TestWidening(t *testing.T) {
	current := issue(t, loadtest.Example("grant"), loadtest.Object(`{"month": "May"}`)).Grant
	const one = `{op: bank.transfer, args: {memo: "${{ input.month }}"}}`
	for byAgent, want := range map[bool]string{false: "May", true: "${{ input.month }}"} {
		for _, text := range []string{one, "[" + one + "]", "{budget: {EUR: 5}, permits: [" + one + "]}"} {
			if w, err := task.Widening(loadtest.File(text), byAgent, current, home); err != nil || !slices.Equal(w.Permits[0].Args.Find("memo").Eq, []any{want}) {
				t.Errorf("%s, by an agent %v: %s, %v", text, byAgent, value.Text(w), err)
			}
		}
	}
	for _, m := range []loadtest.Mistake{
		{`{op: files.read, when: "1 == 1"}`, 1, "only a file's author", "use constraints"},
		{`{budget: {EUR: unlimited}}`, 1, "an amount to add", "500"},
		{`{budget: {calls: 5}}`, 1, "already unlimited", "leave it out"},
		{`[]`, 1, "adds nothing", "give permits"},
	} {
		_, err := task.Widening(loadtest.File(m.Text), true, current, home)
		loadtest.Told(t, m, err)
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{"45s": 45 * time.Second, "10m": 10 * time.Minute, "24h": value.Day, "7d": 7 * value.Day, "2d1h30m": 2970 * time.Minute} {
		if got, err := value.ParseDuration(text); got != want || value.FormatDuration(want) != text {
			t.Errorf("%s is read as %v (%v) and written as %s", text, got, err, value.FormatDuration(want))
		}
	}
	for _, text := range []string{"", "7", "-1h", "1d-1h", "1d5", "1.5d", "99999d", "soon"} {
		if got, err := value.ParseDuration(text); err == nil {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}

func TestAWorkflowReadAgainCanBeComparedWithAnEarlierRecord(t *testing.T) {
	loaded := loadtest.Must(config.Load(loadtest.File("connectors: {llm: {model: {api: openai, name: m, url: 'http://127.0.0.1:1'}}}"), "/home/ada"))
	setting := home
	setting.Config = loaded
	setting.Catalog = func(string) ([]*operation.Spec, map[string]string, error) {
		chat := &operation.Spec{Name: "llm.chat", Price: loaded.Connectors["llm"].Price()}
		chat.Effect = operation.Read
		return []*operation.Spec{chat}, nil, nil
	}
	read := func() *act.Workflow {
		return loadtest.Must(task.Load(loadtest.File("purpose: p\npermits: [{op: llm.chat}]\nsteps: {a: {model: {connector: llm, prompt: Go.}, output: {z: {}, a: {}}}}"), task.Given{}, setting)).Workflow
	}
	today := read()
	earlier := read()
	*earlier.Acts["a/model"].Model = act.Model{Connector: "llm", Prompt: "Go.", MaxTokens: 1024, Context: 32_000, Turns: 20, Repairs: 2}
	for _, recorded := range []*act.Workflow{today, earlier} {
		again := read()
		again.AsRecorded(recorded)
		if value.Text(again) != value.Text(recorded) || value.Text(today) == value.Text(earlier) {
			t.Errorf("recorded %s\nread %s", value.Text(recorded), value.Text(again))
		}
	}
}
