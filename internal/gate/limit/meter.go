package limit

import (
	"strconv"
	"strings"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/decisioninput"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// A role's budget spans trees, so its meters are rows, not part of any tree's fold.
// Each row holds a running total, which makes any window two look-ups.

// totalAt gives the time of the last charge made no later than latest, and the total with it.
func totalAt(q store.Querier, role, meter string, latest int64) (int64, value.Decimal, error) {
	const query = `SELECT at, total FROM charges WHERE role = $1 AND meter = $2 AND at <= $3 ORDER BY at DESC LIMIT 1`
	var at int64
	var total value.Decimal
	text := []byte("0")
	if _, err := store.One(q, query, []any{role, meter, latest}, &at, &text); err != nil {
		return 0, total, err
	}
	err := total.UnmarshalJSON(text)
	return at, total, err
}

// Spent is what all trees have charged to a role's meter after a time or, given the zero time, ever.
func Spent(q store.Querier, role, meter string, since time.Time) (value.Decimal, error) {
	_, all, err := totalAt(q, role, meter, endOfTime)
	if err != nil || since.IsZero() {
		return all, err
	}
	_, before, err := totalAt(q, role, meter, since.UnixMicro())
	return all.Sub(before), err
}

// AddToRoleMeters charges the meters that a role's budget limits, in the name of an effect or a request.
func AddToRoleMeters(tx *ledger.Tx, roles map[string]*grant.Grant, role, name string, charges []operation.Charge) error {
	if roles[role] == nil {
		return nil
	}
	for _, charge := range charges {
		if limit, named := roles[role].Budget[charge.Meter]; !named || limit.Unlimited {
			continue
		}
		last, total, err := totalAt(tx, role, charge.Meter, endOfTime)
		if err != nil {
			return err
		}
		at := max(tx.Now.UnixMicro(), last+1)
		tx.Exec(`INSERT INTO charges VALUES ($1, $2, $3, $4, $5)`, role, charge.Meter, at, name, total.Add(charge.Amount).String())
	}
	return nil
}

// chargeName tells the rows of one of an effect's charges from those of its others.
func chargeName(effect string, send tree.Charge) string {
	if send.Afresh {
		return effect + "#" + strconv.FormatInt(send.Entry, 10)
	}
	return effect
}

// ChargeSend charges each role that has a share in one send of an effect.
func ChargeSend(tx *ledger.Tx, roles map[string]*grant.Grant, effect string, send tree.Charge) error {
	for _, use := range send.Uses {
		role, isRole := strings.CutPrefix(use.Link, decisioninput.RoleLink)
		if !isRole {
			continue
		}
		if err := AddToRoleMeters(tx, roles, role, chargeName(effect, send), send.Charges); err != nil {
			return err
		}
	}
	return nil
}

// RefundSends gives roles back all that some of an effect's sends cost them.
func RefundSends(tx *ledger.Tx, effect string, sends ...tree.Charge) error {
	for _, send := range sends {
		if err := RefundPartOfSend(tx, effect, send, send.Charges); err != nil {
			return err
		}
	}
	return nil
}

// RefundPartOfSend gives roles back some amounts of one send. It takes them out of the moment at which they were charged.
func RefundPartOfSend(tx *ledger.Tx, effect string, send tree.Charge, amounts []operation.Charge) error {
	for _, amount := range amounts {
		if err := refund(tx, chargeName(effect, send), amount); err != nil {
			return err
		}
	}
	return nil
}

// refund lowers the running totals from a named charge on.
func refund(tx *ledger.Tx, name string, charge operation.Charge) error {
	const query = `SELECT c.role, c.at, c.total FROM charges made
		JOIN charges c ON c.role = made.role AND c.meter = made.meter AND c.at >= made.at
		WHERE made.effect = $1 AND made.meter = $2`
	type row struct {
		role  string
		at    int64
		total []byte
	}
	var r row
	var later []row
	err := store.Each(tx, query, []any{name, charge.Meter}, []any{&r.role, &r.at, &r.total}, func() error {
		later = append(later, r)
		return nil
	})
	if err != nil {
		return err
	}
	for _, r := range later {
		var total value.Decimal
		if err := total.UnmarshalJSON(r.total); err != nil {
			return err
		}
		tx.Exec(`UPDATE charges SET total = $1 WHERE role = $2 AND meter = $3 AND at = $4`,
			total.Sub(charge.Amount).String(), r.role, charge.Meter, r.at)
	}
	return nil
}

// CloseCharges puts what an effect has been charged so far out of reach of any refund, since it will be charged again under its id.
func CloseCharges(tx *ledger.Tx, effect string) {
	tx.Exec(`UPDATE charges SET effect = '' WHERE effect = $1`, effect)
}
