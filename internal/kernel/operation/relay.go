package operation

import "behest/internal/kernel/value"

// RelayArg is the argument that marks a model call as an agent's own request, in its provider's format.
// It holds {api, headers}. The others are that request's fields, with its maximum output as max_tokens.
const RelayArg = "relay"

// The formats of a relayed request, each named by its path.
const (
	ChatAPI      = "chat/completions"
	ResponsesAPI = "responses"
	MessagesAPI  = "messages"
)

// NeedsClient reports whether a call is of use only to a client that waits at the bridge.
func (s *Spec) NeedsClient(args map[string]any) bool {
	return s.Bridged || s.Price != nil && args[RelayArg] != nil
}

// Shed is by how many tokens a call's output must be cut to save an amount of a meter, or 0 if no cut would.
func (p *Price) Shed(meter string, amount value.Decimal) int64 {
	if amount.Sign() <= 0 || meter != MeterTokens && meter != p.Unit {
		return 0
	}
	if meter == p.Unit {
		each, _ := p.Output.Mul(millionth)
		var err error
		if amount, err = amount.Div(each); err != nil {
			return 0
		}
	}
	whole, fraction := amount.Split()
	tokens, _ := whole.Add(value.Int(int64(fraction.Sign()))).Int64()
	return tokens
}
