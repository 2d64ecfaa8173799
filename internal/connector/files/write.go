package files

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"behest/internal/kernel/value"
)

// tempPrefix starts the name of a file that is still being written.
const tempPrefix = ".behest-tmp-"

func (c *Connector) write(args object) (object, error) {
	data, err := content(args)
	if err != nil {
		return nil, err
	}
	f, err := c.find(args["path"].(string), true)
	if err != nil {
		return nil, err
	}
	defer f.dir.release()
	overwrite := args["overwrite"] != false
	if err := f.put(data, overwrite); err != nil {
		return nil, explain(f.path, err)
	}
	if err := f.dir.commit(); err != nil {
		return nil, err
	}
	return object{"path": f.path, "size": value.Int(int64(len(data))).Number()}, nil
}

func content(args object) ([]byte, error) {
	text, hasText := args["text"].(string)
	v, hasValue := args["value"]
	if hasText == hasValue {
		return nil, errors.New("the content is missing or given twice; give exactly one of text and value")
	}
	if hasText {
		return []byte(text), nil
	}
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	err := enc.Encode(v)
	return buf.Bytes(), err
}

// put gives f all of data in one step, or leaves it as it was.
func (f *file) put(data []byte, overwrite bool) error {
	perm := fs.FileMode(0o666)
	if f.info != nil {
		perm = f.info.Mode().Perm()
	}
	temp := tempPrefix + rand.Text()
	out, err := f.dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	defer func() { _ = f.dir.Remove(temp) }()
	if err := f.fill(out, data); err != nil {
		_ = out.Close()
		return err
	}
	if err := out.Close(); err != nil {
		return err
	}
	if overwrite {
		return f.dir.Rename(temp, f.name)
	}
	return f.dir.Link(temp, f.name)
}

func (f *file) fill(out *os.File, data []byte) error {
	if f.info != nil {
		// The umask may have cleared bits that the old file has.
		if err := out.Chmod(f.info.Mode().Perm()); err != nil {
			return err
		}
	}
	if _, err := out.Write(data); err != nil {
		return err
	}
	return out.Sync()
}
