package server

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestTheHeapStaysBelowTheLowestCap(t *testing.T) {
	const limits = "Max file size  unlimited  unlimited  bytes\nMax data size  1000  unlimited  bytes\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  int
	}{
		"none":      {nil, math.MaxInt / 10 * 7},
		"unlimited": {map[string]string{"proc/self/limits": "Max data size  unlimited  unlimited  bytes\n"}, math.MaxInt / 10 * 7},
		"an rlimit": {map[string]string{"proc/self/limits": limits}, 700},
		"a cgroup above its own": {map[string]string{
			"proc/self/limits":             limits,
			"proc/self/cgroup":             "0::/a/b\n",
			"sys/fs/cgroup/a/b/memory.max": "max\n",
			"sys/fs/cgroup/a/memory.max":   "500\n",
		}, 350},
		"a cgroup of version 1": {map[string]string{
			"proc/self/cgroup":                           "5:cpu:/x\n4:memory:/a\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "100\n",
		}, 70},
	} {
		root := fstest.MapFS{}
		for file, text := range c.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := heapCeiling(root); got != c.want {
			t.Errorf("%s: the ceiling is %d, want %d", name, got, c.want)
		}
	}
}

func TestTheSoftLimitGivesWayToWhatIsLiveUpToTheCeiling(t *testing.T) {
	for live, want := range map[int]int{100: 400, 320: 400, 400: 500, 800: 700} {
		if got := softLimit(live, 400, 700); got != want {
			t.Errorf("with %d live, the limit is %d, want %d", live, got, want)
		}
	}
}
