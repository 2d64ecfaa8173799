package tree

import (
	"maps"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/record/entry"
)

// applyGrant folds a change to a run's grant.
func (r *Run) applyGrant(e *entry.Entry, payload any) {
	r.GrantEntry = e.Seq
	switch p := payload.(type) {
	case *entry.Widening:
		r.widen(e, p)
	case *entry.Renewed:
		r.renew(e, p)
	case *entry.Amended:
		r.amend(p)
	case *entry.Stopped:
		r.stopPermits(e, p)
	}
}

func (r *Run) renew(e *entry.Entry, renewed *entry.Renewed) {
	r.Link.Touch(e.At, true)
	r.Link.Usage.Suspension = nil
	r.ExpiredWhileAsking = false
	g := r.Link.Grant
	g.Permits = slices.Clone(g.Permits)
	for _, narrowed := range renewed.Narrowed {
		i := slices.Index(g.Permits, g.Find(narrowed.Name))
		g.Permits[i] = narrowed
	}
	for _, name := range renewed.Permits {
		use := r.Link.Usage.Edit(name)
		use.Renewed = e.At
		use.Suspension = nil
	}
}

func (r *Run) amend(amended *entry.Amended) {
	r.Issued = new(*r.Issued) // The payload of the first entry stays as it was.
	r.Purpose = amended.Purpose
	r.Grant = amended.Grant
	r.Policy = amended.Policy
	r.Origins = amended.Origins
	*r.Link.Grant = *amended.Grant
}

// stopPermits folds a suspension, or the revocation of some permits.
func (r *Run) stopPermits(e *entry.Entry, stopped *entry.Stopped) {
	usage := r.Link.Usage
	for _, name := range stopped.Permits {
		if e.Kind == entry.GrantSuspended {
			use := usage.Edit(name)
			use.Suspension = suspend(use.Suspension, e, stopped.Why)
			continue
		}
		if usage.Revoked == nil {
			usage.Revoked = map[string]time.Time{}
		}
		usage.Revoked[name] = e.At
	}
	if stopped.Whole {
		usage.Suspension = suspend(usage.Suspension, e, stopped.Why)
	}
}

// suspend keeps every cause, so that a later one hides no earlier one from whoever renews.
func suspend(earlier *grant.Suspension, e *entry.Entry, why string) *grant.Suspension {
	if earlier == nil {
		return &grant.Suspension{Since: e.At, Entry: e.Seq, Why: why}
	}
	s := *earlier
	s.Entry = e.Seq
	if !strings.Contains(s.Why, why) {
		s.Why += "; " + why
	}
	return &s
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

// MayStillCompensate reports whether a permit has completed, and may yet serve to compensate a step that began before that.
func (r *Run) MayStillCompensate(p *grant.Permit) bool {
	return r.Link.Over(p) && !r.Link.RevokedByName(p) && r.Chain()[0].Compensates
}

// Suspended reports whether the run's whole grant is suspended, or that of a run above it.
func (r *Run) Suspended() bool {
	return r != nil && (r.Link.Usage.Suspension != nil || r.Above.Suspended())
}
