package model

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"behest/internal/kernel/operation"
)

var anthropic = api{
	url: "https://api.anthropic.com/v1",
	format: format{
		path:     operation.MessagesAPI,
		write:    writeAnthropic,
		read:     readAnthropic,
		schemaAt: []string{"output_config", "format", "schema"},
	},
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
	format, enforceable := anthropicSubset.narrow(turn.Schema)
	if enforceable {
		body["output_config"] = object{"format": object{"type": "json_schema", "schema": format}}
	} else if turn.Schema != nil {
		turn.System = askFor(turn)
	}
	if turn.System != "" {
		body["system"] = turn.System
	}

	type blocks struct {
		Role    string   `json:"role"`
		Content []object `json:"content"`
	}
	var messages []blocks
	// The results of one turn's calls must all be in the one message that follows it.
	add := func(role string, block object) {
		if len(messages) == 0 || messages[len(messages)-1].Role != role {
			messages = append(messages, blocks{Role: role})
		}
		last := &messages[len(messages)-1]
		last.Content = append(last.Content, block)
	}
	validFrom := firstValidThinking(turn.Messages)
	for i, m := range turn.Messages {
		switch m.Role {
		case "tool":
			add("user", object{"type": "tool_result", "tool_use_id": m.CallID, "content": m.Content})
		case "user":
			add("user", object{"type": "text", "text": m.Content})
		default:
			for _, p := range turn.partsOf(m) {
				if block := anthropicBlock(p, i >= validFrom); block != nil {
					add(m.Role, block)
				}
			}
		}
	}
	body["messages"] = messages
	var tools []object
	for _, tool := range turn.Tools {
		tools = append(tools, object{"name": tool.Name, "description": tool.Description, "input_schema": tool.offered.schema})
	}
	if len(tools) > 0 {
		body["tools"] = tools
	}
	return body
}

// firstValidThinking is the index of the first message whose thinking goes back. Anthropic refuses a block
// once anything before it has been edited, as when a result becomes a handle, and lets the oldest blocks be
// left out. The latest turn keeps its blocks in any case, since earlier models demand them and check no edits.
func firstValidThinking(messages []message) int {
	var first, latest int
	for i, m := range messages {
		if m.Role == "assistant" {
			latest = i
		}
		if m.edited {
			first = i + 1
		}
	}
	return min(first, latest)
}

// anthropicBlock is nil for a part that does not go back.
func anthropicBlock(p part, withThinking bool) object {
	switch {
	case p.Kind == thoughtPart && withThinking:
		return object{"type": "thinking", "thinking": strings.Join(p.Texts, ""), "signature": p.Sealed}
	case p.Kind == redactedPart && withThinking:
		return object{"type": "redacted_thinking", "data": p.Sealed}
	// A model may write blank text, and the API takes none back.
	case p.Kind == textPart && strings.TrimSpace(p.text) != "":
		return object{"type": "text", "text": p.text}
	case p.Kind == callPart:
		return object{"type": "tool_use", "id": p.call.ID, "name": p.call.Name, "input": json.RawMessage(p.call.Arguments)}
	}
	return nil
}

func readAnthropic(body []byte) (reply, error) {
	r, answer, err := beginReply(body, messagesCounters)
	if err != nil {
		return reply{}, err
	}
	if answer.Get("type").Str != "message" {
		return reply{}, errors.New("it holds no message")
	}
	switch stop := answer.Get("stop_reason").Str; stop {
	case "end_turn", "tool_use", "stop_sequence":
	case "max_tokens":
		r.flaw = truncated
	case "model_context_window_exceeded":
		r.flaw = "the reply was truncated at the end of the model's context; send less"
	case "refusal":
		r.flaw = refused
	default:
		r.flaw = unfinished(stop)
	}
	for _, block := range answer.Get("content").Array() {
		switch block.Get("type").Str {
		case "thinking":
			r.addThought(part{Kind: thoughtPart, Texts: []string{block.Get("thinking").Str}, Sealed: block.Get("signature").Str})
		case "redacted_thinking":
			r.addThought(part{Kind: redactedPart, Sealed: block.Get("data").Str})
		case "text":
			r.addText(block.Get("text").Str, part{})
		case "tool_use":
			if err := r.addCall(block.Get("id").Str, block.Get("name").Str, block.Get("input"), part{}); err != nil {
				return reply{}, err
			}
		}
	}
	return r, nil
}
