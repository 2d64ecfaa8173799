package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"behest/internal/connector"
	"behest/internal/kernel/value"
)

// maxRounds bounds how often one call goes back to its upstream with more input.
const maxRounds = 16

// unfinished is an upstream's own word that it cannot complete a call without something that it will not get.
type unfinished struct{ why error }

func (e *unfinished) Error() string {
	return "the upstream did not finish the call: " + e.why.Error()
}

// converse makes a request and sees it through its questions, or its task, to the complete result.
func (c *Connector) converse(ctx context.Context, call connector.Call, method string, params map[string]any) (map[string]any, error) {
	next := params
	for round := range maxRounds {
		result, err := parseResult(c.send(ctx, call, method, next))
		if err != nil && round > 0 {
			return nil, begun(err)
		} else if err != nil {
			return nil, err
		}
		switch kind := result["resultType"]; {
		case kind == "task" || object(result["task"])["taskId"] != nil:
			result, err = c.follow(ctx, call, result)
			if sent, ok := errors.AsType[*jsonrpc.Error](err); ok && turnedAway(sent) {
				// It may be about the request for the task, and not about the task's work.
				return nil, errors.New(afterItBegan + err.Error())
			}
			return result, begun(err)
		case kind == nil || kind == "complete":
			return result, nil
		case kind != "input_required" || len(object(result["inputRequests"])) == 0 && result["requestState"] == nil:
			return nil, unreadable("a result of type %s cannot be followed up", value.Brief(kind))
		}
		next, call.Deadline = maps.Clone(params), time.Time{} // Its clock stands still while a person is asked.
		if state := result["requestState"]; state != nil {
			next["requestState"] = state
		}
		if requests := object(result["inputRequests"]); len(requests) > 0 {
			responses, accepted, err := respond(ctx, call.Caller, requests)
			// Another round sends the call anew, which only an answer that the gate has passed may cause.
			if next["inputResponses"] = responses; !accepted {
				return nil, &unfinished{cmp.Or(err, errors.New("it asked a question that no person answered"))}
			}
		}
	}
	return nil, &unfinished{fmt.Errorf("it still wanted input after %d rounds", maxRounds)}
}

// respond puts each question to a person until one is not answered, and reports whether all were.
// Nobody is troubled for a round that has a request which must be refused.
func respond(ctx context.Context, caller connector.Caller, requests map[string]any) (responses map[string]any, accepted bool, _ error) {
	for _, request := range requests {
		if caller == nil || object(request)["method"] != methodElicit || !isForm(object(object(request)["params"])) {
			return nil, false, errNotAForm
		}
	}
	responses, accepted = map[string]any{}, true
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		response := map[string]any{"action": "cancel"}
		if accepted {
			response = put(ctx, caller, object(object(requests[key])["params"]))
		}
		responses[key], accepted = response, accepted && response["action"] == "accept"
	}
	return responses, accepted, nil
}

const afterItBegan = "the upstream began the call, and then: "

// begun is an error met after the upstream took the call up. That a later request was not
// sent, or was refused, says nothing of what became of the call, so only its text is kept.
func begun(err error) error {
	_, notDone := errors.AsType[*connector.NotDone](err)
	if notDone || isRefusal(err) {
		return errors.New(afterItBegan + err.Error())
	}
	return err
}
