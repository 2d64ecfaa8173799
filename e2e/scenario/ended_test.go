package scenario

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/kernel/value"
)

// endingRoles has a role that allows everything, and one that allows next to nothing.
const endingRoles = "roles: {clerk: {permits: [{op: '*'}]}, visitor: {permits: [{op: memory.get}]}}\n"

// An ending is a way in which access ends, for a run that the clerk ana issued under [endingTask].
type ending struct {
	end func(owner *house, a *agent)
	// why is part of what the agent is told.
	why string
	// undo gives the access back, where anything can.
	undo func(owner *house, a *agent)
}

// endingTask has one permit, named it, with the given keys.
func endingTask(permit string) string {
	return "expires: 30d\nbudget: {EUR: 100, tokens: 100000}\npermits: [{name: it, expires: 2h, idle: 1h, ends_on: {signal: over}, " + permit + "}, {op: memory.get}]\n"
}

// edit replaces some text of the operator's file.
func (h *house) edit(old, text string) {
	h.Helper()
	h.configureAll(strings.Replace(h.read("behest.yaml"), old, text, 1) + "\n")
}

func endings() map[string]ending {
	post := func(verb string, body any) func(*house, *agent) {
		return func(owner *house, a *agent) { owner.must("POST /runs/"+a.run+"/"+verb, body) }
	}
	edit := func(old, text string) func(*house, *agent) {
		return func(owner *house, _ *agent) { owner.edit(old, text) }
	}
	role := func(name string) func(*house, *agent) {
		return func(owner *house, _ *agent) { owner.must("PATCH /people/ana", object{"role": name}) }
	}
	renew := post("renew", only("it"))
	const rule = "policy: [{name: stop, deny: 'connector != \"memory\"'}]\nroles:"
	return map[string]ending{
		"run revoked":      {post("revoke", nil), "grant has been revoked", nil},
		"run cancelled":    {post("cancel", nil), "ended with its run", nil},
		"run finished":     {post("finish", nil), "ended with its run", nil},
		"permit revoked":   {post("revoke", only("it")), "permit it has been revoked", nil},
		"permit completed": {post("signal", object{"name": "over"}), "ended with signal over", nil},
		"grant suspended":  {post("suspend", nil), "grant is suspended", renew},
		"permit suspended": {post("suspend", only("it")), "permit it is suspended", renew},
		"permit expired":   {func(owner *house, _ *agent) { owner.drift(2 * time.Hour) }, "permit it has expired", renew},
		"permit idle":      {func(owner *house, _ *agent) { owner.drift(time.Hour) }, "going unused", renew},
		"issuer demoted":   {role("visitor"), "no longer allows it", role("clerk")},
		"role narrowed":    {edit("op: '*'", "op: 'memory.*'"), "no longer allows it", edit("op: 'memory.*'", "op: '*'")},
		"new rule":         {edit("roles:", rule), "rule stop forbids it", edit(rule, "roles:")},
		"issuer disabled": {func(owner *house, _ *agent) { owner.must("POST /people/ana/disable", nil) }, "ana was disabled", func(owner *house, a *agent) {
			owner.must("POST /people/ana/enable", nil)
			renew(owner, a)
		}},
	}
}

// secret stands only in results.
const secret = "4711-ana"

// secretBank has a tool, pay, whose result is secret.
func secretBank(t *testing.T, more string) *house {
	h := emptyHouse(t)
	h.bank.add(`{"name":"pay","inputSchema":{"type":"object"}}`, []byte(`{"rows":["`+secret+`"]}`))
	h.configure("      pay: {cost: {amount: 1, unit: EUR}, once_within: 7d}\n" + endingRoles + more)
	h.restart()
	return h
}

func (a *agent) task(id string) doc {
	return a.rpc(context.Background(), http.Header{"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tasks/get"}, "Mcp-Name": {id}}, "tasks/get",
		`{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"test","version":"1"},`+
			`"io.modelcontextprotocol/clientCapabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}},"taskId":"`+id+`"}`)
}

func (a *agent) delegate(permits string) *agent {
	a.Helper()
	child := a.want(a.call("behest_delegate", `{"purpose":"Help","permits":`+permits+`}`), "state", "done")
	return &agent{a.house, child.get("value.run"), child.get("value.token")}
}

