package load

import (
	"slices"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

// Widening reads permits and budget to add to a run's grant: a list of permits,
// one permit, or {permits, budget}. With byAgent, the text is data and nothing in it is evaluated.
func Widening(file File, byAgent bool, current *grant.Grant, s Setting) (*entry.Widening, error) {
	g := s.grants(file.Path)
	g.data, g.input = byAgent, &inputs{values: current.Input}
	for name := range current.Input {
		g.input.names = append(g.input.names, name)
	}
	top := g.parse(file.Text)
	if top == nil {
		return nil, g.err()
	}
	permits := top
	if top.get("op") != nil {
		permits = &node{line: top.line, v: []any{top.v}, items: []*node{top}}
	} else if top.isMap() && g.object(top, "permits", "budget") {
		permits = top.get("permits")
	}
	w := &entry.Widening{Permits: g.permits(permits), Budget: map[string]value.Decimal{}}
	for meter, limit := range g.budget(top.get("budget")) {
		at := top.get("budget").get(meter)
		if w.Budget[meter] = limit.Max; limit.Unlimited || limit.Per != 0 {
			g.wrong(at, "an amount to add", "500")
		}
		if _, named := current.Budget[meter]; !named && slices.Contains(operation.BuiltInMeters, meter) {
			g.fail(at, "leave it out", "%s is already unlimited", meter)
		}
	}
	if len(g.problems)+len(w.Permits)+len(w.Budget) == 0 {
		g.fail(top, "give permits, a budget or both", "it adds nothing")
	}
	return w, g.err()
}
