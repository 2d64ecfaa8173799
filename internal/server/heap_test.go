package server

import "testing"

func TestMemoryIsGivenBackOnceAfterEachBusyPeriod(t *testing.T) {
	var history allocations
	for i, sample := range []struct {
		megabytes uint64
		release   bool
	}{
		{10, false}, {10, false},
		{200, false}, {400, false}, {400, false}, {400, true}, {400, false},
		{420, false}, {420, false}, {420, false},
		{500, false}, {500, false}, {500, true},
	} {
		if got := history.record(sample.megabytes << 20); got != sample.release {
			t.Errorf("sample %d, at %d MB, gave %v", i, sample.megabytes, got)
		}
	}
}
