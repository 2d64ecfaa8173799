package files

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// tempPrefix starts the name of a file that is still being written.
const tempPrefix = ".behest-tmp-"

func (c *Connector) write(call connector.Call) (operation.Result, error) {
	args := call.Args()
	data, err := contentOf(call)
	if err != nil {
		return operation.Result{}, err
	}
	f, err := c.find(args["path"].(string), true)
	if err != nil {
		return operation.Result{}, err
	}
	defer f.dir.release()
	overwrite := args["overwrite"] != false
	if err := f.put(data, overwrite); err != nil {
		return operation.Result{}, explain(f.path, err)
	}
	if err := f.dir.commit(); err != nil {
		return operation.Result{}, err
	}
	return operation.Result{Structured: object{"path": f.path, "size": value.Int(int64(data.size)).Number()}}, nil
}

// content is what a file is to hold.
type content struct {
	size    int
	writeTo func(io.Writer) error
}

func contentOf(call connector.Call) (content, error) {
	args := call.Args()
	text, hasText := args["text"].(string)
	v, hasValue := args["value"]
	given, hasBytes := args[operation.BytesField]
	switch {
	case hasText && !hasValue && !hasBytes:
		return textContent(text), nil
	case hasValue && !hasText && !hasBytes:
		var buf strings.Builder
		enc := json.NewEncoder(&buf)
		enc.SetEscapeHTML(false)
		enc.SetIndent("", "  ")
		err := enc.Encode(v)
		return textContent(buf.String()), err
	case hasBytes && !hasText && !hasValue:
		b, ok := value.AsBytes(given)
		if !ok {
			return content{}, fmt.Errorf("bytes: %w", connector.ErrNotBytes)
		}
		return content{size: b.Size, writeTo: func(w io.Writer) error { return call.CopyBytes(w, b) }}, nil
	}
	return content{}, errors.New("the content is missing or given twice; give exactly one of text and value, or else bytes")
}

func textContent(text string) content {
	return content{size: len(text), writeTo: func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}}
}

// put gives f all of data in one step, or leaves it as it was.
func (f *file) put(data content, overwrite bool) error {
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

func (f *file) fill(out *os.File, data content) error {
	if f.info != nil {
		// The umask may have cleared bits that the old file has.
		if err := out.Chmod(f.info.Mode().Perm()); err != nil {
			return err
		}
	}
	if err := data.writeTo(out); err != nil {
		return err
	}
	return out.Sync()
}
