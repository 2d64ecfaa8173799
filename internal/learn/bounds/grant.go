package bounds

import (
	"fmt"
	"slices"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// granted is one link of a chain: a task's grant, or an Act's capability.
type granted struct {
	*grant.Grant
	// whose begins the name of each of its limits.
	whose string
	gaps  gaps
	// outlived means that a compensation may call after it has expired.
	outlived bool
}

// budget is the most of a meter that the grant lets through in all its life.
func (g *granted) budget(meter string) amount {
	limit, named := g.Budget[meter]
	needs := g.gaps.inputs(Gap{Key: "budget", Meter: meter})
	switch {
	case g.lacks(meter):
		return exactly(0, fmt.Sprintf("%s budget, which has no %s", g.whose, meter))
	case !named || limit.Unlimited || needs != nil:
		return amount{endless: true, needs: needs}
	case limit.Per == 0 || limit.Max.Sign() == 0:
		return amount{n: limit.Max, by: []string{fmt.Sprintf("%s budget of %s %s", g.whose, limit.Max, meter)}}
	}
	needs = g.gaps.inputs(Gap{Key: "expires"})
	if needs != nil || g.Expires == 0 || g.outlived {
		return amount{endless: true, needs: needs}
	}
	windows := amount{n: value.Int(int64((g.Expires-1)/limit.Per) + 1)}
	return windows.times(amount{n: limit.Max}).because(fmt.Sprintf("%s budget of %s %s per %s, for %s",
		g.whose, limit.Max, meter, value.FormatDuration(limit.Per), value.FormatDuration(g.Expires)))
}

// lacks reports whether any charge of a meter, even of nothing, is over budget.
func (g *granted) lacks(meter string) bool {
	_, named := g.Budget[meter]
	return !named && !g.Inherits && !slices.Contains(operation.BuiltInMeters, meter)
}

// sum is the most of a permit's sum, for one value of its by.
func (g *granted) sum(p *grant.Permit) amount {
	k := inputs(g.Input)
	v, err := p.Sum.Max.Eval(k.scope().Vars)
	if !k.has(p.Sum.Max.Refs()) || err != nil {
		return amount{endless: true, needs: g.gaps.among(p.Sum.Max.Refs())}
	}
	return spanOf(v).high.because("the sum of permit " + p.Name)
}

// uses is the most calls that a permit allows.
func (g *granted) uses(p *grant.Permit) amount {
	uses := amount{endless: true, needs: g.gaps.inputs(Gap{Permit: p.Name, Key: "times"})}
	if p.Times > 0 {
		uses = exactly(p.Times, fmt.Sprintf("times: %d in permit %s", p.Times, p.Name))
	}
	if p.Sum != nil && p.Sum.By == nil {
		uses = least(uses, g.sum(p).fits(ranged(p.Sum.Of, g.permitted(p)).low))
	}
	return uses
}

// charge is the most of a meter that all of one permit's calls of an operation charge.
func (g *granted) charge(p *grant.Permit, op *operation.Spec, meter string) amount {
	all := g.uses(p).times(costs(op, g.permitted(p))[meter].high)
	if p.Sum == nil || p.Sum.By != nil || op.Price != nil {
		return all
	}
	// Where each call's cost is the summed argument, one call of the whole sum costs as much as all could.
	only := 0
	for _, cost := range op.Cost {
		if !slices.Contains(cost.Units, meter) {
			continue
		}
		e := sole(parsed(cost.Amount))
		if e == nil {
			return all
		}
		if ref, bare := e.Bare(); !bare || ref.Root != "args" || !summed(p, ref.Path) {
			return all
		}
		only++
	}
	if only == 0 {
		return all
	}
	return least(all, g.sum(p).times(exactly(only)))
}

// allowing lists the permits that let a call of op through with nobody asked, or says why none does.
func (g *granted) allowing(op *operation.Spec) (permits []*grant.Permit, none string) {
	none = "no permit covers it"
	for _, p := range g.Permits {
		switch {
		case !p.Covers(op):
		case !p.Ask:
			permits = append(permits, p)
		case p.Args == nil && p.When == nil && p.Via == nil:
			return nil, "permit " + p.Name + " always asks"
		default:
			none = "permit " + p.Name + " asks"
		}
	}
	lacking := func(cost operation.Cost) bool {
		return !slices.ContainsFunc(cost.Units, func(unit string) bool { return !g.lacks(unit) })
	}
	if i := slices.IndexFunc(op.Cost, lacking); i >= 0 && op.Price == nil && permits != nil {
		return nil, g.budget(op.Cost[i].Units[0]).by[0]
	}
	if op.Price != nil && op.Price.Unit != "" && g.lacks(op.Price.Unit) && permits != nil {
		return nil, g.budget(op.Price.Unit).by[0]
	}
	return permits, none
}
