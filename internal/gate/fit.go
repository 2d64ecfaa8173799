package gate

import (
	"maps"
	"math"
	"strconv"

	"behest/internal/kernel/entry"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/tree"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
)

// fitted lowers a model call's max_tokens to what its permits and budgets leave, if that is no
// less than least. Agents ask for a model's whole limit on every turn. The call is decided afterwards.
func fitted(tx *ledger.Tx, w *World, run *tree.Run, op *operation.Spec, call *entry.Call, least int64) (map[string]any, error) {
	t, err := convene(tx, w, &tree.Effect{Run: run.ID, Call: call}, op)
	if err != nil {
		return nil, err
	}
	// A cost that cannot be worked out is for the decision to refuse.
	charges, _ := op.Reserve(call.Args)
	number, _ := value.AsDecimal(call.Args["max_tokens"])
	asked, _ := number.Int64()
	most := asked
	for _, link := range t.Chain {
		most = min(most, ceiling(link.Grant, op))
		for _, charge := range charges {
			if limit, named := link.Grant.Budget[charge.Meter]; named && !limit.Unlimited {
				excess := link.Spent(charge.Meter, limit, tx.Now).Add(charge.Amount).Sub(limit.Max)
				most = min(most, asked-op.Price.Shed(charge.Meter, excess))
			}
		}
	}
	if most == asked || most < least {
		return call.Args, nil
	}
	args := maps.Clone(call.Args)
	args["max_tokens"] = value.Int(most).Number()
	return args, nil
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
