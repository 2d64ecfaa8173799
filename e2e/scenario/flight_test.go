package scenario

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/server"
)

func TestProgressReachesTheCallerScrubbed(t *testing.T) {
	h := emptyHouse(t)
	heard, got := make(chan *mcp.ProgressNotificationParams, 100), make(chan *mcp.ProgressNotificationParams, 1)
	h.bank.mcp.AddTool(&mcp.Tool{Name: "slow", InputSchema: object{"type": "object"}}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		err := r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 3, Total: 4, Message: "using " + shelvedSecret})
		got <- arrival(t, heard)
		return &mcp.CallToolResult{}, err
	})
	h.configure("")
	h.start(server.Options{})
	h.keepSecret()
	session := h.open(`permits: [{op: bank.slow}]`).client(&mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
		if r.Params.Total > 0 {
			heard <- r.Params
		}
	}})
	if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "bank_slow", Meta: mcp.Meta{"progressToken": "mine"}}); err != nil {
		t.Fatal(err)
	}
	p := arrival(t, got)
	if p.ProgressToken != "mine" || p.Progress != 3 || p.Total != 4 || p.Message == "using "+shelvedSecret || p.Message == "" {
		t.Errorf("the caller heard %+v", p)
	}
}

// cancel tells Behest that the request which an agent has under way is not wanted.
func (a *agent) cancel(meta string) {
	a.Helper()
	r, _ := http.NewRequest(http.MethodPost, a.url+"/mcp", strings.NewReader(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1,"_meta":`+meta+`}}`))
	r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := runBearer(a.runToken).RoundTrip(r)
	if err != nil {
		a.Fatal(err)
	}
	response.Body.Close()
}

func TestCancellingAReadStopsItAndKeepsItsCharge(t *testing.T) {
	h := newHouse(t, "")
	arrived, stopped := make(chan bool, 1), make(chan bool, 1)
	h.bank.on(func(ctx context.Context, _ string) *mcp.CallToolResult {
		arrived <- true
		<-ctx.Done()
		stopped <- true
		return nil
	})
	a, answer := h.open("otherwise: deny\npermits: [{op: bank.echo, times: 1}]"), make(chan doc, 1)
	go func() { answer <- a.call("bank_echo", `{}`) }()
	arrival(t, arrived)
	a.cancel(`{}`)
	arrival(t, stopped)
	a.want(arrival(t, answer), "state", "failed", "text", "~cancelled")
	a.want(a.call("bank_echo", `{}`), "state", "denied")
	h.wantJournal("echo {}")
}

func TestSomeCallsOutliveTheirCancellation(t *testing.T) {
	for name, row := range map[string]struct{ tool, callMeta, cancelMeta, repeat string }{
		"a write":               {"bank_book", `{}`, `{}`, "true"},
		"a read with a key":     {"bank_echo", `{"behest/key":"k"}`, `{}`, "true"},
		"a read that is wanted": {"bank_echo", `{}`, `{"behest/still-wanted":true}`, "false"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHouse(t, "")
			arrived, release := h.bank.hang(t)
			a, answer := h.open(`permits: [{op: "bank.*"}]`), make(chan doc, 1)
			go func() { answer <- a.callWith(t.Context(), row.tool, `{}`, row.callMeta) }()
			arrival(t, arrived)
			a.cancel(row.cancelMeta)
			h.show(a.run)
			release()
			a.want(arrival(t, answer), "state", "done")
			a.want(a.callWith(t.Context(), row.tool, `{}`, row.callMeta), "state", "done", "repeat", row.repeat)
		})
	}
}