func TestNoWayReadsAResultWhoseAccessHasEnded(t *testing.T) {
	for name, e := range endings() {
		t.Run(name, func(t *testing.T) {
			owner := secretBank(t, "")
			a := owner.person("ana", "clerk").open(endingTask("op: bank.pay") + "offer: [settle]\nacts: {settle: {call: {op: bank.pay, args: {act: 1}}}}")
			keyed := func() doc { return a.callWith(t.Context(), "bank_pay", `{"keyed":1}`, `{"behest/key":"k"}`) }
			paid, act := a.call("bank_pay", "{}").get("effect"), a.call("settle", "{}").get("effect")
			keyed()
			helper, finished := a.delegate(`[{"op":"bank.pay"}]`), a.delegate(`[{"op":"bank.pay"}]`)
			helped := helper.call("bank_pay", `{"helper":1}`).get("effect")
			finished.call("behest_finish", value.Text(object{"output": finished.call("bank_pay", `{"finished":1}`).get("text")}))

			ways := map[string]func() doc{
				"behest_wait":       func() doc { return a.wait(paid) },
				"behest_query":      func() doc { return a.call("behest_query", fmt.Sprintf(`{"from":%q,"field":"rows","limit":5}`, paid)) },
				"the same call":     func() doc { return a.call("bank_pay", "{}") },
				"the same key":      keyed,
				"a task":            func() doc { return a.task(paid) },
				"an Act's result":   func() doc { return a.wait(act) },
				"the same Act":      func() doc { return a.call("settle", "{}") },
				"a child's token":   func() doc { return helper.wait(helped) },
				"a child's output":  func() doc { return a.call("behest_grant", "{}") },
				"a child's own key": func() doc { return helper.call("bank_pay", `{"helper":1}`) },
			}
			wantReadable := func(readable bool) {
				t.Helper()
				for way, read := range ways {
					if got := read().String(); strings.Contains(got, secret) != readable {
						t.Errorf("by %s, readable is not %v: %s", way, readable, got)
					}
				}
			}
			wantReadable(true)
			e.end(owner, a)
			wantReadable(false)
			a.want(a.wait(paid), "state", "done", "withheld", "true", "isError", "true", "text", "~do not make it again", "text", "~"+e.why)
			if e.undo != nil {
				e.undo(owner, a)
				wantReadable(true)
			}
			if sent := owner.bank.saw("pay"); len(sent) != 5 {
				t.Errorf("the bank saw %q", sent)
			}
		})
	}
}

func TestACallInFlightWhenAccessEndsGivesOnlyItsState(t *testing.T) {
	for name, e := range endings() {
		t.Run(name, func(t *testing.T) {
			owner := secretBank(t, "")
			a := owner.person("ana", "clerk").open(endingTask("op: bank.pay, times: 1"))
			owner.edit("once_within: 7d", "once_within: 0s, timeout: 24h")
			arrived, release := owner.bank.hang(t)
			answered := make(chan doc)
			go func() { answered <- a.call("bank_pay", "{}") }()
			<-arrived
			e.end(owner, a)
			release()
			a.want(<-answered, "state", "done", "withheld", "true", "value", "null", "text", "~"+e.why)
			if e.undo != nil {
				e.undo(owner, a)
				a.want(a.call("bank_pay", "{}"), "repeat", "true", "text", "~"+secret)
			}
			owner.wantJournal("pay {}")
		})
	}
}

func TestAResultStaysReadableWhileItsAccessLasts(t *testing.T) {
	h := secretBank(t, `policy: [{name: once, deny: 'op == "bank.pay" && "finance" in run.domains'}]`)
	a := h.open("budget: {EUR: 1}\npermits: [{op: bank.pay, times: 1}, {op: bank.echo}]")
	paid := h.want(a.call("bank_pay", "{}"), "text", "~"+secret).get("effect")
	h.want(a.call("bank_pay", `{"again":1}`), "codes", "~deny_rule")
	a.do("revoke", only("bank.echo"))
	h.want(a.wait(paid), "text", "~"+secret)

	// The old rule would now deny the call, and the new one only asks.
	h.edit("policy: [", `policy: [{ask: 'op == "bank.pay"'}, `)
	h.want(a.wait(paid), "text", "~"+secret)
	h.restart()
	a = a.at(h)
	h.want(a.wait(paid), "text", "~"+secret)
}

func TestAnApprovedCallsResultLastsAsItsGrantAndItsApproverDo(t *testing.T) {
	h := secretBank(t, "")
	bob := h.person("bob", "clerk")
	a := h.open("expires: 1h\nbudget: {EUR: 5}\npermits: [{op: bank.echo}]")
	held := a.call("bank_pay", "{}").get("request")
	bob.approve(held)
	h.must("POST /people/bob/disable", nil)
	h.want(a.wait(held), "withheld", "true", "text", "~bob, who allowed it, is disabled")

	// A result that stays withheld does not hide the next request from a wait with no id.
	next := a.call("bank_pay", `{"n":2}`).get("request")
	h.want(a.call("behest_wait", "{}"), "request", next, "state", "waiting")

	h.must("POST /people/bob/enable", nil)
	h.want(a.wait(held), "text", "~"+secret)
	h.drift(time.Hour)
	h.want(a.wait(held), "withheld", "true", "text", "~the grant has expired")
}

