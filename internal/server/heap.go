package server

import (
	"context"
	"os"
	"runtime"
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
	// headroom is the garbage that a busy server with a small heap may gather. Go's default would collect many times a second.
	headroom = 64 << 20
)

// TuneHeap gives a small heap room and a large one less, and memory back to the system once the process is idle, which Go
// alone takes minutes to do. It also sets Go's soft limit.
// It changes the whole process's collector, so only the command that serves calls it.
func TuneHeap(ctx context.Context) {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var history allocations
	target := memoryTarget()
	ceiling := heapCeiling(os.DirFS("/"))
	debug.SetMemoryLimit(int64(target))
	tick := time.Tick(heapSampleEvery)
	// Room is a share of what is live, which can grow many times over between two ticks.
	collected := nextCollection()
	busy := false
	for {
		ticked := false
		select {
		case <-ctx.Done():
			return
		case <-collected:
			collected = nextCollection()
		case <-tick:
			ticked = true
		}
		metrics.Read(samples)
		allocated := samples[0].Value.Uint64()
		live := int(samples[1].Value.Uint64())
		if ticked {
			busy = allocated-history.last >= idleBelow
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(gcPercent(live, target, busy))
		}
		if givenMemory == 0 {
			debug.SetMemoryLimit(int64(softLimit(live, target, ceiling)))
		}
		if ticked && history.record(allocated) {
			debug.FreeOSMemory()
		}
	}
}

// nextCollection gives a channel that is closed once the collector has run.
func nextCollection() <-chan struct{} {
	collected := make(chan struct{})
	// An object as large as this shares its memory with no other, which might keep it alive.
	runtime.AddCleanup(new([64]byte), func(c chan struct{}) { close(c) }, collected)
	return collected
}

// gcPercent is the garbage that may gather, as a share of what is live. It shrinks to a quarter as the two together near
// nine sixteenths of the target, since the rest of the process takes memory too.
func gcPercent(live, target int, busy bool) int {
	most := 100
	if busy {
		most = 400
	}
	room := min(max(headroom, target/5), target/16*9-live)
	return min(max(25, room/(live/100+1)), most)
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
