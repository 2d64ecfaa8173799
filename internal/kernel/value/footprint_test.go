package value_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"behest/internal/kernel/value"
)

// rows is a JSON list of n copies of row.
func rows(row string, n int) []byte { return []byte("[" + strings.Repeat(row+",", n-1) + row + "]") }

// wide is a JSON object of n fields.
func wide(n int) string {
	fields := make([]string, n)
	for i := range fields {
		fields[i] = fmt.Sprintf(`"column%d":"cell"`, i)
	}
	return "{" + strings.Join(fields, ",") + "}"
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestFootprintIsNearWhatTheHeapHolds(t *testing.T) {
	shapes := []string{`{"a":1}`, `[]`, `{}`, `0`, `null`, `[[[1]]]`, `-12.5e3`, `"some words of text"`, wide(8), wide(9), wide(15), wide(40)}
	for _, row := range shapes {
		data := rows(row, 20_000)
		before := liveHeap()
		v, err := value.Parse(data)
		if err != nil {
			t.Fatal(err)
		}
		held := liveHeap() - before
		estimate := value.Footprint(v)
		if estimate < held*3/4 || estimate > held*2 {
			t.Errorf("rows of %.40s hold %d bytes, and the estimate is %d", row, held, estimate)
		}
		runtime.KeepAlive(data)
	}
}

func TestFootprintsAllocateNothing(t *testing.T) {
	data := rows(`{"a":[1,"b",null]}`, 100)
	v, _ := value.Parse(data)
	if n := testing.AllocsPerRun(10, func() { _ = value.FootprintOfJSON(data) + value.Footprint(v) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzFootprintOfJSON(f *testing.F) {
	for _, seed := range []string{`[true,false,null,-1e+5,"a:[{"]`, ` { "a" : { } , "b" : [ ] } `, `"\"\\"`, `]]:{"`, wide(9), `["\u00e9"]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		estimate := value.FootprintOfJSON(text)
		v, err := value.Parse([]byte(text))
		if err != nil {
			return
		}
		parsed := value.Footprint(v)
		if estimate < parsed || (estimate > parsed && !strings.Contains(text, `\`)) {
			t.Errorf("%s: %d from the text, and %d from the value", text, estimate, parsed)
		}
	})
}

func TestTheLimitOfAValuesMemory(t *testing.T) {
	const row = `{"":{"":{"":{}}}}`
	each := value.FootprintOfJSON(rows(row, 2)) - value.FootprintOfJSON(rows(row, 1))
	within := (value.MaxFootprint - value.FootprintOfJSON("[]")) / each
	if _, err := value.Parse(rows(row, within)); err != nil {
		t.Errorf("just within the limit: %v", err)
	}
	past := rows(row, within+1)
	var err error
	allocations := testing.AllocsPerRun(1, func() { _, err = value.Parse(past) })
	if !errors.Is(err, value.ErrTooLarge) || allocations > 0 {
		t.Errorf("just past the limit: %v, after %v allocations", err, allocations)
	}
}

func TestHonestTablesAreWithinTheLimitOfMemory(t *testing.T) {
	for columns, count := range map[int]int{2: 250_000, 5: 100_000, 10: 100_000} {
		if bytes := value.FootprintOfJSON(rows(wide(columns), count)); bytes > value.MaxFootprint {
			t.Errorf("%d rows of %d columns take %d MiB", count, columns, bytes>>20)
		}
	}
}
