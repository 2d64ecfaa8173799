package model

import (
	"maps"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// limitTools gives a request in which the provider's own tools are held to the uses that were reserved for, as far as its API can.
func limitTools(request object, how operation.Relay) object {
	request = maps.Clone(request)
	switch how.API {
	case operation.ResponsesAPI:
		lower(request, "max_tool_calls", how.Uses)
	case operation.MessagesAPI:
		advice := max(wholeNumber(request["max_tokens"]), operation.LeastAdvice)
		for _, name := range []string{"tools", "messages", "system"} {
			if request[name] != nil {
				request[name] = limitEach(request[name], how.Uses, advice)
			}
		}
	}
	return request
}

// limitEach copies v with limits on each of Anthropic's tools that takes them. A message can add a tool too.
func limitEach(v any, uses, advice int64) any {
	switch v := v.(type) {
	case []any:
		limited := make([]any, len(v))
		for i, item := range v {
			limited[i] = limitEach(item, uses, advice)
		}
		return limited
	case object:
		limited := maps.Clone(v)
		for _, name := range []string{"content", "tools", "tool", "tool_changes", "definition"} {
			if v[name] != nil {
				limited[name] = limitEach(v[name], uses, advice)
			}
		}
		kind, _ := v["type"].(string)
		switch operation.DatedTool(kind) {
		case "web_search", "web_fetch":
			lower(limited, "max_uses", uses)
		case operation.AdvisorTool:
			lower(limited, "max_uses", uses)
			lower(limited, "max_tokens", advice)
		}
		return limited
	}
	return v
}

// lower sets a limit, unless the client has set one that is no higher.
func lower(fields object, name string, most int64) {
	if own := wholeNumber(fields[name]); own < 1 || own > most {
		fields[name] = value.Int(most).Number()
	}
}
