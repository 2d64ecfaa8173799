package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type anthropicRequest struct {
	Model, System string
	MaxTokens     int `json:"max_tokens"`
	Messages      []struct {
		Role    string
		Content []struct {
			Type, Text, ID, Name, Content string
			CallID                        string `json:"tool_use_id"`
			Input                         object
			Thinking, Signature, Data     string
		}
	}
	Tools []struct {
		Name, Description string
		Input             object `json:"input_schema"`
	}
	Thinking *struct {
		Type   string
		Budget int `json:"budget_tokens"`
	}
	Output *struct {
		Format struct {
			Type   string
			Schema object
		}
	} `json:"output_config"`
}

func readAnthropic(r *http.Request) (out Request, model string, err error) {
	var wire anthropicRequest
	if err := decode(r, &wire); err != nil {
		return out, "", err
	}
	must := func(holds bool, rule string) {
		if !holds {
			err = errors.Join(err, errors.New(rule))
		}
	}
	out = Request{System: wire.System, MaxTokens: wire.MaxTokens, Key: r.Header.Get("X-Api-Key")}
	must(r.Header.Get("Anthropic-Version") != "", "the anthropic-version header is required")
	must(wire.MaxTokens > 0, "max_tokens is required")
	must(wire.Thinking == nil || wire.Thinking.Budget < wire.MaxTokens, "`max_tokens` must be greater than `thinking.budget_tokens`")
	for _, tool := range wire.Tools {
		must(tool.Input["type"] == "object", "a tool's input_schema must be of type object")
		out.Tools = append(out.Tools, tool.Name)
	}
	if wire.Output != nil {
		out.Schema = wire.Output.Format.Schema
		must(wire.Output.Format.Type == "json_schema", "output_config.format must be of type json_schema")
		banned := []string{"minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems", "oneOf", "not"}
		err = errors.Join(err, enforceable(out.Schema, false, banned...))
	}
	var calls open
	var ids []string
	for _, m := range wire.Messages {
		must((m.Role == "user" || m.Role == "assistant") && len(m.Content) > 0, "a message must be a user's or an assistant's, with content")
		var made open
		before := len(out.Messages)
		for _, block := range m.Content {
			switch {
			case (block.Type == "thinking" || block.Type == "redacted_thinking") && m.Role == "assistant":
			case block.Type == "text":
				must(strings.TrimSpace(block.Text) != "", "a text block must not be blank")
				err = errors.Join(err, calls.settled())
				out.Messages = append(out.Messages, Message{m.Role, block.Text})
			case block.Type == "tool_result" && m.Role == "user":
				err = errors.Join(err, calls.answer(block.CallID))
				out.Messages = append(out.Messages, Message{"tool", block.Content})
			case block.Type == "tool_use" && m.Role == "assistant":
				must(block.Input != nil, "a tool_use block's input must be an object")
				must(!slices.Contains(ids, block.ID), "tool_use ids must be unique")
				ids = append(ids, block.ID)
				made = append(made, block.ID)
				if len(out.Messages) == before {
					out.Messages = append(out.Messages, Message{Role: m.Role})
				}
			default:
				must(false, fmt.Sprintf("a block of type %q cannot be the %s's", block.Type, m.Role))
			}
		}
		err = errors.Join(err, calls.settled())
		calls = made
	}
	return out, wire.Model, errors.Join(err, calls.settled())
}

func writeAnthropic(r Reply, newID func() string) object {
	content := []object{}
	stop := "end_turn"
	if r.Text != "" {
		content = append(content, object{"type": "text", "text": r.Text})
	}
	for _, call := range r.Calls {
		input := json.RawMessage(cmp.Or(call.Arguments, "{}"))
		content = append(content, object{"type": "tool_use", "id": newID(), "name": call.Name, "input": input})
		stop = "tool_use"
	}
	if r.Truncated {
		stop = "max_tokens"
	} else if r.Refused {
		stop = "refusal"
	}
	body := object{"type": "message", "role": "assistant", "content": content, "stop_reason": stop}
	if r.Input != 0 || r.Output != 0 {
		body["usage"] = object{"input_tokens": r.Input, "output_tokens": r.Output}
	}
	return body
}
