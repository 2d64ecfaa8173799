package files_test

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
	"behest/internal/connector/files"
	"behest/internal/kernel/value"
)

// tree maps paths to contents. A folder's is "/", a link's is "-> target", and a pipe's is "|".
type tree = map[string]string

// disk is a temporary folder, written as @ in arguments and answers. Its folder "home" is forbidden.
type disk struct {
	t    *testing.T
	root string
	*files.Connector
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDisk(t *testing.T, content tree) *disk {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	d := &disk{t, root, files.New(filepath.Join(root, "home"))}
	for name, text := range content {
		must(t, os.MkdirAll(filepath.Dir(d.path(name)), 0o755))
		if target, link := strings.CutPrefix(text, "-> "); link {
			must(t, os.Symlink(strings.ReplaceAll(target, "@", root), d.path(name)))
		} else {
			must(t, os.WriteFile(d.path(name), []byte(text), 0o644))
		}
	}
	return d
}

func (d *disk) path(name string) string { return filepath.Join(d.root, name) }

func (d *disk) do(op, args string) (string, error) {
	d.t.Helper()
	result, err := d.Do(d.t.Context(), connectortest.Call(d.t, op, strings.ReplaceAll(args, "@", d.root)))
	return strings.ReplaceAll(value.Text(result.Structured), d.root, "@"), err
}

func (d *disk) gives(op, args, want string) {
	d.t.Helper()
	if got, err := d.do(op, args); err != nil || got != want {
		d.t.Errorf("%s %s:\n got %.300s, %v\nwant %.300s", op, args, got, err, want)
	}
}

// refuses checks that the call says it did nothing, says why, and did nothing.
func (d *disk) refuses(op, args, want string) {
	d.t.Helper()
	before := d.snapshot()
	got, err := d.do(op, args)
	if _, notDone := errors.AsType[*connector.NotDone](err); !notDone || !strings.Contains(err.Error(), strings.ReplaceAll(want, "@", d.root)) {
		d.t.Errorf("%s %s: got %.300s, %v; want NotDone with %q", op, args, got, err, want)
	}
	d.holds(before)
}

// refusesFile tries path in every argument that names a file. The file "ok" must exist.
func (d *disk) refusesFile(path, want string) {
	d.t.Helper()
	d.refuses("read", `{"path":"`+path+`"}`, want)
	d.refuses("write", `{"path":"`+path+`","text":"x"}`, want)
	d.refuses("delete", `{"path":"`+path+`"}`, want)
	d.refuses("move", `{"from":"`+path+`","to":"@/new/out"}`, want)
	d.refuses("move", `{"from":"@/ok","to":"`+path+`"}`, want)
}

func (d *disk) holds(want tree) {
	d.t.Helper()
	if got := d.snapshot(); !maps.Equal(got, want) {
		d.t.Errorf("the disk holds %.80q, want %.80q", got, want)
	}
}

func (d *disk) snapshot() tree {
	found := tree{}
	must(d.t, fs.WalkDir(os.DirFS(d.root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.IsDir():
			found[name] = "/"
		case entry.Type() == fs.ModeNamedPipe:
			found[name] = "|"
		case entry.Type() == fs.ModeSymlink:
			found[name], err = os.Readlink(d.path(name))
			found[name] = "-> " + found[name]
		default:
			var data []byte
			data, err = os.ReadFile(d.path(name))
			found[name] = string(data)
		}
		return err
	}))
	return found
}
