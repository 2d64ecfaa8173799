//go:build real && linux && (amd64 || arm64)

package sandbox

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

// It needs a cgroup of its own, such as `systemd-run --user --scope -p Delegate=yes` gives the test's binary.
func TestRealACgroupHoldsWhatNoWatcherSees(t *testing.T) {
	parent, err := delegated()
	if err != nil {
		t.Skipf("no cgroup is delegated: %v", err)
	}
	hidden := actor("hide", "256")
	hidden.Memory = 512 << 20
	prints(t, hidden, "")
	hidden.Memory = 128 << 20
	isEnded(t, hidden, "more than 128 MiB of memory")

	busy := sh("while :; do (:); done")
	busy.CPU = 2 * time.Second
	isEnded(t, busy, "more than 2s of CPU time")

	full := sh("for d in /tmp /dev/shm $HOME; do head -c 3000000 /dev/zero >$d/a; done; sleep 60")
	full.Disk = 8 << 20
	isEnded(t, full, "more than 8.0 MiB of disk")

	if left := must(filepath.Glob(parent + "/sandbox-*")); len(left) > 0 {
		t.Errorf("these were left: %v", left)
	}
	if weight := string(must(os.ReadFile(filepath.Join(parent, coreGroup, "cpu.weight")))); weight != coreWeight+"\n" {
		t.Errorf("the core's weight is %q", weight)
	}
}
