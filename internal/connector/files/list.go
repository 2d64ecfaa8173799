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

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/pattern"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

const (
	maxEntries = 50_000
	// fewEntries is how many names are gathered with no room.
	fewEntries = 256
	// globSteps is the work that matching the names of one folder may take.
	globSteps = 10 * work.MaxSteps
)

func (c *Connector) list(call connector.Call) (operation.Result, error) {
	glob, err := globOf(call.Args())
	if err != nil {
		return operation.Result{}, err
	}
	dir, err := c.walk(call.Args()["path"].(string), false)
	if err != nil {
		return operation.Result{}, err
	}
	defer dir.release()
	names, err := dir.names(call, glob)
	if err != nil {
		return operation.Result{}, err
	}
	if len(names) > maxEntries {
		return operation.Result{}, fmt.Errorf("%s has more than %d such entries; narrow the list with glob", dir.path, maxEntries)
	}
	entries, err := dir.entries(call, names)
	return operation.Result{Structured: object{"entries": entries}}, err
}

// globOf gives a listing's glob, in lower case.
func globOf(args object) (string, error) {
	glob, filtered := args["glob"].(string)
	if !filtered {
		return "*", nil
	}
	lower := strings.ToLower(glob)
	// Each pair of braces multiplies the work of a match.
	if !doublestar.ValidatePattern(lower) || strings.Contains(lower, "/") || strings.Count(lower, "{") > 2 {
		return "", fmt.Errorf("%q is not a pattern for names in one folder; write one like *.csv, with no / and at most two {}", glob)
	}
	return lower, pattern.CheckGlob(lower)
}

// names gives the names in f that match in lower case. It stops once past maxEntries.
func (f *folder) names(call connector.Call, glob string) ([]string, error) {
	var names []string
	budget := work.New("matching the glob", globSteps, work.MaxMemory)
	err := f.eachName(func(name string) (more bool, err error) {
		matches, err := pattern.Glob(glob, strings.ToLower(name), budget)
		if err != nil {
			return false, fmt.Errorf("%w; write a simpler one", err)
		}
		if !matches || strings.HasPrefix(name, tempPrefix) {
			return true, nil
		}
		names = append(names, name)
		if len(names) == fewEntries {
			return true, call.MakeRoomToRead(operation.MaxResult)
		}
		return len(names) <= maxEntries, nil
	})
	return names, err
}

// eachName visits the names in f until visit wants no more, or fails.
func (f *folder) eachName(visit func(name string) (more bool, err error)) error {
	var failure error
	err := f.handle(func(dir *os.File) error {
		for {
			batch, err := dir.Readdirnames(fewEntries)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
			for _, name := range batch {
				more, err := visit(name)
				if err != nil || !more {
					failure = err
					return nil //nolint:nilerr // The visit's own error is given as it is, not explained as the folder's.
				}
			}
		}
	})
	if err != nil {
		return explain(f.path, err)
	}
	return failure
}

// entries describes those of the names that still exist, in order, once there is room for that.
func (f *folder) entries(call connector.Call, names []string) ([]any, error) {
	const fieldsText = len(`{"name":"","path":"/","size":0,"type":"folder"},`)
	size := 0
	for _, name := range names {
		size += fieldsText + len(f.path) + 2*len(name)
	}
	if err := call.MakeRoom(size, size+len(names)*value.FootprintOfObject(4)); err != nil {
		return nil, err
	}
	slices.Sort(names)
	entries := make([]any, 0, len(names))
	for _, name := range names {
		info, err := f.Lstat(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, explain(f.path, err)
		}
		entries = append(entries, entry(f.path, info))
	}
	return entries, nil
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
