//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// brokerPID is the number of the command inside, which for [Spec.Self] is a broker. Bubblewrap's own process has 1.
	brokerPID = 2
	// deletedMark ends the path of a file that has no name.
	deletedMark = " (deleted)"
	// blockSize is the unit of a file's count of blocks.
	blockSize = 512
)

type fileID struct{ device, inode uint64 }

// sharedDevice holds memfds and shared mappings that have no file.
var sharedDevice = sync.OnceValue(func() uint64 {
	fd, err := unix.MemfdCreate("sandbox", unix.MFD_CLOEXEC)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	var info unix.Stat_t
	_ = unix.Fstat(fd, &info)
	return info.Dev
})

// A member is a process of a sandbox.
type member struct {
	pid int
	status
	// dir is that of one of its live threads, or empty if it has none or its memory is not the sandbox's.
	dir string
	// headless means that its first thread has ended, and others go on.
	headless bool
	// private counts a page that it shares since a fork as wholly its own. Tables is its page tables.
	private, tables int64
}

// A census is one reading of a sandbox's processes.
type census struct {
	write   []string
	members []member
	// shared is the memory, and deleted the files of Write folders, that only a descriptor or a mapping keeps.
	shared, deleted nameless
	// unseen says why there may be more than was counted.
	unseen error
}

// nameless holds the bytes of files that no folder lists.
type nameless map[fileID]fileSize

type fileSize struct {
	bytes int64
	// exact is false for a size that is taken from how much of the file is mapped.
	exact bool
}

func (n nameless) total() int64 {
	var total int64
	for _, size := range n {
		total = min(total+size.bytes, 1<<60)
	}
	return total
}

func takeCensus(w *window, spec Spec) (*census, error) {
	_, written := spec.written()
	c := &census{write: written, shared: nameless{}, deleted: nameless{}}
	pids, err := numbered(pathOf(w.proc))
	if err != nil {
		return nil, err
	}
	for _, pid := range pids {
		dir := child(pathOf(w.proc), pid)
		m := member{pid: pid}
		m.status, err = readStatus(dir)
		if isGone(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if isBroker := spec.Self && pid == brokerPID; !isBroker {
			err = c.examine(&m, dir)
		}
		if err != nil && !isGone(err) {
			c.unseen = cmp.Or(c.unseen, fmt.Errorf("its process %d cannot be looked into (%w)", pid, cmp.Or(errors.Unwrap(err), err)))
		}
		c.members = append(c.members, m)
	}
	return c, nil
}

// examine reads what a process holds. The filter sees to it that all of its threads have the same descriptors.
func (c *census) examine(m *member, dir string) error {
	err := m.readMemory(dir)
	if err == nil && m.dir == "" && m.threads > 1 {
		m.headless = true
		err = m.findLiveThread(dir)
	}
	if err != nil || m.dir == "" {
		return err
	}
	if err := c.readDescriptors(m.dir); err != nil {
		return err
	}
	return c.readMappings(m.dir, dir)
}

// readMemory sets dir only if that thread still has memory.
func (m *member) readMemory(dir string) error {
	content, err := os.ReadFile(dir + "/status")
	text := string(content)
	if err != nil || !strings.Contains(text, "\nRssAnon:") {
		return err
	}
	m.dir = dir
	m.private = (number(text, "RssAnon:") + number(text, "VmSwap:")) << 10
	m.tables = number(text, "VmPTE:") << 10
	return nil
}

// findLiveThread is for a process whose first thread has ended, and so shows nothing.
func (m *member) findLiveThread(dir string) error {
	threads, err := numbered(dir + "/task")
	if err != nil {
		return err
	}
	for _, thread := range threads {
		if err := m.readMemory(child(dir+"/task", thread)); err == nil && m.dir != "" {
			return nil
		}
	}
	return errors.New("none of its threads stays to be read")
}

func (c *census) readDescriptors(dir string) error {
	descriptors, err := numbered(dir + "/fd")
	if err != nil {
		return err
	}
	for _, n := range descriptors {
		link := child(dir+"/fd", n)
		var info unix.Stat_t
		err := unix.Stat(link, &info)
		switch {
		case errors.Is(err, unix.EACCES):
			return err
		case err != nil:
		case info.Mode&unix.S_IFMT == unix.S_IFSOCK:
			c.checkSocket(child(dir+"/fdinfo", n))
		case info.Mode&unix.S_IFMT == unix.S_IFREG && info.Nlink == 0:
			path, _ := os.Readlink(link)
			if files := c.listOf(info.Dev, path); files != nil {
				files[fileID{info.Dev, info.Ino}] = fileSize{bytes: info.Blocks * blockSize, exact: true}
			}
		}
	}
	return nil
}

// checkSocket notices descriptors that have been sent and not received. No process shows what those keep.
func (c *census) checkSocket(info string) {
	text, _ := os.ReadFile(info)
	if number(string(text), "scm_fds:") > 0 {
		c.unseen = cmp.Or(c.unseen, errors.New("it keeps open files in a socket's queue"))
	}
}

func (c *census) readMappings(thread, process string) error {
	text, err := os.ReadFile(thread + "/maps")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(text)) {
		if !strings.HasSuffix(line, deletedMark+"\n") && !strings.Contains(line, "[anon_shmem:") {
			continue
		}
		m, err := parseMapping(line)
		if err != nil {
			return err
		}
		files := c.listOf(m.file.device, m.path)
		if files == nil || files[m.file].exact {
			continue
		}
		// Pages that a mapping keeps need not be resident in any process. Only root may ask how many there are.
		var info unix.Stat_t
		if err := unix.Stat(process+"/map_files/"+m.addresses, &info); err == nil && info.Ino == m.file.inode {
			files[m.file] = fileSize{bytes: info.Blocks * blockSize, exact: true}
			continue
		}
		files[m.file] = fileSize{bytes: max(files[m.file].bytes, m.extent)}
	}
	return nil
}

