// Package golden compares what must not change with the files under e2e/golden/testdata. It is for tests only.
// Start at [Check] and [Stored]. A test that is run with -update rewrites its files.
package golden

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// Root gives the module's top folder.
func Root(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	if err != nil {
		tb.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			tb.Fatal("the test runs outside the module")
		}
		dir = filepath.Dir(dir)
	}
}

// Check fails the test unless the golden file of this name holds got.
func Check(tb testing.TB, name, got string) {
	tb.Helper()
	path := filepath.Join(Root(tb), "e2e", "golden", "testdata", filepath.FromSlash(name))
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			tb.Fatal(err)
		}
		return
	}
	want, err := os.ReadFile(path)
	if err != nil {
		tb.Fatalf("%v; run the test with -update to write it", err)
	}
	if string(want) != got {
		tb.Errorf("%s differs. If this is an addition, run the test with -update.\n%s", name, difference(string(want), got))
	}
}

// Stored checks the JSON shape of a value that is stored or digested. The name is its file's, and outlives any rename in Go.
func Stored(tb testing.TB, name string, v any) {
	tb.Helper()
	Check(tb, "stored/"+name+".txt", Shape(v))
}

// difference lists the lines that only one of the texts has.
func difference(want, got string) string {
	lines := append(lacking("- ", want, got), lacking("+ ", got, want)...)
	if len(lines) == 0 {
		return "The lines are the same, in another order. A digest depends on the order of fields."
	}
	return strings.Join(lines, "")
}

// lacking gives each line of text that other lacks, after a mark.
func lacking(mark, text, other string) []string {
	unmatched := map[string]int{}
	for line := range strings.Lines(other) {
		unmatched[line]++
	}
	var lines []string
	for line := range strings.Lines(text) {
		unmatched[line]--
		if unmatched[line] < 0 {
			lines = append(lines, mark+line)
		}
	}
	return lines
}
