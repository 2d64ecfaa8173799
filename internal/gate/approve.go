package gate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"behest/internal/auth/access"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// approve decides a held call again, from its stored arguments, with the approver's
// role in the chain. The approval waives only the reasons that were shown.
func (g *Gate) approve(a *answering) error {
	r := a.request
	op, err := a.offer.Find(r.Effect.Op)
	if err != nil {
		return problem.Unavailable.Errorf("%s stays open, since the call cannot be sent now: %v", r.ID, err)
	}
	t, err := convene(a.tx, a.world, r.Effect, op)
	if err == nil && r.AwaitsLogin() {
		err = t.stillFits()
	}
	if err == nil {
		err = t.involve(a.by.Name)
	}
	if err == nil {
		err = a.qualifies(t)
	}
	if err != nil {
		return err
	}
	shown := a.shown()
	t.Approvals = append(t.Approvals, decision.Approval{By: a.by.Name, Shown: shown})
	decided := t.decide()
	if decided.Verdict == decision.Allow {
		err = g.queue(t)
	}
	if err == nil && a.Always {
		err = a.pin(t)
	}
	if err != nil {
		return err
	}
	unseen := slices.ContainsFunc(decided.Reasons, func(reason decision.Reason) bool { return !slices.Contains(shown, reason.Key()) })
	awaitsOthers := decided.Verdict == decision.Ask && !unseen
	state := tree.Approved
	if awaitsOthers {
		state = tree.Open
	}
	a.record(state)
	if decided.Verdict != decision.Deny {
		a.renew(decided.Waived)
		if err := a.widen(); err != nil {
			return err
		}
	}
	if awaitsOthers {
		return nil
	}
	defer g.TakeUp(a.tx)
	return g.enact(t, decided)
}

// qualifies refuses an approval that could only waste the request.
func (a *answering) qualifies(t *trial) error {
	approver, r := t.People[a.by.Name], a.request
	if approver.Role != t.Run.Role {
		if objections := decision.RoleObjections(&t.Question, approver.Link); len(objections) > 0 {
			return problem.Forbidden.Errorf("%s cannot approve a call that their own role denies: %s", a.by.Name, decision.Explain(objections))
		}
	}
	var needs []string
	counted := t.Counted()
	for _, reason := range r.Reasons {
		lifts := func(earlier decision.Approval) bool {
			return slices.Contains(earlier.Shown, reason.Key()) && reason.Qualifies(t.People[earlier.By], t.run.Issuer)
		}
		if slices.ContainsFunc(counted, lifts) {
			continue
		}
		if reason.Qualifies(approver, t.run.Issuer) {
			return nil
		}
		needs = append(needs, reason.Needs(t.run.Issuer))
	}
	if needs == nil {
		return nil
	}
	return problem.Forbidden.Errorf("%s stays open: it needs %s", r.ID, strings.Join(needs, ", and "))
}

// pin adds to the written permits one for the held call.
func (a *answering) pin(t *trial) error {
	known := slices.AppendSeq(slices.Collect(maps.Keys(t.Call.Args)), maps.Keys(t.Call.Op.Input.Properties()))
	for _, name := range a.Free {
		if !slices.Contains(known, name) {
			return problem.Usage.Errorf("%s has no argument %q to free; %s", t.Call.Op.Name, name, load.Suggest(name, known))
		}
	}
	a.written = cmp.Or(a.written, &entry.Widening{})
	a.written.Permits = append(a.written.Permits, grant.Pin(t.Call.Op.Name, t.Call.Args, slices.Compact(slices.Sorted(slices.Values(a.Free)))))
	return nil
}

// renew restarts the clocks of the permits whose reasons the yes has waived, and of the others that the request showed.
func (a *answering) renew(waived []decision.Reason) {
	if !decision.Renews(waived) {
		return
	}
	for _, run := range a.run.Chain() {
		var names []string
		for _, reason := range waived {
			if reason.Renews() && reason.Link == run.ID {
				names = append(names, reason.Name)
			}
		}
		// One that has been suspended or revoked since is no longer among the lapsed.
		for _, name := range run.Link.Lapsed(a.tx.Now) {
			if slices.Contains(a.request.Renews[run.ID], name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		if names != nil {
			a.tx.Append(entry.Subject{Kind: entry.GrantRenewed, Run: run.ID, Request: a.request.ID, By: a.by.Name}, &entry.Renewed{Permits: names})
		}
	}
}

// widen adds the written permits in the approver's name. A child run has only
// what those above it have, so they are added there too.
func (a *answering) widen() (err error) {
	if a.written == nil {
		return nil
	}
	if len(a.written.Budget) > 0 && !access.May(a.by, access.AddBudget, a.run.Issuer) {
		return problem.Forbidden.Errorf("only %s or an owner may add to this run's budget", a.run.Issuer)
	}
	for _, run := range a.run.Chain() {
		err = cmp.Or(err, a.widenOne(run))
	}
	return err
}

func (a *answering) widenOne(run *tree.Run) error {
	var taken []string
	for _, p := range run.Link.Grant.Permits {
		taken = append(taken, p.Name)
	}
	if len(taken)+len(a.written.Permits) > load.MaxPermits {
		return problem.Conflict.Errorf("a grant has at most %d permits", load.MaxPermits)
	}
	added := &entry.Widening{Budget: maps.Clone(a.written.Budget), Term: run.Link.Term()}
	// Naming a meter that the grant leaves unbounded would narrow it.
	maps.DeleteFunc(added.Budget, func(meter string, _ value.Decimal) bool {
		_, named := run.Link.Grant.Budget[meter]
		return !named && (run.Grant.Inherits || slices.Contains(operation.BuiltInMeters, meter))
	})
	for _, written := range a.written.Permits {
		p := *written
		p.Name, p.AddedBy, p.Times, p.Expires = load.FreshName(p.Name, taken), a.by.Name, load.Tighter(p.Times, a.Times), load.Tighter(p.Expires, a.For)
		added.Permits, taken = append(added.Permits, &p), append(taken, p.Name)
	}
	a.tx.Append(entry.Subject{Kind: entry.GrantWidened, Run: run.ID, Request: a.request.ID, By: a.by.Name}, added)
	a.suspendAdded(run, added.Permits)
	return nil
}

// suspendAdded keeps new permits from getting around a suspension, unless one who could renew the grant was shown it.
func (a *answering) suspendAdded(run *tree.Run, added []*grant.Permit) {
	var stopped entry.Stopped
	for _, p := range added {
		halt := run.Link.SuspensionOf(a.tx.Now, p.Connectors()...)
		if halt == nil || access.May(a.by, access.LiftSuspension, run.Issuer) && a.request.Asked != nil && slices.ContainsFunc(a.request.Reasons, func(r decision.Reason) bool {
			return r.Link == run.ID && r.Version == fmt.Sprint(halt.Entry)
		}) {
			continue
		}
		if stopped.Permits = append(stopped.Permits, p.Name); !strings.Contains(stopped.Why, halt.Why) {
			stopped.Why = strings.TrimPrefix(stopped.Why+"; "+halt.Why, "; ")
		}
	}
	if stopped.Permits != nil {
		a.tx.Append(entry.Subject{Kind: entry.GrantSuspended, Run: run.ID, Request: a.request.ID}, &stopped)
	}
}
