package tree

import (
	"strconv"
	"strings"
)

// HandlerSuffix is the last part of the path of a step that runs in place of a failed one.
const HandlerSuffix = ".on_error"

// Inside reports whether a path lies below a step's. Everything lies below the empty path.
func Inside(path, step string) bool {
	if step == "" {
		return true
	}
	rest, below := strings.CutPrefix(path, step)
	return below && rest != "" && (rest[0] == '.' || rest[0] == '[')
}

// ParentPath is the path of the step that holds another, or empty.
func ParentPath(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }

// parent finds the step that holds another, and which of its items that is, or -1.
func (r *Run) parent(path string) (*Step, int) {
	outer := ParentPath(path)
	index, err := strconv.Atoi(strings.Trim(path[len(outer):], "[]"))
	if err != nil {
		return r.Steps[outer], -1
	}
	return r.Steps[outer], index
}

// inDifferentItems reports whether two paths lie in different items of one `each` or `repeat`.
func inDifferentItems(a, b string) bool {
	shared := 0
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}
	return strings.LastIndexByte(a[:shared], '[') > strings.LastIndexByte(a[:shared], ']')
}
