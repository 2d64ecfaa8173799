//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"behest/internal/panics"
)

// scratchDirs are a sandbox's own folders, which are held in memory.
var scratchDirs = []string{"/tmp", "/dev/shm", HomeDir}

const (
	// segmentsFile lists the SysV shared memory of the namespace in which it was opened. Bubblewrap's first process is
	// told to keep it open, and the watcher takes a copy of that descriptor.
	segmentsFile = "/proc/sysvipc/shm"
	// inodeCost is about what the kernel spends on a file in memory, however small.
	inodeCost = 1024
	// freeFiles in each scratch folder are not counted, since bubblewrap makes some.
	freeFiles = 64
)

// hasSegments reports whether a sandbox may have SysV shared memory. Yama's strictest setting lets nobody copy a descriptor.
var hasSegments = sync.OnceValue(func() bool {
	return unix.Access(segmentsFile, unix.R_OK) == nil && !slices.Contains(words("/proc/sys/kernel/yama", "ptrace_scope"), "3")
})

// A window is the watcher's view into a sandbox. It goes by the sandbox's own /proc,
// which lists every process there, whatever has become of its parent.
type window struct {
	tree    processTree
	user    user
	proc    *os.File
	scratch []*os.File
	// namespace is the link that names the sandbox's processes' namespace.
	namespace string
	segments  *os.File
}

// openWindow looks into a sandbox that has been built.
func openWindow(t processTree, u user, spec Spec) (*window, error) {
	w := &window{tree: t, user: u}
	if err := u.asOwner(func() error { return w.open(spec) }); err != nil {
		w.close()
		return nil, fmt.Errorf("the sandbox cannot be watched: %w", err)
	}
	return w, nil
}

func (w *window) open(spec Spec) error {
	first := child("/proc", w.tree.pid)
	var err error
	w.namespace, err = os.Readlink(first + "/ns/pid")
	if err != nil {
		return err
	}
	// If the machine runs out of memory, the kernel is to end a sandbox and not the server. Children inherit this.
	if err := os.WriteFile(first+"/oom_score_adj", []byte("1000"), 0); err != nil {
		return err
	}
	w.proc, err = os.Open(first + "/root/proc")
	if err != nil {
		return err
	}
	for _, dir := range spec.scratch() {
		f, err := os.Open(first + "/root" + dir)
		if err != nil {
			return err
		}
		w.scratch = append(w.scratch, f)
	}
	return nil
}

func (w *window) close() {
	closeAll(append(w.scratch, w.proc, w.segments))
	w.scratch = nil
}

// mayTrace is false for root in a container that has dropped CAP_SYS_PTRACE.
var mayTrace = sync.OnceValue(func() bool {
	var held [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0])
	return err == nil && held[0].Effective&(1<<unix.CAP_SYS_PTRACE) != 0
})

// asOwner runs f with the right to look into the sandbox's processes, which the user who made their namespace has.
func (u user) asOwner(f func() error) (err error) {
	if !u.standIn || mayTrace() {
		return f()
	}
	onOwnThread(func() {
		const unchanged = ^uintptr(0)
		defer panics.Into(&err)
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, standInID, unchanged); errno != 0 {
			err = os.NewSyscallError("setresuid", errno)
			return
		}
		err = f()
	})
	return err
}

// scratchBytes is what the sandbox's own folders hold, files that are deleted but open included.
func (w *window) scratchBytes() (int64, error) {
	var total int64
	for _, dir := range w.scratch {
		var used unix.Statfs_t
		if err := unix.Fstatfs(int(dir.Fd()), &used); err != nil {
			return 0, os.NewSyscallError("statfs", err)
		}
		total += int64(used.Blocks-used.Bfree)*used.Bsize + int64(max(used.Files-used.Ffree, freeFiles)-freeFiles)*inodeCost
	}
	return total, nil
}

// segmentBytes is what the sandbox's SysV shared memory holds, attached or not.
func (w *window) segmentBytes() (int64, error) {
	if !hasSegments() {
		return 0, nil
	}
	if w.segments == nil {
		if err := w.takeSegmentsFile(); err != nil {
			return 0, err
		}
	}
	text, err := io.ReadAll(io.NewSectionReader(w.segments, 0, math.MaxInt64))
	var total int64
	for line := range strings.Lines(string(text)) {
		// A line ends with the bytes in memory and in swap. The heading counts as none.
		fields := strings.Fields(line)
		for _, field := range fields[max(len(fields)-2, 0):] {
			n, _ := strconv.ParseInt(field, 10, 64)
			total += n
		}
	}
	return total, err
}

func (w *window) takeSegmentsFile() error {
	dir := pathOf(w.proc) + "/1/fd"
	descriptors, err := numbered(dir)
	if err != nil {
		return err
	}
	for _, n := range descriptors {
		if target, _ := os.Readlink(child(dir, n)); target != segmentsFile {
			continue
		}
		fd, err := unix.PidfdGetfd(w.tree.pidfd, n, 0)
		if err != nil {
			return os.NewSyscallError("pidfd_getfd", err)
		}
		taken := os.NewFile(uintptr(fd), segmentsFile)
		// A child that has taken over the first process could have put another file there meanwhile.
		if target, _ := os.Readlink(pathOf(taken)); target == segmentsFile {
			w.segments = taken
			return nil
		}
		taken.Close()
	}
	return errors.New("its SysV shared memory cannot be listed")
}

// hostPIDs gives, by its number inside, the number that each process has on the host. It reads all of the host's /proc.
func (w *window) hostPIDs() map[int]int {
	found := map[int]int{}
	all, _ := numbered("/proc")
	for _, pid := range all {
		if namespace, _ := os.Readlink(child("/proc", pid) + "/ns/pid"); namespace != w.namespace {
			continue
		}
		text, _ := os.ReadFile(child("/proc", pid) + "/status")
		_, rest, _ := strings.Cut(string(text), "\nNSpid:")
		line, _, _ := strings.Cut(rest, "\n")
		if inner, err := strconv.Atoi(line[strings.LastIndexByte(line, '\t')+1:]); err == nil {
			found[inner] = pid
		}
	}
	return found
}
