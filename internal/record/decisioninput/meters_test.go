package decisioninput

import (
	"testing"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

func TestADecisionStandsOnlyIfItsChargesFitWhatWasReallySpent(t *testing.T) {
	for spent, want := range map[int64]bool{0: true, 90: true, 91: false} {
		d := &decision.Decision{
			Charges: []operation.Charge{{Meter: "EUR", Amount: value.Int(10)}},
			Balances: []decision.Balance{
				{Link: "role:clerk", Meter: "EUR", Max: value.Int(100)},
				{Link: "task", Meter: "EUR", Max: value.Int(10)},
			},
		}
		if fits := rebalance(d, "role:clerk", "EUR", value.Int(spent)); fits != want {
			t.Errorf("with %d spent it gave %v", spent, fits)
		}
		if d.Balances[0].Spent.Cmp(value.Int(spent)) != 0 || d.Balances[1].Spent.Cmp(value.Int(0)) != 0 {
			t.Errorf("with %d spent the balances are %v", spent, d.Balances)
		}
	}
}
