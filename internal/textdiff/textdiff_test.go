package textdiff

import (
	"fmt"
	"strings"
	"testing"
)

func TestUnified(t *testing.T) {
	largest := strings.Repeat("x", MaxSize-1) + "\n"
	for name, c := range map[string]struct{ file, before, after, want string }{
		"equal":      {"f", "a\n", "a\n", ""},
		"an edit":    {"f", "a\nb\n", "a\nc\n", "--- f\n+++ f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n"},
		"no newline": {"f", "", "a", "--- f\n+++ f\n@@ -0,0 +1,1 @@\n+a\n\\ No newline at end of file\n"},
		"a bad name": {"f\n+x", "", "a\n", "--- \"f\\n+x\"\n+++ \"f\\n+x\"\n@@ -0,0 +1,1 @@\n+a\n"},
		"Latin-1":    {"f", "", "\xe9\n", "--- f\n+++ f\n@@ -0,0 +1,1 @@\n+\xe9\n"},
		"binary":     {"f", "a", "a\x00", "Binary files f and f differ (1 and 2 bytes)\n"},
		"largest":    {"f", "", largest, "--- f\n+++ f\n@@ -0,0 +1,1 @@\n+" + largest},
		"too large":  {"f", largest + "y", largest + "y", "Files f and f are not compared, since one is larger than 4 MiB\n"},
	} {
		if got := Unified(c.file, c.file, []byte(c.before), []byte(c.after)); got != c.want {
			t.Errorf("%s: got %.200q, want %.200q", name, got, c.want)
		}
	}
}

func TestManyScatteredEditsStayApart(t *testing.T) {
	var before, after strings.Builder
	for i := range 10_000 {
		fmt.Fprintln(&before, "line", i)
		if i%20 == 10 {
			after.WriteString("changed ")
		}
		fmt.Fprintln(&after, "line", i)
	}
	got := Unified("f", "f", []byte(before.String()), []byte(after.String()))
	if removed := strings.Count(got, "\n-"); removed != 500 {
		t.Errorf("500 edits removed %d lines", removed)
	}
}
