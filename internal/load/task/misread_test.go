package task_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/load/loadtest"
	"behest/internal/load/task"
)

// Each of these puts its argument on line 4.
func when(text string) string     { return top("permits:\n  - op: bank.transfer\n    when: " + text) }
func computed(text string) string { return top("steps:\n  a:\n    compute: " + text) }

var misreadTasks = []loadtest.Mistake{
	{when("! has(args.memo)"), 4, `would not mean "not"`, "in quotes"},
	{when("!\thas(args.memo)"), 4, `would not mean "not"`, "in quotes"},
	{when("! (args.amount > 5)"), 4, `would not mean "not"`, "in quotes"},
	{when("! 'has(args.memo)'"), 4, `would not mean "not"`, "in quotes"},
	{when("! ${{ has(args.memo) }}"), 4, `would not mean "not"`, "in quotes"},
	{when("!\n      has(args.memo)"), 4, `would not mean "not"`, "in quotes"},
	{when("\n      ! has(args.memo)"), 5, `would not mean "not"`, "in quotes"},
	{when("&rule # shared\n      ! has(args.memo)"), 4, `would not mean "not"`, "in quotes"},
	{when("!has(args.memo)"), 4, "", "in quotes"},
	{when("!args.amount > 5"), 4, "", "in quotes"},
	{when("!! has(args.memo)"), 4, "", "in quotes"},
	{memo("! {in: [a, b]}"), 2, `would not mean "not"`, "in quotes"},
	{memo("{in: [café, ☕😀, ! b]}"), 2, `would not mean "not"`, "in quotes"},
	{memo("{! eq: a}"), 2, `would not mean "not"`, "in quotes"},
	{computed("!= 5"), 4, "", "in quotes"},

	{computed("&more text"), 4, "&more is read as an anchor", "in quotes"},
	{computed("&copy"), 4, "&copy is read as an anchor", "in quotes"},
	{computed("*.pdf"), 4, "not valid YAML", "in quotes"},
	{computed("*urgent*"), 4, "not valid YAML", "in quotes"},
	{computed("@example.com"), 4, "not valid YAML", "in quotes"},
	{"```yaml\npurpose: p\n```", 1, "not valid YAML", "remove the lines"},
	{computed("> 5"), 4, "not valid YAML", "in quotes"},

	{computed("Invoice #123"), 4, "begins a comment", "in quotes"},
	{computed("Invoice # 123"), 4, "begins a comment", "in quotes"},
	{computed("Post it\n      in #general"), 4, "begins a comment", "in quotes"},
	{computed("#general"), 4, "begins a comment", "in quotes"},
	{when(`args.amount < 5 || args.memo == "see # below"`), 4, "begins a comment", "in quotes"},
	{when("args.memo == 'a #b'"), 4, "begins a comment", "in quotes"},
	{"purpose: Pay invoice #12", 1, "begins a comment", "in quotes"},
	{when(">\n      args.amount < 5 // small\n      && has(args.memo)"), 4, "would hide the rest", "with |"},
	{when("args.amount < 5 // small\n      && has(args.memo)"), 4, "would hide the rest", "with |"},

	{when("has(args.memo) ? true : false"), 4, "not valid YAML", "colon or a ? in quotes"},
	{when(`"a" == args.memo`), 4, "not valid YAML", "whole value in quotes"},
	{computed("\n      - ${{ true ? 1 : 2 }}"), 5, "cuts the expression in two", "in quotes"},
	{computed("\n      ${{ {'a': 1} }}"), 5, "cuts the expression in two", "in quotes"},

	{memo("{max: 1,000}"), 2, "the comma before 000", "like 1000"},
	{computed("{amount: 12,50}"), 4, "the comma before 50", "12.50"},
	{computed("{text: Hello, world}"), 4, `"world" is read as a key`, "in quotes"},
	{computed("{amount:5}"), 4, "one key with no value", "space after the colon"},
	{computed("[900, 2,500]"), 4, "2,500 is read as two numbers", "1500"},
	{computed("[Acme (Rome, IT)]"), 4, "ends the item", "in quotes"},
	{computed("\n      - alice\n       - bob"), 5, `"alice - bob"`, "indent each -"},

	{computed("010"), 4, "leading zero", "in quotes"},
	{computed("1_000"), 4, "read as text", "like 1000"},
	{computed("1,000"), 4, "read as text", "like 1000"},
	{computed("1.234,50"), 4, "read as text", "12.50"},
	{computed("5.000"), 4, "decimal point", "leave out the point"},
	{computed("+4915112345678"), 4, "lose its +", "in quotes"},
	{computed("1234e56"), 4, "lose its spelling", "in quotes"},
	{computed("0x" + strings.Repeat("a1", 20)), 4, "lose its spelling", "in quotes"},
	{permits("{op: files.read, ask: no}"), 2, "true or false", "ask: true"},
	{permits("{op: files.read, ask: off}"), 2, "true or false", "ask: true"},
	{when("no"), 4, `no variable "no"`, "needs quotes"},

	{memo(`{not: {match: "\bsecret\b"}}`), 2, "control character", "single quotes"},
	{computed(`"C:\temp"`), 4, "control character", "single quotes"},
	{computed(`"\d+"`), 4, "not valid YAML", "single quotes"},
	{computed("“yes”"), 4, "curly quotes", "straight quotes"},
	{computed("x\u00a0"), 4, "no-break space", "delete it"},
	{top("# note\u2028otherwise: deny"), 2, "invisible line separator", "delete it"},
	{top("---\n---\notherwise: deny"), 2, "more than one document", "remove the ---"},
}

