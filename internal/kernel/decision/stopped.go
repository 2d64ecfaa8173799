package decision

import (
	"fmt"
	"slices"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
)

// passAgain stops a resend whose permit a person or an event has stopped. Time alone does not.
func (j *judge) passAgain(link *grant.Link) {
	j.input = link.Grant.Input
	for _, p := range link.Grant.Permits {
		charged := slices.ContainsFunc(j.Charged, func(u Use) bool { return u.Link == link.ID && u.Permit == p.Name })
		if link.RevokedByName(p) && (charged || j.mayFit(link, p)) {
			j.deny(*j.obstacle(link, p, &Use{}))
			continue
		}
		if suspension := link.Usage.Of(p.Name).Suspension; charged && suspension != nil {
			j.deny(Reason{Code: CodeSuspended, Link: link.ID, Name: p.Name, Message: "permit " + p.Name + " is suspended: " + suspension.Why})
		}
	}
	if !slices.ContainsFunc(j.Charged, func(u Use) bool { return u.Link == link.ID && u.Permit != "" }) {
		j.caution(link)
	}
}

func (j *judge) mayFit(link *grant.Link, p *grant.Permit) bool {
	return p.Covers(j.Call.Op) && j.match(link, p) != constraint.Misses
}

// caution keeps an approval from getting around a suspension of the grant, or on the call's
// connector: someone who could renew the grant must have been shown it.
func (j *judge) caution(link *grant.Link) {
	connector, _ := operation.Split(j.Call.Op.Name)
	suspension := link.SuspensionOf(j.Now, connector)
	if suspension == nil {
		return
	}
	r := Reason{Code: CodeCaution, Link: link.ID, Version: fmt.Sprint(suspension.Entry),
		Message: "the grant is suspended in whole or in part: " + suspension.Why}
	if !j.found(func(seen Reason) bool { return seen.Link == r.Link && seen.Version == r.Version }) {
		j.askGovernors(r)
	}
}

// cautionOfExpiry does the same for a call that no permit allows, where its grant or the permit that it would use has run out.
func (j *judge) cautionOfExpiry(link *grant.Link, p *grant.Permit) {
	renewing := func(r Reason) bool { return r.Link == link.ID && r.Renews() }
	if j.FirstRules || j.found(renewing) {
		return
	}
	r := Reason{Code: CodeCaution, Link: link.ID, Version: string(CodeExpired)}
	switch {
	case link.Expired(j.Now):
		r.Message = "the grant has expired"
	case p != nil && link.TimedOut(p, j.writes(), j.Now):
		r.Message = "permit " + p.Name + " has also expired or gone unused for too long"
	default:
		return
	}
	j.askGovernors(r)
}
