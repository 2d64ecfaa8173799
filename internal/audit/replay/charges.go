package replay

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"strings"
	"time"

	"behest/internal/hearing"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/tree"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load"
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

func gatherCharges(ctx context.Context, source Source, config *load.Operator, trees []string) (charges, error) {
	all := charges{}
	for _, role := range config.Roles {
		if len(role.Budget) == 0 {
			continue
		}
		for _, id := range trees {
			if err := cmp.Or(ctx.Err(), all.gather(source, id)); err != nil {
				return nil, err
			}
		}
		break
	}
	for _, list := range all {
		slices.SortStableFunc(list, func(a, b *charge) int { return a.at.Compare(b.at) })
		for i := 1; i < len(list); i++ {
			list[i].before = list[i-1].before.Add(list[i-1].amount)
		}
	}
	return all, nil
}

func (c charges) gather(source Source, id string) error {
	made, issuer, role := map[string]map[account]*charge{}, "", ""
	add := func(r *ledger.Record, to account, amount value.Decimal) *charge {
		c[to] = append(c[to], &charge{at: r.At, tree: id, entry: r.Seq, amount: amount})
		return c[to][len(c[to])-1]
	}
	return Each(source, id, func(r *ledger.Record) error {
		switch payload := decode(r).payload.(type) {
		case *entry.Issued:
			issuer = r.By
		case *entry.Asked:
			add(r, account{role, operation.MeterRequests}, value.Int(1))
		case *entry.Decided:
			if r.Kind == entry.CallDeferred {
				for _, charged := range made[r.Effect] {
					charged.amount = value.Decimal{}
				}
				delete(made, r.Effect)
				break
			}
			if role = payload.Roles[issuer]; r.Kind != entry.CallIntent || made[r.Effect] != nil {
				break
			}
			made[r.Effect] = map[account]*charge{}
			for _, use := range payload.Uses {
				for _, cost := range payload.Charges {
					if name, isRole := strings.CutPrefix(use.Link, hearing.RoleLink); isRole {
						made[r.Effect][account{name, cost.Meter}] = add(r, account{name, cost.Meter}, cost.Amount)
					}
				}
			}
		case *entry.Outcome:
			for to, charged := range made[r.Effect] {
				if i := slices.IndexFunc(payload.Unused, func(u operation.Charge) bool { return u.Meter == to.meter }); payload.Void {
					charged.amount = value.Decimal{}
				} else if i >= 0 {
					charged.amount = charged.amount.Sub(payload.Unused[i].Amount)
				}
			}
			made[r.Effect] = map[account]*charge{}
		}
		return nil
	})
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
