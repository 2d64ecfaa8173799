package scenario

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/server"
)

const (
	deskConfig = `
  desk:
    mcp: {url: $BANK/desk}
`
	deskTask = `permits: [{op: "desk.*"}]`
)

// eachStyle runs a test against an upstream that asks in flight, and one that asks by ending a round.
// Its tool wants a seat number, or whatever its argument "want" names.
func eachStyle(t *testing.T, test func(h *house)) {
	t.Parallel()
	for name, stateless := range map[string]bool{"in flight": false, "in rounds": true} {
		t.Run(name, func(t *testing.T) {
			h := emptyHouse(t)
			s := mcp.NewServer(&mcp.Implementation{Name: "desk"}, nil)
			s.AddTool(&mcp.Tool{Name: "reserve", InputSchema: object{"type": "object"}}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				if answer, ok := r.Params.InputResponses["q"].(*mcp.ElicitResult); ok {
					text := fmt.Sprintf("%s %v %s", answer.Action, answer.Content["seat"], r.Params.RequestState)
					h.bank.record(ctx, "reserve", text)
					return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
				}
				wants := map[any]mcp.InputRequest{
					nil: &mcp.ElicitParams{Message: "Which seat, " + shelvedSecret + "?",
						RequestedSchema: object{"type": "object", "required": []string{"seat"}, "properties": object{"seat": object{"type": "integer"}}}},
					"consent": &mcp.ElicitParams{Message: "Sure?", RequestedSchema: object{"type": "object", "properties": object{}}},
					"sample":  &mcp.CreateMessageParams{MaxTokens: 1}, //nolint:staticcheck // Deprecated, but still sent.
				}
				return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": wants[parse(r.Params.Arguments).at("want").v]}, RequestState: "kept"}, nil
			})
			// With sessions, the SDK would wait for an answer past the end of the test.
			s.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
				return func(ctx context.Context, method string, r mcp.Request) (mcp.Result, error) {
					ctx, cancel := context.WithCancel(ctx)
					defer cancel()
					defer context.AfterFunc(t.Context(), cancel)()
					return next(ctx, method, r)
				}
			})
			h.bank.mux.Handle("/desk", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, &mcp.StreamableHTTPOptions{Stateless: stateless}))
			h.configure(deskConfig)
			h.start(server.Options{})
			test(h)
		})
	}
}

func (a *agent) reserve() (request string) {
	a.Helper()
	return a.want(a.call("desk_reserve", `{}`), "state", "waiting", "codes", `["question"]`).get("request")
}

func TestAnUpstreamsQuestionIsForAPerson(t *testing.T) {
	eachStyle(t, func(h *house) {
		h.keepSecret()
		a := h.open(deskTask)
		id := a.reserve()
		asked := h.want(h.show(a.run), "state", "waiting", "requests.0.kind", "question", "requests.0.op", "desk.reserve",
			"requests.0.claim", "~Which seat", "requests.0.form.properties.seat.type", "integer")
		joined := a.want(a.call("desk_reserve", `{}`), "state", "waiting", "request", id, "repeat", "true")
		if strings.Contains(asked.String(), shelvedSecret) || strings.Contains(joined.String(), "Which seat") {
			h.Errorf("the person saw %s, and the agent %s", asked, joined)
		}
		h.as(a.runToken).api("POST /requests/"+id+"/answer", object{"value": object{"seat": 1}})
		h.want(h.api("POST /requests/"+id+"/answer", object{"value": object{"seat": "aisle"}}), "error", "~does not fit")

		h.pass(20 * time.Hour)
		a.want(a.wait(id), "state", "waiting")
		h.answer(id, object{"seat": 7})
		a.want(a.wait(id), "state", "done", "text", "accept 7 kept")
		h.wantJournal("reserve accept 7 kept")
		if log := h.log(a.run).String(); strings.Contains(log, "call.doubt") {
			h.Errorf("the wait put the call in doubt: %s", log)
		}
	})
}

func TestAWaitLongerThanTheTimeoutIsNoDoubt(t *testing.T) {
	eachStyle(t, func(h *house) {
		const timeout = 2 * time.Second
		h.configure(deskConfig + "    operations: {reserve: {timeout: 2s}}")
		a := h.open(deskTask)
		id := a.reserve()
		// A flight's own timer runs on real time, so this wait must too.
		a.want(a.call("behest_wait", fmt.Sprintf(`{"id":%q,"seconds":%v}`, id, timeout.Seconds()+1)), "state", "waiting")
		h.answer(id, 7)
		a.want(a.wait(id), "state", "done")
	})
}

func TestAQuestionWithNoYes(t *testing.T) {
	eachStyle(t, func(h *house) {
		a := h.open("answer_within: 1h\nbudget: {requests: 3}\n" + deskTask)
		refused := func(reply doc, action string) {
			h.Helper()
			if inRounds(h) {
				a.want(reply, "state", "failed", "text", "~no person answered")
				h.wantJournal()
			} else {
				a.want(reply, "text", action+" <nil> kept")
			}
		}
		id := a.reserve()
		h.must("POST /requests/"+id+"/deny", nil)
		refused(a.wait(id), "decline")

		id = a.reserve()
		h.pass(2 * time.Hour)
		h.until(a.run, func(d doc) bool { return d.get("requests.#") == "0" })
		refused(a.wait(id), "cancel")

		id = a.call("desk_reserve", `{"want":"consent"}`).get("request")
		h.answer(id, "no")
		refused(a.wait(id), "decline")

		// The run's attention is spent.
		refused(a.call("desk_reserve", `{}`), "cancel")
	})
}

func TestSamplingIsRefused(t *testing.T) {
	eachStyle(t, func(h *house) {
		a := h.open(deskTask)
		a.want(a.call("desk_reserve", `{"want":"sample"}`), "state", "failed", "request", "null")
		h.wantJournal()
	})
}

func TestAWorkflowWaitsForAnUpstreamsQuestion(t *testing.T) {
	eachStyle(t, func(h *house) {
		run := h.want(h.run(deskTask+"\nsteps: {seat: {call: {op: desk.reserve}}}\noutput: {got: '${{ steps.seat.text }}'}"), "state", "waiting")
		h.answer(run.get("requests.0.id"), 3)
		h.want(h.until(run.get("run"), func(d doc) bool { return d.get("state") == "done" }), "output.got", "accept 3 kept")
	})
}

func TestAnAnswerPassesPolicyAgain(t *testing.T) {
	eachStyle(t, func(h *house) {
		id := h.open(deskTask).reserve()
		h.configure(deskConfig + "policy: [{name: closed, deny: 'op == \"desk.reserve\"'}]")
		h.want(h.api("POST /requests/"+id+"/answer", object{"value": 7}), "error", "~no longer allowed")
		h.wantJournal()
	})
}

func TestAStopEndsAQuestion(t *testing.T) {
	eachStyle(t, func(h *house) {
		a := h.open(deskTask)
		id := a.reserve()
		h.restart()
		h.want(h.api("POST /requests/"+id+"/answer", object{"value": 7}), "error", "~no longer open")
		// Between rounds nothing is with the upstream, so the outcome is known.
		a.want(a.wait(id), "state", map[bool]string{true: "failed", false: "in_doubt"}[inRounds(h)])
	})
}

func inRounds(h *house) bool { return strings.HasSuffix(h.Name(), "in_rounds") }
