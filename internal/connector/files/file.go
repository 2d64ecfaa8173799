package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// file is a name in an open folder, where there is a regular file or nothing.
type file struct {
	dir        *folder
	name, path string
	// info is nil where there is nothing.
	info fs.FileInfo
}

// find walks to the regular file at path. With create, neither the file nor its
// folders need exist. The caller must release the file's folder.
func (c *Connector) find(path string, create bool) (*file, error) {
	if filepath.Dir(path) == path {
		return nil, fmt.Errorf("%s is a folder; give the path of a file", path)
	}
	dir, err := c.walk(filepath.Dir(path), create)
	if err != nil {
		return nil, err
	}
	name := filepath.Base(path)
	info, err := dir.lookForFile(name)
	if create && errors.Is(err, fs.ErrNotExist) {
		return &file{dir: dir, name: name, path: path}, nil
	}
	if err != nil {
		dir.release()
		return nil, err
	}
	return &file{dir: dir, name: name, path: path, info: info}, nil
}

// lookForFile describes the entry called name, and refuses all but a regular file.
func (f *folder) lookForFile(name string) (fs.FileInfo, error) {
	info, err := f.look(name)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(f.path, name)
	if info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; give the path of a file", path)
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is a pipe, socket or device; give the path of a regular file", path)
	}
	return info, nil
}

// open opens the file to read, and makes sure that it is the one that was found.
func (f *file) open() (*os.File, fs.FileInfo, error) {
	// Without O_NONBLOCK, a pipe put in the file's place would wait for a writer.
	in, err := f.dir.OpenFile(f.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, explain(f.path, err)
	}
	opened, err := in.Stat()
	if err != nil {
		in.Close()
		return nil, nil, explain(f.path, err)
	}
	if err := confirm(f.path, f.info, opened); err != nil {
		in.Close()
		return nil, nil, err
	}
	return in, opened, nil
}
