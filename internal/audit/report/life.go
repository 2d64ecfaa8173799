package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/record/receipt"
	"behest/internal/record/tree"
)

// Life is a permit's life in words, for the person who answers for it.
type Life struct {
	Purpose     string   `json:"purpose,omitempty"`
	Available   string   `json:"available,omitempty" doc:"Why it can be used now, or why not."`
	Duration    string   `json:"duration,omitempty" doc:"How long it lasts, and the reason."`
	Renewal     []string `json:"renewal,omitempty" doc:"What makes it need a person's new decision."`
	Inactivity  string   `json:"inactivity,omitempty"`
	Enforcement string   `json:"enforcement,omitempty"`
	Owner       string   `json:"owner,omitempty" doc:"Who reads its evidence."`
	Evidence    string   `json:"evidence,omitempty" doc:"What will show, or has shown, that it ended."`
}

// Explain adds to a report each permit's life, and the run's receipts.
func (r *Run) Explain(t *tree.Tree, run *tree.Run, config *config.Config, now time.Time) {
	for _, kept := range t.Receipts {
		if kept.Run == run.ID {
			r.Receipts = append(r.Receipts, receipt.Of(kept))
		}
	}
	for i, p := range run.Link.Grant.Permits {
		l := life{tree: t, run: run, permit: p, use: run.Link.Usage.Of(p.Name), config: config, now: now}
		r.Permits[i].Life = Life{
			Purpose:     cmp.Or(p.Why, run.Purpose),
			Available:   l.available(),
			Duration:    l.duration(),
			Renewal:     l.renewal(),
			Inactivity:  l.inactivity(),
			Enforcement: l.enforcement(),
			Owner:       cmp.Or(p.Owner, run.Issuer),
			Evidence:    l.evidence(),
		}
	}
}

