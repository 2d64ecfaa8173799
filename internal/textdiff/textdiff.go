// Package textdiff compares two versions of a file, for a person to read. Start at [Unified].
package textdiff

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
)

// MaxSize is the size of the largest version that is compared, in bytes.
const MaxSize = 4 << 20

// Absent is the name of a version that does not exist.
const Absent = "/dev/null"

// Unified gives a unified diff, which is empty if the versions are equal. It takes time in proportion to n log n.
// Where a version is binary or larger than [MaxSize], it gives one line that says so. A caller may therefore
// stop reading a version after MaxSize+1 bytes.
func Unified(oldName, newName string, before, after []byte) string {
	oldName = quoted(oldName)
	newName = quoted(newName)
	if len(before) > MaxSize || len(after) > MaxSize {
		return fmt.Sprintf("Files %s and %s are not compared, since one is larger than %d MiB\n", oldName, newName, MaxSize>>20)
	}
	if bytes.Equal(before, after) {
		return ""
	}
	if !IsText(before) || !IsText(after) {
		return fmt.Sprintf("Binary files %s and %s differ (%d and %d bytes)\n", oldName, newName, len(before), len(after))
	}
	// The library's first line repeats the names.
	_, unified, _ := bytes.Cut(diff.Diff(oldName, before, newName, after), []byte("\n"))
	return string(unified)
}

// IsText reports whether content is compared line by line. Text in a legacy encoding is, so that one
// stray byte cannot keep a script from being shown.
func IsText(content []byte) bool {
	return bytes.IndexByte(content, 0) < 0
}

// quoted keeps a name to its own line, as git does.
func quoted(name string) string {
	plain := utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool { return r == '"' || !strconv.IsPrint(r) })
	if plain {
		return name
	}
	return strconv.Quote(name)
}
