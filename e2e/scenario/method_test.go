package scenario

import (
	"context"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const openShelves = `
permits:
  - {op: "lib.resources:list"}
  - {op: "lib.resources:templates"}
  - {op: lib.resources:read, args: {uri: {glob: "doc://open/**"}}}
`

func TestAPermitLimitsWhatIsListedAndRead(t *testing.T) {
	h, _ := newLibrary(t)
	h.keepSecret()
	a := h.open(openShelves)
	a.want(a.ask("resources/list", `{}`), "result.resources.*.uri", `["doc://open/a","doc://open/b"]`)
	a.want(a.ask("resources/templates/list", `{}`), "result.resourceTemplates.*.uriTemplate", `["doc://open/by/{name}"]`)
	read := a.want(a.read("doc://open/by/ann"), "result.contents.0.text", "~lib says ", "result._meta.behest/status.state", "done")
	if log := h.log(a.run).String(); strings.Contains(read.String()+log, shelvedSecret) || !strings.Contains(log, "doc://open/by/ann") {
		t.Errorf("want the read in the ledger, and the secret nowhere: %s %s", read, log)
	}
	a.want(a.read("doc://open/none"), "error.code", "-32002", "error.data.uri", "doc://open/none")

	held := a.want(a.read("doc://staff/pay"), "error.data.behest/status.state", "waiting")
	h.wantJournal("lib read doc://open/by/ann")
	h.approve(held.get("error.data.behest/status.request"))
	a.want(a.read("doc://staff/pay"), "result.contents.0.uri", "doc://staff/pay", "result._meta.behest/status.repeat", "true")
	h.wantJournal("lib read doc://open/by/ann", "lib read doc://staff/pay")
}

func TestWhatAClientAsksUnbiddenTroublesNobody(t *testing.T) {
	h, _ := newLibrary(t)
	a := h.open(`permits: [{op: "lib.resources:read"}]`)
	a.want(a.ask("resources/list", `{}`), "result.resources", "[]")
	a.want(a.ask("prompts/list", `{}`), "result.prompts", "[]")
	a.want(a.ask("completion/complete", `{"ref":{"type":"ref/prompt","name":"lib_greet"},"argument":{"name":"who","value":"A"}}`), "result.completion.values", "[]")
	a.want(a.call("behest_grant", `{}`), "value.requests", "[]")
	h.wantJournal()
}

func TestAMethodIsNoTool(t *testing.T) {
	h, _ := newLibrary(t)
	a := h.open(`permits: [{op: "lib.*", effect: read}]`)
	if names := a.ask("tools/list", `{}`).get("result.tools.*.name"); strings.Contains(names, "lib_") || !strings.Contains(names, "behest_grant") {
		t.Errorf("the tools are %s", names)
	}
	a.want(a.call("lib_resources:read", `{"uri":"doc://open/a"}`), "state", "invalid")
	a.want(a.read("doc://open/a"), "result.contents.#", "1")
	h.wantJournal("lib read doc://open/a")
}

func TestAURIGoesOnlyToTheConnectorThatHasIt(t *testing.T) {
	h, _ := newLibrary(t)
	a := h.open(`permits: [{op: "lib.*"}, {op: "annex.*"}]`)
	a.want(a.read("map://floor/2"), "result.contents.0.text", "~annex says")
	a.want(a.read("doc://open/a"), "result.contents.0.text", "~lib says")
	a.want(a.read("other://x"), "error.message", "~no telling which of annex, lib")
	h.wantJournal("annex read map://floor/2", "lib read doc://open/a")
}

func TestPromptsAndTheirCompletions(t *testing.T) {
	h, _ := newLibrary(t)
	a := h.open(`
otherwise: deny
permits:
  - {op: "lib.prompts:list"}
  - {op: "lib.prompts:get", args: {name: {in: [greet, lib_own]}, arguments: {optional: true}}}
  - {op: "lib.completion:complete", args: {name: greet, "*": {}}}
`)
	a.want(a.ask("prompts/list", `{}`), "result.prompts.*.name", `["lib_greet","lib_lib_own"]`)
	a.want(a.ask("prompts/get", `{"name":"lib_greet","arguments":{"who":"Ann"}}`), "result.messages.0.content.text", "greet Ann")
	a.want(a.ask("prompts/get", `{"name":"lib_fire"}`), "error.data.behest/status.state", "denied")
	for _, name := range []string{"lib_lib_own", "lib_own"} {
		a.want(a.ask("prompts/get", `{"name":"`+name+`"}`), "result.messages.0.content.text", "lib_own ")
	}
	for name, values := range map[string]string{"lib_greet": `["Alice"]`, "lib_fire": "[]"} {
		a.want(a.ask("completion/complete", `{"ref":{"type":"ref/prompt","name":"`+name+`"},"argument":{"name":"who","value":"Ali"}}`), "result.completion.values", values)
	}
	h.wantJournal("lib get greet", "lib get lib_own", "lib get lib_own", "lib complete greet")
}

func TestAResourceIsAStepAndCarriesItsDomain(t *testing.T) {
	h, _ := newLibrary(t)
	h.want(h.run(`
policy: [{name: private, deny: 'op == "bank.echo" && "hr" in run.domains && "external" in run.origins'}]
permits: [{op: "lib.*"}, {op: bank.echo}]
steps:
  page: {call: {op: "lib.resources:read", args: {uri: "doc://open/a"}}}
  leak: {call: {op: bank.echo, args: {text: "${{ steps.page.contents[0].text }}"}}}
`), "state", "failed", "error", "~private")
	h.wantJournal("lib read doc://open/a")
}

func TestChangesOfAListReachAListener(t *testing.T) {
	h, lib := newLibrary(t)
	a := h.open(`permits: [{op: "lib.*"}]`)
	tools, resources := make(chan bool, 100), make(chan bool, 100)
	session := a.client(&mcp.ClientOptions{
		ToolListChangedHandler:     func(context.Context, *mcp.ToolListChangedRequest) { tools <- true },
		ResourceListChangedHandler: func(context.Context, *mcp.ResourceListChangedRequest) { resources <- true },
	})
	// Nothing tells a client that its subscription has begun, so the list changes until it hears.
	h.until(a.run, func(doc) bool {
		lib.AddResource(&mcp.Resource{Name: "new", URI: "doc://new"}, nil)
		lib.RemoveResources("doc://new")
		_, _ = session.ListResources(t.Context(), nil)
		return len(resources) > 0
	})
	if len(tools) > 0 {
		t.Error("the tools have not changed")
	}
	h.approve(a.call("behest_ask", `{"question":"more","permits":[{"op":"bank.echo"}]}`).get("request"))
	arrival(t, tools)
	a.want(a.ask("tools/list", `{}`), "result.tools.*.name", "~bank_echo")
	a.want(a.ask("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"old"}}`), "result.capabilities.tools", "{}",
		"result.instructions", "~Call behest_finish")
}
