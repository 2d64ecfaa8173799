package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	restEvery = 2 * time.Second
	// A server rests when it allocates less than restBelow from one look to the next but one, having allocated workedAbove since it last did.
	restBelow, workedAbove = 1 << 20, 64 << 20
	// headroom is the garbage that a server at work may gather. Go's default would collect a small heap many times a second.
	headroom = 64 << 20
)

// keepLean gives the heap room during a spell of work, and memory back to the system once that is over. Go alone takes minutes to.
func keepLean(ctx context.Context) {
	heap := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var s spell
	for tick := time.Tick(restEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		metrics.Read(heap)
		allocated, percent := heap[0].Value.Uint64(), uint64(100)
		if allocated-s.looked >= restBelow {
			percent = min(max(percent, 100*headroom/(heap[1].Value.Uint64()+1)), 400)
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(int(percent))
		}
		if s.over(allocated) {
			debug.FreeOSMemory()
		}
	}
}

// spell holds the bytes that had been allocated at the last look, at the one before, and at the last rest.
type spell struct{ looked, earlier, rested uint64 }

func (s *spell) over(allocated uint64) bool {
	over := allocated-s.earlier < restBelow && allocated-s.rested > workedAbove
	if s.earlier, s.looked = s.looked, allocated; over {
		s.rested = allocated
	}
	return over
}
