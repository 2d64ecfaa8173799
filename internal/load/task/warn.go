package task

import (
	"cmp"
	"fmt"
	"slices"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/load/permit"
	"behest/internal/load/syntax"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

// checkSleeps warns of each sleep that outlasts the grant.
func (w *workflow) checkSleeps(issued *entry.Issued) {
	if len(issued.Grant.Permits) == 0 {
		return
	}
	for n, end := range w.sleeps {
		if end.Sub(w.env.Now) < issued.Grant.Expires {
			continue
		}
		w.Warn(n, "give the task a later expires",
			"the grant expires after %s, before this sleep ends, so the next call asks for renewal; %s later still, the run is revoked as abandoned",
			value.FormatDuration(issued.Grant.Expires), value.FormatDuration(issued.Abandon))
	}
}

func (r *reader) checkSandbox(n *syntax.Node, sandbox *act.Sandbox) {
	if r.env.Folders == nil {
		return
	}
	if err := r.env.Folders(sandbox); err != nil {
		r.Warn(n, "until that changes, the task cannot be issued", "%v", err)
	}
}

// checkCovered warns of each operation that a step calls, or a `from` reads, and no permit covers.
func (w *workflow) checkCovered(g *grant.Grant, sources []permit.Source) {
	permitted := operationsOf(g)
	for _, c := range w.calls {
		if slices.Contains(permitted, c.op) {
			continue
		}
		w.AddWarning(syntax.Problem{
			File:    c.file,
			Line:    c.line,
			Message: fmt.Sprintf("no permit covers %s, so this call %s", c.op, otherwise(g)),
			Hint:    "add a permit for it",
		})
	}
	for _, from := range sources {
		if !slices.Contains(permitted, from.Op) {
			w.Warn(from.At, "add a permit for it", "no permit covers %s, which this from reads", from.Op)
		}
	}
}

// checkBudget warns of each permitted operation that costs something which the budget does not name.
func (r *reader) checkBudget(top *syntax.Node, g *grant.Grant) {
	named := func(unit string) bool {
		_, named := g.Budget[unit]
		return named
	}
	for _, name := range operationsOf(g) {
		connector, _ := operation.Split(name)
		costs := r.env.Config.Traits(name).Cost
		if price := r.env.Config.Connectors[connector].Price(); price != nil && price.Unit != "" {
			costs = []operation.Cost{{Units: []string{price.Unit}}}
		}
		for _, cost := range costs {
			if !slices.ContainsFunc(cost.Units, named) {
				r.Warn(cmp.Or(top.Get("budget"), top), "add it to budget",
					"%s costs %v, which the budget does not name, so each call %s", name, cost.Units, otherwise(g))
			}
		}
	}
}

func operationsOf(g *grant.Grant) []string {
	var ops []string
	for _, p := range g.Permits {
		ops = append(ops, p.Ops...)
	}
	return ops
}

// otherwise says what becomes of a call that g does not allow.
func otherwise(g *grant.Grant) string {
	if g.Strict {
		return "will be denied"
	}
	return "will ask a person"
}
