package mcp

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/connector"
	"behest/internal/kernel/value"
)

const methodElicit = "elicitation/create"

var errNotAForm = errors.New("it asks for something other than a form, such as sampling or roots, which Behest refuses")

// aside takes what an upstream says about a call under way, and reports whether the
// message was that. During is the request in whose response it came, if any.
func (w *wire) aside(message *jsonrpc.Request, during jsonrpc.ID) bool {
	switch {
	case message.Method == "notifications/progress":
		var p sdk.ProgressNotificationParams
		_ = json.Unmarshal(message.Params, &p)
		for _, x := range w.calls() {
			if p.ProgressToken == x.token {
				x.caller.Report(connector.Progress{Progress: p.Progress, Total: p.Total, Message: p.Message})
			}
		}
		return true
	case message.Method == methodElicit && message.IsCall():
		w.elicit(message, w.concerned(during))
		return true
	case message.Method == "notifications/cancelled":
		var p sdk.CancelledParams
		_ = json.Unmarshal(message.Params, &p)
		id, _ := jsonrpc.MakeID(p.RequestID)
		if withdraw, ok := w.questions.Load(id); ok {
			withdraw.(context.CancelFunc)()
			return true
		}
	}
	return false
}

// calls lists the pending exchanges that have a caller.
func (w *wire) calls() (all []*exchange) {
	for _, x := range w.pending.Range {
		if x := x.(*exchange); x.caller != nil {
			all = append(all, x)
		}
	}
	return all
}

// concerned finds the call that a question is about. All runs share a session, and
// a guess could show one run's data to another's issuer, so in doubt it gives nil.
func (w *wire) concerned(during jsonrpc.ID) *exchange {
	calls := w.calls()
	for _, x := range calls {
		if x.id == during || !during.IsValid() && len(calls) == 1 {
			return x
		}
	}
	return nil
}

// elicit answers a question in the background, since the stream that brought it must go on.
func (w *wire) elicit(question *jsonrpc.Request, x *exchange) {
	respond := func(result map[string]any, err error) {
		reply := &jsonrpc.Response{ID: question.ID, Result: []byte(value.Text(result))}
		if err != nil {
			reply.Result, reply.Error = nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: err.Error()}
		}
		_ = w.Write(w.life, reply)
	}
	if x == nil {
		go respond(nil, errors.New("there is no telling which call this question is about"))
		return
	}
	ctx, withdraw := context.WithCancel(x.life)
	w.questions.Store(question.ID, withdraw)
	go func() {
		defer withdraw()
		defer w.questions.Delete(question.ID)
		params, _ := value.Parse(question.Params)
		if !isForm(object(params)) {
			respond(nil, errNotAForm)
		} else {
			respond(put(ctx, x.caller, object(params)), nil)
		}
	}()
}

func isForm(params map[string]any) bool {
	return params != nil && (params["mode"] == nil || params["mode"] == "form")
}

// put asks a person, and gives the result of the elicitation.
func put(ctx context.Context, caller connector.Caller, params map[string]any) map[string]any {
	message, _ := params["message"].(string)
	switch answer, err := caller.Ask(ctx, message, object(params["requestedSchema"])); {
	case err != nil:
		return map[string]any{"action": "cancel"}
	case answer.Declined:
		return map[string]any{"action": "decline"}
	default:
		return map[string]any{"action": "accept", "content": answer.Fields}
	}
}
