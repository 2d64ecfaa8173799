package model

import (
	"cmp"
	"errors"
	"fmt"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// reply is one turn of the model, in neither vendor's terms.
type reply struct {
	model, text string
	calls       []toolCall
	// usage is nil if the provider gave none.
	usage *usage
	// flaw says why text and calls must not be used.
	flaw string
}

type usage struct{ input, output int64 }

const (
	truncated = "the reply was truncated at max_tokens or the end of the model's context; raise max_tokens, or ask for less"
	filtered  = "the reply was filtered by the provider; change the request"
	refused   = "the model refused the request; change it"
)

// unfinished is the flaw of a reply that stopped for a reason not known to be good.
func unfinished(reason string) string {
	return "the reply is unfinished: the provider stopped it with " + value.Brief(reason)
}

// decode refuses JSON that two parsers might read differently.
func decode(body []byte, into any) error {
	if _, err := value.Parse(body); err != nil {
		return err
	}
	return value.Decode(body, into)
}

func (r reply) result(maxTokens int64) operation.Result {
	fields := object{"model": r.model}
	if r.usage != nil {
		fields["usage"] = object{"input": value.Int(r.usage.input).Number(), "output": value.Int(r.usage.output).Number()}
		// A budget reserves the maximum, so it cannot hold a server that ignores it.
		if r.flaw == "" && r.usage.output > maxTokens {
			r.flaw = fmt.Sprintf("the provider wrote %d tokens though max_tokens is %d; use a server that enforces it", r.usage.output, maxTokens)
		}
	}
	if r.flaw != "" {
		failure := operation.Failure(r.flaw)
		failure.Structured = fields
		return failure
	}
	calls := []any{}
	for i, call := range r.calls {
		// What is given here must be fit to send back in the next turn.
		id := cmp.Or(call.ID, fmt.Sprintf("call_%d", i+1))
		calls = append(calls, object{"id": id, "name": call.Name, "arguments": cmp.Or(call.Arguments, "{}")})
	}
	fields["text"], fields["tool_calls"] = r.text, calls
	return operation.Result{Structured: fields}
}

var errNameless = errors.New("it holds a tool call with no name")

// arguments are the call's own if they are a JSON object, and else empty. A model
// may write anything there, and servers refuse a history that holds it; this lets
// the conversation go on, so that the model can be told.
func (c toolCall) arguments() string {
	parsed, err := value.Parse([]byte(c.Arguments))
	if _, ok := parsed.(object); !ok || err != nil {
		return "{}"
	}
	return c.Arguments
}
