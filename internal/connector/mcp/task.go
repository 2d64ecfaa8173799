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

// followTask gives the result of the task that a call has become. In 2025-11-25 the task
// is nested and one request waits for its result; the extension's is flat, and is polled.
func (c *Connector) followTask(ctx context.Context, call connector.Call, created map[string]any) (map[string]any, error) {
	task, nested := created["task"].(map[string]any)
	if !nested {
		task = created
	}
	id, _ := task["taskId"].(string)
	if id == "" {
		return nil, unreadable("its task has no id")
	}
	var result map[string]any
	var err error
	if nested {
		result, err = c.fetchResult(ctx, call, "tasks/result", map[string]any{"taskId": id})
	} else {
		result, err = c.poll(ctx, call, id, task)
	}
	if err != nil {
		if errors.Is(err, errNotAForm) || errors.Is(context.Cause(ctx), connector.ErrCancelled) {
			c.cancelTask(call, id)
		}
		return nil, err
	}
	kind := result["resultType"]
	complete := kind == nil || kind == "complete"
	empty := result["content"] == nil && result["structuredContent"] == nil
	if !complete || empty {
		return nil, unreadable("its task ended with no result")
	}
	return result, nil
}

// cancelTask has a time of its own, since the call's may be over.
func (c *Connector) cancelTask(call connector.Call, id string) {
	ctx, cancel := context.WithTimeout(c.life, cleanupTimeout)
	defer cancel()
	_, _ = c.send(ctx, call, "tasks/cancel", map[string]any{"taskId": id})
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
		latest, err := c.fetchResult(ctx, call, "tasks/get", map[string]any{"taskId": id})
		if unusable, ok := errors.AsType[*unusableResult](err); ok {
			return nil, unusable.ofTask()
		}
		if endsPolling(err) {
			return nil, unreadable("its task cannot be followed: %s", err.Error())
		}
		if err != nil {
			continue // The task outlives a network connection.
		}
		task = latest
		switch task["status"] {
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
			if err != nil {
				return nil, unreadable("%w", err)
			}
			_, err = c.send(ctx, call, "tasks/update", map[string]any{"taskId": id, "inputResponses": responses})
			if err != nil {
				return nil, unreadable("its task did not take the answer: %s", err.Error())
			}
			maps.Copy(answered, responses)
		default:
			// Even a cancelled task may have done some of its work.
			return nil, unreadable("its task is %s", value.Brief(task["status"]))
		}
	}
}

// endsPolling reports whether an error of tasks/get is the upstream's answer, which asking again would not change.
func endsPolling(err error) bool {
	if _, refused := errors.AsType[*jsonrpc.Error](err); refused {
		return true
	}
	if status, ok := errors.AsType[*statusError](err); ok && status.rpcCode == jsonrpc.CodeInvalidParams {
		return true
	}
	return errors.Is(err, connector.ErrUnreadable)
}

func pollInterval(task map[string]any) time.Duration {
	number, _ := task["pollIntervalMs"].(value.Number)
	ms, err := number.Int64()
	if err != nil {
		return time.Second
	}
	return max(minPoll, time.Duration(min(ms, maxPoll.Milliseconds()))*time.Millisecond)
}
