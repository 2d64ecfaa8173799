//go:build linux && (amd64 || arm64)

package sandbox

import (
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// fewFiles are quick enough to walk as a sandbox starts and as it ends. More are left until it has run for a while.
	fewFiles = 2000
	// A walk that nothing calls for waits a second, and a hundred times as long as the last one took.
	leastRest  = time.Second
	restFactor = 100
)

// growth is how much a sandbox has added to its Write folders. Only a walk knows, and a walk costs as much as they are large.
// So between walks it goes by how much their disks have filled, which takes one call and is seldom less than the truth.
type growth struct {
	began unix.Timespec
	// folders are the Write folders, and skipped the paths that it cannot write. They are held open, since a sandbox's
	// mounts follow a folder that somebody else moves.
	folders, skipped []*os.File
	// disks holds one of the folders of each file system.
	disks []*os.File

	// used is what the disks held when last asked, and filled the sum of its rises since the last walk.
	used, filled int64
	// before is what the folders held at the start. It is known from the first walk.
	before int64
	walked bool
	few    bool
	// added is what the last walk found. Whole is that of the last that saw everything, when the disks held usedAtWhole.
	added, whole, usedAtWhole int64
	rested                    time.Time
}

// newGrowth must be called before the sandbox can write, and closed once that has ended.
func newGrowth(ctx context.Context, spec Spec) (*growth, error) {
	g := &growth{rested: time.Now().Add(leastRest)}
	if err := unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &g.began); err != nil {
		return nil, os.NewSyscallError("clock_gettime", err)
	}
	written, _ := spec.written()
	unwritable := slices.DeleteFunc(slices.Concat(spec.Hide, spec.Read), func(path string) bool { return slices.Contains(written, path) })
	var writeErr, skipErr error
	g.folders, writeErr = holdOpen(written)
	g.skipped, skipErr = holdOpen(unwritable)
	if err := errors.Join(writeErr, skipErr); err != nil {
		g.close()
		return nil, err
	}
	devices := map[uint64]bool{}
	for _, folder := range g.folders {
		var info unix.Stat_t
		if err := unix.Fstat(int(folder.Fd()), &info); err == nil && !devices[info.Dev] {
			devices[info.Dev] = true
			g.disks = append(g.disks, folder)
		}
	}
	g.sample()
	g.filled = 0
	g.usedAtWhole = g.used
	if w, err := g.walk(ctx, fewFiles); err == nil {
		g.before = w.total
		g.walked = true
		g.few = true
	}
	return g, nil
}

// holdOpen passes over a path that cannot be followed, which no sandbox is shown. With an error it gives those that it has opened.
func holdOpen(paths []string) ([]*os.File, error) {
	var held []*os.File
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			continue
		}
		file, err := os.OpenFile(path, unix.O_PATH, 0)
		if err != nil {
			return held, err
		}
		held = append(held, file)
	}
	return held, nil
}

func (g *growth) close() { closeAll(slices.Concat(g.folders, g.skipped)) }

// sample asks how full the disks are. One that does not say is left to the walks.
func (g *growth) sample() {
	var used int64
	for _, folder := range g.disks {
		var disk unix.Statfs_t
		if err := unix.Fstatfs(int(folder.Fd()), &disk); err == nil {
			used += int64(disk.Blocks-disk.Bfree)*disk.Bsize + int64(disk.Files-disk.Ffree)*leastFileCost
		}
	}
	g.filled += max(used-g.used, 0)
	g.used = used
}

// estimate is more than the truth by whatever else has been written to the disks.
func (g *growth) estimate() int64 {
	g.sample()
	return max(g.added+g.filled, 0)
}

// due reports whether it is time for a walk that no estimate calls for. It finds what others' deletions have masked.
func (g *growth) due() bool { return len(g.disks) > 0 && time.Now().After(g.rested) }

func (g *growth) walk(ctx context.Context, most int) (*walk, error) {
	w := &walk{since: g.began, left: most, seen: map[fileID]bool{}}
	for _, file := range g.skipped {
		w.skip(file)
	}
	for _, folder := range g.folders {
		if err := w.visit(ctx, int(folder.Fd()), "", 0); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// measure walks the folders, and gives what has been added to them. Deleted then gives the bytes that are held with no name.
func (g *growth) measure(ctx context.Context, deleted func() (int64, error)) (int64, error) {
	began := time.Now()
	g.sample()
	filledBefore := g.filled
	w, err := g.walk(ctx, math.MaxInt)
	if err != nil {
		return 0, err
	}
	held, err := deleted()
	if err != nil {
		return 0, err
	}
	g.sample()
	if !g.walked {
		// What the changed files held before is not known, but they have grown by no more than the disks have.
		g.before = w.total - min(w.changed, g.filled)
		g.walked = true
	}
	g.filled -= filledBefore // The walk may have missed what was written while it went on.
	g.added = w.total + held - g.before
	g.rested = time.Now().Add(max(leastRest, restFactor*time.Since(began)))
	if w.partial {
		// All that the disks have gained may lie where the walk could not go.
		g.added = max(g.added, g.whole+g.used-g.usedAtWhole)
	} else {
		g.whole = g.added
		g.usedAtWhole = g.used
	}
	return max(g.added, 0), nil
}
