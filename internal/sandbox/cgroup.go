//go:build linux && (amd64 || arm64)

package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	cgroupMount = "/sys/fs/cgroup"
	// coreGroup holds Behest's own processes, since a cgroup that divides its memory can hold none itself.
	coreGroup = "behest-core"
	// coreWeight is that group's share of the CPU, against the 100 of each sandbox.
	coreWeight = "1000"
)

// delegated gives the cgroup in which this process may make others, or why there is none.
var delegated = sync.OnceValues(takeOverCgroup)

// Totals says how this process holds sandboxes to their totals and, if by the watcher, why not by a cgroup.
func Totals() (Method, error) {
	if _, err := delegated(); err != nil {
		return ByWatcher, err
	}
	return ByCgroup, nil
}

// takeOverCgroup changes nothing unless the cgroup was handed to this process, and holds no other.
func takeOverCgroup() (string, error) {
	own, err := ownCgroup()
	if err != nil {
		return "", err
	}
	// A server that `behest run` started is in the group that the command made.
	if parent := filepath.Dir(own); filepath.Base(own) == coreGroup && hasControllers(parent, "cgroup.subtree_control") {
		return parent, nil
	}
	switch {
	case !hasControllers(own, "cgroup.controllers"):
		return "", errors.New("its cgroup lacks the memory or the cpu controller")
	case !isDelegated(own):
		return "", errors.New("its cgroup is not delegated")
	case !slices.Equal(words(own, "cgroup.procs"), []string{strconv.Itoa(os.Getpid())}):
		return "", errors.New("its cgroup holds other processes")
	}
	core := filepath.Join(own, coreGroup)
	if err := os.MkdirAll(core, 0o755); err != nil {
		return "", err
	}
	if err := set(core, "cgroup.procs", "0"); err != nil {
		return "", err
	}
	if err := set(own, "cgroup.subtree_control", "+memory +cpu"); err != nil {
		return "", err
	}
	return own, set(core, "cpu.weight", coreWeight)
}

func ownCgroup() (string, error) {
	var mounted unix.Statfs_t
	if err := unix.Statfs(cgroupMount, &mounted); err != nil || mounted.Type != unix.CGROUP2_SUPER_MAGIC {
		return "", errors.New(cgroupMount + " is not cgroup v2")
	}
	text, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if path, found := strings.CutPrefix(strings.TrimSpace(line), "0::"); found {
			return filepath.Join(cgroupMount, path), nil
		}
	}
	return "", errors.New("it is in no cgroup")
}

// isDelegated goes by the owner. Root can write to any cgroup, so it needs systemd's mark, or a container's own root.
func isDelegated(dir string) bool {
	var info unix.Stat_t
	if err := unix.Stat(filepath.Join(dir, "cgroup.type"), &info); err != nil {
		return false // Only the machine's own root has no type.
	}
	if os.Geteuid() != 0 {
		return unix.Access(filepath.Join(dir, "cgroup.subtree_control"), unix.W_OK) == nil
	}
	marked := func(name string) bool {
		_, err := unix.Getxattr(dir, name, nil)
		return err == nil
	}
	return dir == cgroupMount || marked("trusted.delegate") || marked("user.delegate")
}

func hasControllers(dir, file string) bool {
	controllers := words(dir, file)
	return slices.Contains(controllers, "memory") && slices.Contains(controllers, "cpu")
}

// words gives nothing for a file that cannot be read.
func words(dir, file string) []string {
	text, _ := os.ReadFile(filepath.Join(dir, file))
	return strings.Fields(string(text))
}

func set(dir, file, setting string) error {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteString(setting)
	return err
}

// A cgroup holds one sandbox. The kernel ends all of its processes when they need more than its memory.
type cgroup struct{ dir *os.File }

// newCgroup gives nil where no cgroup is delegated.
func newCgroup(memory int64) (*cgroup, error) {
	parent, err := delegated()
	if err != nil {
		return nil, nil //nolint:nilerr // The watcher takes its place.
	}
	removeOrphans(parent)
	path := filepath.Join(parent, fmt.Sprintf("sandbox-%d-%s", os.Getpid(), rand.Text()[:8]))
	if err := os.Mkdir(path, 0o755); err != nil {
		return nil, err
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	g := &cgroup{dir: dir}
	noSwap := set(path, "memory.swap.max", "0")
	if errors.Is(noSwap, os.ErrNotExist) { // This kernel has no swap.
		noSwap = nil
	}
	err = errors.Join(noSwap, set(path, "memory.max", strconv.FormatInt(memory, 10)), set(path, "memory.oom.group", "1"))
	if err != nil {
		g.remove()
		return nil, err
	}
	return g, nil
}

// removeOrphans removes the groups of processes that were killed before they could.
func removeOrphans(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		var pid int
		if _, err := fmt.Sscanf(entry.Name(), "sandbox-%d-", &pid); err == nil && errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			_ = os.Remove(filepath.Join(parent, entry.Name()))
		}
	}
}

// cpu is the time of all that have ever run in it.
func (g *cgroup) cpu() (time.Duration, error) {
	text, err := os.ReadFile(filepath.Join(g.dir.Name(), "cpu.stat"))
	return time.Duration(number(string(text), "usage_usec")) * time.Microsecond, err
}

// ranOut reports whether the kernel has killed in it for its own limit, and not for the machine's.
func (g *cgroup) ranOut() bool {
	text, _ := os.ReadFile(filepath.Join(g.dir.Name(), "memory.events"))
	return number(string(text), "oom") > 0 && number(string(text), "oom_kill") > 0
}

func (g *cgroup) remove() {
	g.dir.Close()
	_ = os.Remove(g.dir.Name()) // One that stays is removed once this process has ended.
}
