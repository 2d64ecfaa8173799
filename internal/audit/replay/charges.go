package replay

import (
	"context"
	"slices"
	"sort"
	"strings"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/record/decisioninput"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// charges holds what the replayed runs charged to roles, in order. A decision records
// only the limits that it saw, so one that a changed file brings in is counted from these.
type charges map[account][]*charge

type account struct{ role, meter string }

type charge struct {
	at     time.Time
	tree   string
	entry  int64
	amount value.Decimal
	// before is the total of the account's earlier charges.
	before value.Decimal
}

func gatherCharges(ctx context.Context, source Source, config *config.Config, trees []string) (charges, error) {
	all := charges{}
	budgeted := false
	for _, role := range config.Roles {
		budgeted = budgeted || len(role.Budget) > 0
	}
	if !budgeted {
		return all, nil
	}
	for _, id := range trees {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := all.gather(source, id); err != nil {
			return nil, err
		}
	}
	for _, list := range all {
		slices.SortStableFunc(list, func(a, b *charge) int { return a.at.Compare(b.at) })
		for i := 1; i < len(list); i++ {
			list[i].before = list[i-1].before.Add(list[i-1].amount)
		}
	}
	return all, nil
}

// gatherer reads the charges of one tree.
type gatherer struct {
	all          charges
	tree         string
	issuer, role string
	// sends holds, by effect, what each charged send with no outcome cost. Kept holds those that only an owner's word returns.
	sends, kept map[string][]send
}

type send map[account]*charge

func (s send) void() {
	for _, charged := range s {
		charged.amount = value.Decimal{}
	}
}

func (c charges) gather(source Source, id string) error {
	g := &gatherer{all: c, tree: id, sends: map[string][]send{}, kept: map[string][]send{}}
	return Each(source, id, func(r *ledger.Record) error {
		switch payload := decode(r).payload.(type) {
		case *entry.Issued:
			g.issuer = r.By
		case *entry.Asked:
			if !payload.Raises() && !payload.Kind.Outlives() {
				g.add(r, account{g.role, operation.MeterRequests}, value.Int(1))
			}
		case *entry.Decided:
			g.decided(r, payload)
		case *entry.Outcome:
			g.outcome(r, payload)
		case *entry.Refund:
			for _, s := range g.kept[r.Effect] {
				s.void()
			}
		}
		return nil
	})
}

func (g *gatherer) add(r *ledger.Record, to account, amount value.Decimal) *charge {
	added := &charge{at: r.At, tree: g.tree, entry: r.Seq, amount: amount}
	g.all[to] = append(g.all[to], added)
	return added
}

func (g *gatherer) charge(r *ledger.Record, charged entry.Charged) send {
	s := send{}
	for _, use := range charged.Uses {
		name, isRole := strings.CutPrefix(use.Link, decisioninput.RoleLink)
		if !isRole {
			continue
		}
		for _, cost := range charged.Charges {
			s[account{name, cost.Meter}] = g.add(r, account{name, cost.Meter}, cost.Amount)
		}
	}
	return s
}

func (g *gatherer) decided(r *ledger.Record, d *entry.Decided) {
	sends := g.sends[r.Effect]
	if r.Kind == entry.CallDeferred {
		if sends != nil && !d.Kept {
			sends[len(sends)-1].void()
		}
		delete(g.sends, r.Effect)
		return
	}
	g.role = d.Roles[g.issuer]
	if r.Kind == entry.CallIntent && (sends == nil || d.Afresh) {
		g.sends[r.Effect] = append(sends, g.charge(r, entry.Charged{Charges: d.Charges, Uses: d.Uses}))
	}
}

func (g *gatherer) outcome(r *ledger.Record, o *entry.Outcome) {
	if o.Recharged != nil {
		g.charge(r, *o.Recharged)
	}
	sends := g.sends[r.Effect]
	if r.Kind != entry.CallOutcome || sends == nil {
		return
	}
	delete(g.sends, r.Effect)
	latest := sends[len(sends)-1]
	switch {
	case o.RolesKeep:
		g.kept[r.Effect] = sends
	case o.Void && r.By != "":
		for _, s := range sends {
			s.void()
		}
	case o.Void:
		latest.void()
		g.kept[r.Effect] = sends
	case r.State == string(tree.EffectFailed):
		g.kept[r.Effect] = sends
	case len(sends) > 1:
		g.kept[r.Effect] = sends[:len(sends)-1]
	}
	for to, charged := range latest {
		if i := slices.IndexFunc(o.Unused, func(u operation.Charge) bool { return u.Meter == to.meter }); i >= 0 {
			charged.amount = charged.amount.Sub(o.Unused[i].Amount)
		}
	}
}

// between is what a role was charged after since, and before a tree's next entry at now.
func (c charges) between(role, meter string, since, now time.Time, t *tree.Tree) (total value.Decimal) {
	list := c[account{role, meter}]
	first := sort.Search(len(list), func(i int) bool { return list[i].at.After(since) })
	end := sort.Search(len(list), func(i int) bool { return !list[i].at.Before(now) })
	if first < end {
		total = list[end-1].before.Add(list[end-1].amount).Sub(list[first].before)
	}
	for ; end < len(list) && list[end].at.Equal(now); end++ {
		if list[end].tree == t.ID && list[end].entry <= t.Seq {
			total = total.Add(list[end].amount)
		}
	}
	return total
}
