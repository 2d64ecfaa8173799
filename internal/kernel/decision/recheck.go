package decision

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// Allowed is the decision that let a call through, with its circumstances.
type Allowed struct {
	Decision
	// At is when the call was sent, and After the tree's last entry before it was decided.
	At    time.Time
	After int64
	// Roles gives, for each person whose role the call had to pass, the id of that role's link.
	Roles map[string]string
	// Terms are the operator's at the time. They are nil if the operator's file has not changed since.
	Terms Terms
}

// Terms identifies the rules, and the permits of each role, in one version of the operator's file.
type Terms map[string]bool

// TermsOf takes the roles by the ids of their links.
func TermsOf(policy []*Rule, roles map[string]*grant.Grant) Terms {
	terms := Terms{}
	for _, rule := range policy {
		terms[ruleTerm(rule)] = true
	}
	for link, role := range roles {
		for _, p := range role.Permits {
			terms[permitTerm(link, p)] = true
		}
	}
	return terms
}

func ruleTerm(rule *Rule) string {
	return value.Digest(fmt.Sprint(rule.Deny, rule.When.String()))
}

// permitTerm is the same wherever in the file the permit stands.
func permitTerm(link string, p *grant.Permit) string {
	unplaced := *p
	unplaced.Line = ""
	return value.Digest(link + value.Text(&unplaced))
}

