package workspace

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sys/unix"
)

// desk is a real folder with its record and its copy.
type desk struct {
	t       testing.TB
	home    string
	real    string
	tree    string
	options Options
	record  *Record
	copy    *Copy
}

// scratch gives a folder in memory if it can, where flushing costs nothing.
func scratch(t testing.TB) string {
	folder, err := os.MkdirTemp("/dev/shm", "behest-workspace-")
	if err != nil {
		folder = t.TempDir()
	}
	t.Cleanup(func() { must(t, Remove(folder)) })
	return folder
}

func deskAt(t testing.TB, home string) *desk {
	d := &desk{t: t, home: home, real: filepath.Join(home, "real"), tree: filepath.Join(home, "copy", treeName)}
	d.options = Options{Real: d.real, Dir: filepath.Join(home, "copy"), KeepPrivate: true}
	return d
}

// newDesk makes a real folder by edits, and opens nothing.
func newDesk(t testing.TB, edits ...string) *desk {
	d := deskAt(t, scratch(t))
	must(t, os.Mkdir(d.real, 0o755))
	d.person(edits...)
	t.Cleanup(d.close)
	return d
}

func openDesk(t testing.TB, rules Rules, edits ...string) *desk {
	d := newDesk(t, edits...)
	d.options.Rules = rules
	d.open("record", false)
	return d
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (d *desk) openRecord(name string) {
	d.t.Helper()
	d.close()
	record, err := OpenRecord(filepath.Join(d.home, name), d.options.Real)
	must(d.t, err)
	d.record = record
}

func (d *desk) tryOpen(name string, resume bool) error {
	d.t.Helper()
	d.openRecord(name)
	o := d.options
	o.Record = d.record
	o.Resume = resume
	c, err := Open(d.t.Context(), o)
	d.copy = c
	return err
}

func (d *desk) open(name string, resume bool) {
	d.t.Helper()
	must(d.t, d.tryOpen(name, resume))
}

func (d *desk) close() {
	if d.copy != nil {
		must(d.t, d.copy.Close())
	}
	if d.record != nil {
		must(d.t, d.record.Close())
	}
	d.copy = nil
	d.record = nil
}

func (d *desk) person(edits ...string) { d.t.Helper(); edit(d.t, d.real, edits...) }
func (d *desk) agent(edits ...string)  { d.t.Helper(); edit(d.t, d.tree, edits...) }

// edit makes edits under root: "f=text", "f->target", "d/", "rm p", "mv p q", "chmod 755 p" or "fifo p". Folders are made as needed.
func edit(t testing.TB, root string, edits ...string) {
	t.Helper()
	at := func(path string) string {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o755))
		return filepath.Join(root, path)
	}
	for _, e := range edits {
		words := strings.Split(e, " ")
		file, text, isFile := strings.Cut(e, "=")
		link, target, isLink := strings.Cut(e, "->")
		switch {
		case words[0] == "rm":
			must(t, os.RemoveAll(filepath.Join(root, words[1])))
		case words[0] == "mv":
			must(t, os.Rename(at(words[1]), at(words[2])))
		case words[0] == "fifo":
			must(t, unix.Mkfifo(at(words[1]), 0o644))
		case words[0] == "chmod":
			mode, err := strconv.ParseUint(words[1], 8, 32)
			must(t, err)
			must(t, unix.Chmod(at(words[2]), uint32(mode)))
		case isFile:
			must(t, os.WriteFile(at(file), []byte(text), 0o644))
		case isLink:
			must(t, os.Symlink(target, at(link)))
		default:
			must(t, os.MkdirAll(at(e), 0o755))
		}
	}
}

// list describes all that is under root, as edits would make it. A mode shows if it is not the usual one.
func list(t testing.TB, root string) []string {
	t.Helper()
	var all []string
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		line := path[len(root)+1:]
		usual := fs.FileMode(0o644)
		switch {
		case info.IsDir():
			line += "/"
			usual = 0o755
		case info.Mode().IsRegular():
			text, err := os.ReadFile(path)
			must(t, err)
			line += "=" + string(text)
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := os.Readlink(path)
			must(t, err)
			line += "->" + target
			usual = 0o777
		default:
			line = "fifo " + line
		}
		if info.Mode().Perm() != usual {
			line += fmt.Sprintf(" (%o)", info.Mode().Perm())
		}
		all = append(all, line)
		return nil
	}))
	return all
}

func same(t testing.TB, what string, got []string, want ...string) {
	t.Helper()
	diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare))
	if diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (d *desk) wantReal(want ...string) {
	d.t.Helper()
	same(d.t, "the real folder", list(d.t, d.real), want...)
}
func (d *desk) wantCopy(want ...string) {
	d.t.Helper()
	same(d.t, "the copy", list(d.t, d.tree), want...)
}

// wantWaiting takes "path: code" for each change that waits.
func (d *desk) wantWaiting(want ...string) {
	d.t.Helper()
	var got []string
	for _, c := range d.record.Waiting() {
		got = append(got, c.Path+": "+string(c.Why.Code))
	}
	same(d.t, "what waits", got, want...)
}

func (d *desk) sync(depth Depth) {
	d.t.Helper()
	must(d.t, d.copy.Sync(d.t.Context(), depth))
}

func (d *desk) apply(changes []Change, byPerson bool) []Change {
	d.t.Helper()
	results, err := d.record.Apply(d.t.Context(), changes, byPerson)
	must(d.t, err)
	return results
}

// settle does what the server does: it syncs, applies what is ready, and lets the copy see the result.
func (d *desk) settle() {
	d.t.Helper()
	d.sync(Now)
	d.apply(d.record.Waiting(), false)
	d.sync(Now)
}

func (d *desk) approve() {
	d.t.Helper()
	d.apply(d.record.Waiting(), true)
	d.sync(Now)
}

func (d *desk) undo(paths ...string) {
	d.t.Helper()
	plan, err := d.record.PlanUndo(paths)
	must(d.t, err)
	_, err = d.record.Undo(d.t.Context(), plan)
	must(d.t, err)
}

func (d *desk) content(v Version) string {
	d.t.Helper()
	r, err := d.record.Open(v)
	must(d.t, err)
	defer r.Close()
	text, err := io.ReadAll(r)
	must(d.t, err)
	return string(text)
}

// atStep calls do each time that a step of this name is reached. A test that uses it cannot be parallel.
func atStep(t *testing.T, do func(name string)) {
	step = do
	t.Cleanup(func() { step = func(string) {} })
}
