package bounds

import (
	"cmp"
	"fmt"
	"slices"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// span is the range of an amount in one call.
type span struct {
	low  value.Decimal
	high amount
}

var anySpan = span{high: endless}

// spanOf is that of one known value. One that is no amount denies its call, so any bound is true of it.
func spanOf(v any) span {
	if n, err := operation.Amount(v); err == nil {
		return span{n, amount{n: n}}
	}
	return anySpan
}

// arguments gives the range of the argument at a path.
type arguments func(path []any) span

// ranged is the range of an expression that is a constant or a bare argument.
func ranged(e *expr.Expr, args arguments) span {
	if ref, bare := e.Bare(); bare && ref.Root == "args" {
		return args(ref.Path)
	}
	if len(e.Refs()) > 0 {
		return anySpan
	}
	v, err := e.Eval(expr.Scope{}.Vars)
	if err != nil {
		return anySpan
	}
	return spanOf(v)
}

// costs gives, by meter, the range of what one call charges.
func costs(op *operation.Spec, args arguments) map[string]span {
	if op.Price != nil {
		// At the model endpoint, media and the provider's own tools add to a call's cost in ways that no argument limits.
		return modelCosts(op, endless, endless, operation.LongCaching)
	}
	one := spanOf(value.Number("1"))
	all := map[string]span{operation.MeterCalls: one}
	if op.Effect == operation.Irreversible {
		all[operation.MeterIrreversible] = one
	}
	for _, cost := range op.Cost {
		s := spanOf(parsed(cost.Amount))
		if e := sole(parsed(cost.Amount)); e != nil {
			s = ranged(e, args)
		}
		if len(cost.Units) > 1 {
			s.low = value.Decimal{}
		}
		for _, unit := range cost.Units {
			all[unit] = span{all[unit].low.Add(s.low), all[unit].high.plus(s.high)}
		}
	}
	return all
}

// stepCosts is costs for a step's call, which never comes through the model endpoint.
func stepCosts(op *operation.Spec, args arguments) map[string]span {
	if op.Price == nil {
		return costs(op, args)
	}
	return modelCosts(op, exactly(operation.MaxArgs, "the size of a call"), args([]any{"max_tokens"}).high, operation.NoCaching)
}

// sends is how often one call may be charged. A read that costs something is charged again each time that its answer is lost.
func sends(op *operation.Spec) amount {
	billed := op.Price != nil || len(op.Cost) > 0
	if op.Effect != operation.Read || !billed {
		return exactly(1)
	}
	return exactly(operation.MaxSends, fmt.Sprintf("%d sends of each call of %s, if answers are lost", operation.MaxSends, op.Name))
}

// modelCosts is what the gate reserves for a call that sends so many bytes and may be answered with so many tokens.
func modelCosts(op *operation.Spec, bytes, reply amount, caching operation.Caching) map[string]span {
	bytes = bytes.plus(amount{n: value.Int(op.Price.Added + op.Price.ToolPrompt)})
	all := map[string]span{operation.MeterCalls: spanOf(value.Number("1")), operation.MeterTokens: {high: bytes.plus(reply)}}
	if op.Price.Unit != "" {
		millionth, _ := value.ParseDecimal("0.000001")
		input := bytes.times(amount{n: op.Price.DearestInput(caching)})
		output := reply.times(amount{n: op.Price.Output})
		all[op.Price.Unit] = span{high: input.plus(output).times(amount{n: millionth}).because("the price of " + op.Name)}
	}
	return all
}

// permitted gives the ranges that a permit leaves to arguments.
func (g *granted) permitted(p *grant.Permit) arguments {
	return func(path []any) span {
		c := &constraint.Constraint{Fields: p.Args}
		for _, step := range path {
			name, isKey := step.(string)
			if c == nil || c.Fields == nil || !isKey {
				c = nil
				break
			}
			c = cmp.Or(c.Fields.Find(name), c.Fields.Rest)
		}
		s := admitted(c)
		s.high = s.high.because(fmt.Sprintf("the limit on %s in permit %s", expr.Ref{Root: "args", Path: path}, p.Name))
		if len(path) > 0 {
			s.high.needs = g.gaps.inputs(Gap{Permit: p.Name, Key: "args", Arg: fmt.Sprint(path[0])})
		}
		if summed(p, path) {
			s.high = least(s.high, g.sum(p))
		}
		return s
	}
}

// summed reports whether a permit's sum is of the argument at a path.
func summed(p *grant.Permit, path []any) bool {
	if p.Sum == nil {
		return false
	}
	of, bare := p.Sum.Of.Bare()
	return bare && of.Root == "args" && slices.Equal(of.Path, path)
}

// admitted is the range of the amounts that fit a constraint.
func admitted(c *constraint.Constraint) span {
	s := anySpan
	if c == nil {
		return s
	}
	narrow := func(choices []span) {
		var hull span
		for i, choice := range choices {
			hull.high = greatest(hull.high, choice.high)
			if i == 0 || choice.low.Cmp(hull.low) < 0 {
				hull.low = choice.low
			}
		}
		if len(choices) > 0 {
			s = span{slices.MaxFunc([]value.Decimal{s.low, hull.low}, value.Decimal.Cmp), least(s.high, hull.high)}
		}
	}
	if c.Min != nil {
		s.low = spanOf(parsed(c.Min)).low
	}
	if c.Max != nil {
		s.high = spanOf(parsed(c.Max)).high
	}
	narrow(each(c.Eq, spanOf))
	narrow(each(c.In, spanOf))
	narrow(each(c.AnyOf, admitted))
	return s
}

func each[T any](items []T, of func(T) span) (spans []span) {
	for _, item := range items {
		spans = append(spans, of(item))
	}
	return spans
}
