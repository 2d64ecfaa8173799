//go:build unix

package scenario

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// eachShapes are ways to work through a list, with the state in which each ends. The cost of an item must not grow with their number.
var eachShapes = []struct{ name, state, task string }{
	{"calls", "done", anyCall + `
steps:
  all:
    each: ${{ input.items }}
    steps:
      twice: {compute: "${{ item.n * 2 }}"}
      echo: {call: {op: bank.echo, args: {n: "${{ steps.twice }}"}}}`},
	{"lookups", "done", `
steps:
  table: {compute: {rows: "${{ input.items }}"}}
  all: {each: "${{ input.items }}", compute: "${{ steps.table.rows[index].n + size(steps.table.rows) }}"}`},
	{"from", "done", `
budget: {EUR: 1000000000}
permits:
  - {op: bank.echo, args: {rows: {}}}
  - {op: bank.transfer, args: {iban: DE1, amount: {from: {op: bank.echo, field: "rows[].n"}}}}
steps:
  table: {call: {op: bank.echo, args: {rows: "${{ input.items }}"}}}
  all: {each: "${{ steps.table.rows }}", call: {op: bank.transfer, args: {iban: DE1, amount: "${{ item.n }}"}}}`},
	{"sums", "done", `
budget: {EUR: {max: 1000000000, per: 24h}}
permits: [{op: bank.transfer, sum: {of: args.amount, by: args.amount, max: 1000000}}]
steps:
  all: {each: "${{ input.items }}", call: {op: bank.transfer, args: {iban: DE1, amount: "${{ item.n + 1 }}"}}}`},
	{"failures", "done", anyCall + `
steps:
  all:
    each: ${{ input.items }}
    max_failures: 100000
    steps:
      first: {compute: 1, compensate: {call: {op: bank.echo, args: {}}}}
      last: {needs: first, compute: "${{ 1 / (item.n % 2) }}"}
  count: {compute: "${{ size(errors.all) }}"}`},
	{"commits", "done", anyCall + `
steps:
  all:
    each: ${{ input.items }}
    steps:
      first: {compute: 1, commit: true}
      last: {needs: first, compute: 1, compensate: {call: {op: bank.echo, args: {}}}}
    compensate: {call: {op: bank.echo, args: {}}}`},
	{"compensations", "failed", anyCall + `
steps:
  all: {each: "${{ input.items }}", compute: 1, compensate: {call: {op: bank.echo, args: {}}}}
  last: {needs: all, compute: "${{ 1 / 0 }}"}`},
	{"children", "done", anyCall + `
steps:
  all: {each: "${{ input.items }}", task: child.yaml, with: {n: "${{ item.n }}"}}`},
	{"rounds", "done", `
steps:
  all: {repeat: {max: 100000, until: "iteration_done"}, compute: "${{ iteration }}"}`},
}

const echoChild = "purpose: Echo\n" + anyCall + `
input: {n: {type: integer}}
steps: {echo: {call: {op: bank.echo, args: {n: "${{ input.n }}"}}}}`

func BenchmarkEach(b *testing.B) {
	for _, shape := range eachShapes {
		for _, items := range []int{1000, 10_000} {
			b.Run(fmt.Sprint(shape.name, "/items=", items), func(b *testing.B) {
				h := newHouse(b, "")
				task := strings.ReplaceAll(shape.task, "iteration_done", fmt.Sprint("result == ", items-1))
				order := h.with("input: {items: {type: array}}\n"+task, map[string]string{"child.yaml": echoChild})
				var rows []string
				for n := range items {
					rows = append(rows, fmt.Sprintf(`{"n":%d}`, n))
				}
				order["input_text"] = object{"items": "[" + strings.Join(rows, ",") + "]"}
				kept := heap()
				used := cpuTime()
				for b.Loop() {
					run := h.must("POST /runs", order).get("run")
					for slices.Contains([]string{"running", "compensating"}, h.must("GET /runs?limit=1", nil).get("0.state")) {
						time.Sleep(50 * time.Millisecond)
					}
					h.want(h.show(run), "state", shape.state)
				}
				b.ReportMetric(float64(cpuTime()-used)/1000/float64(b.N*items), "CPU-µs/item")
				b.ReportMetric((heap()-kept)/float64(b.N*items), "B-kept/item")
			})
		}
	}
}

func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
