package modeltest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

type openAIRequest struct {
	Model               string
	MaxTokens           int `json:"max_tokens"`
	MaxCompletionTokens int `json:"max_completion_tokens"`
	Messages            []struct {
		Role, Content string
		CallID        string `json:"tool_call_id"`
		Calls         []struct {
			ID, Type string
			Function struct{ Name, Arguments string }
			Extra    object `json:"extra_content"`
		} `json:"tool_calls"`
	}
	Tools []struct {
		Type     string
		Function struct {
			Name, Description string
			Parameters        object
		}
	}
	Format *struct {
		Type string
		JSON struct {
			Name   string
			Schema object
			Strict bool
		} `json:"json_schema"`
	} `json:"response_format"`
}

func readOpenAI(r *http.Request) (out Request, model string, err error) {
	var wire openAIRequest
	if err := decode(r, &wire); err != nil {
		return out, "", err
	}
	must := func(holds bool, rule string) {
		if !holds {
			err = errors.Join(err, errors.New(rule))
		}
	}
	out.Key = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	out.MaxTokens = cmp.Or(wire.MaxTokens, wire.MaxCompletionTokens)
	must(wire.MaxTokens == 0 || wire.MaxCompletionTokens == 0, "max_tokens and max_completion_tokens cannot both be set")
	must(wire.Tools == nil || len(wire.Tools) > 0 && len(wire.Tools) <= 128, "tools must hold 1 to 128 tools")
	for _, tool := range wire.Tools {
		must(tool.Type == "function" && tool.Function.Parameters["type"] == "object",
			"a tool must be a function whose parameters are of type object")
		out.Tools = append(out.Tools, tool.Function.Name)
	}
	if f := wire.Format; f != nil {
		must(f.Type == "json_schema" && f.JSON.Name != "" && f.JSON.Schema["type"] == "object",
			"response_format needs a name and a schema of type object")
		out.Schema = f.JSON.Schema
		if f.JSON.Strict {
			err = errors.Join(err, enforceable(out.Schema, true, "allOf", "oneOf", "not", "if", "uniqueItems"))
		}
	}
	var calls open
	for _, m := range wire.Messages {
		switch m.Role {
		case "system":
			out.System += m.Content
			continue
		case "tool":
			err = errors.Join(err, calls.answer(m.CallID))
		case "user", "assistant":
			err = errors.Join(err, calls.settled())
		default:
			must(false, fmt.Sprintf("there is no role %q", m.Role))
		}
		must(m.Calls == nil || len(m.Calls) > 0 && m.Role == "assistant", "tool_calls must be an assistant's, and not empty")
		for _, call := range m.Calls {
			must(call.Type == "function" && toolName.MatchString(call.Function.Name), "a tool call must be of a function with a valid name")
			calls = append(calls, call.ID)
		}
		out.Messages = append(out.Messages, Message{m.Role, m.Content})
	}
	return out, wire.Model, errors.Join(err, calls.settled())
}

func writeOpenAI(r Reply, newID func() string) object {
	message := object{"role": "assistant", "content": nil, "refusal": nil}
	finish := "stop"
	var calls []object
	for _, call := range r.Calls {
		function := object{"name": call.Name, "arguments": cmp.Or(call.Arguments, "{}")}
		calls = append(calls, object{"id": newID(), "type": "function", "function": function})
	}
	if len(calls) > 0 {
		message["tool_calls"] = calls
		finish = "tool_calls"
	}
	if r.Refused {
		message["refusal"] = cmp.Or(r.Text, "I cannot help with that.")
	} else if r.Text != "" {
		message["content"] = r.Text
	}
	if r.Truncated {
		finish = "length"
	}
	body := object{"object": "chat.completion", "choices": []object{{"index": 0, "message": message, "finish_reason": finish}}}
	if r.Input != 0 || r.Output != 0 {
		body["usage"] = object{"prompt_tokens": r.Input, "completion_tokens": r.Output, "total_tokens": r.Input + r.Output}
	}
	return body
}
