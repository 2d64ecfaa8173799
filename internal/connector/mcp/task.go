package mcp

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"behest/internal/connector"
	"behest/internal/kernel/value"
)

const tasksExtension = "io.modelcontextprotocol/tasks"

// How often a task is asked after: as its upstream wishes, within these bounds.
const (
	minPoll = 20 * time.Millisecond
	maxPoll = 5 * time.Second
)

// follow gives the result of the task that a call has become. In 2025-11-25 the task
// is nested and one request waits for its result; the extension's is flat, and is polled.
func (c *Connector) follow(ctx context.Context, call connector.Call, created map[string]any) (result map[string]any, err error) {
	task, nested := created["task"].(map[string]any)
	if !nested {
		task = created
	}
	id, _ := task["taskId"].(string)
	if id == "" {
		return nil, unreadable("its task has no id")
	}
	if nested {
		result, err = parseResult(c.send(ctx, call, "tasks/result", map[string]any{"taskId": id}))
	} else {
		result, err = c.poll(ctx, call, id, task)
	}
	if errors.Is(err, errNotAForm) || err != nil && errors.Is(context.Cause(ctx), connector.ErrCancelled) {
		brief, cancel := context.WithTimeout(c.life, farewellTimeout)
		defer cancel()
		_, _ = c.send(brief, call, "tasks/cancel", map[string]any{"taskId": id})
	}
	if kind := result["resultType"]; err == nil && (kind != nil && kind != "complete" || result["content"] == nil && result["structuredContent"] == nil) {
		return nil, unreadable("its task ended with no result")
	}
	return result, err
}

func (c *Connector) poll(ctx context.Context, call connector.Call, id string, task map[string]any) (map[string]any, error) {
	// An update takes effect in its own time, so a question may be listed again after its answer.
	answered := map[string]any{}
	for pause := time.Duration(0); ; pause = pollInterval(task) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, noReply(ctx.Err())
		}
		latest, err := parseResult(c.send(ctx, call, "tasks/get", map[string]any{"taskId": id}))
		if odd, ok := errors.AsType[*oddResult](err); ok {
			return nil, odd.ofTask()
		}
		_, refused := errors.AsType[*jsonrpc.Error](err)
		if status, ok := errors.AsType[*statusError](err); refused || ok && status.rpcCode == jsonrpc.CodeInvalidParams || errors.Is(err, connector.ErrUnreadable) {
			return nil, unreadable("its task cannot be followed: %s", err.Error())
		} else if err != nil {
			continue // The task outlives a connection.
		}
		switch task = latest; task["status"] {
		case "working":
		case "completed":
			return object(task["result"]), nil
		case "failed":
			failure := &jsonrpc.Error{}
			if value.Decode([]byte(value.Text(task["error"])), failure) != nil || failure.Message == "" {
				return nil, unreadable("its task failed, and does not say how")
			}
			return nil, failure
		case "input_required":
			requests := object(task["inputRequests"])
			maps.DeleteFunc(requests, func(key string, _ any) bool { return answered[key] != nil })
			if len(requests) == 0 {
				continue
			}
			responses, _, err := respond(ctx, call.Caller, requests)
			if err == nil {
				_, err = c.send(ctx, call, "tasks/update", map[string]any{"taskId": id, "inputResponses": responses})
			}
			if errors.Is(err, errNotAForm) {
				return nil, unreadable("%w", err)
			} else if err != nil {
				return nil, unreadable("its task did not take the answer: %s", err.Error())
			}
			maps.Copy(answered, responses)
		default:
			// Even a cancelled task may have done some of its work.
			return nil, unreadable("its task is %s", value.Brief(task["status"]))
		}
	}
}

func pollInterval(task map[string]any) time.Duration {
	number, _ := task["pollIntervalMs"].(value.Number)
	ms, err := number.Int64()
	if err != nil {
		return time.Second
	}
	return max(minPoll, time.Duration(min(ms, maxPoll.Milliseconds()))*time.Millisecond)
}
