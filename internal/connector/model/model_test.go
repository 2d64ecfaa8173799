package model

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
	"behest/internal/connector/model/modeltest"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

const hello = `{"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 50}`

// with is hello with more arguments.
func with(more string) string { return "{" + more + ", " + hello[1:] }

func ask(t *testing.T, c *Connector, args string) (operation.Result, error) {
	t.Helper()
	return c.Do(t.Context(), connectortest.Call(t, "chat", args))
}

func notDone(err error) bool {
	_, ok := errors.AsType[*connector.NotDone](err)
	return ok
}

func eachAPI(t *testing.T, test func(t *testing.T, api string)) {
	for api := range apis {
		t.Run(api, func(t *testing.T) { test(t, api) })
	}
}

// converse makes one call that must be answered, and gives what the model was asked.
func converse(t *testing.T, api, args string, reply modeltest.Reply) (modeltest.Request, operation.Result) {
	t.Helper()
	asked := make(chan modeltest.Request, 1)
	url := modeltest.Serve(t, func(r modeltest.Request) modeltest.Reply { asked <- r; return reply })
	result, err := ask(t, New(Options{API: api, URL: url, Name: "small", Key: "sk-test"}), args)
	if err != nil {
		t.Fatal(err)
	}
	return <-asked, result
}

func TestAConversationIsTheSameOnBothAPIs(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		asked, result := converse(t, api, `{"system": "Be brief.", "max_tokens": 1e2,
			"tools": [{"name": "find", "description": "Find one", "input": {"type": "object"}}],
			"messages": [
				{"role": "user", "content": "Find both"},
				{"role": "assistant", "content": "", "tool_calls": [
					{"id": "a", "name": "find", "arguments": "{\"id\": 1}"}, {"id": "b", "name": "find", "arguments": "{oops"}]},
				{"role": "tool", "tool_call_id": "a", "content": "found"},
				{"role": "tool", "tool_call_id": "b", "content": "not JSON"},
				{"role": "user", "content": "Again"}]}`,
			modeltest.Reply{Text: "Looking", Calls: []modeltest.Call{{Name: "find", Arguments: `{"id":9007199254740993}`}}, Input: 30, Output: 7})
		want := modeltest.Request{System: "Be brief.", Tools: []string{"find"}, MaxTokens: 100, Key: "sk-test", Messages: []modeltest.Message{
			{Role: "user", Content: "Find both"}, {Role: "assistant"}, {Role: "tool", Content: "found"},
			{Role: "tool", Content: "not JSON"}, {Role: "user", Content: "Again"},
		}}
		if !reflect.DeepEqual(asked, want) {
			t.Errorf("the model was asked %+v", asked)
		}
		if got := value.Text(result); got != `{"structuredContent":{"model":"small","text":"Looking",`+
			`"tool_calls":[{"arguments":"{\"id\":9007199254740993}","id":"call_1","name":"find"}],"usage":{"input":30,"output":7}}}` {
			t.Error(got)
		}
	})
}

func TestUsageIsAbsentUnlessGiven(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		_, result := converse(t, api, hello, modeltest.Reply{Text: "Hi"})
		if got := value.Text(result.Structured); got != `{"model":"small","text":"Hi","tool_calls":[]}` {
			t.Error(got)
		}
	})
}

func TestAFlawedReplyGivesOnlyItsUsage(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		for want, reply := range map[string]modeltest.Reply{
			"truncated":               {Truncated: true, Output: 50},
			"refused":                 {Refused: true, Output: 5},
			"though max_tokens is 50": {Output: 51},
		} {
			reply.Text, reply.Calls, reply.Input = "partial", []modeltest.Call{{Name: "partial"}}, 9
			_, result := converse(t, api, hello, reply)
			metered := value.Text(object{"model": "small", "usage": object{"input": 9, "output": reply.Output}})
			if !result.IsError || !strings.Contains(result.Text(), want) || strings.Contains(result.Text(), "partial") || value.Text(result.Structured) != metered {
				t.Errorf("%s: %s", want, value.Text(result))
			}
		}
	})
}

func TestBadArgumentsAreNotSent(t *testing.T) {
	url := modeltest.Serve(t, func(r modeltest.Request) modeltest.Reply { t.Errorf("sent %+v", r); return modeltest.Reply{} })
	for args, want := range map[string]string{
		`{"messages": [{"role": "user", "content": "Hi"}]}`:                                        "max_tokens",
		strings.Replace(hello, "50", "0", 1):                                                       "max_tokens",
		strings.Replace(hello, "50", "200001", 1):                                                  "max_tokens",
		strings.Replace(hello, "user", "system", 1):                                                "role",
		strings.Replace(hello, "user", "tool", 1):                                                  "tool_call_id",
		`{"messages": [], "max_tokens": 5}`:                                                        "messages",
		`{"messages": [{"role": "user", "content": "Hi", "tool_call_id": "a"}], "max_tokens": 50}`: "role",
		with(`"model": "larger"`):                                                                  "model",
		with(`"tools": [{"name": "a.b", "input": {}}]`):                                            "name",
	} {
		_, err := ask(t, New(Options{API: "openai", URL: url, Name: "small"}), args)
		if !notDone(err) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "correct the arguments") {
			t.Errorf("%s: %v", args, err)
		}
	}
	if _, err := ask(t, New(Options{API: "other", URL: url}), hello); !notDone(err) || !strings.Contains(err.Error(), "use openai or anthropic") {
		t.Errorf("an unknown api: %v", err)
	}
}

func TestTheScriptedModelRefusesWhatTheRealOnesWould(t *testing.T) {
	url := modeltest.Serve(t, func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "Hi"} })
	eachAPI(t, func(t *testing.T, api string) {
		for args, want := range map[string]string{
			`{"max_tokens": 5, "messages": [{"role": "tool", "content": "x", "tool_call_id": "a"}]}`:                                             "answers no call",
			`{"max_tokens": 5, "messages": [{"role": "assistant", "content": "", "tool_calls": [{"id": "a", "name": "f", "arguments": "{}"}]}]}`: "followed at once",
			with(`"tools": [{"name": "f", "input": {"type": "string"}}]`):                                                                        "type object",
			with(`"tools": [{"name": "f", "input": {"type": "object"}}, {"name": "f", "input": {"type": "object"}}]`):                            "repeated",
		} {
			if _, err := ask(t, New(Options{API: api, URL: url, Name: "small"}), args); !notDone(err) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v", args, err)
			}
		}
	})
}
