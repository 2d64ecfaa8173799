//go:build linux && (amd64 || arm64)

package sandbox

import (
	"testing"
	"time"
)

// A process chooses its own name, and those of its files.
func FuzzNamesDoNotChangeWhatIsCounted(f *testing.F) {
	f.Add("a) Z 9 9 9 9 9")
	f.Add("[ /SYSV00000000")
	f.Fuzz(func(t *testing.T, name string) {
		s, err := parseStatus("7 (" + name + ") R 1 7 5 0 -1 4194304 0 0 0 0 10 20 30 40 20 0 3 0 99 0 0\n")
		want := status{state: 'R', parent: 1, session: 5, threads: 3, own: 30 * clockTick, reaped: 70 * clockTick, started: 99}
		if err != nil || s != want {
			t.Errorf("got %+v, %v", s, err)
		}
		path := "/memfd:" + name + deletedMark
		m, err := parseMapping("1000-3000 rw-s 00001000 00:01 42     " + path + "\n")
		if err != nil || m != (mapping{file: fileID{1, 42}, addresses: "1000-3000", extent: 0x3000, path: path}) {
			t.Errorf("got %+v, %v", m, err)
		}
		_, _ = parseStatus(name)
		_, _ = parseMapping(name)
	})
}

func TestATallyKeepsTheTimeOfAProcessThatNobodyWaitsFor(t *testing.T) {
	parent := member{pid: 2, status: status{own: 1}}
	waited := member{pid: 2, status: status{own: 1, reaped: 12}}
	var times tally
	for _, look := range []struct {
		members []member
		want    time.Duration
	}{
		{[]member{parent, {pid: 3, status: status{own: 10}}}, 11},
		{[]member{waited}, 13},
		{[]member{waited, {pid: 3, status: status{own: 20, started: 1}}}, 33},
		{[]member{waited}, 31},
	} {
		if got, _ := times.add(&census{members: look.members}); got != look.want {
			t.Errorf("with %+v the total is %d, want %d", look.members, got, look.want)
		}
	}
}
