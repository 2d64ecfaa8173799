//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// The least that a default comes to, on however small or full a machine.
const (
	leastMemory = 4 << 30
	leastDisk   = 1 << 30
)

// withDefaults fills in the limits that are zero. The totals follow the machine, so that a large build fits and half is left.
func (s Spec) withDefaults() Limits {
	l := s.Limits
	l.Processes = cmp.Or(l.Processes, DefaultProcesses)
	if s.Reach != Enclosed {
		l.Memory = cmp.Or(l.Memory, leastMemory)
		l.Disk = cmp.Or(l.Disk, leastDisk)
		return l
	}
	l.Memory = cmp.Or(l.Memory, max(machineMemory()/2, leastMemory))
	written, _ := s.written()
	l.Disk = cmp.Or(l.Disk, max(leastFree(written)/2, leastDisk))
	l.CPU = cmp.Or(l.CPU, defaultCPU())
	return l
}

// defaultCPU is a day of every core.
func defaultCPU() time.Duration { return time.Duration(runtime.NumCPU()) * 24 * time.Hour }

// machineMemory is zero if it is not known.
func machineMemory() int64 {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return 0
	}
	return int64(info.Totalram) * int64(info.Unit)
}

// leastFree gives the free bytes of the fullest disk that holds one of the folders. With none, all files are in memory.
func leastFree(folders []string) int64 {
	least := machineMemory()
	for i, folder := range folders {
		var disk unix.Statfs_t
		if err := unix.Statfs(folder, &disk); err != nil {
			return 0
		}
		if free := int64(disk.Bavail) * disk.Bsize; i == 0 || free < least {
			least = free
		}
	}
	return least
}
