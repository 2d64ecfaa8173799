package bounds

import (
	"maps"
	"slices"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// limit is what a grant lets through of some work. Each figure is the least of several
// that are each true alone, so a limit that is overlooked can only raise it.
func (c *counter) limit(g *granted, work tally) tally {
	out := tally{}
	// These are by meter: the sum over operations, and the sum over permits.
	byOp := map[string]amount{}
	byPermit := map[string]amount{}
	// shares holds the most that each permit's uses could charge, were they all spent on its dearest operation.
	shares := map[*grant.Permit]map[string]amount{}
	for _, name := range work.ops() {
		op := c.spec(name)
		permits, none := g.allowing(op)
		meters := slices.Sorted(maps.Keys(costs(op, given(nil))))
		calls := exactly(0, none)
		dearest := map[string]amount{}
		charged := map[string]amount{}
		cheapest := map[string]value.Decimal{}
		for i, p := range permits {
			calls = calls.plus(g.uses(p))
			if shares[p] == nil {
				shares[p] = map[string]amount{}
			}
			for meter, cost := range costs(op, g.permitted(p)) {
				dearest[meter] = greatest(dearest[meter], cost.high)
				if i == 0 || cost.low.Cmp(cheapest[meter]) < 0 {
					cheapest[meter] = cost.low
				}
				charged[meter] = charged[meter].plus(g.charge(p, op, meter))
				shares[p][meter] = greatest(shares[p][meter], g.uses(p).times(cost.high))
			}
		}
		calls = least(calls, work[key{name, operation.MeterCalls}])
		for _, meter := range meters {
			calls = least(calls, g.budget(meter).fits(cheapest[meter]))
		}
		for _, meter := range meters {
			k := key{name, meter}
			out[k] = least(calls.times(dearest[meter]), charged[meter], work[k], g.budget(meter))
			byOp[meter] = byOp[meter].plus(out[k])
		}
	}
	for _, p := range g.Permits {
		for meter, share := range shares[p] {
			byPermit[meter] = byPermit[meter].plus(share)
		}
	}
	for meter, all := range byOp {
		out[key{"", meter}] = least(all, g.budget(meter), byPermit[meter], work[key{"", meter}])
	}
	return out
}

// ops lists the operations in a tally.
func (t tally) ops() (names []string) {
	for k := range t {
		if k.op != "" && k.meter == operation.MeterCalls {
			names = append(names, k.op)
		}
	}
	slices.Sort(names)
	return names
}

// call is one call that charges so much.
func call(op string, charges map[string]span) tally {
	t := tally{}
	for meter, charge := range charges {
		t[key{op, meter}] = charge.high
		t[key{"", meter}] = charge.high
	}
	return t
}

// anything is any number of calls of all that some permits cover.
func (c *counter) anything(permits []*grant.Permit) tally {
	t := tally{}
	for _, p := range permits {
		for _, op := range p.Ops {
			t.merge(call(op, costs(c.spec(op), given(nil))).times(endless), greatest)
		}
	}
	return t
}
