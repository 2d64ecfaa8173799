//go:build linux && (amd64 || arm64)

package sandbox

import (
	"encoding/binary"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A tally adds up the CPU time of a sandbox that has no cgroup. The kernel adds an ended process's time to its
// parent's only if the parent waits for it, so the tally also keeps what each had used when it was last seen.
type tally struct {
	// times holds each process's at the last look, and departed is that of the ones which have gone since the start.
	times    map[processID]time.Duration
	departed time.Duration
}

type processID struct {
	pid     int
	started int64
}

// add takes in a census. It gives the time in all, and whether any has been used since the last.
func (t *tally) add(c *census) (total time.Duration, busy bool) {
	var live, reaped time.Duration
	times := make(map[processID]time.Duration, len(c.members))
	for _, m := range c.members {
		id := processID{m.pid, m.started}
		times[id] = m.own
		live += m.own
		reaped += m.reaped
		last, known := t.times[id]
		busy = busy || !known || m.own > last
		delete(t.times, id)
	}
	for _, last := range t.times {
		t.departed += last
	}
	t.times = times
	return live + max(reaped, t.departed), busy
}

// openTaskClock has the kernel count the time of a process and of all that it starts from now on, however short their lives.
// It gives nil where the machine allows this user no performance counters.
func openTaskClock(pid int) *os.File {
	counter := &unix.PerfEventAttr{
		Type:   unix.PERF_TYPE_SOFTWARE,
		Config: unix.PERF_COUNT_SW_TASK_CLOCK,
		// An ordinary user must exclude the kernel, whose time this clock counts all the same.
		Bits: unix.PerfBitInherit | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
	}
	counter.Size = uint32(unsafe.Sizeof(*counter))
	fd, err := unix.PerfEventOpen(counter, pid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), "task clock")
}

func readTaskClock(clock *os.File) (time.Duration, error) {
	var used time.Duration
	err := binary.Read(clock, binary.NativeEndian, &used)
	return used, err
}
