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
		if halt := link.Usage.Of(p.Name).Suspension; link.RevokedByName(p) && (charged || p.Covers(j.Call.Op) && j.match(link, p) != constraint.Misses) {
			j.deny(*j.obstacle(link, p, &Use{}))
		} else if charged && halt != nil {
			j.deny(Reason{Code: CodeSuspended, Link: link.ID, Name: p.Name, Message: "permit " + p.Name + " is suspended: " + halt.Why})
		}
	}
	if !slices.ContainsFunc(j.Charged, func(u Use) bool { return u.Link == link.ID && u.Permit != "" }) {
		j.caution(link)
	}
}

// caution keeps an approval from getting around a suspension of the grant, or on the call's
// connector: someone who could renew the grant must have been shown it.
func (j *judge) caution(link *grant.Link) {
	connector, _ := operation.Split(j.Call.Op.Name)
	halt := link.SuspensionOf(j.Now, connector)
	if halt == nil {
		return
	}
	r := Reason{Code: CodeCaution, Link: link.ID, Version: fmt.Sprint(halt.Entry),
		Message: "the grant is suspended in whole or in part: " + halt.Why}
	if !slices.ContainsFunc(slices.Concat(j.Reasons, j.Waived), func(seen Reason) bool { return seen.Link == r.Link && seen.Version == r.Version }) {
		j.askGovernors(r)
	}
}

// cautionOfExpiry does the same for a call that no permit allows, where its grant or the permit that it would use has run out.
func (j *judge) cautionOfExpiry(link *grant.Link, p *grant.Permit) {
	renewing := func(r Reason) bool { return r.Link == link.ID && r.Renews() }
	if j.FirstRules || slices.ContainsFunc(j.Reasons, renewing) || slices.ContainsFunc(j.Waived, renewing) {
		return
	}
	r := Reason{Code: CodeCaution, Link: link.ID, Version: string(CodeExpired)}
	switch {
	case link.Expired(j.Now):
		r.Message = "the grant has expired"
	case p != nil && link.TimedOut(p, j.Call.Op.Effect != operation.Read, j.Now):
		r.Message = "permit " + p.Name + " has also expired or gone unused for too long"
	default:
		return
	}
	j.askGovernors(r)
}
