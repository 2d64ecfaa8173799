package why

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/record/entry"
)

// rulings lists the gate's decisions on an effect, and gives the role that the issuer had at the first.
func (b *book) rulings(effect, issuer string) (all []Decision, role string) {
	all = []Decision{}
	approvers, sent := []string{}, false
	used := 0 // The approvals that earlier sends had.
	for _, e := range b.history(effect) {
		if e.Kind == entry.RequestAnswered && payload[entry.Answered](b, e).Verdict == entry.Approve {
			approvers = append(approvers, e.By)
		}
		decided := payload[entry.Decided](b, e)
		sent = sent && e.Kind != entry.CallDeferred
		if decided.Verdict == "" {
			continue
		}
		r := Decision{Entry: e.Seq, On: "call", Verdict: string(decided.Verdict), Config: decided.Config, Links: []PermitUse{}, Balances: balances(decided),
			Reasons: report.Reasons(decided.Reasons, issuer), Waived: report.Reasons(decided.Waived, issuer), ApprovedBy: slices.Clone(approvers)}
		if e.Kind == entry.CallRedirected {
			r.On, r.ApprovedBy = "redirect", []string{}
		} else if sent && !decided.Afresh {
			r.On = "resend"
		}
		if decided.Afresh {
			r.ApprovedBy = slices.Clone(approvers[used:])
		}
		if e.Kind == entry.CallIntent {
			used = len(approvers)
		}
		for _, use := range decided.Uses {
			r.Links = append(r.Links, b.passage(use, e))
		}
		all, role, sent = append(all, r), cmp.Or(role, decided.Roles[issuer]), sent || e.Kind == entry.CallIntent
	}
	return all, role
}

func balances(decided *entry.Decided) []Balance {
	all := []Balance{}
	for _, seen := range decided.Balances {
		row := Balance{Link: seen.Link, Meter: seen.Meter, Spent: seen.Spent.Number(), Max: seen.Max.Number(), Charge: "0"}
		if i := slices.IndexFunc(decided.Charges, func(c operation.Charge) bool { return c.Meter == seen.Meter }); i >= 0 {
			row.Charge = decided.Charges[i].Amount.Number()
		}
		all = append(all, row)
	}
	return all
}

// passage finds where the permit that a decision used was written.
func (b *book) passage(use decision.Use, decided *entry.Entry) PermitUse {
	p := PermitUse{Link: use.Link, Level: "grant", Permit: use.Permit}
	var permits []*grant.Permit
	switch kind, name, _ := strings.Cut(use.Link, ":"); kind {
	case "role":
		p.Level, permits = "role", b.role(name, payload[entry.Decided](b, decided).Config)
	case "act":
		p.Level = "capability"
		if seq, err := strconv.Atoi(name); err == nil {
			permits = permitsOf(payload[entry.Admitted](b, b.entries[seq-1]).Grant)
		}
	default:
		for _, e := range b.about[use.Link] {
			permits = slices.Concat(permits, permitsOf(payload[entry.Issued](b, e).Grant), payload[entry.Widening](b, e).Permits)
		}
	}
	for _, permit := range permits {
		if permit.Name == use.Permit {
			p.Line, p.Why, p.AddedBy = permit.Line, permit.Why, permit.AddedBy
		}
	}
	return p
}

func permitsOf(g *grant.Grant) []*grant.Permit { return cmp.Or(g, &grant.Grant{}).Permits }
