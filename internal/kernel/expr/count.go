package expr

import (
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"behest/internal/kernel/work"
)

// maxCount is the most operations that one evaluation of a [Counted] may make.
const maxCount = 1_000_000

// Counted is an expression that also counts its operations: about one for each, or for ten bytes of text handled.
// The count is for telling a caller what its query cost. What bounds the work is the budget.
type Counted struct{ *Expr }

// CompileCounted is [Compile] for a [Counted].
func CompileCounted(source string) (Counted, error) {
	e, err := compile(source, cel.CostLimit(maxCount), cel.CostTracking(sizeCost{}))
	return Counted{e}, err
}

// Measure is [Expr.EvalWithin], and gives the count.
func (c Counted) Measure(vars Vars, budget *work.Budget) (v any, count int, err error) {
	return c.run(vars, budget)
}

// sizeCost counts a call by the size of what it handles. CEL's own model
// counts 1 when types are known only at run time, as they are here.
type sizeCost struct{}

func (sizeCost) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	// A loop appends to its list in place, and size and indexing walk nothing.
	_, appends := result.(traits.MutableLister)
	walks := !appends && function != "size" && function != "_[_]"
	size := func(v ref.Val) uint64 {
		switch v := v.(type) {
		case types.String:
			return uint64(len(v)) / 10
		case traits.Lister:
			if n, ok := v.Size().(types.Int); ok && walks {
				return uint64(n)
			}
		}
		return 0
	}
	cost := 1 + size(result)
	for _, arg := range args {
		cost += size(arg)
	}
	return &cost
}
