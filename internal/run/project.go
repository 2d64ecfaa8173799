package run

import (
	"behest/internal/auth/project"
	"behest/internal/load/permit"
	"behest/internal/problem"
	"behest/internal/record/entry"
)

// keptPermits gives what a new run gains from its issuer's "always for this project", or nil.
func (c *Coordinator) keptPermits(issuer string, issued *entry.Issued) (*entry.Widening, error) {
	p, ok := project.Of(issuer, issued)
	if !ok {
		return nil, nil
	}
	kept, err := c.projects.Permits(p)
	if err != nil || kept == nil {
		return nil, err
	}
	if len(issued.Grant.Permits)+len(kept) > permit.MaxPermits {
		return nil, problem.Conflict.Errorf("a grant has at most %d permits, and %d are kept for this project; see `behest permit list`",
			permit.MaxPermits, len(kept))
	}
	var taken []string
	for _, own := range issued.Grant.Permits {
		taken = append(taken, own.Name)
	}
	for _, added := range kept {
		added.Name = permit.FreshName(added.Name, taken)
		taken = append(taken, added.Name)
	}
	return &entry.Widening{Permits: kept}, nil
}
