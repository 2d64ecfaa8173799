package gate

import (
	"strconv"
	"strings"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/question"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// A role's budget spans trees, so its meters are rows, not part of any tree's fold.
// Each row holds a running total, which makes any window two look-ups.

const roleLink = question.RoleLink

// totalAt gives the last charge made no later than a time, and the total with it.
func totalAt(tx *ledger.Tx, role, meter string, latest int64) (at int64, total value.Decimal, err error) {
	text := []byte("0")
	_, err = store.One(tx, `SELECT at, total FROM charges WHERE role = $1 AND meter = $2 AND at <= $3 ORDER BY at DESC LIMIT 1`,
		[]any{role, meter, latest}, &at, &text)
	if err == nil {
		err = total.UnmarshalJSON(text)
	}
	return at, total, err
}

const endOfTime = 1<<63 - 1

func spent(tx *ledger.Tx, role, meter string, since time.Time) (value.Decimal, error) {
	_, all, err := totalAt(tx, role, meter, endOfTime)
	if err != nil || since.IsZero() {
		return all, err
	}
	_, before, err := totalAt(tx, role, meter, since.UnixMicro())
	return all.Sub(before), err
}

// chargeRole charges the meters that a role's budget limits, on behalf of an effect or a request.
func chargeRole(tx *ledger.Tx, w *World, link, id string, charges []operation.Charge) error {
	role, isRole := strings.CutPrefix(link, roleLink)
	if !isRole || w.Config.Roles[role] == nil {
		return nil
	}
	for _, charge := range charges {
		if limit, named := w.Config.Roles[role].Budget[charge.Meter]; !named || limit.Unlimited {
			continue
		}
		last, total, err := totalAt(tx, role, charge.Meter, endOfTime)
		if err != nil {
			return err
		}
		tx.Exec(`INSERT INTO charges VALUES ($1, $2, $3, $4, $5)`, role, charge.Meter, max(tx.Now.UnixMicro(), last+1), id, total.Add(charge.Amount).String())
	}
	return nil
}

// chargeName tells the rows of one of an effect's charges from those of its others.
func chargeName(effect string, c tree.Charge) string {
	if c.Afresh {
		return effect + "#" + strconv.FormatInt(c.Entry, 10)
	}
	return effect
}

// chargeRoles charges each role that has a share in one send of an effect.
func chargeRoles(tx *ledger.Tx, w *World, effect string, c tree.Charge) error {
	for _, use := range c.Uses {
		if err := chargeRole(tx, w, use.Link, chargeName(effect, c), c.Charges); err != nil {
			return err
		}
	}
	return nil
}

// voidRoles gives roles back all that some of an effect's sends cost them.
func voidRoles(tx *ledger.Tx, effect string, sends ...tree.Charge) error {
	for _, c := range sends {
		if err := refundRoles(tx, chargeName(effect, c), c.Charges); err != nil {
			return err
		}
	}
	return nil
}

// refundRoles takes amounts of a named charge out of the moment at which it was made.
func refundRoles(tx *ledger.Tx, name string, charges []operation.Charge) error {
	type row struct {
		role  string
		at    int64
		total []byte
	}
	for _, charge := range charges {
		var r row
		var later []row
		err := store.Each(tx, `SELECT c.role, c.at, c.total FROM charges made JOIN charges c ON c.role = made.role AND c.meter = made.meter AND c.at >= made.at
			WHERE made.effect = $1 AND made.meter = $2`, []any{name, charge.Meter}, []any{&r.role, &r.at, &r.total},
			func() error { later = append(later, r); return nil })
		for i := 0; i < len(later) && err == nil; i++ {
			var total value.Decimal
			err = total.UnmarshalJSON(later[i].total)
			tx.Exec(`UPDATE charges SET total = $1 WHERE role = $2 AND meter = $3 AND at = $4`, total.Sub(charge.Amount).String(), later[i].role, charge.Meter, later[i].at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
