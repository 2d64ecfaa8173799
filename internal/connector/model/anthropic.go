package model

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
)

var anthropic = api{
	url: "https://api.anthropic.com/v1", path: "messages", write: writeAnthropic, read: readAnthropic,
	header: func(key string) http.Header {
		header := http.Header{"Anthropic-Version": {"2023-06-01"}}
		if key != "" {
			header.Set("X-Api-Key", key)
		}
		return header
	},
}

func writeAnthropic(turn chat) object {
	body := object{"model": turn.model, "max_tokens": turn.maxTokens}
	// This format binds the text alone, and leaves the model free to call tools.
	if format, ok := anthropicSubset.narrow(turn.Schema); ok {
		body["output_config"] = object{"format": object{"type": "json_schema", "schema": format}}
	} else if turn.Schema != nil {
		turn.System = askFor(turn.System, turn.Schema)
	}
	if turn.System != "" {
		body["system"] = turn.System
	}

	type message struct {
		Role    string   `json:"role"`
		Content []object `json:"content"`
	}
	var messages []message
	// The results of one turn's calls must all be in the one message that follows it.
	add := func(role string, block object) {
		if len(messages) == 0 || messages[len(messages)-1].Role != role {
			messages = append(messages, message{Role: role})
		}
		last := &messages[len(messages)-1]
		last.Content = append(last.Content, block)
	}
	for _, m := range turn.Messages {
		switch {
		case m.Role == "tool":
			add("user", object{"type": "tool_result", "tool_use_id": m.CallID, "content": m.Content})
		// A model may write blank text, and the API takes none back.
		case m.Role == "user" || strings.TrimSpace(m.Content) != "":
			add(m.Role, object{"type": "text", "text": m.Content})
		}
		for _, call := range m.Calls {
			add(m.Role, object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": json.RawMessage(call.arguments())})
		}
	}
	body["messages"] = messages
	var tools []object
	for _, tool := range turn.Tools {
		tools = append(tools, object{"name": tool.Name, "description": tool.Description, "input_schema": tool.Input})
		body["tools"] = tools
	}
	return body
}

func readAnthropic(body []byte) (reply, error) {
	var wire struct {
		Type, Model string
		Stop        string `json:"stop_reason"`
		Content     []struct {
			Type, Text, ID, Name string
			Input                json.RawMessage
		}
		Usage struct {
			// Input leaves out the cached tokens.
			Input        *uint32 `json:"input_tokens"`
			CacheWritten uint32  `json:"cache_creation_input_tokens"`
			CacheRead    uint32  `json:"cache_read_input_tokens"`
			Output       *uint32 `json:"output_tokens"`
		}
	}
	if err := decode(body, &wire); err != nil {
		return reply{}, err
	}
	if wire.Type != "message" {
		return reply{}, errors.New("it holds no message")
	}
	r := reply{model: wire.Model}
	if u := wire.Usage; u.Input != nil && u.Output != nil {
		r.usage = &usage{int64(*u.Input) + int64(u.CacheWritten) + int64(u.CacheRead), int64(*u.Output)}
	}
	switch wire.Stop {
	case "end_turn", "tool_use", "stop_sequence":
	case "max_tokens", "model_context_window_exceeded":
		r.flaw = truncated
	case "refusal":
		r.flaw = refused
	default:
		r.flaw = unfinished(wire.Stop)
	}
	var text strings.Builder
	for _, block := range wire.Content {
		switch block.Type {
		case "text":
			text.WriteString(block.Text)
		case "tool_use":
			if block.Name == "" && r.flaw == "" {
				return reply{}, errNameless
			}
			r.calls = append(r.calls, toolCall{block.ID, block.Name, string(block.Input)})
		}
	}
	r.text = text.String()
	return r, nil
}
