package files

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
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
	f := &file{dir: dir, name: filepath.Base(path), path: path}
	f.info, err = dir.look(f.name)
	switch {
	case create && errors.Is(err, fs.ErrNotExist):
		return f, nil
	case err != nil:
	case f.info.IsDir():
		err = fmt.Errorf("%s is a folder; give the path of a file", path)
	case !f.info.Mode().IsRegular():
		err = fmt.Errorf("%s is a pipe, socket or device; give the path of a regular file", path)
	default:
		return f, nil
	}
	dir.release()
	return nil, err
}
