package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

const methodCall = "tools/call"

// The codes with which SDKs and proxies say that they lost sight of a request.
const (
	codeConnectionClosed = -32000
	codeRequestTimeout   = -32001
)

var (
	errTooLarge  = unreadable("it is larger than %d MiB", operation.MaxResult>>20)
	errMalformed = unreadable("it is not a JSON-RPC reply")
)

// Do calls a tool, or one of the other methods.
func (c *Connector) Do(ctx context.Context, call connector.Call) (operation.Result, error) {
	if call.Op() == "" {
		return operation.Result{}, &connector.NotDone{Err: errors.New("the call has no warrant")}
	}
	if m, ok := methods[call.Op()]; ok {
		return c.read(ctx, call, m)
	}
	params := map[string]any{"name": call.Op(), "arguments": map[string]any{}}
	if args := call.Args(); args != nil {
		params["arguments"] = args
	}
	fields, err := c.converse(ctx, call, methodCall, params)
	if err != nil {
		return classify(err)
	}
	return readResult(fields)
}

// send makes one request. It goes out a second time only if the first was turned
// away because its session had ended.
func (c *Connector) send(ctx context.Context, call connector.Call, method string, params map[string]any) (json.RawMessage, error) {
	raw, err := c.sendOnce(ctx, call, method, params)
	if _, notDone := errors.AsType[*connector.NotDone](err); notDone && errors.Is(err, errExpired) {
		return c.sendOnce(ctx, call, method, params)
	}
	return raw, err
}

func (c *Connector) sendOnce(ctx context.Context, call connector.Call, method string, params map[string]any) (json.RawMessage, error) {
	waiting := ctx
	if method == methodCall && !call.Deadline.IsZero() {
		// Past its deadline the call is in doubt, and may have been settled or sent again.
		var cancel context.CancelFunc
		waiting, cancel = context.WithDeadline(ctx, call.Deadline)
		defer cancel()
	}
	a, err := c.ready(waiting)
	if login, ok := errors.AsType[*bearerError](err); ok {
		return nil, &connector.NotDone{Err: login}
	} else if err != nil {
		// Only the text is kept: what went wrong with a listing says nothing of this call.
		unsent := errors.New(err.Error())
		if _, down := errors.AsType[*connector.Away](err); down {
			unsent = &connector.Away{Err: unsent}
		}
		return nil, &connector.NotDone{Err: unsent}
	}
	if method == methodCall && a.needsTask[call.Op()] {
		params = maps.Clone(params)
		params["task"] = map[string]any{}
	}
	return a.session.ask(context.WithValue(ctx, mirrorKey{}, mirror{params, a.listing}), call, method, params)
}

// classify says what an upstream's JSON-RPC error means. Other errors already say it.
func classify(err error) (operation.Result, error) {
	if stopped, ok := errors.AsType[*unfinished](err); ok {
		return operation.Failure(stopped.Error()), nil
	}
	switch sent, ok := errors.AsType[*jsonrpc.Error](err); {
	case !ok:
		return operation.Result{}, err
	case turnedAway(sent):
		return operation.Result{}, &connector.NotDone{Err: fmt.Errorf("the upstream refused the call: %w", sent)}
	case lostSight(sent):
		return operation.Result{}, fmt.Errorf("the upstream gave no outcome: %w", sent)
	default:
		return operation.Failure(sent.Message), nil
	}
}

func turnedAway(sent *jsonrpc.Error) bool {
	return slices.Contains([]int64{jsonrpc.CodeParseError, jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound, jsonrpc.CodeInvalidParams}, sent.Code)
}

func lostSight(sent *jsonrpc.Error) bool {
	return sent.Code == codeConnectionClosed || sent.Code == codeRequestTimeout
}

func readResult(fields map[string]any) (none operation.Result, _ error) {
	content, ok := fields["content"].([]any)
	if !ok && fields["content"] != nil {
		return none, unreadable("its content is not a list")
	}
	for _, block := range content {
		if _, ok := block.(map[string]any); !ok {
			return none, unreadable("a piece of its content is %s, not an object", value.Kind(block))
		}
	}
	isError, ok := fields["isError"].(bool)
	if !ok && fields["isError"] != nil {
		return none, unreadable("its isError is not a boolean")
	}
	return operation.Result{Content: content, Structured: fields["structuredContent"], IsError: isError}, nil
}

func unreadable(format string, args ...any) error {
	return fmt.Errorf("%w: %w", connector.ErrUnreadable, fmt.Errorf(format, args...))
}
