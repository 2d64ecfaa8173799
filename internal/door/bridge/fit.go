package bridge

import (
	"math"
	"slices"
	"sort"
	"strconv"
	"time"

	"behest/internal/gate/facts"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// fitted lowers a model call's limits to what its permits and budgets leave: first the uses of the provider's
// tools, to no fewer than one, and then max_tokens, to no less than least. Agents ask for a model's whole
// limit on every turn. A call that cannot be made to fit is left as it is. The call is decided afterwards.
func fitted(tx *ledger.Tx, set *upstream.Set, run *tree.Run, op *operation.Spec, call *entry.Call, least int64) (map[string]any, error) {
	c, err := facts.Case(tx, set, tree.NewEffect("", run.ID, "", "", call), op)
	if err != nil {
		return nil, err
	}
	number, _ := value.AsDecimal(call.Args["max_tokens"])
	asked, _ := number.Int64()
	most := asked
	for _, link := range c.Chain {
		most = min(most, ceiling(link.Grant, op))
	}
	least = min(least, asked)
	if most < least {
		return call.Args, nil
	}
	links := slices.Clone(c.Chain)
	if role := c.People[run.Issuer].Link; role != nil {
		links = append(links, role)
	}
	relay := operation.RelayOf(call.Args)
	limited := func(uses, tokens int64) map[string]any {
		lowered := relay
		lowered.Uses = uses
		args := lowered.In(call.Args)
		args["max_tokens"] = value.Int(tokens).Number()
		return args
	}
	fits := func(uses, tokens int64) bool {
		// A cost that cannot be worked out is for the decision to refuse.
		charges, _ := op.Reserve(limited(uses, tokens))
		return affordable(links, charges, op.Price, tx.Now)
	}
	fewest := min(relay.Uses, 1)
	if uses, found := largestThatFits(fewest, relay.Uses, func(uses int64) bool { return fits(uses, most) }); found {
		return limited(uses, most), nil
	}
	if tokens, found := largestThatFits(least, most, func(tokens int64) bool { return fits(fewest, tokens) }); found {
		return limited(fewest, tokens), nil
	}
	return call.Args, nil
}

// largestThatFits finds the largest number from low to high that fits, given that all below one that fits do too.
func largestThatFits(low, high int64, fits func(int64) bool) (n int64, found bool) {
	if fits(high) {
		return high, true
	}
	fitting := sort.Search(int(high-low), func(i int) bool { return !fits(low + int64(i)) })
	return low + int64(fitting) - 1, fitting > 0
}

// affordable reports whether every budget has room for a call's tokens and their price.
func affordable(links []*grant.Link, charges []operation.Charge, price *operation.Price, now time.Time) bool {
	for _, link := range links {
		for _, charge := range charges {
			limit, named := link.Grant.Budget[charge.Meter]
			if !named || limit.Unlimited || charge.Meter != operation.MeterTokens && charge.Meter != price.Unit {
				continue
			}
			if link.Spent(charge.Meter, limit, now).Add(charge.Amount).Cmp(limit.Max) > 0 {
				return false
			}
		}
	}
	return true
}

// ceiling is the highest `max` on max_tokens among a grant's permits for op, if each has one.
func ceiling(g *grant.Grant, op *operation.Spec) int64 {
	var highest int64
	for _, p := range g.Permits {
		if !p.Covers(op) || p.Via != nil || p.Ask {
			continue
		}
		c := p.Args.Find("max_tokens")
		if c == nil || c.Max == nil {
			return math.MaxInt64
		}
		most, _ := strconv.ParseInt(c.Max.String(), 10, 64)
		highest = max(highest, most)
	}
	if highest == 0 {
		return math.MaxInt64
	}
	return highest
}
