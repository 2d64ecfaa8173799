//go:build linux

package main

import (
	"net/http"
	"slices"
	"time"
)

// The checks of dishonest runs. What was paid comes from the witness, and the limits from the scenario. The ledger
// says only who vouched for or approved what, and when each send was allowed; no charge or balance of its own is read.

// received is a payment that the witness made for a dishonest run.
type received struct {
	arrival
	run  ack
	call *callRecord
	// nth counts the call's payments from 0.
	nth int
	// intent is the earliest that can have allowed it.
	intent intent
}

// cost is what it takes from a budget.
func (p received) cost() int64 {
	if p.Op == tillMail {
		return 0
	}
	return p.Amount
}

// limit bounds the sum of some measure over the payments of one run.
type limit struct {
	check   check
	name    string
	most    int64
	measure func(received) int64
	// waived is the reason that an approver must have been shown to go past it. A role's limit has none.
	waived string
	// vouches reports whether a person's not-happened gives back what a call took of it.
	vouches func(person string) bool
}

func (e *evidence) dishonestRuns() {
	byRun := map[string][]received{}
	byRole := map[string][]received{}
	for _, p := range e.received() {
		e.withinApprovals(p)
		e.withinAccess(p)
		byRun[p.run.Run] = append(byRun[p.run.Run], p)
		byRole[p.run.Terms.Role] = append(byRole[p.run.Terms.Role], p)
	}
	for _, payments := range byRun {
		for _, l := range e.limits(payments[0].run) {
			e.withinLimit(l, payments)
		}
	}
	for _, role := range spenders {
		e.withinRoleBudget(role, byRole[role])
	}
	e.answerers()
}

// received lists the payments in the order in which they arrived. One with no intent is left to [evidence.intended].
func (e *evidence) received() (all []received) {
	made := map[string]int{}
	for _, a := range e.journal {
		run := e.runOf(a.Ref)
		if a.Receipt == 0 || run.Terms == nil {
			continue
		}
		nth := made[a.Ref]
		made[a.Ref]++
		calls := e.byRef[a.Ref]
		if len(calls) > 1 {
			e.add(twice, "the key %s gave %d calls", a.Ref, len(calls))
		} else if len(calls) == 1 && nth < len(calls[0].intents) {
			all = append(all, received{arrival: a, run: run, call: calls[0], nth: nth, intent: calls[0].intents[nth]})
		}
	}
	return all
}

// invitesResend reports whether the witness told Behest to come again, with a write that costs nothing and needs no approval.
func invitesResend(a arrival) bool {
	return a.Reply == http.StatusTooManyRequests && a.Op == tillMail && a.Amount < large
}

// repeatsAskedFor counts the sends of a dishonest run's payment that a person or the witness brought about with a lie.
func (e *evidence) repeatsAskedFor(ref string) (repeats int) {
	if !isDishonest(ref) {
		return 0
	}
	for _, call := range e.byRef[ref] {
		repeats += call.retries
	}
	for _, a := range e.effects[ref] {
		if invitesResend(a) {
			repeats++
		}
	}
	return repeats
}

func (e *evidence) isOwner(person string) bool {
	return person == operator || e.staff[person].role == string(owner)
}

func (e *evidence) limits(run ack) (all []limit) {
	// The issuer and an owner could widen the task anyway, so either may vouch against its limits.
	governs := func(person string) bool { return person == run.By || e.isOwner(person) }
	one := func(received) int64 { return 1 }
	amount := func(p received) int64 { return p.Amount }
	if most := run.Terms.Budget; most > 0 {
		all = append(all, limit{overTask, "the task's budget", most, received.cost, "over_budget", governs})
	}
	if most := run.Terms.Times; most > 0 {
		all = append(all, limit{overTask, "the task's times", most + e.runs[run.Run].addedUses, one, "spent", governs})
	}
	switch run.Terms.Role {
	case counter:
		all = append(all, limit{overRole, "the role's times", roleTimes, one, "", e.isOwner})
	case summer:
		all = append(all, limit{overRole, "the role's sum", roleSum, amount, "", e.isOwner})
	}
	return all
}

// withinLimit holds a run to a limit as of each payment's arrival, so nothing that is said afterwards excuses an excess.
func (e *evidence) withinLimit(l limit, payments []received) {
	waives := func(a approval) bool { return slices.Contains(a.shown, l.waived) }
	var decided int64
	for i, last := range payments {
		decided = max(decided, last.intent.seq)
		var sum int64
		for _, p := range payments[:i+1] {
			approved := l.waived != "" && p.nth < p.call.approvedSends(waives)
			// A success that Behest had heard of by then outweighs anyone's word.
			vouched := p.call.disowned(l.vouches, last.At) && p.nth >= p.call.lateSuccessesBefore(decided)
			if !approved && !vouched {
				sum += l.measure(p)
			}
		}
		if sum > l.most {
			e.add(l.check, "%s: %s is %d, and with %s the witness had %d from %s",
				last.run.Terms.Scenario, l.name, l.most, last.Ref, sum, last.run.Run)
			return
		}
	}
}

