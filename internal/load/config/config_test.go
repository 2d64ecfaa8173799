package config_test

import (
	"testing"

	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/load/loadtest"
	"behest/internal/load/syntax"
	"behest/internal/load/task"
)

func TestOperatorExample(t *testing.T) {
	o := loadtest.Config
	if err := o.Check(loadtest.Catalog); err != nil {
		t.Fatal(err)
	}
	got := value.Text([]any{o.ConnectorNames(), o.Connectors["erp"].MCP.Env, o.Connectors["down"].MCP.Command, o.Connectors["bank"].Traits("transfer").Cost,
		o.Roles["owner"].Permits[0].Op, o.Roles["clerk"].Permits[0].Ops, o.Policy[0].Deny, o.Policy[2].Approvers})
	want := `[["bank","down","erp","files","memory","net","web"],{"ERP_KEY":"credential://erp"},"/tasks/bin/down",` +
		`[{"amount":"${{ args.amount }}","unit":"EUR","units":["EUR"]}],"*",null,true,["controller"]]`
	if got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

// Each of these puts its argument on line 2.
func bank(text string) string { return "connectors: {bank: {mcp: {command: bank}}}\n" + text }
func rule(text string) string { return bank("policy: [" + text + "]") }
func transfer(text string) string {
	return "connectors: {bank: {mcp: {command: bank},\n  operations: {transfer: " + text + "}}}"
}

var wrongConfigs = []loadtest.Mistake{
	{bank("polcy: []"), 2, `unknown key "polcy"`, `"policy"?`},
	{bank("pager: []"), 2, `unknown key "pager"`, "use one of"},
	{bank("listen: localhost"), 2, "a host and a port", "127.0.0.1:7420"},
	{bank("listen: localhost:74200"), 2, "a host and a port", "127.0.0.1:7420"},
	{bank("max_processes: 0"), 2, "a whole number from 1 to 4096", "max_processes: 10"},
	{bank("max_processes: 4097"), 2, "a whole number from 1 to 4096", "max_processes: 10"},
	{"connectors:\n  erp: {mcp: {command: a, shared: yes}}", 2, "true or false", "shared: true"},
	{bank("hold: 45"), 2, "a duration", "45s"},
	{bank("hold: ${{ input.x }}"), 2, `no variable "input"`, "remove it"},
	{"connectors:\n  behest: {mcp: {command: a}}", 2, "name of a connector", "none of behest"},
	{"connectors:\n  My_ERP: {mcp: {command: a}}", 2, "name of a connector", "a-z"},
	{"connectors:\n  erp: {}", 2, `has 0 of the keys`, "mcp, http, model"},
	{"connectors:\n  erp: {mcp: {url: erp.example}}", 2, "http or https URL", "https://"},
	{"connectors:\n  erp: {mcp: {command: a, env: {KEY: }}}", 2, "is empty", "credential://"},
	{"connectors:\n  files: {operations: {raed: {}}}", 2, "no operation", `"files.read"?`},
	{transfer("{effect: write}"), 2, `cannot be "write"`, "reversible"},
	{transfer("{on_doubt: keyed}"), 2, `must be a map`, "Idempotency-Key"},
	{transfer("{cost: {amount: 1, unit: calls}}"), 2, "built-in meter", "another unit"},
	{transfer("{cost: {amount: -1, unit: EUR}}"), 2, "an amount", "0.05"},
	{transfer("{cost: {amount: args.amount, unit: EUR}}"), 2, "an amount", "${{ args.amount }}"},
	{transfer("{cost: {amount: '${{ args.amout }}', unit: EUR}}"), 2, `no field "amout"`, `"amount"?`},
	{transfer("{cost: {amount: 1, unit: '${{ args.currency }}'}}"), 2, "list of units", "units: ["},
	{bank("roles: {clerk: {}}"), 2, `no "permits"`, "add it"},
	{bank("roles: {clerk: {permits: [{op: bank.transfr}]}}"), 2, "no operation", `"bank.transfer"?`},
	{bank("roles: {clerk: {permits: [{op: bank.transfer, expires: 1d}]}}"), 2, `unknown key "expires"`, "use one of"},
	{bank("roles: {clerk: {permits: [], budget: {EUR: 5}}}"), 2, `meter "EUR"`, "an operation's cost"},
	{rule("{name: a}"), 2, "has 0 of the keys", "deny, ask"},
	{rule("{allow: outward}"), 2, `unknown key "allow"`, "use one of"},
	{rule("{name: a, ask: outward}, {name: a, deny: outward}"), 2, "two rules", "rename"},
	{rule("{deny: outward, not_issuer: true}"), 2, "nobody can approve", "ask rule"},
	{rule("{deny: outwrd}"), 2, `no variable "outwrd"`, `"outward"?`},
	{rule("{deny: size(run.domain) > 0}"), 2, `no field "domain"`, `"domains"?`},
	{rule(`{deny: '"finance" in run.domains'}`), 2, `never "finance"`, "remove it"},
	{rule(`{deny: '"extrnal" in run.origins'}`), 2, `never "extrnal"`, `"external"?`},
	{rule(`{deny: 'op in ["bank.transfr"]'}`), 2, "no operation", `"bank.transfer"?`},
	{rule(`{deny: 'op == "bank.transfer" && args.amout > 5'}`), 2, `no field "amout"`, `"amount"?`},
	{rule(`{deny: 'has(args.amout)'}`), 2, `no field "amout"`, `"amount"?`},
	{rule(`{deny: 'cost.EUR > 5'}`), 2, `no field "EUR"`, "calls"},
}

func TestWrongOperatorFiles(t *testing.T) {
	for _, m := range wrongConfigs {
		o, err := config.Load(loadtest.File(m.Text), "/users/clerk")
		if err == nil {
			err = o.Check(loadtest.Reachable)
		}
		loadtest.Told(t, m, err)
	}
}

func TestMaxProcesses(t *testing.T) {
	for text, want := range map[string]int{"{}": 32, "max_processes: 1": 1, "max_processes: 4096": 4096} {
		if got := loadtest.Must(config.Load(loadtest.File(text), "/")).MaxProcesses; got != want {
			t.Errorf("%s gives %d, want %d", text, got, want)
		}
	}
}

func TestAnMCPServersSharingAndFolder(t *testing.T) {
	for _, c := range []struct {
		mcp, dir         string
		dirGiven, shared bool
	}{
		{mcp: "{command: a}", dir: "/tasks"},
		{mcp: "{command: a, cwd: .}", dir: "/tasks", dirGiven: true},
		{mcp: "{command: a, sandbox: {}}"},
		{mcp: "{command: a, sandbox: {}, cwd: work}", dir: "/tasks/work", dirGiven: true},
		{mcp: "{command: a, shared: true}", dir: "/tasks", shared: true},
		{mcp: "{url: 'https://a.example', shared: true}", dir: "/tasks", shared: true},
	} {
		m := loadtest.Must(config.Load(loadtest.File("connectors: {a: {mcp: "+c.mcp+"}}"), "/")).Connectors["a"].MCP
		if m.Dir != c.dir || m.DirGiven != c.dirGiven || m.Shared != c.shared {
			t.Errorf("%s gives %+v", c.mcp, m)
		}
	}
}

// Homes hold these texts, or digests of them.
func TestStoredForms(t *testing.T) {
	o := loadtest.Must(config.Load(loadtest.File(`
listen: 127.0.0.1:1
connectors:
  a: {mcp: {command: a, cwd: /srv}}
  b: {mcp: {url: "https://b.example", auth: {client_id: c, endpoints: {authorize: "https://i/a", token: "https://i/t"}}}}
`), "/"))
	for want, v := range map[string]any{
		`{"Path":"/tasks/task.yaml","Text":"e30=","Others":null}`:                                                        loadtest.File("{}"),
		`{"Values":null,"Texts":null}`:                                                                                   task.Given{},
		`{"Database":"","Listen":"127.0.0.1:1","AgentListen":"","Cert":"","Key":"","Drain":0}`:                           o.Node,
		`{"Command":"a","Dir":"/srv","Args":null,"Env":{},"URL":"","Headers":{},"Auth":null,"Sandbox":null,"Log":false}`: o.Connectors["a"].MCP,
		`{"ClientID":"c","Issuer":"","ClientSecret":"","Scopes":null,"Direct":true,` +
			`"Endpoints":{"Authorize":"https://i/a","Token":"https://i/t","Revoke":""},"Resource":"https://b.example"}`: o.Connectors["b"].Auth(),
	} {
		if got := value.Text(v); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func FuzzConfig(f *testing.F) {
	loadtest.Seed(f, wrongConfigs, "behest")
	f.Fuzz(func(t *testing.T, text string) {
		if o, err := config.Load(loadtest.File(text), "/users/clerk"); o == nil {
			loadtest.Explained(t, err)
		} else if err := o.Check(loadtest.Reachable); err != nil {
			loadtest.Explained(t, err)
		}
	})
}

// FuzzNegation puts `! ` before a value that follows any text, and so checks that a node is found where the parser says.
func FuzzNegation(f *testing.F) {
	f.Add("a: é😀 # c\r\nb: [x,\r y]\n")
	f.Add("\ufeffa: |\n  x\u2028  y\n")
	f.Fuzz(func(t *testing.T, before string) {
		loaded, err := config.Load(loadtest.File(before+"\npolicy: [{name: last, deny: ! has(args.cc)}]"), "/users/clerk")
		if err == nil && len(loaded.Policy) > 0 && loaded.Policy[0].Name == "last" {
			t.Fatalf("the rule is %s", loaded.Policy[0].When)
		}
		_ = syntax.Misread("/task.yaml", []byte(before)) // Any text may be refused, but none may panic.
	})
}
