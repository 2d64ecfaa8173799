package server

import (
	"runtime"
	"testing"
	"time"
)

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

func TestALargerHeapGetsLessRoomForGarbage(t *testing.T) {
	for _, row := range []struct {
		live, target int
		busy         bool
		want         int
	}{
		{10, 320, false, 100}, {10, 320, true, 400}, {50, 320, true, 127}, {130, 320, true, 38}, {300, 320, true, 25}, {300, 3200, true, 213},
	} {
		if got := gcPercent(row.live<<20, row.target<<20, row.busy); got != row.want {
			t.Errorf("%+v gives %d", row, got)
		}
	}
}

func TestACollectionIsNoticed(t *testing.T) {
	collected := nextCollection()
	runtime.GC()
	select {
	case <-collected:
	case <-time.After(time.Minute):
		t.Fatal("it was not")
	}
}
