package task

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/grant"
	"behest/internal/load/config"
	"behest/internal/load/permit"
	"behest/internal/load/syntax"
	"behest/internal/problem"
	"behest/internal/record/entry"
)

// Narrowing is what a person takes off a permit as they renew it. Each part is a
// further limit beside the old ones, so nothing written here can widen.
type Narrowing struct {
	// Times is the most uses from now on.
	Times int
	For   time.Duration
	// Args is constraints by argument, in YAML.
	Args string
}

// Narrows reports whether there is anything to apply.
func (n Narrowing) Narrows() bool { return n != Narrowing{} }

// Apply gives a permit of a task, which has been used so often, with the limits added.
func (n Narrowing) Apply(p *grant.Permit, used int, issued *entry.Issued, home *config.Config, now time.Time) (*grant.Permit, error) {
	if p.Ask && (n.Args != "" || n.Times > 0) {
		return nil, problem.Usage.Errorf("%s asks for each call, so narrowing it would only ask less; revoke it instead", p.Name)
	}
	if p.Dated && n.For > 0 {
		return nil, problem.Usage.Errorf("%s expires on a date, so --for cannot shorten it; `behest amend` changes an input", p.Name)
	}
	narrowed := *p
	if n.Times > 0 {
		narrowed.Times = permit.Tighter(p.Times, used+n.Times)
	}
	if n.For > 0 {
		narrowed.Expires = permit.Tighter(p.Expires, n.For)
	}
	if n.Args == "" {
		return &narrowed, nil
	}
	r := Env{Config: home, Now: now}.reader(syntax.Options{Path: filepath.Join(issued.Dir, "(--arg)"), Data: true})
	fields := r.grants(permit.Run, permit.Names{}).Args(r.Parse([]byte(n.Args)), p.Op)
	if err := r.Err(); err != nil {
		return nil, err
	}
	if fields == nil || fields.Rest != nil {
		return nil, problem.Usage.Errorf("name each argument to narrow, as in --arg 'amount={max: 100}'")
	}
	return &narrowed, narrow(&narrowed, fields.Named)
}

// narrow adds limits to p, and changes nothing that p shares with the permit of which it is a copy.
func narrow(p *grant.Permit, limits []constraint.Named) error {
	for _, limit := range limits {
		fields := constraint.Fields{Rest: &constraint.Constraint{}}
		if p.Args != nil {
			fields = *p.Args
			fields.Named = slices.Clone(fields.Named)
		}
		if fields.Find(limit.Name) == nil {
			if fields.Rest == nil {
				return problem.Usage.Errorf("%s admits no argument %q, only %s", p.Name, limit.Name, fmt.Sprint(&fields))
			}
			// The argument keeps what held of it as one of the rest, which could be left out.
			named := constraint.Named{Name: limit.Name, Constraint: *fields.Rest}
			named.Optional = true
			fields.Named = append(fields.Named, named)
		}
		c := fields.Find(limit.Name)
		c.Optional = c.Optional && limit.Optional
		also := limit.Constraint
		also.Optional = false
		c.AllOf = append(slices.Clip(c.AllOf), &also)
		p.Args = &fields
		p.Narrowed = append(slices.Clip(p.Narrowed), limit)
	}
	return nil
}
