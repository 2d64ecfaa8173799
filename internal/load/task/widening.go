package task

import (
	"maps"
	"slices"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/load/permit"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
	"behest/internal/record/entry"
)

// Widening reads permits and budget to add to a run's grant: a list of permits,
// one permit, or {permits, budget}. With byAgent, the text is data and nothing in it is evaluated.
func Widening(file source.File, byAgent bool, current *grant.Grant, env Env) (*entry.Widening, error) {
	inputs := &syntax.Inputs{Names: slices.Collect(maps.Keys(current.Input)), Values: current.Input}
	r := env.reader(syntax.Options{Path: file.Path, Data: byAgent}).withInputs(inputs)
	top := r.Parse(file.Text)
	if top == nil {
		return nil, r.Err()
	}
	permits := top
	if top.Has("op") {
		permits = &syntax.Node{Line: top.Line, Value: []any{top.Value}, Items: []*syntax.Node{top}}
	} else if top.IsMap() {
		r.Object(top, "permits", "budget")
		permits = top.Get("permits")
	}
	grants := r.grants(permit.Run, permit.Names{})
	w := &entry.Widening{Permits: grants.Permits(permits), Budget: map[string]value.Decimal{}}
	for meter, limit := range grants.Budget(top.Get("budget")) {
		w.Budget[meter] = limit.Max
		at := top.Get("budget").Get(meter)
		if limit.Unlimited || limit.Per != 0 {
			r.Wrong(at, "an amount to add", "500")
		}
		_, limited := current.Budget[meter]
		if !limited && slices.Contains(operation.BuiltInMeters, meter) {
			r.Fail(at, "leave it out", "%s is already unlimited", meter)
		}
	}
	if !r.Failed() && len(w.Permits) == 0 && len(w.Budget) == 0 {
		r.Fail(top, "give permits, a budget or both", "it adds nothing")
	}
	return w, r.Err()
}
