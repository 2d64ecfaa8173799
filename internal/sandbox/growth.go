//go:build linux && (amd64 || arm64)

package sandbox

import (
	"context"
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
	spec  Spec
	began unix.Timespec
	// disks holds a Write folder of each file system.
	disks []string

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

// newGrowth must be called before the sandbox can write.
func newGrowth(ctx context.Context, spec Spec) (*growth, error) {
	g := &growth{spec: spec, rested: time.Now().Add(leastRest)}
	if err := unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &g.began); err != nil {
		return nil, os.NewSyscallError("clock_gettime", err)
	}
	devices := map[uint64]bool{}
	for _, folder := range spec.Write {
		var info unix.Stat_t
		if err := unix.Stat(folder, &info); err == nil && !devices[info.Dev] {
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

// sample asks how full the disks are. One that does not say is left to the walks.
func (g *growth) sample() {
	var used int64
	for _, folder := range g.disks {
		var disk unix.Statfs_t
		if err := unix.Statfs(folder, &disk); err == nil {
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
	for _, path := range slices.Concat(g.spec.Hide, g.spec.Read) {
		if !slices.Contains(g.spec.Write, path) {
			w.skip(path)
		}
	}
	for _, folder := range g.spec.Write {
		if err := w.visit(ctx, unix.AT_FDCWD, folder, 0); err != nil {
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
