package repo

import (
	"context"
	"hash/maphash"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"
)

// A stamp changes when git changes any of the files that it was taken of. It costs no process, and reads no file.
type stamp uint64

const (
	watchInterval = 400 * time.Millisecond
	maxStamped    = 100_000
	maxStampDepth = 32
)

var stampSeed = maphash.MakeSeed()

type stamper struct {
	root *os.Root
	sum  stamp
	left int
}

// stampOf takes the stamp of files, and of all in those that are folders.
func stampOf(open func(string) (*os.Root, error), gitDir string, names ...string) stamp {
	// The dot makes opening fail at a FIFO, where it would wait.
	root, err := open(gitDir + "/.")
	if err != nil {
		return 0
	}
	defer root.Close()
	s := stamper{root: root, left: maxStamped}
	for _, name := range names {
		s.add(name, 0)
	}
	for _, op := range operations {
		s.add(op[0], maxStampDepth)
	}
	return s.sum
}

func (s *stamper) add(name string, depth int) {
	info, err := s.root.Lstat(name)
	if err != nil {
		return
	}
	type facts struct {
		name           string
		inode          uint64
		modified, size int64
		mode           fs.FileMode
	}
	s.sum += stamp(maphash.Comparable(stampSeed, facts{name, inodeOf(info), info.ModTime().UnixNano(), info.Size(), info.Mode()}))
	if !info.IsDir() || depth >= maxStampDepth || s.left <= 0 {
		return
	}
	children := namesIn(s.root, name, s.left)
	s.left -= len(children)
	for _, child := range children {
		s.add(path.Join(name, child), depth+1)
	}
}

var refFiles = []string{head, configName, "packed-refs", "reftable/tables.list", "logs/refs/stash"}

func (in *inner) stampInner() stamp {
	return stampOf(in.copy.tree.OpenRoot, in.dotGit(), slices.Concat(refFiles, []string{"hooks", "refs"})...)
}

func (in *inner) stampReal() stamp {
	common := stampOf(os.OpenRoot, in.real.common, slices.Concat(refFiles, []string{"shallow", "refs"})...)
	return 31*common + stampOf(os.OpenRoot, in.real.gitDir, head, "index", "config.worktree", "reftable/tables.list")
}

// watch tells of changes until ctx ends. It takes about a fiftieth of a core at most, however many refs there are.
func (c *Copy) watch(ctx context.Context) {
	var last stamp
	for wait := watchInterval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		started := time.Now()
		var now stamp
		again := false
		for _, in := range c.inners {
			now = 31*(31*now+in.stampInner()) + in.stampReal()
			again = again || in.failures.Load() > 0
		}
		if now != last || again {
			c.options.Notify()
		}
		last = now
		wait = max(watchInterval, 50*time.Since(started))
	}
}
