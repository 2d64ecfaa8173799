// Package source reads a file, and the files that it refers to, from disk. The rest of the loader does no I/O,
// so a [File] that a home has stored loads the same at any time. Start at [Read] and [File.Gather].
package source

import (
	"io"
	"maps"
	"os"
	"slices"

	"behest/internal/kernel/value"
	"behest/internal/load/syntax"
)

// Limits on what one file refers to.
const (
	maxOthers  = 200
	MaxOpenAPI = 16 << 20 // bytes
)

// File is a file's text and its absolute path.
type File struct {
	Path string `json:"Path"`
	Text []byte `json:"Text"`
	// Others holds the files that it refers to, by absolute path. Loading reads nothing else.
	Others map[string][]byte `json:"Others"`
}

// Read gives a file's text, or enough of it to show that it is past [syntax.MaxFile].
func Read(path string) ([]byte, error) { return readUpTo(path, syntax.MaxFile) }

func readUpTo(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit+1))
}

// Version is the digest of the file and of those that it refers to.
func (f File) Version() string {
	all := string(f.Text)
	for _, path := range slices.Sorted(maps.Keys(f.Others)) {
		all += value.Digest(string(f.Others[path]))
	}
	return value.Digest(all)
}

// nodeKeys are the keys of behest.yaml that speak of one server alone.
var nodeKeys = []string{"database", "listen", "agent_listen", "tls", "drain"}

// Shared is the digest of what a behest.yaml says to a whole fleet, however it is laid out and wherever it lies.
// It is empty if the file has a node's own keys and no others.
func (f File) Shared() string {
	top := syntax.NewReader(syntax.Options{Path: f.Path, Scrutiny: syntax.RefuseNone}).Parse(f.Text)
	if !top.IsMap() {
		return value.Digest(string(f.Text))
	}
	rest := map[string]any{}
	for _, key := range top.Keys {
		if !slices.Contains(nodeKeys, key) {
			rest[key] = top.Get(key).Value
		}
	}
	if len(rest) == 0 && len(top.Keys) > 0 {
		return ""
	}
	all := []any{rest}
	for _, path := range slices.Sorted(maps.Keys(f.Others)) {
		all = append(all, value.Digest(string(f.Others[path])))
	}
	return value.Digest(value.Key(all))
}
