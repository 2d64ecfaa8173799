package request

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"behest/internal/gate"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/load/syntax"
	"behest/internal/problem"
	"behest/internal/record/decisioninput"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// approve has a held call decided again with the approver's role in the chain. The approval waives only the reasons that were shown.
func (a *answering) approve() error {
	g := a.inbox.gate
	cause := a.cause(gate.Approved)
	cause.Approve = a.addApproval
	attempt, err := g.Redecide(a.tx, a.request.Effect, cause)
	if _, gone := errors.AsType[gate.NotOffered](err); gone {
		return problem.Unavailable.Errorf("%s stays open, since the call cannot be sent now: %v", a.request.ID, err)
	}
	if err != nil {
		return err
	}
	if a.Always {
		if err := a.pin(attempt.Case.Call); err != nil {
			return err
		}
	}
	decided := attempt.Decided
	shown := a.shown()
	unseen := slices.ContainsFunc(decided.Reasons, func(reason decision.Reason) bool { return !slices.Contains(shown, reason.Key()) })
	awaitsOthers := decided.Verdict == decision.Ask && !unseen
	state := tree.RequestApproved
	if awaitsOthers {
		state = tree.RequestOpen
	}
	a.record(state)
	if decided.Verdict != decision.Deny {
		a.renew(decided.Waived)
		g.CloseFloodRequest(a.tx)
		if err := a.widen(); err != nil {
			return err
		}
	}
	if awaitsOthers {
		return nil
	}
	if err := attempt.Enact(); err != nil {
		return err
	}
	g.RedecideHeld(a.tx)
	return nil
}

func (a *answering) addApproval(c *decisioninput.Case) error {
	if err := c.Involve(a.by.Name); err != nil {
		return err
	}
	if err := a.qualifies(c); err != nil {
		return err
	}
	c.Approvals = append(c.Approvals, decision.Approval{By: a.by.Name, Shown: a.shown()})
	return nil
}

// qualifies refuses an approval that could only waste the request.
func (a *answering) qualifies(c *decisioninput.Case) error {
	approver := c.People[a.by.Name]
	issuer := a.run.Issuer
	if approver.Role != c.Run.Role {
		if objections := decision.RoleObjections(&c.Question, approver.Link); len(objections) > 0 {
			return problem.Forbidden.Errorf("%s cannot approve a call that their own role denies: %s", a.by.Name, decision.Explain(objections))
		}
	}
	var needs []string
	counted := c.Counted()
	for _, reason := range a.request.Reasons {
		lifts := func(earlier decision.Approval) bool {
			return slices.Contains(earlier.Shown, reason.Key()) && reason.Qualifies(c.People[earlier.By], issuer)
		}
		if slices.ContainsFunc(counted, lifts) {
			continue
		}
		if reason.Qualifies(approver, issuer) {
			return nil
		}
		needs = append(needs, reason.Needs(issuer))
	}
	if needs == nil {
		return nil
	}
	return problem.Forbidden.Errorf("%s stays open: it needs %s", a.request.ID, strings.Join(needs, ", and "))
}

// pin makes the permit for the held call.
func (a *answering) pin(call decision.Call) error {
	known := slices.AppendSeq(slices.Collect(maps.Keys(call.Args)), maps.Keys(call.Op.Input.Properties()))
	for _, name := range a.Free {
		if !slices.Contains(known, name) {
			return problem.Usage.Errorf("%s has no argument %q to free; %s", call.Op.Name, name, syntax.Suggest(name, known))
		}
	}
	a.pinned = grant.Pin(call.Op.Name, call.Args, a.free())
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
			subject := entry.Subject{Kind: entry.GrantRenewed, Run: run.ID, Request: a.request.ID, By: a.by.Name}
			a.tx.Append(subject, &entry.Renewed{Permits: names})
		}
	}
}

// endFlood renews what a flood suspended, unless the grant has been suspended again for a cause that the request does not show.
func (a *answering) endFlood() error {
	usage := a.run.Link.Usage
	flooded := a.tx.Tree.Flooded
	if usage.Suspension == nil || usage.Suspension.Entry != flooded {
		return problem.Conflict.Errorf("the grant has changed since %s was opened; use `behest renew %s`", a.request.ID, a.run.ID)
	}
	renewed := &entry.Renewed{Permits: []string{}, Note: a.Note}
	var permits []*grant.Permit
	for _, p := range a.run.Link.Grant.Permits {
		if suspension := usage.Of(p.Name).Suspension; suspension != nil && suspension.Entry == flooded {
			permits = append(permits, p)
			renewed.Permits = append(renewed.Permits, p.Name)
		}
	}
	if err := Answerable(a.tx, a.run, permits...); err != nil {
		return err
	}
	a.record(tree.RequestApproved)
	a.tx.Append(entry.Subject{Kind: entry.GrantRenewed, Run: a.run.ID, Request: a.request.ID, By: a.by.Name}, renewed)
	a.inbox.gate.RedecideHeld(a.tx)
	return nil
}
