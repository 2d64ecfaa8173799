package modeltest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"behest/internal/kernel/value"
)

type responsesRequest struct {
	Model, Instructions string
	MaxTokens           int `json:"max_output_tokens"`
	Store               *bool
	Include             []string
	Reasoning           object
	Input               []struct {
		Type, ID, Role, Status, Phase, Name, Arguments, Output string
		CallID                                                 string `json:"call_id"`
		Encrypted                                              string `json:"encrypted_content"`
		Content, Summary                                       any
	}
	Tools []struct {
		Type, Name, Description string
		Parameters              object
		Strict                  *bool
	}
	Text *struct {
		Format struct {
			Type, Name string
			Schema     object
			Strict     bool
		}
	}
}

func readResponses(r *http.Request) (out Request, model string, err error) {
	var wire responsesRequest
	if err := decode(r, &wire); err != nil {
		return out, "", err
	}
	must := func(holds bool, rule string) {
		if !holds {
			err = errors.Join(err, errors.New(rule))
		}
	}
	out = Request{System: wire.Instructions, MaxTokens: wire.MaxTokens, Key: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")}
	must(wire.MaxTokens >= 16, "max_output_tokens must be at least 16")
	// OpenAI takes a request without these two, but then keeps the conversation, and makes every argument required.
	must(wire.Store != nil && !*wire.Store, "this server stores nothing")
	for _, tool := range wire.Tools {
		must(tool.Strict != nil, "a tool must say whether it is strict")
		must(tool.Type == "function" && tool.Parameters["type"] == "object", "a tool must be a function whose parameters are of type object")
		out.Tools = append(out.Tools, tool.Name)
	}
	if wire.Text != nil {
		f := wire.Text.Format
		must(f.Type == "json_schema" && f.Name != "" && f.Schema["type"] == "object", "text.format needs a name and a schema of type object")
		out.Schema = f.Schema
		if f.Strict {
			err = errors.Join(err, enforceable(out.Schema, true, "allOf", "oneOf", "not", "if", "uniqueItems"))
		}
	}
	var calls open
	for _, item := range wire.Input {
		switch item.Type {
		case "reasoning":
			must(item.Summary != nil, "a reasoning item needs a summary")
		case "function_call":
			must(toolName.MatchString(item.Name), "a call must have a valid name")
			calls = append(calls, item.CallID)
			if n := len(out.Messages); n == 0 || out.Messages[n-1].Role != "assistant" {
				out.Messages = append(out.Messages, Message{Role: "assistant"})
			}
		case "function_call_output":
			err = errors.Join(err, calls.answer(item.CallID))
			out.Messages = append(out.Messages, Message{"tool", item.Output})
		case "message":
			out.Messages = append(out.Messages, Message{item.Role, textOf(gjson.Parse(value.Text(item.Content)))})
		default:
			must(false, fmt.Sprintf("there is no item of type %q", item.Type))
		}
	}
	return out, wire.Model, errors.Join(err, calls.settled())
}

func writeResponses(r Reply, newID func() string) object {
	output := []object{}
	if r.Text != "" || r.Refused {
		content := object{"type": "output_text", "text": r.Text, "annotations": []object{}}
		if r.Refused {
			content = object{"type": "refusal", "refusal": "I cannot help with that."}
		}
		output = append(output, object{
			"type":    "message",
			"id":      "msg_" + newID(),
			"role":    "assistant",
			"status":  "completed",
			"content": []object{content},
		})
	}
	for _, call := range r.Calls {
		id := newID()
		output = append(output, object{
			"type":      "function_call",
			"id":        "fc_" + id,
			"call_id":   id,
			"name":      call.Name,
			"arguments": cmp.Or(call.Arguments, "{}"),
		})
	}
	body := object{"object": "response", "status": "completed", "output": output, "error": nil}
	if r.Truncated {
		body["status"] = "incomplete"
		body["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	if r.Input != 0 || r.Output != 0 {
		body["usage"] = object{
			"input_tokens":          r.Input,
			"output_tokens":         r.Output + r.Thinking,
			"total_tokens":          r.Input + r.Output + r.Thinking,
			"output_tokens_details": object{"reasoning_tokens": r.Thinking},
		}
	}
	return body
}
