package cli

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	restEvery = 2 * time.Second
	// A server rests when it allocates less than restBelow between two looks, having allocated workedAbove since it last did.
	restBelow, workedAbove = 1 << 20, 64 << 20
)

// keepLean gives memory back to the system once a spell of work is over. Go alone takes minutes to.
func keepLean(ctx context.Context) {
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var s spell
	for tick := time.Tick(restEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if metrics.Read(allocated); s.over(allocated[0].Value.Uint64()) {
			debug.FreeOSMemory()
		}
	}
}

// spell holds the bytes that had been allocated at the last look, and at the last rest.
type spell struct{ looked, rested uint64 }

func (s *spell) over(allocated uint64) bool {
	over := allocated-s.looked < restBelow && allocated-s.rested > workedAbove
	if s.looked = allocated; over {
		s.rested = allocated
	}
	return over
}
