package model

import (
	"strings"
	"testing"

	"behest/internal/kernel/value"
)

var replies = []struct{ api, body, want string }{
	{"openai", `{"choices": [{"finish_reason": "stop", "message": {"content": "Hi"}}],
		"usage": {"prompt_tokens": 9, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 4}}}`, `"usage":{"input":9,"output":1}`},
	{"openai", `{"choices": [{"finish_reason": "stop", "message": {"tool_calls": [{"function": {"name": "f"}}]}}]}`, `{"arguments":"{}","id":"call_1","name":"f"}`},
	{"openai", `{"choices": [{"message": {"tool_calls": [{"function": {"name": "f", "arguments": {"a":1}}}]}}]}`, `"arguments":"{\"a\":1}"`},
	{"openai", `{"choices": [{"finish_reason": "eos", "message": {"content": [{"type": "thinking"}, {"type": "text", "text": "Hi"}]}}]}`, `"text":"Hi"`},
	{"openai", `{"choices": [{"finish_reason": "stop", "message": {"content": "Hi \ud83d"}}]}`, "\"text\":\"Hi \ufffd\""},
	{"openai", `{"choices": [{"message": {"content": "Hi"}}]}`, "unfinished"},
	{"openai", `{"choices": [{"finish_reason": "length", "message": {"reasoning_content": "Hm"}}]}`, "reasoning too"},
	{"openai", `{"choices": [{"finish_reason": "content_filter"}]}`, "filtered"},
	{"openai", `{"choices": [{"finish_reason": "abort", "message": {"content": "Hi"}}]}`, "unfinished"},
	{"openai", `{"choices": [{"finish_reason": "stop"}]}`, "unreadable"},
	{"openai", `{"choices": [{"finish_reason": "stop", "message": {"tool_calls": [{"id": "a"}]}}]}`, "unreadable"},
	{"openai", `{"choices": [{"finish_reason": "length", "finish_reason": "stop", "message": {}}]}`, "unreadable"},
	{"openai", `{"choices": [{"finish_reason": "stop", "message": {}}], "usage": {"prompt_tokens": -1, "completion_tokens": 1}}`, "unreadable"},
	{"openai", `{"error": {"message": "no"}}`, "unreadable"},
	{"anthropic", `{"type": "message", "stop_reason": "end_turn", "content": [],
		"usage": {"input_tokens": 1, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 300, "output_tokens": 2}}`, `"usage":{"input":321,"output":2}`},
	{"anthropic", `{"type": "message", "stop_reason": "end_turn",
		"content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "A"}, {"type": "text", "text": "B"}]}`, `"text":"AB"`},
	{"anthropic", `{"type": "message", "stop_reason": "model_context_window_exceeded"}`, "truncated"},
	{"anthropic", `{"type": "message", "stop_reason": "schema_enforcement_failed"}`, "unfinished"},
	{"anthropic", `{"type": "error"}`, "unreadable"},
}

func TestReplies(t *testing.T) {
	for _, test := range replies {
		got := "unreadable"
		if r, err := apis[test.api].read([]byte(test.body)); err == nil {
			got = value.Text(r.result(50))
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s gave %s; want %s", test.body, got, test.want)
		}
	}
}

// Whatever is read is an exact value, with text if and only if it is a success, and no negative usage.
func FuzzReply(f *testing.F) {
	for _, test := range replies {
		f.Add([]byte(test.body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, api := range []format{openAI.format, responses, anthropic.format} {
			r, err := api.read(body)
			if err != nil {
				continue
			}
			result := r.result(50)
			again, err := value.Parse([]byte(value.Text(result.Structured)))
			_, hasText := result.Structured.(object)["text"]
			if err != nil || !value.Equal(again, result.Structured) || hasText == result.IsError || r.usage != nil && min(r.usage.input, r.usage.output) < 0 {
				t.Fatalf("%s gave %s (%v)", body, value.Text(result), err)
			}
		}
	})
}
