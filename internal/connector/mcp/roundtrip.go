package mcp

import (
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

// maxRoundTrips bounds how often one call goes back to its upstream with more input.
const maxRoundTrips = 16

// unfinished is an upstream's own word that it cannot complete a call without something that it will not get.
type unfinished struct{ why error }

func (e *unfinished) Error() string {
	return "the upstream did not finish the call: " + e.why.Error()
}

// finalResult makes a request and sees it through its questions, or its task, to the complete result.
func (c *Connector) finalResult(ctx context.Context, call connector.Call, method string, params map[string]any) (map[string]any, error) {
	next := params
	for trip := range maxRoundTrips {
		result, err := c.fetchResult(ctx, call, method, next)
		if err != nil && trip > 0 {
			return nil, afterBeginning(err)
		}
		if err != nil {
			return nil, err
		}
		switch kind := result["resultType"]; {
		case kind == "task" || object(result["task"])["taskId"] != nil:
			result, err = c.followTask(ctx, call, result)
			if sent, ok := errors.AsType[*jsonrpc.Error](err); ok && rejectsRequest(sent) {
				// It may be about the request for the task, and not about the task's work.
				return nil, errors.New(afterItBegan + err.Error())
			}
			return result, afterBeginning(err)
		case kind == nil || kind == "complete":
			return result, nil
		case kind != "input_required" || len(object(result["inputRequests"])) == 0 && result["requestState"] == nil:
			return nil, unreadable("a result of type %s cannot be followed up", value.Brief(kind))
		}
		call.Deadline = time.Time{} // The call's time does not run while a person is asked.
		next, err = withInput(ctx, call.Caller, params, result)
		if err != nil {
			return nil, &unfinished{err}
		}
	}
	return nil, &unfinished{fmt.Errorf("it still wanted input after %d rounds", maxRoundTrips)}
}

// withInput gives a copy of params with the state and the answers that a result of type input_required asks for.
func withInput(ctx context.Context, caller connector.Caller, params, result map[string]any) (map[string]any, error) {
	next := maps.Clone(params)
	if state := result["requestState"]; state != nil {
		next["requestState"] = state
	}
	requests := object(result["inputRequests"])
	if len(requests) == 0 {
		return next, nil
	}
	responses, accepted, err := respond(ctx, caller, requests)
	if err != nil {
		return nil, err
	}
	// Another round trip sends the call anew, which only an answer that the gate has passed may cause.
	if !accepted {
		return nil, errors.New("it asked a question that no person answered")
	}
	next["inputResponses"] = responses
	return next, nil
}

// respond puts each question to a person until one is not answered, and reports whether all were.
// If one of the requests must be refused, nobody is asked any.
func respond(ctx context.Context, caller connector.Caller, requests map[string]any) (map[string]any, bool, error) {
	for _, request := range requests {
		if caller == nil || object(request)["method"] != methodElicit || !isForm(object(object(request)["params"])) {
			return nil, false, errNotAForm
		}
	}
	responses := map[string]any{}
	accepted := true
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		if !accepted {
			responses[key] = map[string]any{"action": "cancel"}
			continue
		}
		response := askPerson(ctx, caller, object(object(requests[key])["params"]))
		responses[key] = response
		accepted = response["action"] == "accept"
	}
	return responses, accepted, nil
}

const afterItBegan = "the upstream began the call, and then: "

// afterBeginning is an error met after the upstream took the call up. That a later request was not
// sent, or was refused, says nothing of what became of the call, so only its text is kept.
func afterBeginning(err error) error {
	_, notDone := errors.AsType[*connector.NotDone](err)
	if notDone || isRefusal(err) {
		return errors.New(afterItBegan + err.Error())
	}
	return err
}
