package task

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
	"behest/internal/load/permit"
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

// Amend reads an issued task with other inputs. The time in env must be that of the issue, from which dates count.
func Amend(issued *entry.Issued, given Given, env Env) (*Amendment, error) {
	had := maps.Clone(issued.Grant.Input)
	maps.DeleteFunc(had, func(_ string, v any) bool { return v == nil })
	both := Given{Values: map[string]any{}, Texts: given.Texts}
	maps.Copy(both.Values, had)
	maps.Copy(both.Values, given.Values)

	env.Stored = true
	after, err := Load(FileOf(issued), both, env)
	if err != nil {
		return nil, err
	}
	before, err := Load(FileOf(issued), Given{Values: had}, env)
	if err != nil {
		return nil, err
	}
	changed := changedInputs(before.Grant, after.Grant)
	if changed == nil {
		return nil, problem.Usage.Errorf("that changes no input; give a new value with --input NAME=VALUE")
	}
	if differ(fixedPart(*before), fixedPart(*after)) {
		return nil, problem.Conflict.Errorf(
			"%s shapes more of the task than its purpose, grant and steps' values, such as its sandbox; issue the task anew",
			strings.Join(changed, " or "))
	}
	return &Amendment{
		Changed: changed,
		before:  before,
		after:   after,
		metered: meteredOperations(before.Grant, after.Grant, env.Catalog),
	}, nil
}

func differ(a, b any) bool { return value.Text(a) != value.Text(b) }

func changedInputs(before, after *grant.Grant) []string {
	var changed []string
	for _, name := range slices.Sorted(maps.Keys(after.Input)) {
		if !value.Equal(before.Input[name], after.Input[name]) {
			changed = append(changed, name)
		}
	}
	return changed
}

// fixedPart is a task without what an amendment may change.
func fixedPart(issued entry.Issued) entry.Issued {
	issued.Purpose = ""
	issued.Grant = nil
	issued.Policy = nil
	return issued
}

// meteredOperations lists those that charge a meter whose limit differs between two grants.
func meteredOperations(before, after *grant.Grant, catalog permit.Catalog) []string {
	changed := func(meter string) bool { return differ(before.Budget[meter], after.Budget[meter]) }
	var names []string
	for _, connector := range after.Connectors() {
		ops, _, _ := catalog(connector) // The task has just been loaded with this catalog.
		for _, op := range ops {
			if slices.ContainsFunc(metersOf(op), changed) {
				names = append(names, op.Name)
			}
		}
	}
	return names
}

// Onto carries the change over to the grant in force, which keeps what has been added to it and taken off it.
// It also names the permits that depend on what changed.
func (a *Amendment) Onto(current *grant.Link) (amended *entry.Amended, dependent []string, err error) {
	before, after := a.before.Grant, a.after.Grant
	g := *current.Grant
	g.Permits = slices.Clone(g.Permits)
	g.Budget = maps.Clone(g.Budget)
	g.Input = maps.Clone(g.Input)
	g.Clocks = after.Clocks

	var why []string
	for _, name := range a.Changed {
		g.Input[name] = after.Input[name]
		was, is := value.Brief(before.Input[name]), value.Brief(after.Input[name])
		why = append(why, fmt.Sprintf("the input %s changed from %s to %s", name, was, is))
	}
	for meter, limit := range after.Budget {
		limit.Max = limit.Max.Add(g.Budget[meter].Max).Sub(before.Budget[meter].Max)
		g.Budget[meter] = limit
	}
	var failures []error
	for i, p := range g.Permits {
		was, is := before.Find(p.Name), after.Find(p.Name)
		// A revoked permit goes on denying what it denied.
		rewritten := p.AddedBy == "" && !current.RevokedByName(p) && differ(was, is)
		if rewritten {
			fresh, err := rewrite(p, was, is)
			g.Permits[i] = fresh
			failures = append(failures, err)
		}
		if rewritten || a.reads(p) || a.meters(p) || before.Clocks != after.Clocks {
			dependent = append(dependent, p.Name)
		}
	}
	amended = &entry.Amended{Purpose: a.after.Purpose, Grant: &g, Policy: a.after.Policy, Why: strings.Join(why, ", and ")}
	return amended, dependent, errors.Join(failures...)
}

// rewrite gives a permit as the task reads with the new inputs, narrowed as the one in force has been.
func rewrite(inForce, before, after *grant.Permit) (*grant.Permit, error) {
	fresh := *after
	fresh.Ops = inForce.Ops
	if inForce.Times != before.Times {
		fresh.Times = permit.Tighter(after.Times, inForce.Times)
	}
	if inForce.Expires != before.Expires {
		fresh.Expires = permit.Tighter(after.Expires, inForce.Expires)
	}
	return &fresh, narrow(&fresh, inForce.Narrowed)
}

// meters reports whether one of a permit's operations charges a meter whose limit has changed.
func (a *Amendment) meters(p *grant.Permit) bool {
	return slices.ContainsFunc(p.Ops, func(op string) bool { return slices.Contains(a.metered, op) })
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
