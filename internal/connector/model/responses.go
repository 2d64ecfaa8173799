package model

import (
	"cmp"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"behest/internal/kernel/operation"
)

// responses is the one format in which OpenAI's current models both reason and call tools.
var responses = format{
	path:     operation.ResponsesAPI,
	write:    writeResponses,
	read:     readResponses,
	schemaAt: []string{"text", "format", "schema"},
}

func writeResponses(turn chat) object {
	// Nothing is kept with the provider, so reasoning has to come with the reply, and go back with the next request.
	body := object{"model": turn.model, "max_output_tokens": turn.maxTokens, "store": false}
	if !turn.unencrypted {
		body["include"] = []string{"reasoning.encrypted_content"}
	}
	// Under a format, only OpenAI's own server is sure to leave the model free to call a tool.
	if turn.Schema["type"] == "object" && (len(turn.Tools) == 0 || turn.atOpenAI) {
		described := replyFormat(turn.Schema)
		described["type"] = "json_schema"
		body["text"] = object{"format": described}
	} else if turn.Schema != nil {
		turn.System = askFor(turn)
	}
	if turn.System != "" {
		body["instructions"] = turn.System
	}
	var input, tools []object
	for _, m := range turn.Messages {
		switch m.Role {
		case "tool":
			input = append(input, object{"type": "function_call_output", "call_id": m.CallID, "output": m.Content})
		case "user":
			input = append(input, object{"type": "message", "role": m.Role, "content": m.Content})
		default:
			input = append(input, outputItems(turn.partsOf(m))...)
		}
	}
	body["input"] = input
	for _, tool := range turn.Tools {
		tools = append(tools, object{
			"type":        "function",
			"name":        tool.Name,
			"description": tool.Description,
			"parameters":  tool.offered.schema,
			// Unless told otherwise, this format makes a schema strict, and so each optional argument required.
			"strict": false,
		})
	}
	if len(tools) > 0 {
		body["tools"] = tools
	}
	return body
}

func outputItems(parts []part) []object {
	var items []object
	for _, p := range parts {
		var item object
		switch {
		case p.Kind == thoughtPart && (p.Sealed != "" || len(p.Texts) > 0):
			item = object{"type": "reasoning", "summary": textBlocks("summary_text", p.Summary)}
			if p.Sealed != "" {
				item["encrypted_content"] = p.Sealed
			}
			if len(p.Texts) > 0 {
				item["content"] = textBlocks("reasoning_text", p.Texts)
			}
		case p.Kind == textPart:
			content := []object{{"type": "output_text", "text": p.text, "annotations": []object{}}}
			item = object{"type": "message", "role": "assistant", "status": "completed", "content": content}
			if p.Name != "" {
				item["phase"] = p.Name
			}
		case p.Kind == callPart:
			item = object{"type": "function_call", "call_id": p.call.ID, "name": p.call.Name, "arguments": p.call.Arguments}
		default:
			continue
		}
		if p.ID != "" {
			item["id"] = p.ID
		}
		items = append(items, item)
	}
	return items
}

func textBlocks(kind string, texts []string) []object {
	blocks := []object{}
	for _, text := range texts {
		blocks = append(blocks, object{"type": kind, "text": text})
	}
	return blocks
}

func readResponses(body []byte) (reply, error) {
	r, answer, err := beginReply(body, responsesCounters)
	if err != nil {
		return reply{}, err
	}
	if !answer.Get("output").IsArray() {
		return reply{}, errors.New("it holds no output")
	}
	status := answer.Get("status").Str
	switch reason := answer.Get("incomplete_details.reason").Str; {
	case reason == "max_output_tokens":
		r.flaw = truncated
	case reason == "content_filter":
		r.flaw = filtered
	case status != "completed":
		r.flaw = unfinished(cmp.Or(reason, answer.Get("error.code").Str, status))
	}
	items := answer.Get("output").Array()
	usesTools := answer.Get(`output.#(type=="function_call")`).Exists()
	answered := answer.Get(`output.#(phase=="final_answer")`).Exists()
	// OpenAI refuses an item that comes back without its neighbours, so either all go back or only the text and the calls.
	whole := true
	for _, item := range items {
		id := item.Get("id").Str
		switch item.Get("type").Str {
		case "reasoning":
			thought := thoughtOf(item)
			r.reasoned = true
			if thought.Sealed == "" && len(thought.Texts) == 0 {
				whole = false
				continue
			}
			r.addThought(thought)
		case "message":
			if item.Get(`content.#(type=="refusal")`).Exists() {
				r.flaw = cmp.Or(r.flaw, refused)
			}
			phase := item.Get("phase").Str
			// Remarks on the way are no part of a final answer, which may have to parse.
			if phase == "commentary" && answered && !usesTools {
				whole = false
				continue
			}
			r.addText(strings.Join(stringsAt(item, `content.#(type=="output_text")#.text`), ""), part{ID: id, Name: phase})
		case "function_call":
			if err := r.addCall(item.Get("call_id").Str, item.Get("name").Str, item.Get("arguments"), part{ID: id}); err != nil {
				return reply{}, err
			}
		}
	}
	if !whole {
		r.thought.Parts = nil
	}
	return r, nil
}

func thoughtOf(item gjson.Result) part {
	return part{
		Kind:    thoughtPart,
		ID:      item.Get("id").Str,
		Sealed:  item.Get("encrypted_content").Str,
		Texts:   stringsAt(item, "content.#.text"),
		Summary: stringsAt(item, "summary.#.text"),
	}
}
