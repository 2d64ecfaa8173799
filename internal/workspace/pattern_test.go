package workspace

import (
	"strings"
	"testing"
)

func TestPatterns(t *testing.T) {
	rows := []struct {
		pattern, path string
		want          bool
	}{
		{".env", "a/b/.env", true}, {".env", "a.env", false}, {"./.env", ".env", true}, {"./.env", "a/.env", false},
		{"build/", "a/build/x", true}, {"a/b", "a/b/c", true}, {"a/b", "x/a/b", false}, {"*.pem", "a/k.pem", true},
		{"**/*.pem", "k.pem", true}, {"src/**", "src/a/b", true}, {".", "any/thing", true}, {"*.pem", "\xff.pem", true},
	}
	for _, row := range rows {
		var set patterns
		set.add(row.pattern)
		if set.cover(row.path) != row.want {
			t.Errorf("%q covers %q: want %v", row.pattern, row.path, row.want)
		}
	}
}

func TestCheckPattern(t *testing.T) {
	for _, bad := range []string{"", "/etc", "~/x", "../x", "a/../../x", "[a", "{a,b"} {
		if CheckPattern(bad) == nil {
			t.Errorf("%q passes", bad)
		}
	}
	for line := range strings.Lines(controlList) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if err := CheckPattern(line); err != nil {
			t.Error(err)
		}
	}
}
