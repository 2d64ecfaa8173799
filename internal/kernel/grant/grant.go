// Package grant holds what may be done, and what has been used of it. A role, a
// task's grant and an Act's capability are all a [Grant]; a [Link] is one in force.
package grant

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// Grant is a set of permits and a budget. A zero duration sets no limit.
type Grant struct {
	Permits []*Permit `json:"permits"`
	Budget  Budget    `json:"budget,omitempty"`
	// Strict is `otherwise: deny`.
	Strict bool `json:"strict,omitempty"`
	// Inherits leaves a unit that the budget does not name to the links above.
	Inherits bool `json:"inherits,omitempty"`
	Clocks
	// Input is `input` in the grant's conditions.
	Input map[string]any `json:"input,omitzero"`
}

// Clocks say how long a grant or a permit lasts.
type Clocks struct {
	Expires time.Duration `json:"expires,omitempty"`
	// Dated means that Expires was written as a date, which no renewal before that date moves.
	Dated      bool          `json:"dated,omitempty"`
	ExpiresWhy string        `json:"expires_why,omitempty"`
	Idle       time.Duration `json:"idle,omitempty"`
}

// Permit is one row of a grant.
type Permit struct {
	Name string `json:"name"`
	Why  string `json:"why,omitempty"`
	// Op and Effect select operations. Ops is what they selected when the permit
	// was issued; a role's permits have none, and follow the catalog as it changes.
	Op     string           `json:"op"`
	Effect operation.Effect `json:"effect,omitempty"`
	Ops    []string         `json:"ops,omitzero"`
	// Writes means that none of them was a read.
	Writes bool `json:"writes,omitempty"`

	Args  *constraint.Fields `json:"args,omitempty"`
	When  *expr.Expr         `json:"when,omitempty"`
	Via   []string           `json:"via,omitempty"`
	Ask   bool               `json:"ask,omitempty"`
	Times int                `json:"times,omitempty"`
	Sum   *Sum               `json:"sum,omitempty"`

	// Narrowed holds the limits that renewals have added to Args.
	Narrowed []constraint.Named `json:"narrowed,omitempty"`

	Clocks
	StartsOn     string        `json:"starts_on,omitempty"`
	EndsOn       string        `json:"ends_on,omitempty"`
	AnswerWithin time.Duration `json:"answer_within,omitempty"`

	Owner string `json:"owner,omitempty"`
	// AddedBy is the person whose answer added the permit. Their role bounds it.
	AddedBy string `json:"added_by,omitempty"`
	// Kept is the id under which that person keeps it for the run's project. It decides nothing.
	Kept string `json:"kept,omitempty"`
	// Line is where the permit was written, as FILE:LINE.
	Line string `json:"line,omitempty"`
}

// Sum caps a running total over a permit's calls, apart for each value of By.
type Sum struct {
	Of  *expr.Expr `json:"of"`
	By  *expr.Expr `json:"by,omitempty"`
	Max *expr.Expr `json:"max"`
}

// Budget holds limits by meter.
type Budget map[string]Limit

// Limit caps a meter, in all or over a sliding window.
type Limit struct {
	Unlimited bool          `json:"unlimited,omitempty"`
	Max       value.Decimal `json:"max"`
	Per       time.Duration `json:"per,omitempty"`
}

// Since is when the window that ends at now began; zero for a limit with no window.
func (l Limit) Since(now time.Time) time.Time {
	if l.Per == 0 {
		return time.Time{}
	}
	return now.Add(-l.Per)
}

// Covers reports whether the permit is about op.
func (p *Permit) Covers(op *operation.Spec) bool {
	if p.Effect != "" && p.Effect != op.Effect {
		return false
	}
	if p.Ops != nil {
		return slices.Contains(p.Ops, op.Name)
	}
	if !strings.ContainsAny(p.Op, `*?[\`) {
		return p.Op == op.Name
	}
	matches, _ := path.Match(p.Op, op.Name)
	return matches
}

// Covers reports whether any permit is about op.
func (g *Grant) Covers(op *operation.Spec) bool {
	return slices.ContainsFunc(g.Permits, func(p *Permit) bool { return p.Covers(op) })
}

// Pin is a permit for op with exactly these arguments, but for the free ones.
func Pin(op string, args map[string]any, free []string) *Permit {
	fields := &constraint.Fields{}
	for name, v := range args {
		if !slices.Contains(free, name) {
			fields.Named = append(fields.Named, constraint.Named{Name: name, Constraint: constraint.Constraint{Eq: []any{v}}})
		}
	}
	for _, name := range free {
		fields.Named = append(fields.Named, constraint.Named{Name: name, Constraint: constraint.Constraint{Optional: true}})
	}
	slices.SortFunc(fields.Named, func(a, b constraint.Named) int { return cmp.Compare(a.Name, b.Name) })
	return &Permit{Name: op, Op: op, Ops: []string{op}, Args: fields}
}

// Find gives the permit of that name, or nil.
func (g *Grant) Find(name string) *Permit {
	if i := slices.IndexFunc(g.Permits, func(p *Permit) bool { return p.Name == name }); i >= 0 {
		return g.Permits[i]
	}
	return nil
}

// Connectors lists those that a task's permits name.
func (g *Grant) Connectors() (names []string) {
	for _, p := range g.Permits {
		names = append(names, p.Connectors()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Connectors lists those of the permit's operations.
func (p *Permit) Connectors() (names []string) {
	for _, op := range p.Ops {
		connector, _ := operation.Split(op)
		names = append(names, connector)
	}
	return slices.Compact(names)
}

// Sources lists each `from` of the grant's permits.
func (g *Grant) Sources() (sources []*constraint.Source) {
	for _, p := range g.Permits {
		p.Args.Walk(func(c *constraint.Constraint) {
			if c.From != nil {
				sources = append(sources, c.From)
			}
		})
	}
	return sources
}
