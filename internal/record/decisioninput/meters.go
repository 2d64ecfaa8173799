package decisioninput

import (
	"slices"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

// DecideThenMeter is [Case.Decide] for a new call whose case was built as if no role had spent anything.
// To ask facts what they have spent takes a lock that trees share, so the costly part of the decision comes first.
// That part is done again only if a role's budget may change the outcome.
func (c *Case) DecideThenMeter(facts Facts) (*entry.Decided, error) {
	decided := c.Decide()
	c.env.Facts = facts
	stands := true
	for _, person := range c.People {
		link := person.Link
		for meter := range link.Shared {
			spent, err := facts.Spent(person.Role, meter, link.Grant.Budget[meter].Since(c.env.Now))
			if err != nil {
				return nil, err
			}
			link.Shared[meter] = spent // The decision has this same map.
			mayAsk := meter == operation.MeterRequests && len(decided.Reasons) > 0
			fits := rebalance(&decided.Decision, link.ID, meter, spent)
			stands = stands && fits && !mayAsk
		}
	}
	if !stands {
		return c.Decide(), nil
	}
	return decided, nil
}

// rebalance puts what a link has spent of a meter into a decision, and reports whether the call is known to fit all the same.
func rebalance(d *decision.Decision, link, meter string, spent value.Decimal) (fits bool) {
	for i := range d.Balances {
		balance := &d.Balances[i]
		if balance.Link != link || balance.Meter != meter {
			continue
		}
		balance.Spent = spent
		charged := func(charge operation.Charge) bool { return charge.Meter == meter }
		over := func(charge operation.Charge) bool {
			return charged(charge) && spent.Add(charge.Amount).Cmp(balance.Max) > 0
		}
		if !slices.ContainsFunc(d.Charges, charged) || slices.ContainsFunc(d.Charges, over) {
			return false
		}
	}
	return true
}
