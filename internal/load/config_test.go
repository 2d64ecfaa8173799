package load_test

import (
	"testing"

	"behest/internal/kernel/value"
	"behest/internal/load"
)

func TestOperatorExample(t *testing.T) {
	o := home.Config
	if err := o.Check(home.Catalog); err != nil {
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

var wrongConfigs = []mistake{
	{bank("polcy: []"), 2, `unknown key "polcy"`, `"policy"?`},
	{bank("pager: []"), 2, `unknown key "pager"`, "use one of"},
	{bank("listen: localhost"), 2, "a host and a port", "127.0.0.1:7420"},
	{bank("listen: localhost:74200"), 2, "a host and a port", "127.0.0.1:7420"},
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
		o, err := load.Config(file(m.text), "/users/clerk")
		if err == nil {
			err = o.Check(reachable)
		}
		m.check(t, err)
	}
}

func TestMisspeltArgumentIsFoundWhileAnotherConnectorIsDown(t *testing.T) {
	m := mistake{top(`policy: [{deny: 'op == "bank.transfer" && args.amout > 5'}]`), 2, `no field "amout"`, `"amount"?`}
	_, err := load.Task(file(m.text), load.Given{}, home)
	m.check(t, err)
	issue(t, top(`policy: [{deny: 'op != "bank.transfer" && has(args.path)'}]`), nil)
	issue(t, top(`policy: [{deny: 'op == "bank.transfer" || has(args.path)'}]`), nil)
}
