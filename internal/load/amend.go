package load

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/problem"
	"behest/internal/record/entry"
)

// Amendment is one task read twice: with the inputs that its run has, and with some of them changed.
type Amendment struct {
	// Changed names the inputs that differ.
	Changed       []string
	before, after *entry.Issued
	// metered holds the operations that charge a meter whose limit differs.
	metered []string
}

// Amend reads an issued task with other inputs. The setting's time must be that of the issue, from which dates count.
func Amend(issued *entry.Issued, given Given, s Setting) (*Amendment, error) {
	file, had := File{Path: issued.File, Text: []byte(issued.Source), Others: issued.Files}, maps.Clone(issued.Grant.Input)
	maps.DeleteFunc(had, func(_ string, v any) bool { return v == nil })
	both := Given{Values: map[string]any{}, Texts: given.Texts}
	maps.Copy(both.Values, had)
	maps.Copy(both.Values, given.Values)
	a := &Amendment{}
	s.Stored = true
	var err error
	if a.after, err = Task(file, both, s); err == nil {
		a.before, err = Task(file, Given{Values: had}, s)
	}
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(a.after.Grant.Input)) {
		if !value.Equal(a.before.Grant.Input[name], a.after.Grant.Input[name]) {
			a.Changed = append(a.Changed, name)
		}
	}
	rest := func(task entry.Issued) string {
		task.Purpose, task.Grant, task.Policy = "", nil, nil
		return value.Text(task)
	}
	if a.Changed == nil {
		return nil, problem.Usage.Errorf("that changes no input; give a new value with --input NAME=VALUE")
	} else if rest(*a.before) != rest(*a.after) {
		return nil, problem.Conflict.Errorf("%s shapes more of the task than its purpose, grant and steps' values, such as its sandbox; issue the task anew", strings.Join(a.Changed, " or "))
	}
	for _, connector := range a.after.Grant.Connectors() {
		ops, _, _ := s.Catalog(connector)
		for _, op := range ops {
			if slices.ContainsFunc(metersOf(op), func(meter string) bool { return differ(a.before.Grant.Budget[meter], a.after.Grant.Budget[meter]) }) {
				a.metered = append(a.metered, op.Name)
			}
		}
	}
	return a, nil
}

func differ(a, b any) bool { return value.Text(a) != value.Text(b) }

// Onto carries the change over to the grant in force, which keeps what has been added to it and taken off it.
// It also names the permits that depend on what changed.
func (a *Amendment) Onto(current *grant.Link) (amended *entry.Amended, dependent []string, err error) {
	before, after, g := a.before.Grant, a.after.Grant, *current.Grant
	g.Permits, g.Budget, g.Input, g.Clocks = slices.Clone(g.Permits), maps.Clone(g.Budget), maps.Clone(g.Input), after.Clocks
	var why []string
	for _, name := range a.Changed {
		g.Input[name] = after.Input[name]
		why = append(why, fmt.Sprintf("the input %s changed from %s to %s", name, value.Brief(before.Input[name]), value.Brief(after.Input[name])))
	}
	for meter, limit := range after.Budget {
		limit.Max = limit.Max.Add(g.Budget[meter].Max).Sub(before.Budget[meter].Max)
		g.Budget[meter] = limit
	}
	for i, p := range g.Permits {
		was, is := before.Find(p.Name), after.Find(p.Name)
		// A revoked permit goes on denying what it denied.
		rewritten := p.AddedBy == "" && !current.RevokedByName(p) && differ(was, is)
		if rewritten {
			fresh := *is
			if fresh.Ops = p.Ops; p.Times != was.Times {
				fresh.Times = Tighter(is.Times, p.Times)
			}
			if p.Expires != was.Expires {
				fresh.Expires = Tighter(is.Expires, p.Expires)
			}
			g.Permits[i], err = &fresh, errors.Join(err, narrow(&fresh, p.Narrowed))
		}
		if rewritten || a.reads(p) || before.Clocks != after.Clocks || slices.ContainsFunc(p.Ops, func(op string) bool { return slices.Contains(a.metered, op) }) {
			dependent = append(dependent, p.Name)
		}
	}
	return &entry.Amended{Purpose: a.after.Purpose, Grant: &g, Policy: a.after.Policy, Why: strings.Join(why, ", and ")}, dependent, err
}

// reads reports whether one of a permit's conditions reads a changed input.
func (a *Amendment) reads(p *grant.Permit) bool {
	refs := p.When.Refs()
	if p.Sum != nil {
		refs = slices.Concat(refs, p.Sum.Of.Refs(), p.Sum.By.Refs(), p.Sum.Max.Refs())
	}
	p.Args.Walk(func(c *constraint.Constraint) {
		if c.From != nil {
			refs = slices.Concat(refs, c.From.Where.Refs())
		}
	})
	return slices.ContainsFunc(refs, func(r expr.Ref) bool {
		return r.Root == "input" && (r.Key(0) == "" || slices.Contains(a.Changed, r.Key(0)))
	})
}

// metersOf lists all that a call of op may charge.
func metersOf(op *operation.Spec) []string {
	meters := []string{operation.MeterCalls}
	if op.Effect == operation.Irreversible {
		meters = append(meters, operation.MeterIrreversible)
	}
	if op.Price != nil {
		meters = append(meters, operation.MeterTokens, op.Price.Unit)
	}
	for _, cost := range op.Cost {
		meters = append(meters, cost.Units...)
	}
	return meters
}