// Recheck says why the access that allowed a call has ended, and gives no reason while it lasts. Until is when
// a clock will next end it, or zero. Q has the call with the grants, the people and the operator's rules as they are now.
//
// Only what has changed since the decision counts. So neither the uses and budget that are spent, nor what the
// tree has read since, nor anything that an approver waived ends a call's access. A reason that does not
// deny means that the same call would now need an approval which it never had.
func Recheck(q *Question, was Allowed) (reasons []Reason, until time.Time) {
	alone := *q
	alone.Approvals = nil
	r := &recheck{judge: &judge{Question: &alone, budget: q.newBudget("the decision")}, was: was}
	r.Charges = was.Charges
	// A value that was fresh enough for the call does not go stale for it.
	r.env = constraint.Env{Now: was.At, History: q.History, Vars: r.variable, Budget: r.budget}
	for _, link := range q.Chain {
		if link.Level == grant.Task {
			r.checkGrant(link)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(was.Roles)) {
		r.checkRole(name)
	}
	r.checkPolicy()
	r.denyIfOverworked()
	return slices.DeleteFunc(r.Reasons, r.waived), r.until
}

// Stopped says why a grant as a whole has ended, or has been suspended since an entry. It is nil if neither holds.
func Stopped(link *grant.Link, after int64) *Reason {
	suspension := link.Usage.Suspension
	switch {
	case link.Revoked:
		return &Reason{Code: CodeEnded, Denies: true, Link: link.ID, Message: "the grant has been revoked"}
	case link.Ended:
		return &Reason{Code: CodeEnded, Denies: true, Link: link.ID, Message: "the grant has ended with its run"}
	case suspension != nil && suspension.Entry > after:
		return &Reason{Code: CodeSuspended, Denies: true, Link: link.ID, Message: "the grant is suspended: " + suspension.Why}
	}
	return nil
}

// recheck is one call of [Recheck] under way.
type recheck struct {
	*judge
	was   Allowed
	until time.Time
}

func (r *recheck) waived(reason Reason) bool {
	return !reason.Denies && slices.ContainsFunc(r.was.Waived, func(w Reason) bool { return w.Key() == reason.Key() })
}

// charged names the permit of a link that the call was charged to, if any was.
func (r *recheck) charged(link string) string {
	for _, use := range r.was.Uses {
		if use.Link == link {
			return use.Permit
		}
	}
	return ""
}

func (r *recheck) checkGrant(link *grant.Link) {
	if stopped := Stopped(link, r.was.After); stopped != nil {
		r.deny(*stopped)
		return
	}
	r.input = link.Grant.Input
	charged := link.Grant.Find(r.charged(link.ID))
	for _, p := range link.Grant.Permits {
		if link.RevokedByName(p) && (p == charged || r.forbids(link, p)) {
			r.endedBy(link, p, CodeRevoked, "has been revoked")
			return
		}
	}
	if charged == nil {
		r.checkApproved(link)
	} else {
		r.checkPermit(link, charged)
	}
}

// forbids reports whether a revoked permit denies the call, which was charged to another.
func (r *recheck) forbids(link *grant.Link, p *grant.Permit) bool {
	if !p.Covers(r.Call.Op) || link.Usage.Revoked[p.Name].Before(r.was.At) {
		return false
	}
	result := r.match(link, p)
	return result == constraint.Fits || (p.Ask && result == constraint.Unclear)
}

func (r *recheck) checkPermit(link *grant.Link, p *grant.Permit) {
	use := link.Usage.Of(p.Name)
	switch {
	case link.Over(p):
		r.endedBy(link, p, CodeEnded, "ended with "+p.EndsOn)
	case use.Suspension != nil && use.Suspension.Entry > r.was.After:
		r.endedBy(link, p, CodeSuspended, "is suspended: "+use.Suspension.Why)
	case use.Renewed.After(r.was.At) && r.match(link, p) != constraint.Fits:
		r.endedBy(link, p, CodeOutsideGrant, "was renewed in a form that does not allow this call")
	default:
		r.checkClocks(link, p)
	}
}

// checkApproved is for a call that fitted no permit, so that only an approval let it through.
// It lasts as a permit with no clocks of its own would, which every renewal renews.
func (r *recheck) checkApproved(link *grant.Link) {
	connector, _ := operation.Split(r.Call.Op.Name)
	if suspension := link.SuspensionOf(r.Now, connector); suspension != nil && suspension.Entry > r.was.After {
		r.deny(Reason{Code: CodeSuspended, Link: link.ID, Message: "the grant is suspended for " + connector + ": " + suspension.Why})
		return
	}
	use := &grant.Use{Renewed: link.Term()}
	whole := *link
	whole.Usage = &grant.Usage{Calls: link.Usage.Calls, Writes: link.Usage.Writes, Permits: map[string]*grant.Use{"": use}}
	r.checkClocks(&whole, &grant.Permit{})
}

func (r *recheck) checkClocks(link *grant.Link, p *grant.Permit) {
	if r.runOut(link.Expiry(p)) {
		r.endedBy(link, p, CodeExpired, "has expired")
		return
	}
	if r.runOut(link.IdleAt(p, r.writes())) {
		r.endedBy(link, p, CodeSuspended, "is suspended after going unused")
	}
}

// lateConnection is how long a tunnel or a stream lasts that a person approved after its permit had run out.
const lateConnection = 10 * time.Minute

// runOut reports whether a clock has ended the call's access. If it had run out before the call was sent, a person
// then approved the call: its result can be read, but that yes renews nothing, so a connection has only [lateConnection].
func (r *recheck) runOut(end time.Time) bool {
	if end.IsZero() {
		return false
	}
	if !end.After(r.was.At) {
		if !r.Call.Op.NeedsClient(r.Call.Args) {
			return false
		}
		end = r.was.At.Add(lateConnection)
	}
	if r.Now.Before(end) {
		r.until = grant.Earliest(r.until, end)
		return false
	}
	return true
}

func (r *recheck) endedBy(link *grant.Link, p *grant.Permit, code Code, what string) {
	subject := "permit " + p.Name
	if p.Name == "" {
		subject = "the grant"
	}
	r.deny(Reason{Code: code, Link: link.ID, Name: p.Name, Line: p.Line, Message: subject + " " + what})
}

func (r *recheck) checkRole(name string) {
	person := r.People[name]
	if person.Role == "" {
		r.deny(Reason{Code: CodeOutsideRole, Message: name + ", who allowed it, is disabled"})
		return
	}
	link := person.Link
	sameRole := link.ID == r.was.Roles[name]
	if sameRole && r.was.Terms == nil {
		return
	}
	r.input = link.Grant.Input
	allows := false
	for _, p := range link.Grant.Permits {
		if !p.Covers(r.Call.Op) {
			continue
		}
		unchanged := sameRole && r.was.Terms[permitTerm(link.ID, p)]
		if unchanged && p.Name == r.charged(link.ID) {
			allows = true
			continue
		}
		result := r.match(link, p)
		allows = allows || result == constraint.Fits
		if p.Ask && !unchanged && result != constraint.Misses {
			r.ask(Reason{Code: CodeAskPermit, Link: link.ID, Name: p.Name, Line: p.Line,
				Message: fmt.Sprintf("the role %s now needs a person's approval for it", person.Role)})
		}
	}
	if !allows {
		r.deny(Reason{Code: CodeOutsideRole, Link: link.ID, Message: fmt.Sprintf("%s's role, %s, no longer allows it", name, person.Role)})
	}
}

func (r *recheck) checkPolicy() {
	if r.was.Terms == nil {
		return
	}
	r.Policy = slices.DeleteFunc(slices.Clone(r.Policy), func(rule *Rule) bool { return r.was.Terms[ruleTerm(rule)] })
	r.passPolicy(r.Policy)
}
