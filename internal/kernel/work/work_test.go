package work_test

import (
	"errors"
	"math"
	"testing"

	"behest/internal/kernel/work"
)

func TestABudgetHoldsExactlyItsLimits(t *testing.T) {
	for want, charge := range map[string]func(b *work.Budget, past int) bool{
		"the job is past the work limit of 100 million steps": func(b *work.Budget, past int) bool {
			return b.Spend(work.MaxSteps-1) && b.Spend(1+past)
		},
		"the job is past the memory limit of 128 MiB": func(b *work.Budget, past int) bool {
			return b.HasRoom(work.MaxMemory) && b.Reserve(work.MaxMemory-1) && b.Reserve(1+past)
		},
	} {
		if b := work.Standard("the job"); !charge(b, 0) || b.Err() != nil {
			t.Errorf("just within the limit: %v", b.Err())
		}
		b := work.Standard("the job")
		if charge(b, 1) || !errors.Is(b.Err(), work.ErrLimit) || b.Err().Error() != want {
			t.Errorf("got %v, want %s", b.Err(), want)
		}
		if b.Spend(0) || b.Reserve(0) {
			t.Error("a budget that has run out allows more")
		}
	}
}

func TestAProductThatOverflowsIsPastEveryLimit(t *testing.T) {
	if work.Standard("it").Spend(work.Times(math.MaxInt/2, 4)) {
		t.Error("it was allowed")
	}
}