// savings are the ways in which editors save one text.
var savings = []func(string) string{
	func(text string) string { return text },
	func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n" },
	func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
	func(text string) string {
		return loadtest.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
	},
}

func TestYAMLThatMeansSomethingElseIsRefused(t *testing.T) {
	for _, m := range misreadTasks {
		for _, save := range savings {
			_, err := task.Load(loadtest.File(save(m.Text)), task.Given{}, home)
			loadtest.Told(t, m, err)
		}
	}
	_, err := config.Load(loadtest.File("policy:\n  - deny: ! has(args.memo)"), "/users/clerk")
	loadtest.Told(t, loadtest.Mistake{Line: 2, Cause: `would not mean "not"`, Next: "in quotes"}, err)
}

func TestYAMLThatMeansWhatItSeemsToIsRead(t *testing.T) {
	for text, want := range map[string]string{
		`"! x"`: `"! x"`, "a ! b": `"a ! b"`, "Done!": `"Done!"`, "R&D": `"R&D"`, "a * b": `"a * b"`, "C#": `"C#"`,
		"0x10": "16", "1e3": "1e3", "+5": "5", "1.875": "1.875", "12.50": "12.50", "2024_01": `"2024_01"`, "17:00": `"17:00"`,
		"no": `"no"`, "NO": `"NO"`, "off": `"off"`, "2031-01-31": `"2031-01-31"`,
		"x # note": `"x"`, "x  #1": `"x"`, "5 #five": "5", "7d #1 week": `"7d"`, "a.txt #todo": `"a.txt"`, "Bob's # don't": `"Bob's"`,
		"'Invoice #1'": `"Invoice #1"`, "#list\n      - a": `["a"]`, "\n      effect: read #safe": `{"effect":"read"}`,
		"[10,20,300]": "[10,20,300]", "[1, 500]": "[1,500]", "{a: , b: 1}": `{"a":null,"b":1}`, "[&x a, *x]": `["a","a"]`,
		"args.urgent == true #fast": `"args.urgent == true"`, "args.n > 5 #2 people": `"args.n > 5"`,
		"\n      connector: llm #local": `{"connector":"llm"}`, "\n      role: owner #me": `{"role":"owner"}`,
		"a, b":                           `"a, b"`,
		"|-\n      ! a // b\n      && c": `"! a // b\n&& c"`,
		`'\bx'`:                          `"\\bx"`,
		"1\n---\n# the end\n---":         "1",
	} {
		for _, save := range savings {
			source := top("input:\n  a:\n    default: " + text)
			issued, err := task.Load(loadtest.File(save(source)), task.Given{}, home)
			if err != nil {
				t.Errorf("%q: %v", text, err)
			} else if got := value.Text(issued.Grant.Input["a"]); got != want {
				t.Errorf("%q is %s, want %s", text, got, want)
			}
		}
	}
	issue(t, `{"purpose": "p", "input": {"a": {"default": [1,500, 1.500, "\b"]}}}`, nil)
}

func TestTheFixForANegationNegates(t *testing.T) {
	issued := issue(t, when(`"!has(args.memo)"`)+"\notherwise: deny\nbudget: {EUR: 9}", nil)
	const call = `{"iban": "x", "amount": 1, "currency": "EUR"`
	if len(decide(issued, "bank.transfer", call+`}`).Reasons) != 0 || len(decide(issued, "bank.transfer", call+`, "memo": "m"}`).Reasons) == 0 {
		t.Error("only the call with no memo must be allowed")
	}
}

func TestAStoredFileIsReadAsItWasAndSaysWhatIsMisread(t *testing.T) {
	loaded := loadtest.Must(config.LoadStored(loadtest.File("policy:\n  - why: See ticket #12\n    deny: ! has(args.memo)"), "/users/clerk"))
	if got := loaded.Policy[0].When.String(); got != "has(args.memo)" {
		t.Errorf("the rule is %s", got)
	}
	inverted := loadtest.Mistake{Line: 3, Cause: `would not mean "not"`, Next: "in quotes"}
	loadtest.Told(t, inverted, loaded.Misread)
	loadtest.Told(t, inverted, loaded.Check(loadtest.Reachable))

	root := issue(t, top(""), nil)
	root.Files = map[string][]byte{"/tasks/child.yaml": []byte(computed("! x")), "/tasks/run.py": []byte("if x:\n  y = 1 #2\nprint(y)")}
	root.Files["/tasks/a.sh"] = []byte("#!/bin/sh\necho Result: done #note\n")
	if _, err := task.Child(root, "/tasks/child.yaml", origin.Value{V: map[string]any{}}, home); err != nil {
		t.Errorf("a tree that started this task would not replay: %v", err)
	}
	inverted.Line = 4
	found := task.Misread(task.FileOf(root))
	loadtest.Told(t, inverted, found)
	if len(found) != 1 {
		t.Errorf("a program was taken for YAML: %v", found)
	}
}
