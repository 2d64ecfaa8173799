package bridge

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// Want is part of the refusal, or else the tools that the provider would run.
var requests = []struct {
	*format
	body, want string
}{
	{chat, `{"n":1,"store":null,"messages":[{"content":[{"image_url":{"url":"data:image/png;base64,AA"}}]}],"tools":[{"type":"function"}]}`, "null"},
	{chat, `{"n":2}`, "n must be"},
	{chat, `{"n":1,"n":2}`, "cannot be read"},
	{chat, `{"n_predict":-1}`, "not relayed"},
	{chat, `{"Model":"dear"}`, "not relayed"},
	{chat, `{"relay":{"api":"files"}}`, "not relayed"},
	{chat, `{"max_tokens":-1}`, "whole number"},
	{chat, `{"service_tier":"priority"}`, "must be one of"},
	{chat, `{"messages":[{"content":[{"image_url":{"url":"https://a.example"}}]}]}`, "by URL"},
	{chat, `{"messages":[{"Content":[{"image_url":"https://a.example"}]}]}`, "only by case"},
	{chat, `{"messages":[{"content":[{"file":{"file_id":"f"}}]}]}`, "by id"},
	{chat, `{"web_search_options":{}}`, `[{"type":"web_search"}]`},
	{chat, `{"modalities":["text"],"reasoning":{"effort":"low"},"chat_template_kwargs":{"enable_thinking":false}}`, "null"},
	{chat, `{"modalities":["text","audio"]}`, "must be one of"},
	{chat, `{"repeat_penalty":1.1}`, "add it to allow under the connector llm"},
	{chat, `{"extra_body":{"google":{"thinking_config":{"include_thoughts":true}}}}`, "null"},
	{chat, `{"extra_body":{"google":{"cachedContent":"c"}}}`, "extra_body.google.cachedContent"},
	{chat, `{"extra_body":{"service_tier":"priority"}}`, "changes the price"},
	{chat, `{"extra_body":{"google":{"serviceTier":"priority"}}}`, "extra_body.google.serviceTier"},
	{responses, `{"tools":[{"type":"video_read","execution":"client"}],"image":{"context_compression":"auto"}}`, "null"},
	{messages, `{"max_tokens":0,"safeguards":[{"type":"dangerous_tool_use"}],"diagnostics":{"previous_message_id":null},"inference_geo":"global"}`, "null"},
	{messages, `{"inference_geo":"us"}`, "must be one of"},
	{messages, `{"fallbacks":[{"model":"dear"}]}`, "another model"},
	{messages, `{"tools":[{"type":"advisor_20260301","Model":"dear"}]}`, "only by case"},
	{responses, `{"store":true}`, "store must be"},
	{responses, `{"background":true}`, "background must be"},
	{responses, `{"previous_response_id":"r"}`, "not relayed"},
	{responses, `{"input":[{"id":"msg_1"}]}`, "by id"},
	{responses, `{"input":[{"type":"function_call_output","output":[{"file_url":"https://a.example"}]}]}`, "by URL"},
	{responses, `{"input":[{"type":"additional_tools","tools":[{"type":"namespace","tools":[{"type":"novel"}]}]}]}`, `[{"type":"novel"}]`},
	{responses, `{"tools":[{"type":"mcp","server_url":"https://a.example"}]}`, `[{"server":"https://a.example","type":"mcp"}]`},
	{responses, `{"tools":[{"type":"shell","environment":{"type":"local"}},{"type":"tool_search","execution":"client"}]}`, "null"},
	{responses, `{"tools":[{"type":"shell"},{"type":"shell"}]}`, `[{"type":"shell"}]`},
	{messages, `{"tools":[{"name":"a"},{"type":"bash_20250124"}],"messages":[{"content":[{"type":"tool_use","input":{"type":"url","base_url":"x"}}]}]}`, "null"},
	{messages, `{"messages":[{"content":[{"type":"tool_result","content":[{"source":{"type":"url"}}]}]}]}`, "by URL"},
	{messages, `{"messages":[{"content":[{"type":"tool_addition","tool":{"definition":{"type":"web_fetch_20250910"}}}]}]}`, `[{"type":"web_fetch_20250910"}]`},
	{messages, `{"mcp_servers":[{"url":"https://a.example"}],"tools":[{"type":"mcp_toolset"}]}`, `[{"server":"https://a.example","type":"mcp"}]`},
	{messages, `{"context_management":{"edits":[{"type":"compact_20260112"}]}}`, "only clear"},
}

