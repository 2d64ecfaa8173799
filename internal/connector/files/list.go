package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"behest/internal/kernel/value"
)

const maxEntries = 50_000

func (c *Connector) list(args object) (object, error) {
	glob, filtered := args["glob"].(string)
	if !filtered {
		glob = "*"
	}
	pattern := strings.ToLower(glob)
	// Each pair of braces multiplies the work of a match.
	if !doublestar.ValidatePattern(pattern) || strings.Contains(pattern, "/") || strings.Count(pattern, "{") > 2 {
		return nil, fmt.Errorf("%q is not a pattern for names in one folder; write one like *.csv, with no / and at most two {}", glob)
	}
	dir, err := c.walk(args["path"].(string), false)
	if err != nil {
		return nil, err
	}
	defer dir.release()
	names, err := dir.names(pattern)
	if err != nil {
		return nil, explain(dir.path, err)
	}
	if len(names) > maxEntries {
		return nil, fmt.Errorf("%s has more than %d such entries; narrow the list with glob", dir.path, maxEntries)
	}
	slices.Sort(names)
	entries := make([]any, 0, len(names))
	for _, name := range names {
		info, err := dir.Lstat(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, explain(dir.path, err)
		}
		entries = append(entries, entry(dir.path, info))
	}
	return object{"entries": entries}, nil
}

// names gives the names in f that match in lower case. It stops once past maxEntries.
func (f *folder) names(pattern string) ([]string, error) {
	var names []string
	err := f.handle(func(dir *os.File) error {
		for len(names) <= maxEntries {
			batch, err := dir.Readdirnames(1024)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
			for _, name := range batch {
				if !strings.HasPrefix(name, tempPrefix) && doublestar.MatchUnvalidated(pattern, strings.ToLower(name)) {
					names = append(names, name)
				}
			}
		}
		return nil
	})
	return names, err
}

func entry(dir string, info fs.FileInfo) object {
	name := info.Name()
	kind := "other"
	var size int64
	switch mode := info.Mode(); {
	case !utf8.ValidString(name):
		// No call can spell this name, so it is not offered as a file.
		name = strings.ToValidUTF8(name, string(utf8.RuneError))
	case mode.IsRegular():
		kind = "file"
		size = info.Size()
	case mode.IsDir():
		kind = "folder"
	case mode&fs.ModeSymlink != 0:
		kind = "link"
	}
	return object{"name": name, "path": filepath.Join(dir, name), "type": kind, "size": value.Int(size).Number()}
}
