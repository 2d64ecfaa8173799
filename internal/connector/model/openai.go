package model

import (
	"errors"
	"net/http"
)

var openAI = api{
	url: "https://api.openai.com/v1", path: "chat/completions", write: writeOpenAI, read: readOpenAI,
	header: func(key string) http.Header {
		if key == "" {
			return http.Header{}
		}
		return http.Header{"Authorization": {"Bearer " + key}}
	},
}

// refusesMaxTokens knows the answer of OpenAI's reasoning models, which take only
// max_completion_tokens. That name cannot be tried first: Ollama ignores it
// silently, and would write without limit.
func refusesMaxTokens(f *fault) bool {
	return f.status == http.StatusBadRequest && f.code == "unsupported_parameter" && f.param == "max_tokens"
}

func writeOpenAI(turn chat) object {
	limit := "max_tokens"
	if turn.renamed {
		limit = "max_completion_tokens"
	}
	body := object{"model": turn.model, limit: turn.maxTokens}

	// Under a response_format, llama.cpp, Ollama and vLLM cannot call a tool, and
	// OpenAI takes none but of an object.
	if len(turn.Tools) == 0 && turn.Schema["type"] == "object" {
		format, strict := openAISubset.narrow(turn.Schema)
		if !strict {
			format = turn.Schema
		}
		body["response_format"] = object{"type": "json_schema", "json_schema": object{"name": "reply", "schema": format, "strict": strict}}
	} else if turn.Schema != nil {
		turn.System = askFor(turn.System, turn.Schema)
	}

	var messages, tools []object
	if turn.System != "" {
		messages = append(messages, object{"role": "system", "content": turn.System})
	}
	for _, m := range turn.Messages {
		message := object{"role": m.Role, "content": m.Content}
		if m.CallID != "" {
			message["tool_call_id"] = m.CallID
		}
		var calls []object
		for _, call := range m.Calls {
			calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.arguments()}})
			message["tool_calls"] = calls
		}
		messages = append(messages, message)
	}
	body["messages"] = messages
	for _, tool := range turn.Tools {
		tools = append(tools, object{"type": "function", "function": object{"name": tool.Name, "description": tool.Description, "parameters": tool.Input}})
		body["tools"] = tools
	}
	return body
}

func readOpenAI(body []byte) (reply, error) {
	var wire struct {
		Model   string
		Choices []struct {
			Finish  string `json:"finish_reason"`
			Message *struct {
				Content, Refusal string
				Calls            []struct {
					ID       string
					Function struct{ Name, Arguments string }
				} `json:"tool_calls"`
			}
		}
		Usage struct {
			// Input includes the cached tokens.
			Input  *uint32 `json:"prompt_tokens"`
			Output *uint32 `json:"completion_tokens"`
		}
	}
	if err := decode(body, &wire); err != nil {
		return reply{}, err
	}
	if len(wire.Choices) != 1 {
		return reply{}, errors.New("it does not hold exactly one choice")
	}
	r, choice := reply{model: wire.Model}, wire.Choices[0]
	if u := wire.Usage; u.Input != nil && u.Output != nil {
		r.usage = &usage{int64(*u.Input), int64(*u.Output)}
	}
	switch {
	case choice.Finish == "length":
		r.flaw = truncated
	case choice.Finish == "content_filter":
		r.flaw = filtered
	case choice.Message == nil:
		return reply{}, errors.New("it holds no message")
	case choice.Message.Refusal != "":
		r.flaw = refused
	case choice.Finish != "stop" && choice.Finish != "tool_calls":
		r.flaw = unfinished(choice.Finish)
	default:
		r.text = choice.Message.Content
		for _, call := range choice.Message.Calls {
			if call.Function.Name == "" {
				return reply{}, errNameless
			}
			r.calls = append(r.calls, toolCall{call.ID, call.Function.Name, call.Function.Arguments})
		}
	}
	return r, nil
}