func readRequest(f *format, body string) (*request, *refusal) {
	args, order, refused := parse([]byte(body))
	if refused != nil {
		return nil, refused
	}
	return f.read(model{connector: "llm", name: "small", advisor: "small", allowed: []string{"chat_template_kwargs", "extra_body"}}, args, order, nil)
}

func TestWhatARequestAddsToItsReservation(t *testing.T) {
	for _, test := range []struct {
		*format
		body string
		want operation.Relay
	}{
		{chat, `{"messages":[{"content":"hi"}]}`, operation.Relay{}},
		{chat, `{"messages":[{"content":[{"image_url":{"url":"data:,AAAA"}}]}]}`, operation.Relay{Added: 11_990}},
		{chat, `{"web_search_options":{}}`, operation.Relay{Uses: 1, Tools: 1}},
		{responses, `{"tools":[{"type":"web_search"},{"type":"file_search"}]}`, operation.Relay{Uses: 8, Tools: 1}},
		{responses, `{"max_tool_calls":2,"tools":[{"type":"web_search"}]}`, operation.Relay{Uses: 2, Tools: 1}},
		{responses, `{"input":[{"content":[{"prompt_cache_breakpoint":{"ttl":"12h"}}]}]}`, operation.Relay{Caching: operation.LongCaching}},
		{messages, `{"system":[{"cache_control":{"type":"ephemeral"}}]}`, operation.Relay{Caching: operation.ShortCaching}},
		{messages, `{"messages":[{"content":[{"source":{"type":"base64","data":"AAAA"}}]}]}`, operation.Relay{Added: 4996}},
		{messages, `{"tools":[{"type":"bash_20250124"},{"type":"browser_toolset_20260801"}]}`, operation.Relay{Added: 10_000}},
		{messages, `{"tools":[{"type":"web_search_20250305","max_uses":3},{"type":"advisor_20260301","max_uses":1,"caching":{"ttl":"1h"}}]}`,
			operation.Relay{Uses: 3, Tools: 2, Advisor: true, Caching: operation.LongCaching}},
	} {
		r, refused := readRequest(test.format, test.body)
		if refused != nil {
			t.Fatalf("%s: %s", test.body, refused.message)
		}
		got := operation.RelayOf(r.args)
		test.want.API = got.API
		test.want.Headers = got.Headers
		test.want.Order = got.Order
		if value.Text(got) != value.Text(test.want) {
			t.Errorf("%s: got %+v", test.body, got)
		}
	}
}

func TestWhatARequestMayHold(t *testing.T) {
	for _, test := range requests {
		r, refused := readRequest(test.format, test.body)
		if refused != nil && (test.want == "null" || !strings.Contains(refused.message, test.want)) || refused == nil && value.Text(r.hosted) != test.want {
			t.Errorf("%s: want %s, got %+v, %+v", test.body, test.want, r, refused)
		}
	}
}

// FuzzRead checks that what is let through is bounded, and would be let through again as it is.
func FuzzRead(f *testing.F) {
	for _, test := range requests {
		f.Add(test.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, api := range []*format{chat, responses, messages} {
			r, refused := readRequest(api, body)
			if refused != nil {
				continue
			}
			// Only the order of its keys may differ the second time.
			r.relay.Order = ""
			r.args = r.relay.In(r.args)
			sent := maps.Clone(r.args)
			delete(sent, operation.RelayArg)
			delete(sent, "max_tokens")
			sent[api.limits[0]] = r.args["max_tokens"]
			again, refused := readRequest(api, value.Text(sent))
			if refused == nil {
				again.relay.Order = ""
				again.args = again.relay.In(again.args)
			}
			if refused != nil || count(r.args["max_tokens"]) < 1 && (api != messages || r.args["max_tokens"] != value.Number("0")) || !value.Equal(again.args, r.args) || value.Text(again.hosted) != value.Text(r.hosted) {
				t.Errorf("%s became %s, and then %+v, %+v", body, value.Text(sent), again, refused)
			}
		}
	})
}

func FuzzDestination(f *testing.F) {
	for _, host := range []string{"A.Example.", "::FFFF:1.2.3.4", "\u212a.example", ""} {
		f.Add(host, "0443")
	}
	f.Fuzz(func(t *testing.T, host, port string) {
		args, refused := destination(host, port)
		if refused != nil {
			return
		}
		spelt := args["host"].(string)
		if n := count(args["port"]); spelt != strings.ToLower(spelt) || n > 65535 || slices.ContainsFunc([]byte(host), func(b byte) bool { return b > '~' }) {
			t.Errorf("%q and %q became %v", host, port, args)
		}
	})
}
