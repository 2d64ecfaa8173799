package model

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"behest/internal/connector/connectortest"
	"behest/internal/connector/model/modeltest"
	"behest/internal/kernel/value"
)

// nextRequest gives what is sent in the turn after an answer that holds one call.
func nextRequest(t *testing.T, api string, f format, answer string) gjson.Result {
	t.Helper()
	c := New(Options{API: api, Name: "small"})
	first, err := c.parse(connectortest.Call(t, "chat", hello))
	if err != nil {
		t.Fatal(err)
	}
	first.format = f
	r, err := f.read([]byte(answer))
	if err != nil {
		t.Fatal(err)
	}
	said := first.received(r).result(50).Structured.(object)
	second, err := c.parse(connectortest.Call(t, "chat", value.Text(object{"max_tokens": 50, "messages": []object{
		{"role": "user", "content": "Hello"},
		{"role": "assistant", "content": said["text"], "tool_calls": said["tool_calls"], "reasoning": said["reasoning"]},
		{"role": "tool", "tool_call_id": "c", "content": "ok"}}})))
	if err != nil {
		t.Fatal(err)
	}
	second.format = f
	return gjson.Parse(value.Text(f.write(second)))
}

func sameJSON(a, b string) bool {
	x, _ := value.Parse([]byte(a))
	y, _ := value.Parse([]byte(b))
	return x != nil && value.Equal(x, y)
}

func TestATurnGoesBackAsItCame(t *testing.T) {
	const (
		blocks = `[{"type":"thinking","thinking":"Hm","signature":"s1"},{"type":"text","text":"Ünë "},{"type":"redacted_thinking","data":"d"},
			{"type":"text","text":"two"},{"type":"thinking","thinking":"","signature":"s2"},{"type":"tool_use","id":"c","name":"f","input":{"a":1}}]`
		items = `[{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"Hm"}],"encrypted_content":"e"},
			{"type":"message","id":"msg_1","role":"assistant","status":"completed","phase":"commentary","content":[{"type":"output_text","text":"Wait","annotations":[]}]},
			{"type":"function_call","id":"fc_1","call_id":"c","name":"f","arguments":"{}"}]`
		said = `{"role":"assistant","content":"","reasoning_content":"Hm","tool_calls":[
			{"id":"c","type":"function","function":{"name":"f","arguments":"{}"},"extra_content":{"vertex":{"thought_signature":"s"}}}]}`
	)
	sent := nextRequest(t, "anthropic", anthropic.format, `{"type":"message","stop_reason":"tool_use","content":`+blocks+`}`)
	if !sameJSON(sent.Get("messages.1.content").Raw, blocks) {
		t.Error(sent)
	}
	sent = nextRequest(t, "openai", responses, `{"status":"completed","output":`+items+`}`)
	if !sameJSON(sent.Get("[input.1,input.2,input.3]").Raw, items) || sent.Get("store").Raw != "false" {
		t.Error(sent)
	}
	sent = nextRequest(t, "openai", openAI.format, `{"choices":[{"finish_reason":"stop","message":`+said+`}]}`)
	if !sameJSON(sent.Get("messages.1").Raw, said) {
		t.Error(sent)
	}
}

// FuzzReasoning checks that whatever a caller gives as reasoning, the provider gets the text and the call that were checked, and no other block.
func FuzzReasoning(f *testing.F) {
	f.Add(`{"format":"messages","model":"small","parts":[{"kind":"text","length":1},{"kind":"call"},{"kind":"call"},{"kind":"image","type":"url"},{"kind":"text","length":-5}]}`)
	f.Add(`not JSON`)
	f.Fuzz(func(t *testing.T, given string) {
		turn, err := New(Options{API: "anthropic", Name: "small"}).parse(connectortest.Call(t, "chat", value.Text(object{"max_tokens": 50, "messages": []object{
			{"role": "assistant", "content": "été", "reasoning": given, "tool_calls": []object{{"id": "c", "name": "f", "arguments": "{}"}}}}})))
		if err != nil {
			t.Fatal(err)
		}
		turn.format = anthropic.format
		blocks := gjson.Get(value.Text(writeAnthropic(turn)), `messages.0.content.#(type!%"*thinking")#`)
		if strings.Join(stringsAt(blocks, "#.text"), "") != "été" || blocks.Get("#.id").Raw != `["c"]` || blocks.Get("#").Int() != 1+blocks.Get("#.text|#").Int() {
			t.Error(blocks)
		}
	})
}

