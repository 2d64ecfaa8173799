package operation

import (
	"errors"

	"behest/internal/kernel/value"
)

// Price is what a million tokens of a model cost. With no Unit, only tokens are metered.
type Price struct {
	Input  value.Decimal `json:"input"`
	Output value.Decimal `json:"output"`
	Unit   string        `json:"unit,omitempty"`
}

var millionth, _ = value.ParseDecimal("0.000001")

// Reserve is the most that a model call can cost: no token is shorter than a byte, and max_tokens is enforced.
func (s *Spec) Reserve(args map[string]any) ([]Charge, error) {
	return s.Price.charges(value.Int(int64(value.Size(args))).Number(), args["max_tokens"])
}

// Used is what a model call really cost, or nil if its result does not say.
func (s *Spec) Used(result Result) []Charge {
	fields, _ := result.Structured.(map[string]any)
	usage, _ := fields["usage"].(map[string]any)
	used, _ := s.Price.charges(usage["input"], usage["output"])
	return used
}

func (p *Price) charges(input, output any) ([]Charge, error) {
	in, inErr := Amount(input)
	out, outErr := Amount(output)
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	charges := []Charge{{MeterCalls, value.Int(1)}, {MeterTokens, in.Add(out)}}
	if p.Unit == "" {
		return charges, nil
	}
	in, inErr = in.Mul(p.Input)
	out, outErr = out.Mul(p.Output)
	money, err := in.Add(out).Mul(millionth)
	return append(charges, Charge{p.Unit, money.Reduced()}), errors.Join(inErr, outErr, err)
}
