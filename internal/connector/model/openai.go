package model

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"behest/internal/kernel/operation"
)

var openAI = api{
	url: "https://api.openai.com/v1",
	format: format{
		path:     operation.ChatAPI,
		write:    writeOpenAI,
		read:     readOpenAI,
		schemaAt: []string{"response_format", "json_schema", "schema"},
	},
	header: func(key string) http.Header {
		if key == "" {
			return http.Header{}
		}
		return http.Header{"Authorization": {"Bearer " + key}}
	},
}

// thoughtFields are where compatible servers put a model's reasoning. It goes back in the field from which it came.
var thoughtFields = []string{"reasoning_content", "reasoning"}

// noSignature is what Gemini takes in place of a thought signature that is not to be had.
const noSignature = "skip_thought_signature_validator"

// replyFormat describes a schema to OpenAI, as strict if it can be made so.
func replyFormat(schema object) object {
	narrowed, strict := openAISubset.narrow(schema)
	if !strict {
		narrowed = schema
	}
	return object{"name": "reply", "schema": narrowed, "strict": strict}
}

func writeOpenAI(turn chat) object {
	limit := "max_tokens"
	if turn.completionTokens {
		limit = "max_completion_tokens"
	}
	body := object{"model": turn.model, limit: turn.maxTokens}

	// Under a response_format, llama.cpp, Ollama and vLLM cannot call a tool, and
	// OpenAI takes none but of an object.
	if len(turn.Tools) == 0 && turn.Schema["type"] == "object" {
		body["response_format"] = object{"type": "json_schema", "json_schema": replyFormat(turn.Schema)}
	} else if turn.Schema != nil {
		turn.System = askFor(turn)
	}

	var messages, tools []object
	if turn.System != "" {
		messages = append(messages, object{"role": "system", "content": turn.System})
	}
	signer := turn.signer()
	for _, m := range turn.Messages {
		messages = append(messages, chatMessage(m, turn.partsOf(m), signer))
	}
	body["messages"] = messages
	for _, tool := range turn.Tools {
		function := object{"name": tool.Name, "description": tool.Description, "parameters": tool.offered.schema}
		tools = append(tools, object{"type": "function", "function": function})
	}
	if len(tools) > 0 {
		body["tools"] = tools
	}
	return body
}

// signer is the vendor that wants a thought signature with each turn of calls, or empty if there is none.
func (turn chat) signer() string {
	for _, m := range turn.Messages {
		for _, p := range m.thought.Parts {
			if p.Kind == callPart && p.Sealed != "" {
				return p.Name
			}
		}
	}
	if turn.unsigned {
		return "google"
	}
	return ""
}

func chatMessage(m message, parts []part, signer string) object {
	written := object{"role": m.Role, "content": m.Content}
	if m.CallID != "" {
		written["tool_call_id"] = m.CallID
	}
	var calls []object
	for _, p := range parts {
		if p.Kind == thoughtPart && slices.Contains(thoughtFields, p.Name) {
			written[p.Name] = strings.Join(p.Texts, "")
		}
		if p.Kind != callPart {
			continue
		}
		call := object{"id": p.call.ID, "type": "function", "function": object{"name": p.call.Name, "arguments": p.call.Arguments}}
		// Of several calls in one turn, Gemini signs only the first.
		if p.Sealed != "" {
			call["extra_content"] = object{p.Name: object{"thought_signature": p.Sealed}}
		} else if signer != "" && len(calls) == 0 {
			call["extra_content"] = object{signer: object{"thought_signature": noSignature}}
		}
		calls = append(calls, call)
	}
	if len(calls) > 0 {
		written["tool_calls"] = calls
	}
	return written
}

// goodFinishes are the reasons for which OpenAI and compatible servers stop a reply that is whole.
var goodFinishes = []string{"stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence", "tool_use"}

func readOpenAI(body []byte) (reply, error) {
	r, answer, err := beginReply(body, chatCounters)
	if err != nil {
		return reply{}, err
	}
	if answer.Get("choices.#").Int() != 1 {
		return reply{}, errors.New("it does not hold exactly one choice")
	}
	said := answer.Get("choices.0.message")
	calls := said.Get("tool_calls").Array()
	switch finish := strings.ToLower(answer.Get("choices.0.finish_reason").Str); {
	case finish == "length":
		r.flaw = truncated
	case strings.HasPrefix(finish, "content_filter"):
		r.flaw = filtered
	case !said.IsObject():
		return reply{}, errors.New("it holds no message")
	case said.Get("refusal").Str != "":
		r.flaw = refused
	case finish == "" && len(calls) > 0:
		// Some servers give no reason with calls. Arguments that were cut short do not parse.
	case !slices.Contains(goodFinishes, finish):
		r.flaw = unfinished(finish)
	}
	for _, field := range thoughtFields {
		thought := said.Get(field).Str
		r.reasoned = r.reasoned || thought != ""
		// Servers want reasoning back only while the model is using tools.
		if thought != "" && len(calls) > 0 {
			r.addThought(part{Kind: thoughtPart, Name: field, Texts: []string{thought}})
			break
		}
	}
	if content := said.Get("content"); content.IsArray() {
		r.addText(strings.Join(stringsAt(content, `#(type=="text")#.text`), ""), part{})
	} else {
		r.addText(content.Str, part{})
	}
	for _, call := range calls {
		err := r.addCall(call.Get("id").Str, call.Get("function.name").Str, call.Get("function.arguments"), signatureOf(call))
		if err != nil {
			return reply{}, err
		}
	}
	return r, nil
}

// signatureOf finds a call's thought signature, which Gemini gives under the name of the service that ran it.
func signatureOf(call gjson.Result) part {
	extras := call.Get("extra_content").Map()
	for _, vendor := range slices.Sorted(maps.Keys(extras)) {
		if signature := extras[vendor].Get("thought_signature").Str; signature != "" {
			return part{Name: vendor, Sealed: signature}
		}
	}
	return part{}
}
