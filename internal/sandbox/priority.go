//go:build linux && (amd64 || arm64)

package sandbox

import (
	"math"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// yield does the work of a cgroup's weight. When a sandbox has over two threads that want to run for each core,
// it lowers their priority until together they weigh as one thread a core. A child cannot raise its priority again.
func yield(w *window, c *census, spec Spec) {
	cores := runtime.NumCPU()
	running := c.running(pathOf(w.proc), 2*cores)
	if running <= 2*cores {
		return
	}
	sessions := map[int]bool{}
	for _, m := range c.members {
		sessions[m.session] = true
	}
	hostPIDs := w.hostPIDs()
	for _, m := range c.members {
		// Behest's own process there has to go on passing calls.
		if m.pid == 1 || m.pid == brokerPID && spec.Self || hostPIDs[m.pid] == 0 {
			continue
		}
		dir := child("/proc", hostPIDs[m.pid])
		lowerThreads(dir, niceFor(running, cores))
		if m.pid == m.session && len(sessions) > 2*cores {
			// A kernel with autogroups first shares the CPU among sessions.
			_ = os.WriteFile(dir+"/autogroup", []byte(strconv.Itoa(niceFor(min(running, len(sessions)), cores))), 0)
		}
	}
}

// running counts the threads that want to run, unless there are no more than few in all.
func (c *census) running(proc string, few int) int {
	threads := 0
	for _, m := range c.members {
		threads += m.threads
	}
	if threads <= few {
		return 0
	}
	running := 0
	for _, m := range c.members {
		dir := child(proc, m.pid) + "/task"
		all, _ := numbered(dir)
		for _, thread := range all {
			if s, err := readStatus(child(dir, thread)); err == nil && s.state == 'R' {
				running++
			}
		}
	}
	return running
}

// niceFor gives the niceness at which so many threads weigh as one for each core. Each step weighs a fifth less.
func niceFor(threads, cores int) int {
	return min(int(math.Ceil(math.Log(float64(threads)/float64(cores))/math.Log(1.25))), 19)
}

// lowerThreads passes over a thread that has ended, or is lower already.
func lowerThreads(dir string, nice int) {
	threads, _ := numbered(dir + "/task")
	for _, thread := range threads {
		// The call gives 20 less the niceness.
		if priority, err := unix.Getpriority(unix.PRIO_PROCESS, thread); err == nil && 20-priority < nice {
			_ = unix.Setpriority(unix.PRIO_PROCESS, thread, nice)
		}
	}
}
