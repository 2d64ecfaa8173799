package tree

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/record/entry"
)

// applyGrant folds a change to a run's grant.
func (r *Run) applyGrant(e *entry.Entry, payload any) {
	g, usage := r.Link.Grant, r.Link.Usage
	r.GrantEntry = e.Seq
	switch p := payload.(type) {
	case *entry.Widening:
		r.widen(e, p)
	case *entry.Renewed:
		r.Link.Touch(e.At, true)
		r.Overtaken = false
		g.Permits, usage.Suspension = slices.Clone(g.Permits), nil
		for _, narrowed := range p.Narrowed {
			g.Permits[slices.Index(g.Permits, g.Find(narrowed.Name))] = narrowed
		}
		for _, name := range p.Permits {
			usage.Edit(name).Renewed, usage.Edit(name).Suspension = e.At, nil
		}
	case *entry.Amended:
		r.Issued = new(*r.Issued)
		r.Purpose, r.Grant, r.Policy, r.Origins, *g = p.Purpose, p.Grant, p.Policy, p.Origins, *p.Grant
	case *entry.Stopped:
		for _, name := range p.Permits {
			switch {
			case e.Kind == entry.GrantSuspended:
				usage.Edit(name).Suspension = halt(usage.Of(name).Suspension, e, p.Why)
			case usage.Revoked == nil:
				usage.Revoked = map[string]time.Time{name: e.At}
			default:
				usage.Revoked[name] = e.At
			}
		}
		if p.Whole {
			usage.Suspension = halt(usage.Suspension, e, p.Why)
		}
	}
}

// halt keeps every cause, so that a later one hides no earlier one from whoever renews.
func halt(earlier *grant.Suspension, e *entry.Entry, why string) *grant.Suspension {
	h := *cmp.Or(earlier, &grant.Suspension{Since: e.At, Why: why})
	if h.Entry = e.Seq; !strings.Contains(h.Why, why) {
		h.Why += "; " + why
	}
	return &h
}

func (r *Run) widen(e *entry.Entry, w *entry.Widening) {
	g := r.Link.Grant
	g.Permits = slices.Concat(g.Permits, w.Permits)
	for _, p := range w.Permits {
		use := r.Link.Usage.Edit(p.Name)
		use.Added = e.At
		use.Renewed = w.Term
	}
	budget := grant.Budget{}
	maps.Copy(budget, g.Budget)
	for meter, more := range w.Budget {
		limit := budget[meter]
		limit.Max = limit.Max.Add(more)
		budget[meter] = limit
	}
	g.Budget = budget
	r.Link.Touch(e.At, true)
}

// Lingers reports whether a permit has completed, and may yet serve to compensate a step that began before that.
func (r *Run) Lingers(p *grant.Permit) bool {
	return r.Link.Over(p) && !r.Link.RevokedByName(p) && r.Chain()[0].Compensates
}

// Suspended reports whether the run's whole grant is suspended, or that of a run above it.
func (r *Run) Suspended() bool {
	return r != nil && (r.Link.Usage.Suspension != nil || r.Above.Suspended())
}
