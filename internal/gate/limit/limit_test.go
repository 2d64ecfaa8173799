package limit_test

import (
	"strings"
	"testing"
	"time"

	"behest/internal/gate/gatetest"
	"behest/internal/gate/limit"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/decisioninput"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

const operatorFile = `
connectors:
  bank:
    mcp: {command: bank}
    operations: {pay: {cost: {amount: "${{ args.amount }}", unit: EUR}}}
roles:
  clerk: {permits: [{op: "bank.*"}], budget: {EUR: {max: 1000, per: 24h}}}
`

// Each row has one call take its holds, with a deadline in a minute, and then asks for another's turn.
func TestWhenASecondCallHasToWait(t *testing.T) {
	lock := limit.Needs{Op: "bank.pay", Record: "7"}
	alone := limit.Needs{Op: "bank.pay", Parallel: 1}
	pairs := limit.Needs{Op: "bank.pay", Parallel: 2}
	hourly := limit.Needs{Op: "bank.pay", Rate: 1, Per: time.Hour}
	var (
		answered = (*limit.Limiter).Release
		inDoubt  = (*limit.Limiter).ReleaseTurn
		asked    = (*limit.Limiter).Linger
	)
	for _, row := range []struct {
		name          string
		first, second limit.Needs
		then          func(*limit.Limiter, *ledger.Tx, *tree.Effect)
		after         time.Duration
		// why is empty if it has its turn. Lasting means that its run counts as waiting.
		why     string
		lasting bool
	}{
		{name: "the same record", first: lock, second: lock, why: "is writing the same record"},
		{name: "another record", first: lock, second: limit.Needs{Op: "bank.pay", Record: "8"}},
		{name: "that record of another connector", first: lock, second: limit.Needs{Op: "shop.pay", Record: "7"}},
		{name: "a lock ends with the answer", first: lock, second: lock, then: answered},
		{name: "not with the deadline", first: lock, second: lock, after: time.Hour, why: "is writing the same record"},
		{name: "nor with a doubt", first: lock, second: lock, then: inDoubt, why: "is writing the same record"},
		{name: "a doubt put to a person is a long wait", first: lock, second: lock, then: asked, why: "is in doubt", lasting: true},

		{name: "one at a time", first: alone, second: alone, why: "all the calls that it takes at once"},
		{name: "two at a time", first: pairs, second: pairs},
		{name: "a turn ends with a doubt", first: alone, second: alone, then: inDoubt},
		{name: "and with the deadline", first: alone, second: alone, after: 2 * time.Minute},

		{name: "a rate outlasts the answer", first: hourly, second: hourly, then: answered, why: "at its rate", lasting: true},
		{name: "and ends with its window", first: hourly, second: hourly, after: 61 * time.Minute},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			h := gatetest.New(t, operatorFile)
			run := h.Open("permits: [{op: bank.pay}]")
			h.In(run, func(tx *ledger.Tx, _ *tree.Run) {
				holds := limit.Take(tx, "first", row.first, tx.Now.Add(time.Minute))
				if row.then != nil {
					first := tree.NewEffect("first", "", "", "", nil)
					first.Intent = &entry.Decided{Holds: holds}
					row.then(h.Limits, tx, first)
				}
			})
			h.Pass(row.after)
			var err error
			h.In(run, func(tx *ledger.Tx, _ *tree.Run) { err = h.Limits.Queue(tx, row.second) })
			if row.why == "" {
				h.Must(err)
				return
			}
			busy, waits := limit.AsBusy(err)
			if !waits || !strings.Contains(busy.Why, row.why) || (busy.Lasting.Codes != nil) != row.lasting {
				t.Errorf("got %#v, want a wait with %q", err, row.why)
			}
		})
	}
}

// Each row has the role charged 100 for one call, and an hour later 30 for another.
func TestWhatARoleHasSpent(t *testing.T) {
	euros := func(n int64) []operation.Charge { return []operation.Charge{{Meter: "EUR", Amount: value.Int(n)}} }
	send := func(n int64) tree.Charge {
		return tree.Charge{Charged: entry.Charged{Charges: euros(n), Uses: []decision.Use{{Link: decisioninput.RoleLink + "clerk"}}}}
	}
	for _, row := range []struct {
		name         string
		then         func(*ledger.Tx) error
		ever, lately string
	}{
		{"both count", func(*ledger.Tx) error { return nil }, "130", "30"},
		{"a refund leaves later windows alone", func(tx *ledger.Tx) error { return limit.RefundSends(tx, "early", send(100)) }, "30", "30"},
		{"and lowers its own", func(tx *ledger.Tx) error { return limit.RefundSends(tx, "late", send(30)) }, "100", "0"},
		{"part can be returned", func(tx *ledger.Tx) error { return limit.RefundPartOfSend(tx, "late", send(30), euros(10)) }, "120", "20"},
		{"a closed charge cannot", func(tx *ledger.Tx) error {
			limit.CloseCharges(tx, "late")
			return limit.RefundSends(tx, "late", send(30))
		}, "130", "30"},
		{"a retry's refund does not reach the first send", func(tx *ledger.Tx) error {
			retry := send(30)
			retry.Afresh = true
			return limit.RefundSends(tx, "late", retry)
		}, "130", "30"},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			h := gatetest.New(t, operatorFile)
			update := func(fn func(*ledger.Tx) error) { h.Must(h.Ledger.Update(t.Context(), entry.HomeTree, fn)) }
			roles := h.Upstreams.Current().Config.Roles
			update(func(tx *ledger.Tx) error { return limit.ChargeSend(tx, roles, "early", send(100)) })
			h.Pass(time.Hour)
			window := h.Ledger.Now().Add(-time.Minute)
			update(func(tx *ledger.Tx) error { return limit.ChargeSend(tx, roles, "late", send(30)) })
			update(row.then)
			for since, want := range map[time.Time]string{{}: row.ever, window: row.lately} {
				got, err := limit.Spent(h.Store, "clerk", "EUR", since)
				h.Must(err)
				if got.String() != want {
					t.Errorf("since %v it has spent %s, want %s", since, got, want)
				}
			}
		})
	}
}
