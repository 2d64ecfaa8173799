package model

import (
	"fmt"
	"strings"
	"testing"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

func metered(result operation.Result) string {
	fields := result.Structured.(object)
	return value.Text([]any{fields["usage"], fields["cached"], fields["advisor"]})
}

func TestAUsageCountsTheSameWholeStreamedAndInAnAct(t *testing.T) {
	wholes := map[string]string{
		operation.ChatAPI:      `{"choices":[{"finish_reason":"stop","message":{}}],"usage":%s}`,
		operation.ResponsesAPI: `{"status":"completed","output":[],"usage":%s}`,
		operation.MessagesAPI:  `{"type":"message","stop_reason":"end_turn","usage":%s}`,
	}
	streams := map[string]string{
		operation.ChatAPI:      "data: {\"choices\":[{\"finish_reason\":\"stop\"}],\"usage\":null}\n\ndata: {\"usage\":%s}\n\ndata: [DONE]\n\n",
		operation.ResponsesAPI: "data: {\"type\":\"response.completed\",\"response\":{\"usage\":%s}}\n\n",
		operation.MessagesAPI: "data: {\"type\":\"message_start\",\"message\":{\"usage\":{\"input_tokens\":1,\"output_tokens\":1}}}\n\n" +
			"data: {\"type\":\"message_delta\",\"usage\":%s}\n\ndata: {\"type\":\"message_stop\"}\n\n",
	}
	for _, test := range []struct {
		format
		usage, want string
	}{
		{openAI.format, `{"prompt_tokens":10,"completion_tokens":10,"total_tokens":4020}`, `[{"input":10,"output":4010},null,null]`},
		{openAI.format, `{"prompt_tokens":10,"completion_tokens":5,"completion_tokens_details":{"reasoning_tokens":30}}`, `[{"input":10,"output":35},null,null]`},
		{openAI.format, `{"prompt_tokens":10.0,"completion_tokens":40,"total_tokens":50,"completion_tokens_details":{"reasoning_tokens":30},"prompt_tokens_details":null}`,
			`[{"input":10,"output":40},null,null]`},
		{openAI.format, `{"prompt_tokens":0,"completion_tokens":7,"total_tokens":7}`, `[null,null,null]`},
		{openAI.format, `{"prompt_tokens":100,"completion_tokens":1,"prompt_tokens_details":{"cached_tokens":900}}`, `[{"input":1000,"output":1},{"read":900},null]`},
		{openAI.format, `{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}`, `[null,null,null]`},
		{openAI.format, `{"prompt_tokens":100,"completion_tokens":1,"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":30}}`,
			`[{"input":100,"output":1},{"read":60,"write":30},null]`},
		{responses, `{"input_tokens":100,"output_tokens":1,"total_tokens":101,"input_tokens_details":{"cache_write_tokens":30,"cache_write_tokens_details":{"ttl_30m_tokens":10,"ttl_12h_tokens":20}}}`,
			`[{"input":100,"output":1},{"write":10,"write_1h":20},null]`},
		{anthropic.format, `{"input_tokens":6,"output_tokens":2,"cache_read_input_tokens":300,"cache_creation_input_tokens":30,"cache_creation":{"ephemeral_5m_input_tokens":10,"ephemeral_1h_input_tokens":20}}`,
			`[{"input":336,"output":2},{"read":300,"write":10,"write_1h":20},null]`},
		{anthropic.format, `{"input_tokens":10,"output_tokens":9,"iterations":[{"type":"message","input_tokens":10,"output_tokens":4},` +
			`{"type":"advisor_message","model":"m","input_tokens":1000,"cache_read_input_tokens":500,"output_tokens":3000},{"type":"message","input_tokens":70,"output_tokens":5}]}`,
			`[{"input":80,"output":9},null,{"cached":{"read":500},"usage":{"input":1500,"output":3000}}]`},
		{anthropic.format, `{"input_tokens":10,"output_tokens":9,"iterations":[{"type":"message","input_tokens":10,"output_tokens":9}]}`, `[{"input":10,"output":9},null,null]`},
	} {
		whole := fmt.Appendf(nil, wholes[test.path], test.usage)
		r, err := test.read(whole)
		relay := &tally{dialect: dialects[test.path]}
		if err != nil || relay.whole(whole) != nil {
			t.Fatalf("%s: %v", whole, err)
		}
		_, streamed := relayed(test.path, fmt.Sprintf(streams[test.path], test.usage))
		for way, result := range map[string]operation.Result{"in an Act": r.result(50), "whole": relay.result(nil), "streamed": streamed} {
			if got := metered(result); got != test.want || result.IsError {
				t.Errorf("%s %s: got %s, want %s; %s", test.usage, way, got, test.want, result.Text())
			}
		}
	}
}

func TestStreamsThatEndOddly(t *testing.T) {
	const (
		text     = `data: {"choices":[{"delta":{"content":"Hi"}}],"usage":{"prompt_tokens":5,"completion_tokens":1}}` + "\n\n"
		finished = `data: {"choices":[{"delta":{},"finish_reason":"stop"}],"usage":{"prompt_tokens":5,"completion_tokens":2}}`
	)
	for name, test := range map[string]struct {
		body   string
		whole  bool
		output int
	}{
		"no last event":          {text + finished + "\n\n", true, 2},
		"no last blank line":     {text + finished + "\n\ndata: [DONE]", true, 2},
		"a byte order mark":      {"\ufeff" + finished + "\n\ndata:[DONE]\n\n", true, 2},
		"cut after a part usage": {text, false, 99},
		"cut within an event":    {text + finished[:30], false, 99},
	} {
		seen, result := relayed(operation.ChatAPI, test.body)
		want := fmt.Sprintf(`[{"input":5,"output":%d},null,null]`, test.output)
		if result.IsError == test.whole || strings.HasSuffix(seen, "data: [DONE]\n\n") != test.whole || metered(result) != want {
			t.Errorf("%s: the client saw %q; %s", name, seen, value.Text(result))
		}
	}
}

func TestTextThatWasNotCountedIsChargedAsTheMostAllowed(t *testing.T) {
	const answer = `{"choices":[{"%s":{"content":"Hi"},"finish_reason":"stop"}],"usage":{"prompt_tokens":5,"completion_tokens":0}}`
	whole := fmt.Appendf(nil, answer, "message")
	r, err := openAI.read(whole)
	relay := &tally{dialect: dialects[operation.ChatAPI], limit: value.Number("99")}
	if err != nil || relay.whole(whole) != nil {
		t.Fatal(err)
	}
	_, streamed := relayed(operation.ChatAPI, "data: "+fmt.Sprintf(answer, "delta")+"\n\ndata: [DONE]\n\n")
	for way, result := range map[string]operation.Result{"in an Act": r.result(99), "whole": relay.result(nil), "streamed": streamed} {
		if got := metered(result); got != `[{"input":5,"output":99},null,null]` || result.IsError {
			t.Errorf("%s: got %s; %s", way, got, result.Text())
		}
	}
}
