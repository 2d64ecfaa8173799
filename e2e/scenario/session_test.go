package scenario

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/connector/pool"
	"behest/internal/kernel/operation"
	"behest/internal/server"
)

const browseTask = "expires: 30d\npermits: [{op: browser.visit}]\n"

// browserHouse has a real MCP server that keeps a page for each session. Its tool gives the page that it leaves.
func browserHouse(t *testing.T, more string) (h *house, sessions func(want int)) {
	h = emptyHouse(t)
	var pages sync.Map
	browser := mcp.NewServer(&mcp.Implementation{Name: "browser"}, nil)
	type visit struct {
		Page string `json:"page"`
	}
	mcp.AddTool(browser, &mcp.Tool{Name: "visit"}, func(_ context.Context, r *mcp.CallToolRequest, in visit) (*mcp.CallToolResult, visit, error) {
		left, _ := pages.Swap(r.Session.ID(), in.Page)
		page, _ := left.(string)
		if in.Page == "no reply" {
			return nil, visit{}, &jsonrpc.Error{Code: -32001, Message: "timed out"}
		}
		return nil, visit{Page: page}, nil
	})
	h.bank.mux.Handle("/browser", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return browser }, nil))
	h.configureAll("hold: 0s\nconnectors: {browser: {mcp: {url: $BANK/browser" + more + "}}}\n")
	h.start(server.Options{})
	return h, func(want int) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); len(slices.Collect(browser.Sessions())) != want; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("the server has %d sessions, want %d", len(slices.Collect(browser.Sessions())), want)
			}
		}
	}
}

// visits checks the page that a call leaves, and what the agent is told beside it.
func (a *agent) visits(page, left, notice string) {
	a.Helper()
	d := a.rpc(a.Context(), nil, "tools/call", fmt.Sprintf(`{"name":"browser_visit","arguments":{"page":%q}}`, page))
	a.want(d, "result.structuredContent.page", left, "result.content.1.text", notice)
}

func TestEachTreeHasItsOwnSession(t *testing.T) {
	h, sessions := browserHouse(t, "")
	first, second := h.open(browseTask), h.open(browseTask)
	first.visits("payroll", "", "null")
	second.visits("news", "", "null")
	first.visits("bonuses", "payroll", "null")
	sessions(2)

	h.must("POST /runs/"+first.run+"/cancel", nil)
	sessions(1)
	second.visits("sport", "news", "null")

	for page, lose := range map[string]func(){
		"idle":    func() { h.pass(pool.IdleLife + time.Minute); sessions(0) },
		"restart": h.restart,
	} {
		lose()
		second.visits(page, "", operation.StateLostNotice)
		second.visits(page+" again", page, "null")
	}
}

func TestATreeWhoseOnlyCallWasLeftInDoubtIsToldOfALostSession(t *testing.T) {
	h, _ := browserHouse(t, "")
	a := h.open(browseTask)
	a.want(a.call("browser_visit", `{"page": "no reply"}`), "state", "in_doubt")
	a.visits("news", "no reply", "null")

	b := h.open(browseTask)
	b.want(b.call("browser_visit", `{"page": "no reply"}`), "state", "in_doubt")
	h.restart()
	b.visits("news", "", operation.StateLostNotice)
}

func TestTreesShareASessionIfTheOperatorSaysSo(t *testing.T) {
	h, sessions := browserHouse(t, ", shared: true")
	first, second := h.open(browseTask), h.open(browseTask)
	first.visits("payroll", "", "null")
	h.must("POST /runs/"+first.run+"/cancel", nil)
	second.visits("news", "payroll", "null")
	sessions(1)
}

func TestAWorkflowGoesOnAfterItsSessionWasLost(t *testing.T) {
	h, sessions := browserHouse(t, "")
	run := h.run(browseTask + `steps:
  before: {call: {op: browser.visit, args: {page: payroll}}}
  night: {needs: [before], sleep: 8h}
  after: {needs: [night], call: {op: browser.visit, args: {page: news}}}
output: {left: "${{ steps.after.page }}"}
`).get("run")
	h.ahead.Add(int64(time.Hour))
	sessions(0)
	h.pass(8 * time.Hour)
	h.want(h.until(run, func(d doc) bool { return d.get("state") == "done" }), "output.left", "")
	h.want(h.log(run), "*.payload.result.stateLost", "~true")
}

func TestAModelIsToldThatItsSessionWasLost(t *testing.T) {
	model := &script{}
	model.says(uses("browser_visit", `{"page": "news"}`), text(`{"done": true}`))
	h, _ := browserHouse(t, "")
	h.configureAll(fmt.Sprintf(`connectors:
  browser: {mcp: {url: $BANK/browser}}
  llm: {model: {api: openai, url: %q, name: test, key: test-key}}
`, model.serve(t)))
	run := h.run(`budget: {tokens: unlimited}
permits: [{op: browser.visit}, {op: llm.chat}]
steps:
  before: {call: {op: browser.visit, args: {page: payroll}}}
  night: {needs: [before], sleep: 8h}
  after: {needs: [night], permits: [{op: browser.visit}], output: {done: {type: boolean}}, model: {connector: llm, prompt: Go on.}}
`).get("run")
	h.restart()
	h.pass(8 * time.Hour)
	h.until(run, func(d doc) bool { return d.get("state") == "done" })
	h.want(model.request(1), "last.notice", operation.StateLostNotice)
}