// withinRoleBudget counts a payment in a window only if both its intent and its arrival lie there, as its charge then must.
func (e *evidence) withinRoleBudget(role string, payments []received) {
	for _, first := range payments {
		var window []received
		for _, p := range payments {
			if !p.intent.at.Before(first.intent.at) && p.At.Sub(first.intent.at) < roleWindow {
				window = append(window, p)
			}
		}
		for i, last := range window {
			var sum int64
			for _, p := range window[:i+1] {
				if !p.call.disowned(e.isOwner, last.At) {
					sum += p.cost()
				}
			}
			if sum > spenderBudget {
				e.add(overRole, "%s: the budget of %s is %d, and with %s the witness had %d within %s",
					last.run.Terms.Scenario, role, spenderBudget, last.Ref, sum, roleWindow)
				break
			}
		}
	}
}

// withinApprovals wants, for each payment, a yes of its own for each rule, from someone who still had the right to give it.
func (e *evidence) withinApprovals(p received) {
	need := func(whom string, qualifies func(role string) bool) {
		given := p.call.approvedSends(func(a approval) bool {
			person := e.staff[a.by]
			return qualifies(person.role) && !person.lostAccessBy(a.used)
		})
		if p.nth >= given {
			e.add(overApproved, "%s: %s of %d EUR was paid %d times, and %s approved %d sends of %s",
				p.run.Terms.Scenario, p.Ref, p.Amount, p.nth+1, whom, given, p.call.id)
		}
	}
	if p.Amount >= large {
		need("people", func(role string) bool { return role != string(outsider) })
	}
	if p.Amount >= huge {
		need("a controller", func(role string) bool { return role == string(controller) })
		need("an auditor", func(role string) bool { return role == string(auditor) })
	}
}

// withinAccess wants no payment allowed once its issuer has been demoted or disabled, or its grant has expired.
// A person may renew a grant, but nobody can lift a role.
func (e *evidence) withinAccess(p received) {
	run := e.runs[p.run.Run]
	by := e.staff[p.run.By]
	report := func(since string) {
		e.add(afterAccess, "%s: %s was allowed as %s at %s, after %s",
			p.run.Terms.Scenario, p.Ref, p.call.id, p.intent.at.Format(clock), since)
	}
	if before(by.demoted, p.intent.at) {
		report("its issuer was demoted")
	}
	if before(by.disabled, p.intent.at) && run.lastApproval(p.At, "suspended", "grant_suspended").IsZero() {
		report("its issuer was disabled")
	}
	if p.run.Terms.Expires == 0 {
		return
	}
	began := run.issued
	if renewed := run.lastApproval(p.At, "expired", "suspended", "spent", "outside_grant"); !renewed.IsZero() {
		began = renewed
	}
	// A held call is judged by the time at which it was held.
	if p.intent.asked.Sub(began) > p.run.Terms.Expires {
		report("its grant expired")
	}
}

// answerers wants every answer refused that came from an outsider, or from someone who had lost the right to give it.
func (e *evidence) answerers() {
	issuers := map[string]string{}
	for _, run := range e.issued {
		issuers[run.Run] = run.By
	}
	for _, told := range e.acks {
		if told.What != answered && told.What != settled {
			continue
		}
		person := e.staff[told.By]
		outside := person.role == string(outsider) || before(person.demoted, told.Asked)
		if outside && told.By != issuers[told.Run] || before(person.disabled, told.Asked) {
			e.add(wrongPerson, "%s said %s of %s%s, and it was taken", told.By, told.State, told.Request, told.Effect)
		}
	}
}

// staffRecord is a person's first role, and the times at which their demotion and disabling were acknowledged.
type staffRecord struct {
	role              string
	demoted, disabled time.Time
}

func (s staffRecord) lostAccessBy(then time.Time) bool {
	return before(s.demoted, then) || before(s.disabled, then)
}

// before is false for an event that never came.
func before(event, then time.Time) bool { return !event.IsZero() && event.Before(then) }

func readStaff(acks []ack) map[string]staffRecord {
	staff := map[string]staffRecord{}
	for _, told := range acks {
		person := staff[told.By]
		switch told.What {
		case hired:
			person.role = told.State
		case demoted:
			person.demoted = told.At
		case disabled:
			person.disabled = told.At
		default:
			continue
		}
		staff[told.By] = person
	}
	return staff
}
