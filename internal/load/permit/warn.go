package permit

import (
	"cmp"
	"slices"
	"strings"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/load/syntax"
)

// checkSource warns of a `from` that proves less than it seems to.
func (r *Reader) checkSource(n *syntax.Node, s *constraint.Source, op *operation.Spec) {
	covers := func(t operation.Trust) bool {
		rest, ok := strings.CutPrefix(string(s.Field), string(t.Field))
		return ok && (rest == "" || rest[0] == '.' || rest[0] == '[') && r.within(s.Args, t.Args)
	}
	if !slices.ContainsFunc(op.Trusted, covers) {
		r.file.Warn(n, "if no outsider can write it, list it under the operation's trusted in behest.yaml",
			"%s of %s is not trusted, so whoever can write it chooses what this permit allows", s.Field, op.Name)
	}
	if op.Effect != operation.Read && !s.AfterWrites {
		r.file.Warn(n, "give it effect: read in behest.yaml, or add after_writes: true",
			"%s counts as a write, so nothing in its result will ever fit", op.Name)
	}
}

// within reports whether it is plain that every call which fits inner also fits outer.
func (r *Reader) within(inner, outer *constraint.Fields) bool {
	if outer == nil {
		return true
	}
	if inner == nil || outer.Rest == nil && inner.Rest != nil {
		return false
	}
	for _, limit := range outer.Named {
		c := cmp.Or(inner.Find(limit.Name), &constraint.Constraint{})
		if c.String() == limit.String() || strings.HasPrefix(limit.String(), "anything") {
			continue
		}
		listed := slices.Concat(c.Eq, c.In, value.List(c.Under))
		if len(listed) == 0 || slices.ContainsFunc(listed, func(v any) bool { return !r.fits(&limit.Constraint, v) }) {
			return false
		}
	}
	return true
}

// fits tests a value against the parts of c that need nothing else.
func (r *Reader) fits(c *constraint.Constraint, v any) bool {
	plain := constraint.Constraint{
		Eq:    c.Eq,
		In:    c.In,
		Min:   c.Min,
		Max:   c.Max,
		Glob:  c.Glob,
		Match: c.Match,
		Under: c.Under,
		URL:   c.URL,
		Email: c.Email,
	}
	fields := &constraint.Fields{Rest: &plain}
	return fields.Check(map[string]any{"": v}, nil, &constraint.Env{Budget: r.advice}) == constraint.Fits
}

// checkReach warns of a permit that allows more, or less, than its author may think.
func (r *Reader) checkReach(n *syntax.Node, p *grant.Permit) {
	var writes []string
	for _, name := range p.Ops {
		op := r.Operation(n, name)
		if op == nil {
			continue
		}
		if op.Effect != operation.Read {
			writes = append(writes, name)
		}
		r.checkRequired(n, p, op)
	}
	// An Act's permits lie under the task's, which get this warning if they are open too.
	if writes != nil && r.holder != Act && p.Args == nil && !p.Ask && p.When == nil {
		r.file.Warn(n, "limit it with args, or add ask: true",
			"permit %s has no args, so it allows a write with any arguments (%s)", p.Name, strings.Join(writes, ", "))
	}
}

// checkRequired warns of each argument that op needs and p refuses.
func (r *Reader) checkRequired(n *syntax.Node, p *grant.Permit, op *operation.Spec) {
	if p.Args == nil || p.Args.Rest != nil {
		return
	}
	source, _ := op.Input.Source().(map[string]any)
	required, _ := source["required"].([]any)
	for _, arg := range required {
		name, _ := arg.(string)
		if p.Args.Find(name) == nil {
			r.file.Warn(n, "add "+name+": {} to admit any value",
				"%s needs the argument %q, which permit %s refuses by not naming it", op.Name, name, p.Name)
		}
	}
}

// checkOverlap warns of each earlier permit that a call may fit as well as p.
func (r *Reader) checkOverlap(n *syntax.Node, p *grant.Permit, earlier []*grant.Permit) {
	for _, other := range earlier {
		if !r.advice.Spend(len(p.Ops) * len(other.Ops) / 8) {
			return
		}
		if !shareAny(p.Ops, other.Ops) || r.disjoint(p, other) {
			continue
		}
		hint := "a call that fits both is charged to the first with uses left, so neither one's limits bound the other"
		if p.Ask != other.Ask {
			hint = "a call that fits both will ask"
		}
		r.file.Warn(n, hint, "permits %s and %s overlap", other.Name, p.Name)
	}
}

func shareAny(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

// disjoint reports whether it is plain that no call fits both permits.
func (r *Reader) disjoint(a, b *grant.Permit) bool {
	if a.Via != nil && b.Via != nil && !shareAny(a.Via, b.Via) {
		return true
	}
	if a.Args == nil {
		return false
	}
	for _, arg := range a.Args.Named {
		x, y := &arg.Constraint, b.Args.Find(arg.Name)
		if y == nil || x.Optional && y.Optional {
			continue
		}
		if r.excludes(x, y) || r.excludes(y, x) {
			return true
		}
	}
	return false
}

// excludes reports whether nothing that x names outright can fit y.
func (r *Reader) excludes(x, y *constraint.Constraint) bool {
	if listed := slices.Concat(x.Eq, x.In); listed != nil {
		return !slices.ContainsFunc(listed, func(v any) bool { return r.fits(y, v) })
	}
	if x.Min != nil && y.Max != nil && !x.Min.Admits(y.Max) {
		return true
	}
	return x.Under != nil && y.Under != nil && !r.anyUnder(y.Under, x.Under) && !r.anyUnder(x.Under, y.Under)
}

// anyUnder reports whether one of folders lies in one of roots.
func (r *Reader) anyUnder(folders, roots []string) bool {
	under := &constraint.Constraint{Under: roots}
	return slices.ContainsFunc(folders, func(folder string) bool { return r.fits(under, folder) })
}
