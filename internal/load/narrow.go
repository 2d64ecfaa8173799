package load

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/grant"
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
func (n Narrowing) Apply(p *grant.Permit, used int, task *entry.Issued, config *Operator, now time.Time) (*grant.Permit, error) {
	if p.Ask && (n.Args != "" || n.Times > 0) {
		return nil, problem.Usage.Errorf("%s asks for each call, so narrowing it would only ask less; revoke it instead", p.Name)
	}
	narrowed := *p
	if n.Times > 0 {
		narrowed.Times = Tighter(p.Times, used+n.Times)
	}
	if n.For > 0 && !p.Dated {
		narrowed.Expires = Tighter(p.Expires, n.For)
	} else if n.For > 0 {
		return nil, problem.Usage.Errorf("%s expires on a date, so --for cannot shorten it; `behest amend` changes an input", p.Name)
	}
	if n.Args == "" {
		return &narrowed, nil
	}
	g := Setting{Config: config, Now: now}.grants(filepath.Join(task.Dir, "(--arg)"))
	g.data = true
	fields := g.args(g.parse([]byte(n.Args)), site{paths: g.paths(p.Op)})
	if err := g.err(); err != nil {
		return nil, err
	} else if fields == nil || fields.Rest != nil {
		return nil, problem.Usage.Errorf("name each argument to narrow, as in --arg 'amount={max: 100}'")
	}
	return &narrowed, narrow(&narrowed, fields.Named)
}

func narrow(p *grant.Permit, limits []constraint.Named) error {
	for _, limit := range limits {
		fields := *cmp.Or(p.Args, &constraint.Fields{Rest: &constraint.Constraint{}})
		fields.Named = slices.Clone(fields.Named)
		if fields.Find(limit.Name) == nil && fields.Rest == nil {
			return problem.Usage.Errorf("%s admits no argument %q, only %s", p.Name, limit.Name, fmt.Sprint(&fields))
		} else if fields.Find(limit.Name) == nil {
			fields.Named = append(fields.Named, constraint.Named{Name: limit.Name, Constraint: *fields.Rest})
			fields.Find(limit.Name).Optional = true
		}
		c, also := fields.Find(limit.Name), limit.Constraint
		c.Optional, also.Optional = c.Optional && also.Optional, false
		c.AllOf = append(slices.Clip(c.AllOf), &also)
		p.Args, p.Narrowed = &fields, append(slices.Clip(p.Narrowed), limit)
	}
	return nil
}

// Tighter is the lower of two limits, where zero is none.
func Tighter[T ~int | ~int64](a, b T) T {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