// life puts one permit's life into words.
type life struct {
	tree   *tree.Tree
	run    *tree.Run
	permit *grant.Permit
	use    grant.Use
	config *config.Config
	now    time.Time
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

func (l life) available() (why string) {
	link, p := l.run.Link, l.permit
	switch state := link.State(p, l.now); {
	case link.RevokedByName(p):
		return "no: revoked at " + stamp(link.Usage.Revoked[p.Name])
	case state == grant.Completed && link.Over(p):
		return "no: it ended with " + p.EndsOn + " at " + stamp(link.Happened[p.EndsOn])
	case state.Final():
		return fmt.Sprintf("no: the run ended as %s at %s", l.run.State(), stamp(l.run.Ended))
	case state == grant.Pending:
		why = "not yet: it starts after " + p.StartsOn
	case state == grant.Spent:
		why = fmt.Sprintf("no: it has been used %d of %d times", l.use.Count, p.Times)
	case l.use.Suspension != nil:
		return "no: suspended since " + stamp(l.use.Suspension.Since) + ", because " + l.use.Suspension.Why
	case state == grant.Expired:
		return "no: it expired at " + stamp(link.Expiry(p))
	case state == grant.Suspended:
		return "no: suspended since " + stamp(link.IdleAt(p, p.Writes)) + ", because it went unused"
	default:
		return l.granted()
	}
	if l.use.Suspension != nil {
		why += "; it is also suspended, because " + l.use.Suspension.Why
	}
	return why
}

func (l life) granted() string {
	p := l.permit
	facts := []string{"issued by " + l.run.Issuer + " at " + stamp(l.run.Link.Since)}
	if p.AddedBy != "" {
		facts[0] = "added by " + p.AddedBy + " at " + stamp(l.use.Added)
	}
	if !l.use.Renewed.IsZero() {
		facts = append(facts, "renewed at "+stamp(l.use.Renewed))
	}
	if p.StartsOn != "" {
		facts = append(facts, p.StartsOn+" has happened")
	}
	writesIdleAt := l.run.Link.IdleAt(p, true)
	if !writesIdleAt.IsZero() && !l.now.Before(writesIdleAt) && p.Effect != operation.Read && len(p.Ops) > 1 {
		facts = append(facts, "any write under it is suspended since "+stamp(writesIdleAt))
	}
	if p.Times > 0 {
		facts = append(facts, fmt.Sprintf("%d of %d uses left", p.Times-l.use.Count, p.Times))
	}
	if l.run.Above != nil {
		return "only as far as the grant of " + l.run.Parent + " allows: " + strings.Join(facts, ", ")
	}
	if p.Ask {
		return "with approval of each call: " + strings.Join(facts, ", ")
	}
	return "yes: " + strings.Join(facts, ", ")
}

func (l life) duration() string {
	link, p := l.run.Link, l.permit
	clocks, whose := &link.Grant.Clocks, "the task's"
	if own := p.End(l.use.Renewed, link.Since, l.use.Added); !own.IsZero() && own.Equal(link.Expiry(p)) {
		clocks, whose = &p.Clocks, "its own"
	}
	text := "until the run ends"
	if clocks.Expires > 0 {
		limit := "limit of " + value.FormatDuration(clocks.Expires)
		if clocks.Dated {
			limit = "end date"
		}
		text = fmt.Sprintf("until %s, by %s %s", stamp(link.Expiry(p)), whose, limit)
	}
	if p.EndsOn != "" {
		text += ", or until " + p.EndsOn
	}
	return text + " (" + cmp.Or(clocks.ExpiresWhy, p.ExpiresWhy, "no reason is given in expires_why") + ")"
}

func (l life) renewal() []string {
	triggers := []string{"expiry"}
	if l.permit.Idle+l.run.Link.Grant.Idle > 0 {
		triggers = append(triggers, "going unused")
	}
	if len(l.run.Grant.Input) > 0 {
		triggers = append(triggers, "a change of an input that it depends on")
	}
	people := strings.Join(slices.Compact([]string{l.run.Issuer, cmp.Or(l.permit.AddedBy, l.run.Issuer)}), " or ")
	return append(triggers, "an account event on "+receipt.Some(l.permit.Connectors(), " or "), "the disabling of "+people)
}

func (l life) inactivity() string {
	var facts []string
	if idle := l.permit.Idle; idle > 0 {
		facts = append(facts, "suspended after "+value.FormatDuration(idle)+" with no use of its own")
	}
	if idle := l.run.Link.Grant.Idle; idle > 0 {
		activity := "call"
		if l.permit.Writes {
			activity = "write"
		}
		facts = append(facts, "suspended after "+value.FormatDuration(idle)+" with no "+activity+" in the run")
	}
	limits := cmp.Or(strings.Join(facts, ", or "), "no idle limit")
	return limits + "; the run is revoked after " + value.FormatDuration(l.run.Abandon) + " with no usable permit"
}

// perGrant lists the permit's connectors that have a credential for each grant.
func (l life) perGrant() (names []string) {
	for _, name := range l.permit.Connectors() {
		if c := l.config.Connectors[name]; c != nil && c.PerGrant {
			names = append(names, name)
		}
	}
	return names
}

func (l life) enforcement() string {
	text := "the gate, at each call"
	if names := l.perGrant(); len(names) > 0 {
		text += ", and the provider of " + strings.Join(names, " and ") + ", by a credential for this grant alone"
	}
	if l.run.Unconfined || l.run.RanUnconfined {
		text += "; the agent's own process is not confined"
	}
	return text
}

func (l life) evidence() string {
	r := receipt.Covering(l.tree, l.run, l.permit.Name)
	if r == nil && len(l.perGrant()) > 0 {
		return "to come: a signed receipt, with a denied probe and the provider's revocation"
	}
	if r == nil {
		return "to come: a signed receipt, with a denied probe"
	}
	byResult := map[string][]string{}
	for _, row := range receipt.Of(r).Paths {
		byResult[row.Result] = append(byResult[row.Result], row.Path)
	}
	text := fmt.Sprintf("receipt %d of %s", r.Number, stamp(r.At))
	for _, result := range []string{receipt.Failed, receipt.Open, receipt.NotChecked, receipt.Stopped} {
		if byResult[result] != nil {
			text += "; " + result + ": " + strings.Join(byResult[result], ", ")
		}
	}
	return text
}
