package modeltest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"behest/internal/kernel/value"
)

// How the names of the models begin that reason.
const (
	GPT    = "gpt-"
	Gemini = "gemini-"
	Claude = "claude-"
)

// seal stands for a signature or an encrypted thought, which only the provider can make, and checks.
func seal(of ...any) string { return "sealed" + value.Digest(value.Text(of)) }

func (e exchange) is(family string) bool { return strings.HasPrefix(e.model, family) }

func checkChatReasoning(e exchange) error {
	switch {
	case e.is(GPT) && e.wire.Get("max_tokens").Exists():
		return &coded{
			message: "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
			code:    "unsupported_parameter",
			param:   "max_tokens",
		}
	case e.is(GPT) && len(e.Tools) > 0 && e.wire.Get("reasoning_effort").Str != "none":
		return &coded{
			message: "Function tools with reasoning_effort are not supported for " + e.model +
				" in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
			param: "reasoning_effort",
		}
	}
	for _, first := range e.wire.Get("messages.#.tool_calls.0").Array() {
		switch signature := first.Get("extra_content.google.thought_signature").Str; {
		case !e.is(Gemini) && first.Get("extra_content").Exists():
			return errors.New("unknown parameter extra_content")
		case !e.is(Gemini):
		case signature == "":
			return errors.New("the function call is missing a thought_signature in functionCall parts")
		case signature != seal(first.Get("function.name").Str) && signature != "skip_thought_signature_validator":
			return errors.New("corrupted thought signature")
		}
	}
	return nil
}

// reasonInChat is Gemini's: it signs a turn's first call, gives calls no id, and counts its thinking only in the total.
func reasonInChat(e exchange, r Reply, body object) {
	if !e.is(Gemini) {
		return
	}
	calls, _ := body["choices"].([]object)[0]["message"].(object)["tool_calls"].([]object)
	for i, call := range calls {
		call["id"] = ""
		if i == 0 {
			call["extra_content"] = object{"google": object{"thought_signature": seal(r.Calls[0].Name)}}
		}
	}
	if usage, counted := body["usage"].(object); counted {
		usage["total_tokens"] = r.Input + r.Output + r.Thinking
	}
}

func checkResponsesReasoning(e exchange) error {
	if !e.is(GPT) {
		if e.wire.Get("include").Exists() {
			return &coded{"Encrypted content is not supported with this model.", "", "include"}
		}
		return nil
	}
	var afterReasoning bool
	for _, item := range e.wire.Get("input").Array() {
		switch id := item.Get("id").Str; {
		case item.Get("type").Str == "reasoning" && item.Get("encrypted_content").Str != seal(id):
			return &coded{"The encrypted content for item " + id + " could not be verified.", "invalid_encrypted_content", ""}
		case item.Get("type").Str == "reasoning":
			afterReasoning = true
		case id != "" && !afterReasoning:
			return fmt.Errorf("item %s was provided without its required reasoning item", id)
		case id == "":
			afterReasoning = false
		}
	}
	return nil
}

func reasonInResponses(e exchange, _ Reply, body object) {
	if e.is(GPT) {
		id := "rs_" + e.newID()
		thought := object{"type": "reasoning", "id": id, "summary": []object{}, "encrypted_content": seal(id)}
		body["output"] = slices.Insert(body["output"].([]object), 0, thought)
	}
}

// prefix is what a thinking block is bound to: the system prompt, the tools, and the messages before an index, without their thinking.
func (e exchange) prefix(before int) []any {
	all := []any{e.wire.Get("system").Value(), e.wire.Get("tools").Value()}
	for _, m := range e.wire.Get("messages").Array()[:before] {
		all = append(all, m.Get(`content.#(type!="thinking")#`).Value())
	}
	return all
}

// checkThinking lets a conversation go on with none of its thinking, or without the oldest, as Anthropic does.
func checkThinking(e exchange) error {
	var begun bool
	for i, m := range e.wire.Get("messages").Array() {
		if m.Get("role").Str != "assistant" {
			continue
		}
		thinks := m.Get("content.0.type").Str == "thinking"
		if begun && !thinks {
			return fmt.Errorf("messages.%d: a `thinking` block is missing between others", i)
		}
		begun = thinks
		if thinks && !signedAt(e, i, m.Get("content.0")) {
			return fmt.Errorf("messages.%d.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation", i)
		}
	}
	return nil
}

func signedAt(e exchange, index int, block gjson.Result) bool {
	return block.Get("thinking").Exists() && block.Get("signature").Str == seal(e.prefix(index), block.Get("thinking").Str)
}

func think(e exchange, r Reply, body object) {
	if !e.is(Claude) {
		return
	}
	// By default a thought's words are left out, and only its signature is given.
	thought := object{"type": "thinking", "thinking": "", "signature": seal(e.prefix(int(e.wire.Get("messages.#").Int())), "")}
	body["content"] = slices.Insert(body["content"].([]object), 0, thought)
	if usage, counted := body["usage"].(object); counted {
		usage["output_tokens"] = r.Output + r.Thinking
	}
}
