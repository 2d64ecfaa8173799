package server

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	heapSampleEvery = 2 * time.Second
	// A server is idle when it allocates less than idleBelow bytes over two samples.
	idleBelow = 1 << 20
	// releaseAbove is how much it must have allocated for memory to be worth giving back.
	releaseAbove = 64 << 20
	// headroom is the garbage that a busy server may gather. Go's default would collect a small heap many times a second.
	headroom = 64 << 20
)

// TuneHeap gives the heap room while the process is busy, and memory back to the system once it is idle, which Go alone
// takes minutes to do. It also sets Go's soft limit.
// It changes the whole process's collector, so only the command that serves calls it.
func TuneHeap(ctx context.Context) {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var history allocations
	target := memoryTarget()
	ceiling := heapCeiling(os.DirFS("/"))
	debug.SetMemoryLimit(int64(target))
	tick := time.Tick(heapSampleEvery)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		metrics.Read(samples)
		allocated := samples[0].Value.Uint64()
		live := samples[1].Value.Uint64()
		percent := uint64(100)
		if allocated-history.last >= idleBelow {
			percent = min(max(percent, 100*headroom/(live+1)), 400)
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(int(percent))
		}
		if givenMemory == 0 {
			debug.SetMemoryLimit(int64(softLimit(int(live), target, ceiling)))
		}
		if history.record(allocated) {
			debug.FreeOSMemory()
		}
	}
}

// softLimit is the target, unless so much is live that the collector would run without a pause to meet that.
func softLimit(live, target, ceiling int) int { return min(max(target, live+live/4), ceiling) }

// allocations holds the bytes that had been allocated at the last two samples, and when memory was last given back.
type allocations struct{ last, beforeLast, atRelease uint64 }

// record takes a sample, and reports whether it is time to give memory back.
func (a *allocations) record(allocated uint64) bool {
	release := allocated-a.beforeLast < idleBelow && allocated-a.atRelease > releaseAbove
	a.beforeLast = a.last
	a.last = allocated
	if release {
		a.atRelease = allocated
	}
	return release
}