// listOf gives the list on which a file with no name belongs, or nil if it is counted elsewhere or is not the sandbox's.
// The path is empty if it is too long to be read.
func (c *census) listOf(device uint64, path string) nameless {
	holds := func(folder string) bool { return within(path, folder) }
	switch {
	case device == sharedDevice() && strings.HasPrefix(path, "/SYSV"):
		return nil
	case device == sharedDevice(), strings.HasPrefix(path, "/memfd:"):
		return c.shared
	case path == "", slices.ContainsFunc(c.write, holds):
		return c.deleted
	}
	return nil
}

// atMost is quick, and counts a page once for each process that has it.
func (c *census) atMost() int64 {
	total := c.shared.total()
	for _, m := range c.members {
		total += m.private + m.tables
	}
	return total
}

// exactly has the kernel go through every page, and counts each once.
func (c *census) exactly(hostPIDs map[int]int) int64 {
	total := c.shared.total()
	for _, m := range c.members {
		if m.dir == "" {
			continue
		}
		// The kernel compares first threads, and takes any two that have ended to have the same memory.
		if !m.headless && sameMemory(hostPIDs[m.pid], hostPIDs[m.parent]) {
			continue
		}
		content, err := os.ReadFile(m.dir + "/smaps_rollup")
		if err != nil && m.hasEnded() {
			continue
		}
		if err != nil {
			total += m.private + m.tables
			continue
		}
		total += (number(string(content), "Pss_Anon:")+number(string(content), "SwapPss:"))<<10 + m.tables
	}
	return total
}

// hasEnded is false for a process that goes on in other threads than the one that was read.
func (m member) hasEnded() bool {
	process, _, _ := strings.Cut(m.dir, "/task/")
	now, err := readStatus(process)
	return isGone(err) || err == nil && now.threads == 1
}

// sameMemory reports whether two processes have one address space, as a parent and its child do during vfork.
func sameMemory(a, b int) bool {
	const kcmpVM = 1
	order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(a), uintptr(b), kcmpVM, 0, 0, 0)
	return errno == 0 && order == 0
}
