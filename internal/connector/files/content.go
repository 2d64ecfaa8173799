package files

import (
	"io"
)

// Content gives up to limit bytes of a file, for a person to compare a held call with. It keeps to the rules of a
// read: it follows no link, and enters no forbidden folder. For a file that is not there the error is [fs.ErrNotExist].
func Content(path string, limit int64, forbidden ...string) ([]byte, error) {
	c := New(forbidden...)
	if err := c.check("read", object{"path": path}); err != nil {
		return nil, err
	}
	f, err := c.find(path, false)
	if err != nil {
		return nil, err
	}
	defer f.dir.release()
	in, _, err := f.open()
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return io.ReadAll(io.LimitReader(in, limit))
}
