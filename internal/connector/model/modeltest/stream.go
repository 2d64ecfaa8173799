package modeltest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"behest/internal/kernel/value"
)

// Each writer here emits its API's events, and gives the whole answer that they add up to.

// tokens cuts text into pieces of a few characters, as a model writes it.
func tokens(text string) (pieces []string) {
	for piece := range slices.Chunk([]rune(text), 5) {
		pieces = append(pieces, string(piece))
	}
	return pieces
}

func with(base, changes object) object {
	changed := maps.Clone(base)
	maps.Copy(changed, changes)
	return changed
}

func (t *turn) chat() object {
	head := object{"id": "chatcmpl-" + t.newID(), "created": 1, "model": t.wire.Get("model").Str}
	whole := with(writeOpenAI(t.Reply, t.newID), head)
	choice := whole["choices"].([]object)[0]
	head["object"] = "chat.completion.chunk"
	chunk := func(delta object, finish any) {
		t.emit("", with(head, object{"choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}}))
	}
	chunk(object{"role": "assistant", "content": ""}, nil)
	for _, piece := range tokens(t.Text) {
		chunk(object{"content": piece}, nil)
	}
	calls, _ := choice["message"].(object)["tool_calls"].([]object)
	for i, call := range calls {
		function := call["function"].(object)
		chunk(object{"tool_calls": []object{with(call, object{"index": i, "function": with(function, object{"arguments": ""})})}}, nil)
		for _, piece := range tokens(function["arguments"].(string)) {
			chunk(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil)
		}
	}
	chunk(object{}, choice["finish_reason"])
	if t.wire.Get("stream_options.include_usage").Bool() {
		t.emit("", with(head, object{"choices": []object{}, "usage": whole["usage"]}))
	}
	t.emit("", "[DONE]")
	return whole
}

// message always gives a usage, since Anthropic's clients need one.
func (t *turn) message() object {
	usage := object{"input_tokens": t.Input, "output_tokens": t.Output, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
	whole := writeAnthropic(t.Reply, t.newID)
	whole = with(whole, object{"id": "msg_" + t.newID(), "model": t.wire.Get("model").Str, "stop_sequence": nil, "usage": usage})
	start := with(whole, object{"content": []object{}, "stop_reason": nil, "usage": with(usage, object{"output_tokens": 1})})
	t.emit("message_start", object{"message": start})
	for i, block := range whole["content"].([]object) {
		empty := object{"text": ""}
		kind, field := "text_delta", "text"
		text := t.Text
		if block["type"] == "tool_use" {
			empty = object{"input": object{}}
			kind, field = "input_json_delta", "partial_json"
			text = value.Text(block["input"])
		}
		t.emit("content_block_start", object{"index": i, "content_block": with(block, empty)})
		for _, piece := range tokens(text) {
			t.emit("content_block_delta", object{"index": i, "delta": object{"type": kind, field: piece}})
		}
		t.emit("content_block_stop", object{"index": i})
	}
	t.emit("message_delta", object{
		"delta": object{"stop_reason": whole["stop_reason"], "stop_sequence": nil},
		"usage": object{"output_tokens": t.Output},
	})
	t.emit("message_stop", object{})
	return whole
}

func (t *turn) response() object {
	var sequence int
	emit := func(name string, data object) {
		t.emit("response."+name, with(data, object{"sequence_number": sequence}))
		sequence++
	}
	output := []object{}
	whole := object{
		"id":         "resp_" + t.newID(),
		"object":     "response",
		"created_at": 1,
		"model":      t.wire.Get("model").Str,
		"status":     "in_progress",
		"output":     output,
		"error":      nil,
	}
	emit("created", object{"response": whole})
	// add streams an item whose field is written a piece at a time, in events of a kind.
	add := func(item, empty object, kind, field, text string, part object) {
		item["id"] = "item_" + t.newID()
		item["status"] = "completed"
		empty["status"] = "in_progress"
		at := object{"output_index": len(output), "item_id": item["id"]}
		emit("output_item.added", object{"output_index": len(output), "item": with(item, empty)})
		if part != nil {
			at["content_index"] = 0
			emit("content_part.added", with(at, object{"part": with(part, object{"text": ""})}))
		}
		for _, piece := range tokens(text) {
			emit(kind+".delta", with(at, object{"delta": piece}))
		}
		emit(kind+".done", with(at, object{field: text}))
		if part != nil {
			emit("content_part.done", with(at, object{"part": part}))
		}
		emit("output_item.done", object{"output_index": len(output), "item": item})
		output = append(output, item)
	}
	if t.Text != "" {
		part := object{"type": "output_text", "text": t.Text, "annotations": []object{}}
		item := object{"type": "message", "role": "assistant", "content": []object{part}}
		add(item, object{"content": []object{}}, "output_text", "text", t.Text, part)
	}
	for _, call := range t.Calls {
		kind, field := "function_call", "arguments"
		text := cmp.Or(call.Arguments, "{}")
		if t.custom[call.Name] {
			kind, field = "custom_tool_call", "input"
		}
		item := object{"type": kind, "call_id": t.newID(), "name": call.Name, field: text}
		if namespace, name, nested := strings.Cut(call.Name, "."); nested {
			item["namespace"], item["name"] = namespace, name
		}
		add(item, object{field: ""}, kind+"_"+field, field, text, nil)
	}
	status := "completed"
	if t.Truncated {
		status = "incomplete"
		whole["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	whole["status"] = status
	whole["output"] = output
	if t.Input != 0 || t.Output != 0 {
		whole["usage"] = object{
			"input_tokens":          t.Input,
			"output_tokens":         t.Output,
			"total_tokens":          t.Input + t.Output,
			"input_tokens_details":  object{"cached_tokens": 0},
			"output_tokens_details": object{"reasoning_tokens": 0},
		}
	}
	emit(status, object{"response": whole})
	return whole
}
