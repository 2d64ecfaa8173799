//go:build unix

package scenario

import (
	"cmp"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"behest/internal/audit/replay"
	"behest/internal/kernel/value"
)

// cpuTime is what this process has used, in nanoseconds.
func cpuTime() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// BenchmarkReplay replays runs of 200 payments each. BEHEST_BENCH_ENTRIES says how many entries to make first.
func BenchmarkReplay(b *testing.B) {
	entries, _ := strconv.Atoi(cmp.Or(os.Getenv("BEHEST_BENCH_ENTRIES"), "20000"))
	h := newHouse(b, "")
	order := h.order(`
input: {items: {type: array}}
budget: {EUR: 1e9}
permits:
  - {op: bank.suppliers}
  - {op: bank.transfer, args: {iban: {from: {op: bank.suppliers, field: "suppliers[].iban"}}, amount: {min: 1}}}
steps:
  list: {call: {op: bank.suppliers}}
  all:
    each: ${{ input.items }}
    call: {op: bank.transfer, args: {iban: "${{ steps.list.suppliers[0].iban }}", amount: "${{ item + index }}"}}`)
	order["input_text"] = object{"items": "[" + strings.Repeat("1,", 199) + "1]"}
	for made := 0; made < entries; made += 800 {
		run := h.must("POST /runs", order).get("run")
		for h.must("GET /runs?limit=1", nil).get("0.state") == "running" {
			time.Sleep(10 * time.Millisecond)
		}
		h.want(h.show(run), "state", "done")
	}
	// An export is held in memory here, so it is made only if its benchmark is chosen.
	export := sync.OnceValue(h.exported)
	for name, replayAll := range map[string]func() doc{
		"ledger": func() doc { return h.must("POST /replay", nil) },
		"export": func() doc {
			found, _ := replay.Runs(b.Context(), export(), replay.Query{})
			return parse([]byte(value.Text(found)))
		},
	} {
		b.Run(name, func(b *testing.B) {
			if name == "export" {
				export()
			}
			total, began := 0, cpuTime()
			for b.Loop() {
				n, _ := strconv.Atoi(h.want(replayAll(), "state", "same").get("entries"))
				total += n
			}
			b.ReportMetric(float64(total)/b.Elapsed().Seconds(), "entries/s")
			b.ReportMetric(float64(cpuTime()-began)/float64(total), "cpu-ns/entry")
			b.ReportMetric(float64(total/b.N), "entries")
		})
	}
}
