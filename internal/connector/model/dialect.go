package model

import (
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
	path := written(delta, "choices.0.delta.",
		"content", "tool_calls.0.function.arguments", "function_call.arguments", "refusal", "reasoning_content", "reasoning")
	finished := chunk.Get("choices.0.finish_reason").Str != ""
	return meaning{
		path:        path,
		channel:     path + delta.Get("tool_calls.0.index").Raw,
		usage:       chunk.Get("usage"),
		finished:    finished,
		fingerprint: chunk.Get("system_fingerprint").Str,
		idle:        delta.Get("content").Raw == `""` && !finished,
		failure:     chunk.Get("error"),
	}
}

func readResponseEvent(data string) meaning {
	event := gjson.Parse(data)
	switch kind := event.Get("type").Str; {
	case kind == "error":
		return meaning{failure: event}
	case kind == "response.completed" || kind == "response.incomplete" || kind == "response.failed":
		return meaning{last: true, finished: true, usage: event.Get("response.usage"), failure: event.Get("response.error")}
	case strings.HasSuffix(kind, ".delta"):
		return meaning{path: written(event, "", "delta"), channel: kind + event.Get("output_index").Raw, idle: true}
	default:
		return meaning{idle: kind == "keepalive"}
	}
}

func readMessageEvent(data string) meaning {
	event := gjson.Parse(data)
	switch event.Get("type").Str {
	case "message_start":
		return meaning{usage: event.Get("message.usage"), early: true}
	case "content_block_delta":
		path := written(event.Get("delta"), "delta.", "text", "partial_json", "thinking")
		return meaning{path: path, channel: event.Get("index").Raw, idle: true}
	case "message_delta":
		return meaning{usage: event.Get("usage"), finished: true}
	case "message_stop":
		return meaning{last: true, finished: true}
	case "ping":
		return meaning{idle: true}
	case "error":
		return meaning{failure: event.Get("error")}
	}
	return meaning{}
}
