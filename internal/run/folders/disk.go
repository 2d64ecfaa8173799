package folders

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// namesIn lists a folder. One that cannot be read has nothing to take up or to clear away.
func namesIn(dir string) []string {
	entries, _ := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names
}

// writeWhole replaces a file at once, and makes its folder if need be.
func writeWhole(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// inside gives the rest of a clean path that lies strictly inside a folder.
func inside(path, folder string) (rest string, ok bool) {
	return strings.CutPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// within reports whether a clean path is a folder or lies inside it.
func within(path, folder string) bool {
	_, ok := inside(path, folder)
	return ok || path == folder
}
