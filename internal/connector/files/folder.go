package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

var (
	// errUnconfirmed marks a failure that came after a change, and so leaves the call in doubt.
	errUnconfirmed = errors.New("the change was made, but the disk did not confirm it")
	errReplaced    = errors.New("was replaced while it was being opened")
)

// folder is an open folder that was reached through no link and no forbidden
// folder. Its Root is only ever given single names, since it would follow a
// link in the middle of a longer path.
type folder struct {
	*os.Root
	path   string
	parent *folder
	// made means that this call created the folder and has not yet committed to it.
	made bool
}

// walk opens each folder from the root down to path, creating those that are
// missing if asked to. The caller must release the result.
func (c *Connector) walk(path string, create bool) (*folder, error) {
	f, err := c.open(path, create)
	if err != nil {
		return nil, err
	}
	if err := c.admit(f); err != nil {
		f.release()
		return nil, err
	}
	return f, nil
}

// open walks to the folder above path, and opens path from there.
func (c *Connector) open(path string, create bool) (*folder, error) {
	above := filepath.Dir(path)
	if above == path {
		root, err := os.OpenRoot(path)
		if err != nil {
			return nil, explain(path, err)
		}
		return &folder{Root: root, path: path}, nil
	}
	parent, err := c.walk(above, create)
	if err != nil {
		return nil, err
	}
	f := &folder{path: path, parent: parent}
	if err := f.enter(create); err != nil {
		f.release()
		return nil, err
	}
	return f, nil
}

// enter opens f from its parent.
func (f *folder) enter(create bool) error {
	name := filepath.Base(f.path)
	seen, err := f.parent.look(name)
	if create && errors.Is(err, fs.ErrNotExist) {
		err = f.parent.Mkdir(name, 0o777)
		f.made = err == nil
		if !f.made && !errors.Is(err, fs.ErrExist) {
			return explain(f.path, err)
		}
		seen, err = f.parent.look(name)
	}
	if err != nil {
		return err
	}
	if !seen.IsDir() {
		return fmt.Errorf("%s is not a folder; check the path", f.path)
	}
	// The final dot has name opened as a folder, so a pipe put in its place cannot block.
	f.Root, err = f.parent.OpenRoot(name + "/.")
	if err != nil {
		return explain(f.path, err)
	}
	opened, err := f.Stat(".")
	if err != nil {
		return explain(f.path, err)
	}
	return confirm(f.path, seen, opened)
}

// confirm checks that what was opened is what was looked at, and not the
// target of a link that took its place in between.
func confirm(path string, seen, opened fs.FileInfo) error {
	if !os.SameFile(seen, opened) || seen.Mode().Type() != opened.Mode().Type() {
		return fmt.Errorf("%s %w; try again", path, errReplaced)
	}
	return nil
}

// admit refuses a forbidden folder. Each is looked up afresh, since it may have
// been created or replaced at any time, even by this walk.
func (c *Connector) admit(f *folder) error {
	here, err := f.Stat(".")
	if err != nil {
		return explain(f.path, err)
	}
	for _, path := range c.forbidden {
		forbidden, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return explain(path, err)
		}
		if os.SameFile(here, forbidden) {
			return fmt.Errorf("%s belongs to Behest or the system, and no grant reaches it; use a path outside it", f.path)
		}
	}
	return nil
}

// look describes the entry called name, and refuses a link.
func (f *folder) look(name string) (fs.FileInfo, error) {
	path := filepath.Join(f.path, name)
	info, err := f.Lstat(name)
	if err != nil {
		return nil, explain(path, err)
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		return nil, fmt.Errorf("%s is a symbolic link, and Behest follows none; use the real path", path)
	}
	return info, nil
}

// commit makes a change in f durable, along with the folders made for it.
func (f *folder) commit() error {
	made := f.made
	f.made = false
	// Windows has no way to flush a folder.
	if runtime.GOOS != "windows" {
		if err := f.handle((*os.File).Sync); err != nil {
			return fmt.Errorf("%s: %w: %w", f.path, errUnconfirmed, err)
		}
	}
	if made {
		return f.parent.commit()
	}
	return nil
}

// handle calls use with f as an open file.
func (f *folder) handle(use func(*os.File) error) error {
	dir, err := f.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(dir)
}

// release closes f and the folders above it, and removes those that were made in vain.
func (f *folder) release() {
	for ; f != nil; f = f.parent {
		if f.Root != nil {
			_ = f.Close()
		}
		if f.made {
			// This fails, as it should, if another call has put something there.
			_ = f.parent.Remove(filepath.Base(f.path))
		}
	}
}
