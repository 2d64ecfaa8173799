package task_test

import (
	"fmt"
	"strings"
	"testing"

	"behest/internal/load/loadtest"
	"behest/internal/load/permit"
	"behest/internal/load/syntax"
	"behest/internal/load/task"
)

// Each of these puts its argument on line 2.
func top(text string) string     { return "purpose: p\n" + text }
func permits(text string) string { return top("permits: [" + text + "]") }
func memo(text string) string    { return permits("{op: bank.transfer, args: {memo: " + text + "}}") }
func steps(text string) string   { return top("steps: {" + text + "}") }

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf(", a%d: &a%[1]d [%s]", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return "{" + text + "}"
}

var wrongTasks = []loadtest.Mistake{
	{"", 1, "is empty", "write its keys"},
	{"- a", 1, "must be a map", "{name: value}"},
	{"permits: []", 1, `no "purpose"`, "add it"},
	{top("permits:\n\t- op: files.read"), 3, "not valid YAML", "spaces, not tabs"},
	{top("budget: {EUR: ${{ input.x }}}"), 2, "not valid YAML", "in quotes"},
	{top("idle: caf\xe9 1d"), 2, "not valid YAML", "UTF-8"},
	{top("---\npurpose: q"), 2, "more than one document", "remove the ---"},
	{top("purpose: q"), 2, "given twice, first on line 1", "keep one"},
	{top("idle: !!str 1d"), 2, "tags", "in quotes"},
	{top("budget: !money {}"), 2, "tags", "in quotes"},
	{top("<<: {idle: 1d}"), 2, "no << merge", "write the keys out"},
	{top("budget: &a {EUR: *a}"), 2, "nests more than", "no alias hold itself"},
	{top("budget: " + aliasBomb()), 2, "expands to more than", "fewer aliases"},
	{top("budget: " + strings.Repeat("[", 70) + strings.Repeat("]", 70)), 2, "nests more than", "flatten"},
	{top("#" + strings.Repeat("x", syntax.MaxFile)), 1, "larger than 1 MiB", "smaller"},
	{permits(strings.Repeat("{op: files.read},", permit.MaxPermits+1)), 2, "at most 1000 permits", "use globs"},

	{top("permit: []"), 2, `unknown key "permit"`, `"permits"?`},
	{top("colour: red"), 2, `unknown key "colour"`, "use one of"},
	{top("otherwise: allow"), 2, `cannot be "allow"`, "ask, deny"},
	{top("expires: 2029-12-31"), 2, "has passed", "later date"},
	{top("expires: 7"), 2, "a duration or a date", "7d"},
	{top("idle: 0s"), 2, "more than zero", "45s"},
	{top("budget: {EURO: 5}"), 2, `meter "EURO"`, `"EUR"?`},
	{top("budget: {EUR: -5}"), 2, "not negative", "5000"},
	{top("budget: {EUR: }"), 2, "is empty", "5000"},
	{top("budget: {EUR: .inf}"), 2, ".inf", "finite"},
	{top("budget: {EUR: {per: 1d}}"), 2, `no "max"`, "add it"},
	{top("input: {month: {type: string}}"), 2, "month is missing", "--input month="},
	{top("input: {month: {typ: string}}"), 2, `unknown key "typ"`, `"type"?`},
	{top("input: {month: {type: text}}"), 2, "schema of month is wrong", "{type: string}"},
	{top("input: {month: {type: string, default: 5}}"), 2, "cannot be 5", "--input month="},
	{"purpose: ${{ input.mont }}\ninput: {month: {default: May}}", 1, `no field "mont"`, `"month"?`},

	{top("permits:\n  - op: files.read\n  - name: pay\n    op: bank.tranfser"), 5, "no operation", `"bank.transfer"?`},
	{permits("{op: bnk.transfer}"), 2, `no connector "bnk"`, `"bank"?`},
	{permits("{op: transfer}"), 2, "an operation or a glob", "files.read"},
	{permits("{op: 5}"), 2, "must be text", "some text"},
	{permits("{op: down.read}"), 2, "it does not start", "behest doctor"},
	{permits("{op: erp.broken}"), 2, "set aside", "its server"},
	{permits(`{op: "bank.*", effect: read}`), 2, "has the effect read", "behest.yaml"},
	{permits("{op: files.read, name: a}, {op: files.write, name: a}"), 2, "two permits", "rename"},
	{permits("{op: files.read, times: 0}"), 2, "whole number from 1", "times: 10"},
	{permits("{op: files.read, ask: yes}"), 2, "true or false", "ask: true"},
	{permits("{op: files.read, via: [pay]}"), 2, `cannot be "pay"`, "remove it"},
	{permits("{op: files.read, args: }"), 2, "must be a map", "{name: value}"},
	{permits("{op: files.read, args: {pth: {}}}"), 2, `no argument "pth"`, `"path"?`},
	{permits("{op: files.read, args: {path: {glob: '*.pdf'}}}"), 2, "whole path", "**/*.pdf"},
	{permits("{op: bank.transfer, args: {iban: 123}}"), 2, "is a string", "in quotes"},
	{permits("{op: bank.transfer, when: args.amout < 5}"), 2, `no field "amout"`, `"amount"?`},
	{permits("{op: bank.transfer, when: source.iban.active}"), 2, `no field "iban"`, "remove it"},
	{permits("{op: bank.transfer, when: args.currency == EUR}"), 2, `no variable "EUR"`, "needs quotes"},
	{permits("{op: bank.transfer, when: size(args.memo)}"), 2, "true or false", "compare it"},
	{permits("{op: bank.transfer, when: args.amount <}"), 2, "expression in when is wrong", "docs/"},
	{permits("{op: bank.transfer, sum: {of: amout, max: 5}}"), 2, `no field "amout"`, `"amount"?`},
	{permits("{op: bank.transfer, ask: true, args: {iban: {origin: external}}}"), 2, "less trusted", "without ask"},

	{memo(""), 2, "is empty", "write {}"},
	{memo("{each: }"), 2, "is empty", "write {}"},
	{memo("[a, b]"), 2, "bare list", "{in:"},
	{memo("007"), 2, "leading zero", "in quotes"},
	{memo("{maxx: 5}"), 2, `unknown key "maxx"`, `"max"?`},
	{memo("{max: }"), 2, "is empty", "900.50"},
	{memo("{min: 5, max: 1}"), 2, "nothing is from 5 to 1", "lower as min"},
	{memo("{match: 'a)|(b'}"), 2, "regexp", "RE2"},
	{memo("{glob: '[a'}"), 2, "a glob", "**/*.pdf"},
	{memo("{under: 'inbox/*'}"), 2, "not a pattern", "in glob"},
	{memo("{url: 'https://a.example/*'}"), 2, "will not do", "https://"},
	{memo("{email: example.com}"), 2, "@domain", "@example.com"},
	{memo("{any_of: []}"), 2, "empty list", "at least one"},
	{memo("{origin: trustd}"), 2, `cannot be "trustd"`, `"trusted"?`},
	{memo("{not: {origin: external}}"), 2, "less trusted", "name the origins"},
	{memo("{from: {op: erp.list_supplier, field: a}}"), 2, "no operation", `"erp.list_suppliers"?`},
	{memo("{from: {op: erp.list_suppliers, field: 'a[0]'}}"), 2, "place of a field", "suppliers[].iban"},

	{top("steps:\n  a: {compute: '${{ steps.b }}'}\n  b: {compute: 1, needs: a}"), 3, "a → b → a", "not read the next"},
	{steps("a: {compute: '${{ steps.a }}'}"), 2, "a → a", "not read the next"},
	{steps("a: {steps: {b: {compute: '${{ steps.c }}'}}}, c: {compute: '${{ steps.a }}'}"), 2, "a → c → a", "not read the next"},
	{steps("read: {compute: 1}, b: {compute: '${{ steps.raed }}'}"), 2, `no field "raed"`, `"read"?`},
	{steps("a-b: {compute: 1}, c: {compute: '${{ steps.a-1 }}'}"), 2, `no field "a"`, "steps['a-b']"},
	{steps("a: {compute: '${{ item }}'}"), 2, `no variable "item"`, "use one of"},
	{steps("a: {compute: '${{ 1'}"), 2, "not closed", "docs/"},
	{steps("a: {compute: 1, call: {op: files.write}}"), 2, "has 2 of the keys", "exactly one"},
	{steps("a: {call: {op: files.read}}"), 2, `needs "path"`, "add it"},
	{steps("a: {each: rows, compute: 1}"), 2, "must be a list", "steps.NAME.rows"},
	{steps("a: {compute: 1, on_error: skpi}"), 2, `cannot be "skpi"`, `"skip"?`},
	{steps("a: {act: pay, with: {totl: 1}}") + "\nacts: {pay: {input: {total: {}}, compute: 1}}", 2, `no input "totl"`, `"total"?`},
	{top("output: 1"), 2, "no steps", "add steps"},
}

