package operation

import (
	"errors"

	"behest/internal/kernel/value"
)

// Price is what a million tokens of a model cost. With no Unit, only tokens are metered.
// A record may lack the fields after Unit, and then they add nothing to a call's cost.
type Price struct {
	Input  value.Decimal `json:"input"`
	Output value.Decimal `json:"output"`
	Unit   string        `json:"unit,omitempty"`
	// Cache is nil if cached tokens cost as much as other input.
	Cache *CachePrice `json:"cache,omitempty"`
	// Advisor is the price of the model that this one may consult, if that is another.
	Advisor *Price `json:"advisor,omitempty"`

	// Added is the most tokens that the connector adds to each request.
	Added int64 `json:"added,omitempty"`
	// ToolPrompt is the most tokens that the provider adds to a request which offers tools.
	ToolPrompt int64 `json:"tool_prompt,omitempty"`
	// Caching is for how long a request may be cached that does not ask for it.
	Caching Caching `json:"caching,omitempty"`
}

// CachePrice is what a million tokens of input cost when they are read from the provider's cache, or written to it.
type CachePrice struct {
	Read      value.Decimal `json:"read"`
	Write     value.Decimal `json:"write"`
	WriteLong value.Decimal `json:"write_long"`
}

// Caching is for how long a provider keeps a prompt in its cache.
type Caching int

// A long write is one for an hour or more.
const (
	NoCaching Caching = iota
	ShortCaching
	LongCaching
)

// DearestInput is the highest price at which a request's input can be billed, if it asks for some caching.
func (p *Price) DearestInput(asked Caching) value.Decimal {
	if p.Cache == nil {
		return p.Input
	}
	dearest := higher(p.Input, p.Cache.Read)
	caching := max(asked, p.Caching)
	if caching >= ShortCaching {
		dearest = higher(dearest, p.Cache.Write)
	}
	if caching >= LongCaching {
		dearest = higher(dearest, p.Cache.WriteLong)
	}
	return dearest
}

func higher(a, b value.Decimal) value.Decimal {
	if a.Cmp(b) < 0 {
		return b
	}
	return a
}

func (p *Price) ofAdvisor() *Price {
	if p.Advisor == nil {
		return p
	}
	return p.Advisor
}

// Reserve is the most that a model call can cost: no token is shorter than a byte, and max_tokens is enforced.
// What a provider's own tools and media add has no such bound, and is estimated; see [Relay].
func (s *Spec) Reserve(args map[string]any) ([]Charge, error) {
	var b bill
	p := s.Price
	relay := RelayOf(args)
	prompt := int64(value.Size(args)) + p.Added + relay.Added
	if args["tools"] != nil {
		prompt += p.ToolPrompt
	}
	output := b.amount(args["max_tokens"])

	// After each use of a tool, the model reads the prompt again with all results so far.
	uses := relay.Uses * relay.Tools
	read := (uses+1)*prompt + ToolResultTokens*uses*(uses+1)/2
	b.add(value.Int(read), p.DearestInput(relay.Caching))
	b.add(output, p.Output)
	if relay.API == MessagesAPI {
		// This API applies max_tokens to each of those passes anew.
		b.add(b.times(output, value.Int(uses)), p.Output)
	}
	if relay.Advisor {
		advisor := p.ofAdvisor()
		advice := higher(output, value.Int(LeastAdvice))
		b.add(value.Int(relay.Uses*(prompt+ToolResultTokens*uses)), advisor.DearestInput(relay.Caching))
		b.add(b.times(advice, value.Int(relay.Uses)), advisor.Output)
	}
	return b.charges(p.Unit)
}

// Used is what a model call really cost, or nil if its result does not say. A result's usage counts
// the call's own model, with the part of its input that was cached under cached. An advisor has the same two fields.
func (s *Spec) Used(result Result) []Charge {
	var b bill
	fields, _ := result.Structured.(map[string]any)
	b.addUsed(fields, s.Price)
	if advisor, consulted := fields["advisor"].(map[string]any); consulted {
		b.addUsed(advisor, s.Price.ofAdvisor())
	}
	used, _ := b.charges(s.Price.Unit)
	return used
}

// bill adds up tokens and their cost. It keeps every error for the end.
type bill struct {
	tokens, money value.Decimal
	err           error
}

func (b *bill) amount(v any) value.Decimal {
	d, err := Amount(v)
	b.err = errors.Join(b.err, err)
	return d
}

func (b *bill) times(x, y value.Decimal) value.Decimal {
	product, err := x.Mul(y)
	b.err = errors.Join(b.err, err)
	return product
}

func (b *bill) add(tokens, price value.Decimal) {
	b.tokens = b.tokens.Add(tokens)
	b.money = b.money.Add(b.times(tokens, price))
}

func (b *bill) addUsed(fields map[string]any, p *Price) {
	usage, _ := fields["usage"].(map[string]any)
	input := b.amount(usage["input"])
	if p.Cache != nil {
		cached, _ := fields["cached"].(map[string]any)
		prices := map[string]value.Decimal{"read": p.Cache.Read, "write": p.Cache.Write, "write_1h": p.Cache.WriteLong}
		for kind, count := range cached {
			price, known := prices[kind]
			if !known {
				continue
			}
			tokens := b.amount(count)
			b.add(tokens, price)
			input = input.Sub(tokens)
		}
	}
	b.add(higher(input, value.Decimal{}), p.Input)
	b.add(b.amount(usage["output"]), p.Output)
}

var millionth, _ = value.ParseDecimal("0.000001")

func (b *bill) charges(unit string) ([]Charge, error) {
	charges := []Charge{{MeterCalls, value.Int(1)}, {MeterTokens, b.tokens}}
	if unit != "" {
		charges = append(charges, Charge{unit, b.times(b.money, millionth).Reduced()})
	}
	if b.err != nil {
		return nil, b.err
	}
	return charges, nil
}
