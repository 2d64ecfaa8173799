package sandbox

import (
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// ErrTotal marks the end of an [Enclosed] sandbox that passed one of its totals, or could not be held to them.
var ErrTotal = errors.New("its sandbox was ended")

// A Method is what holds a sandbox to its totals of memory and CPU. Its disk is always the watcher's.
type Method string

// The methods.
const (
	ByCgroup  Method = "cgroup v2"
	ByWatcher Method = "watcher"
)

func passed(amount, what, key string) error {
	return fmt.Errorf("%w for using more than %s of %s in all; raise `%s` under `sandbox`", ErrTotal, amount, what, key)
}

func passedMemory(limit int64) error {
	return passed(humanize.IBytes(uint64(limit)), "memory", "memory")
}

func passedDisk(limit int64) error { return passed(humanize.IBytes(uint64(limit)), "disk", "disk") }

func passedCPU(limit time.Duration) error { return passed(limit.String(), "CPU time", "cpu") }

func unmeasurable(cause error) error {
	return fmt.Errorf("%w because what it uses could not be measured: %w", ErrTotal, cause)
}
