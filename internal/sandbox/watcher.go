//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"

	"behest/internal/panics"
)

const (
	// The watcher looks again before the room that is left could be filled at fillRate a core, within these bounds.
	shortestPause = 20 * time.Millisecond
	longestPause  = 500 * time.Millisecond
	fillRate      = 2 << 30
	// longestBlind is how long some part of a sandbox may stay out of sight, as a process does while it starts or ends.
	longestBlind = 5 * time.Second
	// longestLook is how long one reading of the processes may take.
	longestLook = time.Minute
)

// A watcher holds an [Enclosed] sandbox to its totals. Where there is a cgroup, that counts memory and CPU for it.
type watcher struct {
	spec   Spec
	group  *cgroup
	growth *growth
	window *window
	// end ends the sandbox, with the cause.
	end     func(error)
	stop    context.CancelFunc
	looking sync.WaitGroup

	tally tally
	// clock may be nil.
	clock *os.File
	// blindSince is zero if the last look saw everything.
	blindSince time.Time
	yielded    time.Time
	// sessionNice holds the niceness that each session has been given.
	sessionNice map[int]int
}

// newWatcher must be called before the sandbox is started, and closed once that has ended.
func newWatcher(ctx context.Context, spec Spec, end func(error)) (*watcher, error) {
	spec.Read = realPaths(spec.Read)
	spec.Write = realPaths(spec.Write)
	growth, err := newGrowth(ctx, spec)
	if err != nil {
		return nil, err
	}
	group, err := newCgroup(spec.Memory + spec.brokerMemory())
	if err != nil {
		growth.close()
		return nil, &Unavailable{Reason: "its cgroup cannot be made: " + err.Error(), Fix: "check the limits of the cgroup that Behest runs in"}
	}
	return &watcher{spec: spec, group: group, growth: growth, end: end, stop: func() {}}, nil
}

// start returns once the sandbox can be seen into, which must be before its command is released.
func (w *watcher) start(ctx context.Context, t processTree, u user) error {
	var err error
	w.window, err = openWindow(t, u, w.spec)
	if err != nil {
		return err
	}
	// A counter slows the start, and no sandbox comes near the default total by processes too brief to be seen.
	if w.group == nil && w.spec.CPU != defaultCPU() {
		w.clock = openTaskClock(t.pid)
	}
	ctx, w.stop = context.WithCancel(ctx)
	w.repeat(ctx, w.lookAtProcesses)
	w.repeat(ctx, w.lookAtDisk)
	return nil
}

// repeat calls look after each pause that it asks for, and ends the sandbox at its first error.
func (w *watcher) repeat(ctx context.Context, look func(context.Context) (time.Duration, error)) {
	fail := func(err error) {
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, ErrTotal):
			w.end(err)
		case !w.window.tree.endsWithin(longestPause): // A sandbox that is ending cannot always be read.
			w.end(unmeasurable(err))
		}
	}
	w.looking.Go(func() {
		defer panics.Recover(fail)
		pause := shortestPause
		for {
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return
			}
			var err error
			pause, err = look(ctx)
			if err != nil {
				fail(err)
				return
			}
		}
	})
}

// halt returns once nothing looks into the sandbox.
func (w *watcher) halt() {
	w.stop()
	w.looking.Wait()
}

// verdict gives the total that a sandbox which has ended had passed since the last look, or nil.
func (w *watcher) verdict(ctx context.Context) error {
	if w.group != nil && w.group.ranOut() {
		return passedMemory(w.spec.Memory)
	}
	if w.window == nil {
		return nil
	}
	_, err := w.checkDisk(ctx, w.growth.few, func() (int64, error) { return 0, nil })
	if errors.Is(err, ErrTotal) {
		return err
	}
	return nil
}

func (w *watcher) close() {
	w.growth.close()
	w.noteDemand(demand{})
	if w.clock != nil {
		w.clock.Close()
	}
	if w.window != nil {
		w.window.close()
	}
	if w.group != nil {
		w.group.remove()
	}
}

// pauseFor gives the time until the next look, which is later where looking is dear.
func pauseFor(untilFull, cost time.Duration) time.Duration {
	return min(max(untilFull, shortestPause, 4*cost), longestPause)
}

func untilFull(room int64) time.Duration {
	return time.Duration(min(float64(room)/fillRate/float64(runtime.NumCPU()), 1) * float64(time.Second))
}

