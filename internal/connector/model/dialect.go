package model

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"behest/internal/kernel/operation"
)

// dialect says where things are in one format's answers.
type dialect struct {
	counters
	read func(data string) meaning
}

// meaning is what one event of a stream says.
type meaning struct {
	// path is where it holds a piece of what the model writes, and of which text or tool call.
	path, channel string
	usage         gjson.Result
	// early marks a usage whose output has yet to grow.
	early bool
	// finished marks the end of what the model writes.
	finished bool
	// fingerprint names the server's software.
	fingerprint string
	// idle marks an event that only keeps the connection open.
	idle, last bool
	// failure is the provider's error, which ends the stream.
	failure gjson.Result
}

var dialects = map[string]dialect{
	operation.ChatAPI:      {chatCounters, readChunk},
	operation.ResponsesAPI: {responsesCounters, readResponseEvent},
	operation.MessagesAPI:  {messagesCounters, readMessageEvent},
}

// written gives the first of the fields that holds some text.
func written(parent gjson.Result, prefix string, fields ...string) string {
	for _, field := range fields {
		if parent.Get(field).Str != "" {
			return prefix + field
		}
	}
	return ""
}

func readChunk(data string) meaning {
	if strings.HasPrefix(data, chatEnd) {
		return meaning{last: true, finished: true}
	}
	chunk := gjson.Parse(data)
	delta := chunk.Get("choices.0.delta")
	m := meaning{usage: chunk.Get("usage"), failure: chunk.Get("error"),
		path: written(delta, "choices.0.delta.", "content", "tool_calls.0.function.arguments", "function_call.arguments", "refusal", "reasoning_content", "reasoning")}
	m.channel = m.path + delta.Get("tool_calls.0.index").Raw
	m.fingerprint = chunk.Get("system_fingerprint").Str
	m.finished = chunk.Get("choices.0.finish_reason").Str != ""
	m.idle = delta.Get("content").Raw == `""` && !m.finished
	return m
}

func readResponseEvent(data string) (m meaning) {
	event := gjson.Parse(data)
	switch kind := event.Get("type").Str; {
	case kind == "error":
		m.failure = event
	case kind == "response.completed" || kind == "response.incomplete" || kind == "response.failed":
		m = meaning{last: true, finished: true, usage: event.Get("response.usage"), failure: event.Get("response.error")}
	case strings.HasSuffix(kind, ".delta"):
		m.path, m.channel, m.idle = written(event, "", "delta"), fmt.Sprint(kind, event.Get("output_index").Raw), true
	default:
		m.idle = kind == "keepalive"
	}
	return m
}

func readMessageEvent(data string) (m meaning) {
	switch event := gjson.Parse(data); event.Get("type").Str {
	case "message_start":
		m.usage, m.early = event.Get("message.usage"), true
	case "content_block_delta":
		m.path, m.channel, m.idle = written(event.Get("delta"), "delta.", "text", "partial_json", "thinking"), event.Get("index").Raw, true
	case "message_delta":
		m.usage = event.Get("usage")
		m.finished = true
	case "message_stop":
		m = meaning{last: true, finished: true}
	case "ping":
		m.idle = true
	case "error":
		m.failure = event.Get("error")
	}
	return m
}
