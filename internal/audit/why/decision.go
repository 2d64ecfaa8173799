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

// decisions lists the gate's decisions on an effect, and gives the role that the issuer had at the first.
func (rd *reading) decisions(effect, issuer string) (all []Decision, role string) {
	all = []Decision{}
	approvers := []string{}
	sent := false
	used := 0 // The approvals that earlier sends had.
	for _, e := range rd.history(effect) {
		if e.Kind == entry.RequestAnswered && payload[entry.Answered](rd, e).Verdict == entry.Approve {
			approvers = append(approvers, e.By)
		}
		decided := payload[entry.Decided](rd, e)
		if e.Kind == entry.CallDeferred {
			sent = false
		}
		if decided.Verdict == "" {
			continue
		}
		if decided.Call != nil {
			for _, approval := range decided.Call.Approvals {
				approvers = append(approvers, approval.By)
			}
		}
		r := Decision{
			Entry:      e.Seq,
			On:         "call",
			Verdict:    string(decided.Verdict),
			Config:     decided.Config,
			Links:      []PermitUse{},
			Balances:   balances(decided),
			Reasons:    report.Reasons(decided.Reasons, issuer),
			Waived:     report.Reasons(decided.Waived, issuer),
			ApprovedBy: slices.Clone(approvers),
		}
		if e.Kind == entry.CallRedirected {
			r.On = "redirect"
			r.ApprovedBy = []string{}
		} else if sent && !decided.Afresh {
			r.On = "resend"
		}
		if decided.Afresh {
			r.ApprovedBy = slices.Clone(approvers[used:])
		}
		if e.Kind == entry.CallIntent {
			used = len(approvers)
			sent = true
		}
		for _, use := range decided.Uses {
			r.Links = append(r.Links, rd.permitUse(use, e))
		}
		all = append(all, r)
		role = cmp.Or(role, decided.Roles[issuer])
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

// permitUse finds where the permit that a decision used was written.
func (rd *reading) permitUse(use decision.Use, decided *entry.Entry) PermitUse {
	p := PermitUse{Link: use.Link, Level: "grant", Permit: use.Permit}
	var permits []*grant.Permit
	switch kind, name, _ := strings.Cut(use.Link, ":"); kind {
	case "role":
		p.Level = "role"
		permits = rd.role(name, payload[entry.Decided](rd, decided).Config)
	case "act":
		p.Level = "capability"
		if seq, err := strconv.ParseInt(name, 10, 64); err == nil {
			permits = permitsOf(payload[entry.Admitted](rd, rd.entry(seq)).Grant)
		}
	default:
		for _, e := range rd.about(use.Link) {
			permits = slices.Concat(permits, permitsOf(payload[entry.Issued](rd, e).Grant), payload[entry.Widening](rd, e).Permits)
		}
	}
	for _, permit := range permits {
		if permit.Name == use.Permit {
			p.Line = permit.Line
			p.Why = permit.Why
			p.AddedBy = permit.AddedBy
		}
	}
	return p
}

func permitsOf(g *grant.Grant) []*grant.Permit { return cmp.Or(g, &grant.Grant{}).Permits }
