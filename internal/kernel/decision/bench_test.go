package decision_test

import (
	"fmt"
	"testing"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/value"
)

// BenchmarkDecide allows a payment through a role, a task of 20 permits and a
// capability. Each budget has 1,000 earlier charges, some of them outside its window. Only the last permit fits.
func BenchmarkDecide(b *testing.B) {
	const args = `{"iban": "DE19", "amount": 123.45, "currency": "EUR", "memo": "Invoice 2030-117", "receipt": "/tasks/inbox/117.pdf"}`
	const (
		iban = "iban: {in: [DE%[1]d, FR%[1]d]}"
		rest = `amount: {min: 0.01, max: 900}, currency: EUR, memo: {match: 'Invoice [0-9-]+', max_length: 140}, receipt: {under: ./inbox, not: {glob: "**/*.key"}}`
	)
	for _, c := range []struct {
		name, args, policy string
		oneOperation       bool
	}{
		{"different_operations", iban + ", " + rest, "", false},
		{"same_operation", iban + ", " + rest, "", true},
		{"same_operation_missing_on_last_argument", rest + ", " + iban, "", true},
		{"same_operation_with_two_rules", iban + ", " + rest, `{ask: 'op == "bank.transfer" && args.amount > 500'}, {deny: 'outward && "credential" in run.origins'}`, true},
	} {
		var each []string
		for i := range 20 {
			each = append(each, fmt.Sprintf("name: p%[1]d, times: 10, idle: 1h, args: {"+c.args+"}", i))
		}
		q := question(permits(each...)+", budget: {EUR: {max: 5000, per: 24h}, irreversible: 10}, policy: ["+c.policy+"]", "transfer "+args)
		inAct(args)(q)
		for i := 0; i < 19 && !c.oneOperation; i++ {
			q.Chain[1].Grant.Permits[i].Ops = []string{fmt.Sprintf("bank.action%02d", i)}
		}
		for i := range int64(1000) {
			for _, link := range q.Chain[:2] {
				link.Usage.Charge("EUR", i, start.Add(time.Duration(i-1000)*2*time.Minute), must(value.ParseDecimal("1.25")))
			}
		}
		b.Run(c.name, func(b *testing.B) {
			if got := outcome(decision.Decide(q)); got != "allow p19" {
				b.Fatal(got)
			}
			b.ReportAllocs()
			for b.Loop() {
				decision.Decide(q)
			}
		})
	}
}
