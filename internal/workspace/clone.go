package workspace

import (
	"context"
	"errors"
	"io"
	"os"
	"time"
)

// copyTries is how often a file is copied while it changes. The last copy stands, and the file's event brings a later one.
const copyTries = 3

// copyUnread copies the file or link that had the stamp st, by the kernel's quickest means, which may share its blocks.
// It gives the sight of what it copied, which for a file may be newer than st.
func copyUnread(ctx context.Context, from *dir, name string, st stamp, to *dir, newName string) (sight, error) {
	if from == nil {
		return sight{}, errChanged
	}
	if st.Type == Link {
		seen, err := from.see(ctx, name, st)
		if err != nil {
			return seen, err
		}
		return seen, to.make(newName, seen.version(), false, nil)
	}
	for try := 1; ; try++ {
		seen, changed, err := copyFile(ctx, from, name, to, newName)
		if !changed || try == copyTries {
			return seen, err
		}
		if err := to.unlink(newName); err != nil {
			return seen, err
		}
	}
}

// copyFile goes by the file that it opens, and reports whether that changed as it was read.
func copyFile(ctx context.Context, from *dir, name string, to *dir, newName string) (sight, bool, error) {
	now := time.Now()
	f, st, err := from.openFile(name)
	if err != nil {
		return sight{}, false, err
	}
	defer f.Close()
	step("file opened")
	seen := sight{Stamp: st, Racy: st.racy(now)}
	v := seen.version()
	v.Mode = v.usableMode()
	err = to.make(newName, v, false, func(copied *os.File) error {
		if st.Size > blockBytes && hasHoles(f) {
			_, err := digestOf(ctx, f, st.Size, copied)
			return err
		}
		_, err := io.CopyN(copied, f, st.Size)
		if errors.Is(err, io.EOF) {
			return errChanged
		}
		return err
	})
	if err != nil {
		return seen, errors.Is(err, errChanged), err
	}
	after, err := statFile(f)
	if err != nil {
		return seen, false, err
	}
	seen.Racy = seen.Racy || after != st
	return seen, after != st, nil
}
