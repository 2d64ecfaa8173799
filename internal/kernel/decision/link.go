package decision

import (
	"fmt"
	"slices"
	"strings"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

func (j *judge) passLink(link *grant.Link) {
	switch {
	case link.Ended:
		j.deny(Reason{Code: CodeEnded, Link: link.ID, Message: describe(link) + " has ended"})
	case j.Resend && link.Level != grant.Role:
		j.passAgain(link)
	default:
		j.input = link.Grant.Input
		j.passPermits(link)
		if !j.Resend && !j.Redirect {
			j.passBudget(link)
		}
	}
}

// outside adds a reason that a person may waive only where a task lets them.
func (j *judge) outside(link *grant.Link, r Reason) {
	if r.Link = link.ID; link.Level == grant.Task && !link.Grant.Strict {
		j.ask(r)
	} else {
		j.deny(r)
	}
}

func (j *judge) passPermits(link *grant.Link) {
	var charged, asked *grant.Permit
	use := Use{Link: link.ID}
	var obstacles []Reason
	for _, p := range link.Grant.Permits {
		if charged != nil && !p.Ask && !link.RevokedByName(p) || !p.Covers(j.Call.Op) {
			continue
		}
		switch result := j.match(link, p); {
		case result == constraint.Misses:
		case link.RevokedByName(p) && (result == constraint.Fits || p.Ask):
			j.deny(*j.obstacle(link, p, &use))
			return
		case p.Ask:
			// A value that confuses an ask permit still asks; it just gains nothing from it.
			j.ask(Reason{Code: CodeAskPermit, Link: link.ID, Name: p.Name, Line: p.Line, AnswerWithin: p.AnswerWithin,
				Message: fmt.Sprintf("permit %s needs a person's approval for each call", p.Name)})
			if result == constraint.Fits && link.State(p, j.Now) == grant.Completed {
				obstacles = append(obstacles, *j.obstacle(link, p, &Use{}))
			} else if result == constraint.Fits && (asked == nil || j.stopped(link, asked) && !j.stopped(link, p)) {
				asked = p
			}
		case result == constraint.Fits && j.withinAdder(p):
			if r := j.obstacle(link, p, &use); r != nil {
				obstacles = append(obstacles, *r)
			} else {
				charged = p
			}
		}
	}
	switch {
	case charged != nil:
		if use.Permit = charged.Name; charged.AddedBy != "" {
			j.include(charged.AddedBy)
		}
	case asked != nil && j.stopped(link, asked):
		j.blocked(link, []Reason{*j.obstacle(link, asked, &Use{})}, &use)
	case asked != nil:
		j.count(link, asked, &use)
	case obstacles != nil:
		j.blocked(link, obstacles, &use)
	default:
		j.unmatched(link)
	}
	j.Uses = append(j.Uses, use)
	if charged == nil && link.Level == grant.Task {
		j.caution(link)
		j.cautionOfExpiry(link, link.Grant.Find(use.Permit))
	}
}

// stopped reports whether an `ask` permit has more against it than that it asks: its `times` and its clocks bind as any permit's do.
func (j *judge) stopped(link *grant.Link, p *grant.Permit) bool {
	return !j.FirstRules && !j.Resend && link.StateFor(p, j.Call.Op.Effect != operation.Read, j.Now) != grant.Active && !j.Redirect
}

// blocked deals with a call that fits only permits which cannot be used now.
func (j *judge) blocked(link *grant.Link, obstacles []Reason, use *Use) {
	i := slices.IndexFunc(obstacles, Reason.Renews)
	if i >= 0 && link.Level == grant.Task {
		j.askGovernors(obstacles[i])
	} else if i = slices.IndexFunc(obstacles, func(r Reason) bool { return r.Code != CodeEnded }); i < 0 {
		j.deny(obstacles[0])
		return
	} else if obstacles[i].Code != CodeOverBudget { // count gives that reason
		j.outside(link, obstacles[i])
	}
	j.count(link, link.Grant.Find(obstacles[i].Name), use)
}

// count holds a call that needs approval to p's sum, and charges it to p.
func (j *judge) count(link *grant.Link, p *grant.Permit, use *Use) {
	if use.Permit = p.Name; p.Sum != nil && !j.Resend && j.match(link, p) == constraint.Fits {
		if r := j.passSum(link, p, use); r != nil {
			j.outside(link, *r)
		}
	}
}

func (j *judge) match(link *grant.Link, p *grant.Permit) constraint.Result {
	if p.Via != nil && !slices.Contains(p.Via, j.Call.Act) {
		if j.env.Explain {
			j.env.Notes = append(j.env.Notes, "it is only for the Acts "+strings.Join(p.Via, ", "))
		}
		return constraint.Misses
	}
	// A call that fits an ended permit is denied, and a worse origin must not turn that into a request.
	j.env.Rows, j.env.Err, j.env.AnyOrigin = nil, nil, p.EndsOn != "" && link.Over(p) || link.RevokedByName(p)
	result := p.Args.Check(j.Call.Args, j.Call.Origins, &j.env)
	err := j.env.Err
	if err == nil && result == constraint.Fits && p.When != nil {
		var holds bool
		if holds, err = p.When.Holds(j.env.Vars); !holds {
			if result = constraint.Misses; j.env.Explain {
				j.env.Notes = append(j.env.Notes, "it holds only when "+p.When.String())
			}
		}
	}
	if err != nil && !j.env.Explain {
		j.deny(Reason{Code: CodeError, Link: link.ID, Name: p.Name, Line: p.Line, Message: fmt.Sprintf("permit %s cannot be evaluated: %v", p.Name, err)})
		return constraint.Misses
	}
	return result
}

// withinAdder reports whether the call is inside the role of whoever added p.
func (j *judge) withinAdder(p *grant.Permit) bool {
	if p.AddedBy == "" {
		return true
	}
	adder, known := j.People[p.AddedBy]
	return known && roleAllows(j.Question, adder.Link)
}

// roleAllows reports whether a role, taken alone, would not deny the call.
func roleAllows(q *Question, role *grant.Link) bool { return len(RoleObjections(q, role)) == 0 }

// RoleObjections gives the reasons for which a role, taken alone, denies the call.
func RoleObjections(q *Question, role *grant.Link) []Reason {
	alone := &Question{Call: q.Call, Run: q.Run, Chain: []*grant.Link{role}, History: q.History, Now: q.Now}
	return slices.DeleteFunc(Decide(alone).Reasons, func(r Reason) bool {
		return !r.Denies || r.Link != role.ID || r.Code == CodeAttention
	})
}

// obstacle says why a permit that fits cannot be used now, or fills in its use.
func (j *judge) obstacle(link *grant.Link, p *grant.Permit, use *Use) *Reason {
	state := link.StateFor(p, j.Call.Op.Effect != operation.Read, j.Now)
	if state == grant.Active || j.Resend && link.Level == grant.Role || j.Redirect && state == grant.Spent {
		if p.Sum == nil || j.Resend || j.Redirect {
			return nil
		}
		trial := *use
		r := j.passSum(link, p, &trial)
		if r == nil {
			*use = trial
		}
		return r
	}
	r := &Reason{Link: link.ID, Name: p.Name, Line: p.Line, AnswerWithin: p.AnswerWithin}
	switch state {
	case grant.Pending:
		r.Code, r.Message = CodeOutsideGrant, "starts only after "+p.StartsOn
	case grant.Spent:
		r.Code, r.Message = CodeSpent, fmt.Sprintf("has been used all %d times", p.Times)
	case grant.Expired:
		r.Code, r.Message = CodeExpired, "has expired"
	case grant.Suspended:
		r.Code, r.Message = CodeSuspended, "is suspended after going unused"
		if halt := link.Usage.Of(p.Name).Suspension; halt != nil {
			r.Message, r.Version = "is suspended: "+halt.Why, fmt.Sprint(halt.Entry)
		}
	case grant.Revoked:
		r.Code, r.Message = CodeRevoked, "has been revoked"
	default:
		r.Code, r.Message = CodeEnded, "ended with "+p.EndsOn
	}
	r.Message = "permit " + p.Name + " " + r.Message
	return r
}

func (j *judge) passSum(link *grant.Link, p *grant.Permit, use *Use) *Reason {
	r := &Reason{Code: CodeOverBudget, Link: link.ID, Name: p.Name, Line: p.Line, AnswerWithin: p.AnswerWithin}
	amount, most, by, err := j.evalSum(p.Sum)
	if err != nil {
		r.Code, r.Message = CodeBadAmount, fmt.Sprintf("the sum of permit %s cannot be charged: %v", p.Name, err)
		if !slices.ContainsFunc(j.Reasons, func(seen Reason) bool { return seen.Key() == r.Key() }) {
			j.deny(*r)
		}
		return nil
	}
	use.SumKey, use.Sum = value.Key(by), &amount
	if before := link.Usage.Of(p.Name).Sums[use.SumKey]; before.Add(amount).Cmp(most) > 0 {
		// The version keeps an approval of this sum from waiving a meter of the same name.
		r.Version = OfSum
		r.Message = fmt.Sprintf("permit %s allows a sum of %s, of which %s is used; this call adds %s", p.Name, most, before, amount)
		if p.Sum.By != nil {
			r.Message += " for " + value.Brief(by)
		}
		return r
	}
	return nil
}

func (j *judge) evalSum(sum *grant.Sum) (amount, most value.Decimal, by any, err error) {
	of, err := sum.Of.Eval(j.env.Vars)
	if err == nil {
		amount, err = operation.Amount(of)
	}
	if err == nil {
		of, err = sum.Max.Eval(j.env.Vars)
	}
	if err == nil {
		most, err = operation.Amount(of)
	}
	if err == nil && sum.By != nil {
		by, err = sum.By.Eval(j.env.Vars)
	}
	// 7 and "7" are one order to most systems, so they share a total.
	if d, ok := value.AsDecimal(by); ok {
		by = d.Number()
	}
	return amount, most, by, err
}

// unmatched says how the call misses each permit for its operation.
func (j *judge) unmatched(link *grant.Link) {
	r := Reason{Code: [...]Code{CodeOutsideRole, CodeOutsideGrant, CodeOutsideCapability}[link.Level]}
	var misses []string
	j.env.Explain = true
	for _, p := range link.Grant.Permits {
		if !p.Covers(j.Call.Op) || len(misses) == 5 {
			continue
		}
		if j.env.Notes = nil; j.match(link, p) == constraint.Fits {
			j.env.Notes = []string{"the role of " + p.AddedBy + ", who added it, does not allow this call"}
		}
		if misses = append(misses, fmt.Sprintf("permit %s: %s", p.Name, strings.Join(j.env.Notes, "; "))); r.Line == "" {
			r.Line, r.AnswerWithin = p.Line, p.AnswerWithin
		}
	}
	j.env.Explain = false
	if r.Message = fmt.Sprintf("%s has no permit for %s", describe(link), j.Call.Op.Name); misses != nil {
		r.Message = fmt.Sprintf("outside %s: %s", describe(link), strings.Join(misses, "; "))
	}
	j.outside(link, r)
}

func (j *judge) passBudget(link *grant.Link) {
	for _, charge := range j.Charges {
		limit, named := link.Grant.Budget[charge.Meter]
		if !named && link.Level == grant.Task && !link.Grant.Inherits && !slices.Contains(operation.BuiltInMeters, charge.Meter) {
			j.outside(link, Reason{Code: CodeOverBudget, Name: charge.Meter,
				Message: fmt.Sprintf("the call costs %s %s, and the task has no budget in %[2]s", charge.Amount, charge.Meter)})
		}
		if !named || limit.Unlimited {
			continue
		}
		spent := link.Spent(charge.Meter, limit, j.Now)
		if j.Balances == nil {
			j.Balances = make([]Balance, 0, len(j.links))
		}
		j.Balances = append(j.Balances, Balance{link.ID, charge.Meter, spent, limit.Max})
		if spent.Add(charge.Amount).Cmp(limit.Max) > 0 {
			message := fmt.Sprintf("the call costs %s %s, and %s has used %s of %s", charge.Amount, charge.Meter, describe(link), spent, limit.Max)
			if limit.Per > 0 {
				message += " in the last " + value.FormatDuration(limit.Per)
			}
			j.outside(link, Reason{Code: CodeOverBudget, Name: charge.Meter, Message: message})
		}
	}
}

func describe(link *grant.Link) string {
	_, name, _ := strings.Cut(link.ID, ":")
	return [...]string{"the role " + name, "the grant", "the Act's capability"}[link.Level]
}
