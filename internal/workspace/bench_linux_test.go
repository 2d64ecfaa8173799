package workspace

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// largeDesk has 20,000 files of 8 kB in 1,000 folders, on the disk.
func largeDesk(b *testing.B) *desk {
	d := deskAt(b, b.TempDir())
	b.Cleanup(d.close)
	filler := strings.Repeat("x", 8000)
	for i := range 20_000 {
		d.person(fmt.Sprintf("p%d/q%d/f%d.go=%d%s", i%20, i%1000, i, i, filler))
	}
	d.options.Rules = Rules{Hide: lines{".env", "**/*.pem"}, Private: lines{"node_modules", ".venv"}}
	return d
}

func cpuTime(b *testing.B) time.Duration {
	var total time.Duration
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(who, &usage))
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

// measure also reports CPU time, which says more on a busy machine.
func measure(b *testing.B, name string, work func(b *testing.B, i int)) {
	b.Run(name, func(b *testing.B) {
		start := cpuTime(b)
		for i := 0; b.Loop(); i++ {
			work(b, i)
		}
		b.ReportMetric(float64((cpuTime(b)-start).Microseconds())/1000/float64(b.N), "cpu-ms/op")
	})
}

// Run with -benchtime=3x, as each first start leaves a copy.
func BenchmarkLargeFolder(b *testing.B) {
	d := largeDesk(b)
	measure(b, "cp -a", func(b *testing.B, i int) {
		must(b, exec.Command("cp", "-a", d.real, filepath.Join(d.home, fmt.Sprint("cp", i))).Run())
	})
	measure(b, "first Open", func(_ *testing.B, i int) {
		d.options.Dir = filepath.Join(d.home, fmt.Sprint("copy", i))
		d.open(fmt.Sprint("first", i), false)
	})
	measure(b, "later Open", func(_ *testing.B, i int) { d.open(fmt.Sprint("later", i), false) })
	measure(b, "Sync after one edit", func(b *testing.B, i int) {
		must(b, os.WriteFile(filepath.Join(d.copy.tree, "p0/q0/f0.go"), fmt.Append(nil, i), 0o644))
		d.sync(Now)
	})
	measure(b, "Sync and Apply one edit", func(b *testing.B, i int) {
		must(b, os.WriteFile(filepath.Join(d.copy.tree, "p1/q1/f1.go"), fmt.Append(nil, i), 0o644))
		d.settle()
	})
	measure(b, "Full Sync", func(*testing.B, int) { d.sync(Full) })
	d.options.Rules.Private = lines{"p*"}
	d.open("private", false)
	measure(b, "later Open, all private", func(_ *testing.B, i int) { d.open(fmt.Sprint("private", i), false) })
}