func TestACallThatIsApprovedAfterItsPermitExpiredCanBeRead(t *testing.T) {
	h := secretBank(t, "")
	a := h.open("budget: {EUR: 5}\npermits: [{op: bank.pay, ask: true, expires: 1h}]")
	held := a.call("bank_pay", "{}").get("request")
	h.drift(2 * time.Hour)
	h.approve(held)
	h.want(a.wait(held), "state", "done", "text", "~"+secret)
}

func TestARevokedTokenReadsNoAnswerAndNoResource(t *testing.T) {
	h := emptyHouse(t)
	h.bank.mcp.AddResource(&mcp.Resource{Name: "list", URI: "bank://list"}, func(ctx context.Context, _ *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		h.bank.record(ctx, "read", "")
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "bank://list", Text: secret}}}, nil
	})
	h.configure("")
	h.restart()
	a := h.open("permits: [{op: 'bank.*', effect: read}]")
	read := func() doc { return a.rpc(t.Context(), nil, "resources/read", `{"uri":"bank://list"}`) }
	h.want(read(), "result.contents.0.text", secret)
	asked := a.call("behest_ask", `{"question":"Which account?"}`).get("request")
	h.answer(asked, secret)
	h.want(a.wait(asked), "text", "~"+secret)

	arrived, release := h.bank.hang(t)
	answered := make(chan doc)
	go func() { answered <- read() }()
	<-arrived
	a.do("revoke", nil)
	release()
	for _, got := range []doc{<-answered, a.wait(asked)} {
		if text := got.String(); strings.Contains(text, secret) || !strings.Contains(text, "withheld, because the grant has been revoked") {
			t.Errorf("the token reads %s", text)
		}
	}
}

func TestProgressStopsWithAccess(t *testing.T) {
	h := emptyHouse(t)
	say, heard := make(chan string), make(chan string, 100)
	h.bank.mcp.AddTool(&mcp.Tool{Name: "scan", InputSchema: object{"type": "object"}}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		for text := range say {
			_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Message: text})
		}
		return &mcp.CallToolResult{}, nil
	})
	h.configure("")
	h.restart()
	a := h.open("permits: [{op: bank.scan}]")
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { heard <- r.Params.Message }})
	session, err := client.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: a.url + "/mcp", HTTPClient: &http.Client{Transport: bearer(a.runToken)}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		_, _ = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "bank_scan", Meta: mcp.Meta{"progressToken": "p"}})
		_ = session.Close()
		heard <- "over"
	}()
	say <- "first"
	for text := range heard {
		if text == "first" {
			break
		}
	}
	a.do("revoke", nil)
	say <- secret
	close(say)
	for text := <-heard; text != "over"; text = <-heard {
		if text == secret {
			t.Error("a revoked token heard the upstream's progress")
		}
	}
}

func TestAReceiptSaysWhatTheTokenCanRead(t *testing.T) {
	h := newHouse(t, "")
	a := h.open("permits: [{op: bank.echo}, {op: bank.book}]")
	h.want(rows(a.do("revoke", only("bank.echo"))), "results.result", "stopped", "results.detail", "~no result of a call under bank.echo", "connections.result", "none")
	h.want(rows(a.do("revoke", nil)), "results.result", "stopped", "results.detail", "~reads no result after entry")
	h.want(rows(h.receipt(h.run("steps: {a: {compute: 1}}").get("run"))), "results.result", "none")
}

func TestASupervisorIsToldWhyItsAgentMustStop(t *testing.T) {
	owner := newHouse(t, endingRoles)
	owner.write("work/in.txt", "hello")
	a := owner.person("ana", "clerk").open("sandbox: {write: [work]}\npermits: [{op: bank.echo}]")
	ask := func(query string) doc { return owner.must("GET /runs/"+a.run+"/supervision"+query, nil) }
	owner.want(ask(""), "stop", "null")
	owner.want(owner.person("bob", "clerk").api("GET /runs/"+a.run+"/supervision", nil), "status", "403")

	owner.must("PATCH /people/ana", object{"role": "visitor"})
	owner.want(ask(""), "stop", "~the role visitor needs a permit for files.")
	owner.want(ask("?unconfined=true"), "stop", "null")
	owner.must("POST /people/ana/disable", nil)
	owner.want(ask("?unconfined=true"), "stop", "~suspended")
	owner.must("POST /runs/"+a.run+"/revoke", nil)
	owner.want(ask(""), "stop", "its run has ended as revoked")
}
