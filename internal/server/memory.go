package server

import (
	"io/fs"
	"math"
	"os"
	"path"
	"runtime/debug"
	"strconv"
	"strings"

	"behest/internal/gate/inflight"
)

// givenMemory is the figure of GOMEMLIMIT, or 0. It is read before [TuneHeap] changes the runtime's.
var givenMemory = func() int {
	limit := debug.SetMemoryLimit(-1)
	if limit == math.MaxInt64 {
		return 0
	}
	return int(limit)
}()

// memoryTarget is the bytes that the server aims to stay within: what the operator gave, or else the default if the machine allows that.
func memoryTarget() int {
	if givenMemory > 0 {
		return givenMemory
	}
	return min(inflight.DefaultMemory, heapCeiling(os.DirFS("/")))
}

// heapCeiling is the most that Go's own memory should take under the process's caps. The rest is for the
// binary, for SQLite, and for what is allocated while a collection runs.
func heapCeiling(root fs.FS) int { return min(cgroupCap(root), dataCap(root)) / 10 * 7 }

// cgroupCap gives the lowest limit on the process's cgroup and those above it, or the largest int.
func cgroupCap(root fs.FS) int {
	lowest := math.MaxInt
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup") // Other systems have none.
	for line := range strings.Lines(string(memberships)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		mount := "sys/fs/cgroup"
		file := "memory.max"
		if controllers == "memory" {
			mount = "sys/fs/cgroup/memory"
			file = "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		for group = path.Clean("/" + group); ; group = path.Dir(group) {
			text, _ := fs.ReadFile(root, path.Join(mount, group, file))
			lowest = min(lowest, capIn(string(text)))
			if group == "/" {
				break
			}
		}
	}
	return lowest
}

// dataCap gives the soft limit on the process's data, or the largest int.
func dataCap(root fs.FS) int {
	limits, _ := fs.ReadFile(root, "proc/self/limits")
	_, row, _ := strings.Cut(string(limits), "Max data size")
	return capIn(row)
}

// capIn reads the number with which text begins. Any other word, such as "max", is no cap.
func capIn(text string) int {
	words := strings.Fields(text)
	if len(words) == 0 {
		return math.MaxInt
	}
	bytes, err := strconv.Atoi(words[0])
	if err != nil || bytes <= 0 {
		return math.MaxInt
	}
	return bytes
}
