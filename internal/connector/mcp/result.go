package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"behest/internal/connector"
	"behest/internal/connector/skim"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// unusableResult is a result that came and cannot be used. It may still say how its call ended.
type unusableResult struct {
	*connector.Unreadable
	// source is the result, or its outline.
	source []byte
}

func (e *unusableResult) Unwrap() error { return e.Unreadable }

func malformed(source []byte, format string, args ...any) *unusableResult {
	why := strings.ToValidUTF8(fmt.Sprintf(format, args...), "?")
	return &unusableResult{
		Unreadable: &connector.Unreadable{Why: why, Fix: connector.FixUpstream, Raw: source},
		source:     source,
	}
}

// outcome is an error only if the result does not say that the call has ended, and how.
func (e *unusableResult) outcome(call connector.Call) (operation.Result, error) {
	members, _ := skim.Object(e.source)
	kind, oneKind := members.One("resultType")
	task, oneTask := members.One("task")
	isError, oneIsError := members.One("isError")
	unambiguous := oneKind && oneTask && oneIsError
	complete := slices.Contains([]string{"", "null", `"complete"`}, kind) && !strings.HasPrefix(task, "{")
	ended := unambiguous && complete
	switch {
	case ended && (isError == "true" || isError == `"true"`):
		return operation.Failure("the upstream reported an error, and " + e.Error()), nil
	case ended && slices.Contains([]string{"", "null", "false", `"false"`}, isError):
		return e.Succeeded(call)
	}
	// The reason for a doubt has no origin, so it does not quote the result.
	return operation.Result{}, unreadable("%s; %s", e.Why, e.Fix)
}

// ofTask gives the unusable result of a completed task from that of tasks/get. Any other task cannot be followed.
func (e *unusableResult) ofTask() error {
	members, _ := skim.Object(e.source)
	status, _ := members.One("status")
	result, _ := members.One("result")
	if status != `"completed"` || result == "" {
		return unreadable("its task cannot be followed: %s", e.Why)
	}
	return &unusableResult{Unreadable: e.Unreadable, source: []byte(result)}
}

// fetchResult makes a request, and gives the fields of its result.
func (c *Connector) fetchResult(ctx context.Context, call connector.Call, method string, params map[string]any) (map[string]any, error) {
	return parseResult(c.send(ctx, call, method, params))
}

// parseResult gives the fields of a request's result, or passes on its error.
func parseResult(raw []byte, err error) (map[string]any, error) {
	if err != nil {
		return nil, err
	}
	if len(raw) > operation.MaxResult {
		return nil, &unusableResult{Unreadable: errTooLarge, source: raw}
	}
	parsed, err := value.Parse(raw)
	if err != nil {
		return nil, malformed(raw, "it is not JSON with one meaning (%.300v)", err)
	}
	if object(parsed) == nil {
		return nil, malformed(raw, "it is %s, not an object", value.Kind(parsed))
	}
	return object(parsed), nil
}

// readResult gives the outcome of a tool's complete result.
func readResult(call connector.Call, fields map[string]any) (operation.Result, error) {
	if fault := faultOf(fields); fault != "" {
		return malformed([]byte(value.Text(fields)), "%s", fault).outcome(call)
	}
	content, _ := fields["content"].([]any)
	return operation.Result{Content: content, Structured: fields["structuredContent"], IsError: fields["isError"] == true}, nil
}

// faultOf says what is wrong with the shape of a tool's result, or gives "".
func faultOf(fields map[string]any) string {
	content, isList := fields["content"].([]any)
	if !isList && fields["content"] != nil {
		return "its content is not a list"
	}
	for _, block := range content {
		if object(block) == nil {
			return "a piece of its content is " + value.Kind(block) + ", not an object"
		}
	}
	if _, isFlag := fields["isError"].(bool); !isFlag && fields["isError"] != nil {
		return "its isError is not a boolean"
	}
	return ""
}
