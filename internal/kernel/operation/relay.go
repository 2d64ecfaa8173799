package operation

import (
	"maps"
	"regexp"

	"behest/internal/kernel/value"
)

// RelayArg is the argument that marks a model call as an agent's own request, in its provider's format.
// It holds a [Relay]. The others are that request's fields, with its maximum output as max_tokens.
const RelayArg = "relay"

// The formats of a request to a model, each named by its path.
const (
	ChatAPI      = "chat/completions"
	ResponsesAPI = "responses"
	MessagesAPI  = "messages"
)

const (
	// ToolResultTokens is the estimate of what one use of a provider's tool adds to the prompt.
	ToolResultTokens = 8000
	// LeastAdvice is the lowest max_tokens that an advisor takes.
	LeastAdvice = 1024
)

// Relay is what the bridge has found out about an agent's request. The zero value of a field adds nothing to its cost.
type Relay struct {
	API     string            `json:"api"`
	Headers map[string]string `json:"headers"`
	// Order is the packed order of the other arguments' keys, as the client wrote them.
	Order string `json:"order,omitempty"`
	// Added is the estimate of the input that the request's size does not show: media, and tools that the provider describes.
	Added int64 `json:"added,omitempty"`
	// Caching is the longest that the request asks for.
	Caching Caching `json:"caching,omitempty"`
	// Uses is how often the provider may run a tool of its own, and Tools how many such limits the request has.
	Uses  int64 `json:"uses,omitempty"`
	Tools int64 `json:"tools,omitempty"`
	// Advisor means that one of those tools is another call of a model.
	Advisor bool `json:"advisor,omitempty"`
}

// RelayOf reads a call's [RelayArg]. It is zero for a call that has none.
func RelayOf(args map[string]any) Relay {
	if args[RelayArg] == nil {
		return Relay{}
	}
	var relay Relay
	if err := value.Decode([]byte(value.Text(args[RelayArg])), &relay); err != nil {
		return Relay{}
	}
	return relay
}

// In gives a copy of a call's arguments, with r as their [RelayArg].
func (r Relay) In(args map[string]any) map[string]any {
	args = maps.Clone(args)
	args[RelayArg], _ = value.Parse([]byte(value.Text(r))) // A struct's own JSON always parses.
	return args
}

// NeedsClient reports whether a call is of use only to a client that waits at the bridge.
func (s *Spec) NeedsClient(args map[string]any) bool {
	return s.Bridged || (s.Price != nil && args[RelayArg] != nil)
}

// AdvisorTool is the tool of Anthropic's by which a model consults another.
const AdvisorTool = "advisor"

var datedType = regexp.MustCompile(`^(.+)_\d{8}$`)

// DatedTool gives the name in a tool's type such as web_search_20250305. It is empty for a type with no date.
func DatedTool(kind string) string {
	if match := datedType.FindStringSubmatch(kind); match != nil {
		return match[1]
	}
	return ""
}