func (w *watcher) lookAtProcesses(context.Context) (pause time.Duration, err error) {
	began := time.Now()
	overdue := time.AfterFunc(longestLook, func() { w.end(unmeasurable(fmt.Errorf("its processes were not read in %s", longestLook))) })
	defer overdue.Stop()
	var memory int64
	var cpu time.Duration
	err = w.window.user.asOwner(func() error {
		c, err := takeCensus(w.window, w.spec)
		if err != nil {
			return err
		}
		var memoryErr, cpuErr error
		memory, memoryErr = w.checkMemory(c)
		cpu, cpuErr = w.checkCPU(c)
		return cmp.Or(memoryErr, cpuErr, w.checkSight(c))
	})
	soonest := min(untilFull(w.spec.Memory-memory), (w.spec.CPU-cpu)/time.Duration(runtime.NumCPU()))
	return pauseFor(soonest, time.Since(began)), err
}

// checkMemory gives the memory in use, or nothing if the cgroup alone holds it to the total.
func (w *watcher) checkMemory(c *census) (int64, error) {
	if w.group != nil && !w.spec.Self {
		return 0, nil
	}
	kept, err := w.keptMemory(c)
	if err != nil || kept+c.atMost() <= w.spec.Memory {
		return kept + c.atMost(), err
	}
	if used := kept + c.exactly(w.window.hostPIDs()); used <= w.spec.Memory {
		return used, nil
	}
	// A page counts twice if those who share it come or go during a count, so it takes a second to end the sandbox.
	again, err := takeCensus(w.window, w.spec)
	if err != nil {
		return 0, err
	}
	kept, err = w.keptMemory(again)
	used := kept + again.exactly(w.window.hostPIDs())
	if used > w.spec.Memory {
		return used, passedMemory(w.spec.Memory)
	}
	return used, err
}

// keptMemory gives the memory that outlasts any process: the scratch folders', and SysV shared memory.
func (w *watcher) keptMemory(c *census) (int64, error) {
	segments, err := w.window.segmentBytes()
	c.unseen = cmp.Or(c.unseen, err)
	scratch, err := w.window.scratchBytes()
	return segments + scratch, err
}

// checkCPU gives the CPU time that has been used.
func (w *watcher) checkCPU(c *census) (time.Duration, error) {
	used, err := w.cpu(c)
	if used > w.spec.CPU {
		return used, passedCPU(w.spec.CPU)
	}
	return used, err
}

func (w *watcher) cpu(c *census) (time.Duration, error) {
	if w.group != nil {
		return w.group.cpu()
	}
	used, busy := w.tally.add(c)
	if !busy {
		w.noteDemand(demand{})
	}
	if busy && time.Since(w.yielded) >= longestPause {
		w.yielded = time.Now()
		w.yield(c)
	}
	if w.clock == nil {
		return used, nil
	}
	counted, err := readTaskClock(w.clock)
	return max(used, counted), err
}

// checkSight fails closed once some part of the sandbox has been out of sight for too long.
func (w *watcher) checkSight(c *census) error {
	switch {
	case c.unseen == nil:
		w.blindSince = time.Time{}
	case w.blindSince.IsZero():
		w.blindSince = time.Now()
	case time.Since(w.blindSince) > longestBlind:
		return c.unseen
	}
	return nil
}

func (w *watcher) lookAtDisk(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	used, err := w.checkDisk(ctx, w.growth.due(), w.deletedBytes)
	return pauseFor(untilFull(w.spec.Disk-used), time.Since(began)), err
}

// checkDisk gives the disk in use. It walks the folders only if told to, or if they may have grown past the total.
func (w *watcher) checkDisk(ctx context.Context, walk bool, deleted func() (int64, error)) (int64, error) {
	scratch, err := w.window.scratchBytes()
	if err != nil {
		return 0, err
	}
	if used := scratch + w.growth.estimate(); used <= w.spec.Disk && !walk {
		return used, nil
	}
	added, err := w.growth.measure(ctx, deleted)
	if err != nil {
		return 0, err
	}
	// A file may have been moved out of the scratch folders meanwhile.
	scratch, err = w.window.scratchBytes()
	if scratch+added > w.spec.Disk {
		return 0, passedDisk(w.spec.Disk)
	}
	return scratch + added, err
}

// deletedBytes gives the disk that files of the Write folders take which are deleted, and still open or mapped.
func (w *watcher) deletedBytes() (held int64, err error) {
	err = w.window.user.asOwner(func() error {
		c, err := takeCensus(w.window, w.spec)
		if err != nil {
			return err
		}
		held = c.deleted.total()
		return nil
	})
	return held, err
}