func TestOnlyOpenAIsOwnServerGetsResponsesUnasked(t *testing.T) {
	for _, test := range []struct{ url, format, want string }{
		{openAI.url, "", "responses"},
		{"https://eu.api.openai.com/v1", "", "responses"},
		{openAI.url, "chat", "chat/completions"},
		{"https://generativelanguage.googleapis.com/v1beta/openai", "", "chat/completions"},
		{"http://127.0.0.1:11434/v1", "", "chat/completions"},
		{"http://127.0.0.1:11434/v1", "responses", "responses"},
	} {
		base, _ := url.Parse(test.url)
		turn := chat{maxTokens: 100}
		New(Options{API: "openai", Format: test.format}).choose(&turn, endpoint{base: base})
		if turn.format.path != test.want {
			t.Errorf("%+v: %s", test, turn.format.path)
		}
	}
}

// Each request is one that the vendor refuses, and that the connector therefore has to avoid.
func TestTheScriptedModelRefusesWhatTodaysModelsDo(t *testing.T) {
	base := modeltest.Serve(t, func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "Hi"} })
	const (
		user   = `{"role":"user","content":"Hi"}`
		blocks = `{"role":"user","content":[{"type":"text","text":"Hi"}]}`
		claude = `{"model":"claude-x","max_tokens":50,`
	)
	for _, test := range []struct{ path, body, want string }{
		{"chat/completions", `{"model":"gpt-x","max_tokens":50,"messages":[` + user + `]}`, "max_completion_tokens"},
		{"chat/completions", `{"model":"gpt-x","messages":[` + user + `],"tools":[{"type":"function","function":{"name":"f","parameters":{"type":"object"}}}]}`, "/v1/responses"},
		{"chat/completions", `{"model":"m","messages":[` + user + `],"tools":[{"type":"function","function":{"name":"f","parameters":{"type":"object","properties":{"a":{"type":"array"}}}}}]}`, "missing items"},
		{"chat/completions", `{"model":"gemini-x","messages":[{"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"f"}}]},{"role":"tool","tool_call_id":"c"}]}`, "thought_signature"},
		{"responses", `{"model":"gpt-x","store":false,"max_output_tokens":50,"input":[{"type":"message","id":"msg_1","role":"assistant"}]}`, "required reasoning"},
		{"responses", `{"model":"gpt-x","store":false,"max_output_tokens":50,"input":[{"type":"reasoning","id":"rs_1","summary":[]}]}`, "encrypted content"},
		{"messages", claude + `"messages":[` + blocks + `],"tools":[{"name":"f","input_schema":{"type":"object","properties":{"page[size]":{}}}}]}`, "should match pattern"},
		{"messages", claude + `"messages":[` + blocks + `],"tools":[{"name":"f","input_schema":{"type":"object","anyOf":[]}}]}`, "top level"},
		{"messages", claude + `"messages":[` + blocks + `],"thinking":{"type":"enabled","budget_tokens":1024}}`, "greater than"},
		{"messages", claude + `"messages":[` + blocks + `,{"role":"assistant","content":[{"type":"thinking","thinking":"","signature":"s"}]}]}`, "different conversation"},
	} {
		c := New(Options{API: "anthropic", URL: base})
		to, _ := c.resolve(t.Context())
		_, err := c.post(t.Context(), to, test.path, connectortest.Call(t, "chat", hello), []byte(test.body))
		if !notDone(err) || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), value.Text(http.StatusBadRequest)) {
			t.Errorf("%s: %v", test.body, err)
		}
	}
}
