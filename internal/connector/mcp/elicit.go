package mcp

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/connector"
	"behest/internal/kernel/value"
	"behest/internal/panics"
)

const methodElicit = "elicitation/create"

var errNotAForm = errors.New("it asks for something other than a form, such as sampling or roots, which Behest refuses")

// handleForCall takes an upstream's progress on a call, its question, or its withdrawal of a question, and reports
// whether the message was one of those. During is the request in whose response it came, if any.
func (conn *connection) handleForCall(message *jsonrpc.Request, during jsonrpc.ID) bool {
	switch {
	case message.Method == "notifications/progress":
		var p sdk.ProgressNotificationParams
		_ = json.Unmarshal(message.Params, &p)
		for _, x := range conn.calls() {
			if p.ProgressToken == x.token {
				x.caller.Report(connector.Progress{Progress: p.Progress, Total: p.Total, Message: p.Message})
			}
		}
		return true
	case message.Method == methodElicit && message.IsCall():
		conn.elicit(message, conn.callAskedAbout(during))
		return true
	case message.Method == "notifications/cancelled":
		var p sdk.CancelledParams
		_ = json.Unmarshal(message.Params, &p)
		id, _ := jsonrpc.MakeID(p.RequestID)
		if withdraw, ok := conn.questions.Load(id); ok {
			withdraw.(context.CancelFunc)()
			return true
		}
	}
	return false
}

// calls lists the pending exchanges that have a caller.
func (conn *connection) calls() []*exchange {
	var all []*exchange
	for _, x := range conn.pending.Range {
		if x := x.(*exchange); x.caller != nil {
			all = append(all, x)
		}
	}
	return all
}

// callAskedAbout finds the call that a question is about. Several runs may share a session, and
// a guess could show one run's data to another's issuer, so in doubt it gives nil.
func (conn *connection) callAskedAbout(during jsonrpc.ID) *exchange {
	calls := conn.calls()
	for _, x := range calls {
		if x.id == during || !during.IsValid() && len(calls) == 1 {
			return x
		}
	}
	return nil
}

// elicit answers a question in the background, since the stream that brought it must go on.
func (conn *connection) elicit(question *jsonrpc.Request, x *exchange) {
	respond := func(result map[string]any, err error) {
		reply := &jsonrpc.Response{ID: question.ID, Result: []byte(value.Text(result))}
		if err != nil {
			reply.Result = nil
			reply.Error = &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: err.Error()}
		}
		_ = conn.Write(conn.life, reply)
	}
	if x == nil {
		panics.Go(func() { respond(nil, errors.New("there is no telling which call this question is about")) })
		return
	}
	ctx, withdraw := context.WithCancel(x.life)
	conn.questions.Store(question.ID, withdraw)
	go func() {
		defer panics.Recover(func(err error) { panics.Go(func() { respond(nil, err) }) })
		defer withdraw()
		defer conn.questions.Delete(question.ID)
		params, _ := value.Parse(question.Params)
		if !isForm(object(params)) {
			respond(nil, errNotAForm)
			return
		}
		respond(askPerson(ctx, x.caller, object(params)), nil)
	}()
}

func isForm(params map[string]any) bool {
	return params != nil && (params["mode"] == nil || params["mode"] == "form")
}

// askPerson shows a form to a person, and gives the result of the elicitation.
func askPerson(ctx context.Context, caller connector.Caller, params map[string]any) map[string]any {
	message, _ := params["message"].(string)
	answer, err := caller.Ask(ctx, message, object(params["requestedSchema"]))
	switch {
	case err != nil:
		return map[string]any{"action": "cancel"}
	case answer.Declined:
		return map[string]any{"action": "decline"}
	default:
		return map[string]any{"action": "accept", "content": answer.Fields}
	}
}
