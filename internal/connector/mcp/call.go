package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// The codes with which SDKs and proxies say that they lost sight of a request.
const (
	codeConnectionClosed = -32000
	codeRequestTimeout   = -32001
)

var (
	errTooLarge  = unreadable("it is larger than %d MiB", operation.MaxResult>>20)
	errMalformed = unreadable("it is not a JSON-RPC reply")
)

// Do calls a tool. The call goes out a second time only if the first was turned
// away because its session had ended.
func (c *Connector) Do(ctx context.Context, call connector.Call) (operation.Result, error) {
	if call.Op() == "" {
		return operation.Result{}, &connector.NotDone{Err: errors.New("the call has no warrant")}
	}
	raw, err := c.call(ctx, call)
	if _, notDone := errors.AsType[*connector.NotDone](err); notDone && errors.Is(err, errExpired) {
		raw, err = c.call(ctx, call)
	}
	if err != nil {
		return classify(err)
	}
	return readResult(raw)
}

func (c *Connector) call(ctx context.Context, call connector.Call) (json.RawMessage, error) {
	a, err := c.ready(ctx)
	if login, ok := errors.AsType[*bearerError](err); ok {
		return nil, &connector.NotDone{Err: login}
	} else if err != nil {
		// Only the text is kept: what went wrong with a listing says nothing of this call.
		return nil, &connector.NotDone{Err: errors.New(err.Error())}
	}
	params := &sdk.CallToolParams{Name: call.Op(), Meta: sdk.Meta{"behest/key": call.Key}}
	if args := call.Args(); args != nil {
		params.Arguments = args
	}
	ctx = context.WithValue(ctx, mirrorKey{}, mirror{call, a.listing})
	return ask(ctx, a.session.wire, a.session.client.CallTool, params)
}

// classify says what an upstream's JSON-RPC error means. Other errors already say it.
func classify(err error) (operation.Result, error) {
	sent, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok {
		return operation.Result{}, err
	}
	switch sent.Code {
	case jsonrpc.CodeParseError, jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound, jsonrpc.CodeInvalidParams:
		return operation.Result{}, &connector.NotDone{Err: fmt.Errorf("the upstream refused the call: %w", sent)}
	case codeConnectionClosed, codeRequestTimeout:
		return operation.Result{}, fmt.Errorf("the upstream gave no outcome: %w", sent)
	}
	return operation.Failure(sent.Message), nil
}

func readResult(raw json.RawMessage) (none operation.Result, _ error) {
	if len(raw) > operation.MaxResult {
		return none, errTooLarge
	}
	parsed, err := value.Parse(raw)
	if err != nil {
		return none, unreadable("%w", err)
	}
	fields, ok := parsed.(map[string]any)
	if !ok {
		return none, unreadable("it is %s, not an object", value.Kind(parsed))
	}
	if kind := fields["resultType"]; kind != nil && kind != "complete" {
		return none, unreadable("results of type %s are not supported", value.Brief(kind))
	}
	if fields["task"] != nil {
		return none, unreadable("tasks are not supported")
	}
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
