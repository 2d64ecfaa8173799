package load

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

// checkSource warns of a `from` that proves less than it seems to.
func (g *grants) checkSource(n *node, s *constraint.Source, op *operation.Spec) {
	covers := func(t operation.Trust) bool {
		rest, ok := strings.CutPrefix(string(s.Field), string(t.Field))
		return ok && (rest == "" || rest[0] == '.' || rest[0] == '[') && within(s.Args, t.Args)
	}
	if !slices.ContainsFunc(op.Trusted, covers) {
		g.warn(n, "if no outsider can write it, list it under the operation's trusted in behest.yaml",
			"%s of %s is not trusted, so whoever can write it chooses what this permit allows", s.Field, op.Name)
	}
	if op.Effect != operation.Read && !s.AfterWrites {
		g.warn(n, "give it effect: read in behest.yaml, or add after_writes: true", "%s counts as a write, so nothing in its result will ever fit", op.Name)
	}
	if g.sources != nil {
		g.sources[n] = op.Name
	}
}

// within reports whether it is plain that every call which fits inner also fits outer.
func within(inner, outer *constraint.Fields) bool {
	if outer == nil || inner == nil || outer.Rest == nil && inner.Rest != nil {
		return outer == nil
	}
	return !slices.ContainsFunc(outer.Named, func(limit constraint.Named) bool {
		c := cmp.Or(inner.Find(limit.Name), &constraint.Constraint{})
		listed := slices.Concat(c.Eq, c.In, value.List(c.Under))
		same := c.String() == limit.String() || strings.HasPrefix(limit.String(), "anything")
		return !same && (len(listed) == 0 || slices.ContainsFunc(listed, func(v any) bool { return !fits(&limit.Constraint, v) }))
	})
}

// fits tests a value against the parts of c that need nothing else.
func fits(c *constraint.Constraint, v any) bool {
	plain := constraint.Constraint{Eq: c.Eq, In: c.In, Min: c.Min, Max: c.Max, Glob: c.Glob, Match: c.Match, Under: c.Under, URL: c.URL, Email: c.Email}
	return (&constraint.Fields{Rest: &plain}).Check(map[string]any{"": v}, nil, &constraint.Env{}) == constraint.Fits
}

// checkPermit warns of a permit that allows more, or less, than its author may think.
func (g *grants) checkPermit(n *node, p *grant.Permit, earlier []*grant.Permit) {
	var writes []string
	for _, name := range p.Ops {
		op := g.operation(n, name)
		if op == nil {
			continue
		}
		if op.Effect != operation.Read {
			writes = append(writes, name)
		}
		source, _ := op.Input.Source().(map[string]any)
		required, _ := source["required"].([]any)
		for _, arg := range required {
			if name, _ := arg.(string); p.Args != nil && p.Args.Rest == nil && p.Args.Find(name) == nil {
				g.warn(n, "add "+name+": {} to admit any value", "%s needs the argument %q, which permit %s refuses by not naming it", op.Name, name, p.Name)
			}
		}
	}
	// An Act's permits lie under the task's, which get this warning if they are open too.
	if writes != nil && !g.timeless && p.Args == nil && !p.Ask && p.When == nil {
		g.warn(n, "limit it with args, or add ask: true", "permit %s has no args, so it allows a write with any arguments (%s)", p.Name, strings.Join(writes, ", "))
	}
	for _, other := range earlier {
		if slices.ContainsFunc(p.Ops, func(op string) bool { return slices.Contains(other.Ops, op) }) && !apart(p, other) {
			hint := "a call that fits both is charged to the first with uses left, so neither one's limits bound the other"
			if p.Ask != other.Ask {
				hint = "a call that fits both will ask"
			}
			g.warn(n, hint, "permits %s and %s overlap", other.Name, p.Name)
		}
	}
}

// apart reports whether it is plain that no call fits both permits.
func apart(a, b *grant.Permit) bool {
	if a.Via != nil && b.Via != nil && !slices.ContainsFunc(a.Via, func(name string) bool { return slices.Contains(b.Via, name) }) {
		return true
	}
	for i := 0; a.Args != nil && i < len(a.Args.Named); i++ {
		x, y := &a.Args.Named[i].Constraint, b.Args.Find(a.Args.Named[i].Name)
		if y != nil && (!x.Optional || !y.Optional) && (excludes(x, y) || excludes(y, x)) {
			return true
		}
	}
	return false
}

// excludes reports whether nothing that x names outright can fit y.
func excludes(x, y *constraint.Constraint) bool {
	inside := func(c *constraint.Constraint, folders []string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return fits(&constraint.Constraint{Under: c.Under}, folder) })
	}
	if listed := slices.Concat(x.Eq, x.In); listed != nil {
		return !slices.ContainsFunc(listed, func(v any) bool { return fits(y, v) })
	}
	return x.Min != nil && y.Max != nil && !x.Min.Admits(y.Max) || x.Under != nil && y.Under != nil && !inside(x, y.Under) && !inside(y, x.Under)
}

// checkTask warns of what the task needs and its grant does not give.
func (w *workflow) checkTask(top *node, issued *entry.Issued) {
	g, granted := w.grants, issued.Grant
	for n, end := range w.sleeps {
		if end.Sub(g.now) >= granted.Expires && len(granted.Permits) > 0 {
			g.warn(n, "give the task a later expires", "the grant expires after %s, before this sleep ends, so the next call asks for renewal; %s later still, the run is revoked as abandoned",
				value.FormatDuration(granted.Expires), value.FormatDuration(issued.Abandon))
		}
	}
	if g.checkFolders != nil {
		if err := g.checkFolders(issued.Sandbox); err != nil {
			g.warn(top.get("sandbox"), "until that changes, the task cannot be issued", "%v", err)
		}
	}
	var ops []string
	for _, p := range granted.Permits {
		ops = append(ops, p.Ops...)
	}
	fate := map[bool]string{false: "will ask a person", true: "will be denied"}[granted.Strict]
	for _, c := range w.calls {
		if !slices.Contains(ops, c.op) {
			g.warnings = append(g.warnings, Problem{c.file, c.line, fmt.Sprintf("no permit covers %s, so this call %s", c.op, fate), "add a permit for it"})
		}
	}
	for n, op := range g.sources {
		if !slices.Contains(ops, op) {
			g.warn(n, "add a permit for it", "no permit covers %s, which this from reads", op)
		}
	}
	for _, name := range ops {
		connector, _ := operation.Split(name)
		costs := g.config.Traits(name).Cost
		if price := g.config.Connectors[connector].Price(); price != nil && price.Unit != "" {
			costs = []operation.Cost{{Units: []string{price.Unit}}}
		}
		for _, cost := range costs {
			if !slices.ContainsFunc(cost.Units, func(unit string) bool { _, named := granted.Budget[unit]; return named }) {
				g.warn(cmp.Or(top.get("budget"), top), "add it to budget", "%s costs %v, which the budget does not name, so each call %s", name, cost.Units, fate)
			}
		}
	}
}
