package grant

import (
	"math/rand/v2"
	"testing"
	"time"

	"behest/internal/kernel/value"
)

func TestATallyAgreesWithAPlainList(t *testing.T) {
	for _, texts := range [][]string{{"1"}, {"0", "12.50", "0.001", "7e3"}, {"1", "1e-40", "9223372036854775807"}} {
		random := rand.New(rand.NewPCG(1, 2))
		var usage Usage
		var amounts []value.Decimal
		timeOf := func(i int) time.Time { return time.Unix(int64(1000+i/3), 0) }
		for i := range 5 * blockCharges {
			amount, err := value.ParseDecimal(texts[random.IntN(len(texts))])
			if err != nil {
				t.Fatal(err)
			}
			usage.Charge("m", int64(i), timeOf(i), amount)
			amounts = append(amounts, amount)
			if refunded := random.IntN(5 * len(amounts)); refunded <= i {
				usage.Meters["m"].Refund(int64(refunded), amounts[refunded])
				amounts[refunded] = value.Decimal{}
			}
		}
		for from := -3; from <= len(amounts); from++ {
			var want value.Decimal
			for i, amount := range amounts {
				if timeOf(i).After(timeOf(from)) {
					want = want.Add(amount)
				}
			}
			if got := usage.Meters["m"].Since(timeOf(from)); got.Cmp(want) != 0 {
				t.Fatalf("of %v, the total after charge %d is %v, want %v", texts, from, got, want)
			}
		}
	}
}