func TestWrongTasks(t *testing.T) {
	for _, m := range wrongTasks {
		_, err := task.Load(loadtest.File(m.Text), task.Given{}, home)
		loadtest.Told(t, m, err)
	}
}

func TestOnePassFindsEveryMistake(t *testing.T) {
	_, err := task.Load(loadtest.File(top("idle: soon\nbudget: {EURO: 1}\npermits: [{op: files.raed}]")), task.Given{}, home)
	if got := fmt.Sprint(err); strings.Count(got, "\n") != 2 || !strings.HasPrefix(got, "/tasks/task.yaml:2: ") {
		t.Error(got)
	}
}

func TestWarnings(t *testing.T) {
	const suppliers = "{op: erp.list_suppliers}, "
	const unknown = "{op: erp.add_supplier, args: {name: {not: {from: {op: erp.list_suppliers, field: 'suppliers[].iban'}}}}"
	from := func(field string) string {
		return "{op: erp.add_supplier, args: {name: {from: {op: erp.list_suppliers, field: '" + field + "'}}}}"
	}
	for _, m := range []loadtest.Mistake{
		{permits("{op: files.write}"), 2, "a write with any arguments", "limit it with args"},
		{permits("{op: files.read}, {op: files.read, times: 1}"), 2, "overlap", "charged to the first"},
		{permits("{op: files.read, args: {path: {under: a}}}, {op: files.read, ask: true, args: {path: {under: a/b}}}"), 2, "overlap", "will ask"},
		{permits(suppliers + from("suppliers[].name")), 2, "is not trusted", "trusted in behest.yaml"},
		{permits(suppliers + from("suppliers[].iban_note")), 2, "is not trusted", "trusted in behest.yaml"},
		{permits(from("suppliers[].iban")), 2, "which this from reads", "add a permit"},
		{permits(suppliers + unknown + "}"), 2, "holds nothing back", "values that are allowed"},
		{permits("{op: files.read, args: {}}"), 2, `needs the argument "path"`, "path: {}"},
		{permits("{op: bank.transfer, ask: true}"), 1, "budget does not name", "add it to budget"},
		{steps("a: {call: {op: erp.list_suppliers}}"), 2, "will ask a person", "add a permit"},
	} {
		_, warnings, err := task.Check(loadtest.File(m.Text), task.Given{}, home)
		loadtest.Told(t, m, warnings)
		if err != nil {
			t.Error(err)
		}
	}
	for _, text := range []string{
		loadtest.Example("grant"),
		permits(suppliers + unknown + ", ask: true}"),
		permits("{op: files.read, args: {path: {under: a}}}, {op: files.read, args: {path: {under: ab}}}"),
		permits("{op: erp.add_supplier, args: {name: a}}, {op: erp.add_supplier, args: {name: {in: [b, c]}}}"),
		permits("{op: files.write, args: {path: {under: '${{ input.dir }}'}}}") + "\ninput: {dir: {type: string}}",
	} {
		if _, warnings, err := task.Check(loadtest.File(text), task.Given{}, home); len(warnings) > 0 || err != nil {
			t.Errorf("%q: %v, %v", text, warnings, err)
		}
	}
}

func TestMisspeltArgumentIsFoundWhileAnotherConnectorIsDown(t *testing.T) {
	m := loadtest.Mistake{top(`policy: [{deny: 'op == "bank.transfer" && args.amout > 5'}]`), 2, `no field "amout"`, `"amount"?`}
	_, err := task.Load(loadtest.File(m.Text), task.Given{}, home)
	loadtest.Told(t, m, err)
	issue(t, top(`policy: [{deny: 'op != "bank.transfer" && has(args.path)'}]`), nil)
	issue(t, top(`policy: [{deny: 'op == "bank.transfer" || has(args.path)'}]`), nil)
}
