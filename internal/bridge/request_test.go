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

func TestWhatARequestMayHold(t *testing.T) {
	for _, test := range requests {
		r, refused := test.read([]byte(test.body), nil)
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
			r, refused := api.read([]byte(body), nil)
			if refused != nil {
				continue
			}
			sent := maps.Clone(r.args)
			delete(sent, operation.RelayArg)
			delete(sent, "max_tokens")
			sent[api.limits[0]] = r.args["max_tokens"]
			again, refused := api.read([]byte(value.Text(sent)), nil)
			if refused != nil || count(r.args["max_tokens"]) < 1 || !value.Equal(again.args, r.args) || value.Text(again.hosted) != value.Text(r.hosted) {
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
