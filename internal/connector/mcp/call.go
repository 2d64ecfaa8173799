package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
)

const methodCall = "tools/call"

// The codes with which SDKs and proxies say that they do not know what became of a request.
const (
	codeConnectionClosed = -32000
	codeRequestTimeout   = -32001
)

var (
	errTooLarge  = connector.TooLarge(operation.MaxResult)
	errMalformed = unreadable("it is not a JSON-RPC reply")
)

// Do calls a tool, or one of the other methods. Only a read goes again, after its token or session had expired.
func (c *Connector) Do(ctx context.Context, call connector.Call) (operation.Result, error) {
	if call.Op() == "" {
		return operation.Result{}, &connector.NotDone{Err: errors.New("the call has no warrant")}
	}
	var used atomic.Pointer[session]
	result, err := c.do(context.WithValue(ctx, sessionKey{}, &used), call)
	s := used.Load()
	// An error cannot carry the news of a lost state, which is left for the next result.
	if s == nil || err != nil && call.Continues {
		return result, err
	}
	isFirst := !s.answered.Swap(true)
	result.StateLost = call.Continues && isFirst && !s.stateless()
	return result, err
}

// sessionKey holds, in a call's context, the place to note the session on which its tool was called.
type sessionKey struct{}

func (c *Connector) do(ctx context.Context, call connector.Call) (operation.Result, error) {
	if m, ok := methods[call.Op()]; ok {
		return c.read(ctx, call, m)
	}
	result, err := c.callTool(ctx, call)
	if !isExpiry(err) || call.Effect != operation.Read {
		return result, err
	}
	result, again := c.callTool(ctx, call)
	if connector.Unsent(again) {
		// The first request did go out.
		return operation.Result{}, err
	}
	return result, again
}

func (c *Connector) callTool(ctx context.Context, call connector.Call) (operation.Result, error) {
	params := map[string]any{"name": call.Op(), "arguments": map[string]any{}}
	if args := call.Args(); args != nil {
		params["arguments"] = args
	}
	if err := c.check(ctx, call); err != nil {
		return operation.Result{}, err
	}
	fields, err := c.finalResult(ctx, call, methodCall, params)
	if expired, ok := errors.AsType[*expiredError](err); ok {
		return c.expiries.Outcome(call, expired.status, expired)
	}
	if unusable, ok := errors.AsType[*unusableResult](err); ok {
		return unusable.outcome(call)
	}
	if err != nil {
		return classify(err)
	}
	return readResult(call, fields)
}

// send makes one request, and again on a new session if its own had ended. A tools/call
// goes again only if no byte of it was written: the gate must count each one that was.
func (c *Connector) send(ctx context.Context, call connector.Call, method string, params map[string]any) (json.RawMessage, error) {
	raw, err := c.sendOnce(ctx, call, method, params)
	if !errors.Is(err, errExpired) {
		return raw, err
	}
	switch {
	case connector.Unsent(err):
		return c.sendOnce(ctx, call, method, params)
	case isExpiry(err) && method != methodCall:
		raw, err = c.sendOnce(ctx, call, method, params)
		return raw, afterSending(err)
	}
	return raw, err
}

// afterSending is the error of a request that followed another of the same call, so that the call was sent even if this was not.
func afterSending(err error) error {
	if notDone, ok := errors.AsType[*connector.NotDone](err); ok && connector.Unsent(err) {
		return notDone.Err
	}
	return err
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
	if err != nil {
		return nil, notConnected(err)
	}
	if method == methodCall {
		ctx.Value(sessionKey{}).(*atomic.Pointer[session]).Store(a.session)
	}
	if method == methodCall && a.needsTask[call.Op()] {
		params = maps.Clone(params)
		params["task"] = map[string]any{}
	}
	ctx = context.WithValue(ctx, mirrorKey{}, mirror{params: params, listing: a.listing})
	return a.session.ask(ctx, call, method, params)
}

// notConnected is the error of a call that was not sent, because connecting or listing failed with err.
func notConnected(err error) error {
	if login, ok := errors.AsType[*bearerError](err); ok {
		return &connector.NotDone{Err: login}
	}
	// Only the text is kept: what went wrong with a listing says nothing of this call.
	unsent := errors.New(err.Error())
	if _, down := errors.AsType[*connector.Away](err); down {
		unsent = &connector.Away{Err: unsent}
	}
	return &connector.NotDone{Err: unsent}
}

// classify makes a failure of an error that is the upstream's answer. No code proves that nothing
// happened: the TypeScript SDK answers -32602 when a tool has done its work and its result is malformed.
func classify(err error) (operation.Result, error) {
	if stopped, ok := errors.AsType[*unfinished](err); ok {
		return operation.Failure(stopped.Error()), nil
	}
	if isRefusal(err) {
		return operation.Failure(err.Error()), nil
	}
	sent, ok := errors.AsType[*jsonrpc.Error](err)
	switch {
	case !ok:
		return operation.Result{}, err
	case leavesOutcomeOpen(sent):
		return operation.Result{}, fmt.Errorf("the upstream gave no outcome: %w", sent)
	default:
		return operation.Failure(cmp.Or(sent.Message, fmt.Sprintf("the upstream answered with the error %d", sent.Code))), nil
	}
}

// rejectsRequest reports whether an error's code is one of JSON-RPC's own for a faulty request.
func rejectsRequest(sent *jsonrpc.Error) bool {
	codes := []int64{jsonrpc.CodeParseError, jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound, jsonrpc.CodeInvalidParams}
	return slices.Contains(codes, sent.Code)
}

func leavesOutcomeOpen(sent *jsonrpc.Error) bool {
	return sent.Code == codeConnectionClosed || sent.Code == codeRequestTimeout
}

func unreadable(format string, args ...any) error {
	return fmt.Errorf("%w: %w", connector.ErrUnreadable, fmt.Errorf(format, args...))
}
