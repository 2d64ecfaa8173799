package model

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"behest/internal/kernel/value"
)

// ollama has a context of so many words. Like the real one it drops the oldest messages, and then cuts what is left to half its context.
func ollama(context int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		texts := stringsAt(gjson.ParseBytes(body), "messages.#.content")
		words := func() int { return len(strings.Fields(strings.Join(texts, "\n"))) }
		for len(texts) > 1 && words() > context {
			texts = texts[1:]
		}
		answer := object{"system_fingerprint": "fp_ollama", "choices": []object{{"finish_reason": "stop", "message": object{"content": "Hi"}}}}
		switch {
		case gjson.GetBytes(body, "_debug_render_only").Bool():
			answer["_debug_info"] = object{"rendered_template": strings.Join(texts, "\n")}
		case words() > context:
			answer["usage"] = object{"prompt_tokens": context / 2, "completion_tokens": 1}
		default:
			answer["usage"] = object{"prompt_tokens": words(), "completion_tokens": 1}
		}
		fmt.Fprint(w, value.Text(answer))
	}
}

func conversationOf(texts ...string) string {
	var messages []object
	for i, text := range texts {
		messages = append(messages, object{"role": []string{"user", "assistant"}[i%2], "content": text})
	}
	return value.Text(object{"messages": messages, "max_tokens": 50})
}

func TestOllamasCutIsNoticed(t *testing.T) {
	words := func(n int) string { return strings.Repeat("word ", n) }
	for name, test := range map[string]struct {
		texts []string
		cut   bool
	}{
		"one message that fits":    {[]string{words(1000)}, false},
		"one message that is long": {[]string{words(1001)}, true},
		"messages that fit":        {[]string{"Pay no more than five", "Yes", words(994)}, false},
		"a short first is dropped": {[]string{"Pay no more than five", "Yes", words(995)}, true},
	} {
		c, _ := provider(t, ollama(1000))
		result, err := ask(t, c, conversationOf(test.texts...))
		if err != nil || strings.Contains(result.Text(), "OLLAMA_CONTEXT_LENGTH") != test.cut || result.Structured.(object)["usage"] == nil {
			t.Errorf("%s: %s, %v", name, value.Text(result), err)
		}
	}
}
