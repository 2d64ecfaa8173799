package workspace

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Record is a run's changes to one folder, with the content of each version, in a folder of its own. It needs no copy, and
// outlives one.
type Record struct {
	dir string
	// id, root and only are the journal's header.
	id, root, only string

	lock     *flock.Flock
	journal  journal
	contents contents
	git      *gitRecord
	guard    *guard

	entries map[string]entry
	waiting map[string]bool
	// bytes is the size of the agent's versions in entries.
	bytes int64
	// growth and names are the sums of [entry.growth] and [entry.names].
	growth, names int64
	// bases has the last version that both sides had, for each path where that is not the one that the copy started with.
	bases map[string]Version
	swap  *swap

	superseded superseded
	displaced  []displaced
	// opened is the real folder, from its first use in a call until tidy.
	opened *dir
}

// entry is all that is recorded of one path.
type entry struct {
	// Open is Ready, Held or Declined. Done is Applied or Undone.
	Open, Done *Change
	// Pinned says that the caller held Open, which then stays held until the agent changes the path again.
	Pinned bool
	// InCopy says that Open's version is the one in the copy. One that is not cannot be taken back by the agent.
	InCopy bool
}

func (e entry) bytes() int64 {
	switch {
	case e.Open != nil && e.Open.Why.Code != OverLimit:
		return e.Open.After.Size
	case e.Done != nil:
		return e.Done.After.Size
	default:
		return 0
	}
}

// growth is how many bytes the real folder gains by what is applied at the path, and by what is ready to be.
func (e entry) growth() int64 { return e.Done.growthIf(Applied) + e.Open.growthIf(Ready) }

// growthIf is zero for a change that is nil, or in another state.
func (c *Change) growthIf(state State) int64 {
	if c == nil || c.State != state {
		return 0
	}
	return c.After.Size - c.Before.Size
}

// names is the length of the texts that the agent has chosen for the path's latest change, which are kept in memory.
func (e entry) names() int64 {
	c := cmp.Or(e.Open, e.Done)
	if c == nil {
		return 0
	}
	return int64(len(c.Path) + len(c.After.Target))
}

// OpenRecord opens or makes the record in dir, of the folder or the file at original. It finishes or takes back whatever a kill
// interrupted. Only one process at a time has a record open.
func OpenRecord(dir, original string) (*Record, error) {
	r := &Record{
		dir:      dir,
		lock:     flock.New(filepath.Join(dir, "lock")),
		journal:  journal{path: filepath.Join(dir, "journal")},
		contents: contents{dir: filepath.Join(dir, "content"), refs: map[string]int{}, loose: map[string]bool{}},
		entries:  map[string]entry{},
		waiting:  map[string]bool{},
		bases:    map[string]Version{},
	}
	r.guard = newGuard(r, compile(Rules{}))
	if err := os.MkdirAll(r.contents.dir, 0o700); err != nil {
		return nil, err
	}
	if err := takeLock(r.lock); err != nil {
		return nil, err
	}
	if err := r.load(original); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the record of changes to %s: %w", original, err), r.journal.close(), r.lock.Close())
	}
	return r, nil
}

func takeLock(lock *flock.Flock) error {
	taken, err := lock.TryLock()
	if err != nil {
		return err
	}
	if !taken {
		return fmt.Errorf("%s is in use", filepath.Dir(lock.Path()))
	}
	return nil
}

func (r *Record) load(original string) error {
	if err := r.journal.read(r.take); err != nil {
		return err
	}
	if r.id == "" {
		if err := r.begin(original); err != nil {
			return err
		}
	}
	if err := r.recoverSwap(); err != nil {
		return err
	}
	if err := r.contents.sweep(); err != nil {
		return err
	}
	git, err := openGitRecord(r)
	r.git = git
	return err
}

// begin fixes where the real folder is, so that a link which is put in its path later leads nothing astray.
func (r *Record) begin(original string) error {
	root, err := resolved(original)
	if err != nil {
		return err
	}
	info, err := os.Stat(root)
	if err != nil {
		return err
	}
	h := header{ID: rand.Text(), Root: root}
	switch {
	case info.Mode().IsRegular():
		h.Root = filepath.Dir(root)
		h.Only = filepath.Base(root)
	case !info.IsDir():
		return errors.New("only a folder or a file can be copied; give a socket or a device under `direct`")
	}
	r.take(update{Header: &h})
	return r.journal.restart(r.state)
}

func resolved(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// write makes an update, first in the journal.
func (r *Record) write(u update) error {
	if r.journal.outdated(len(r.entries) + len(r.bases)) {
		if err := r.journal.restart(r.state); err != nil {
			return err
		}
	}
	if err := r.journal.append(u); err != nil {
		return err
	}
	r.take(u)
	return nil
}

// take makes an update in memory.
func (r *Record) take(u update) {
	if u.Header != nil {
		r.id = u.Header.ID
		r.root = u.Header.Root
		r.only = u.Header.Only
	}
	if u.ForgetBases {
		clear(r.bases)
	}
	if u.ForgetBase {
		delete(r.bases, u.Path)
	}
	if u.Base != nil {
		r.bases[u.Path] = *u.Base
	}
	if u.Entry != nil {
		r.setEntry(u.Path, *u.Entry)
	}
	if u.Swap != nil || u.SwapEnded {
		r.swap = u.Swap
	}
}

func (r *Record) setEntry(path string, e entry) {
	old := r.entries[path]
	r.contents.refer(e.Open, 1)
	r.contents.refer(e.Done, 1)
	r.contents.refer(old.Open, -1)
	r.contents.refer(old.Done, -1)
	r.bytes += e.bytes() - old.bytes()
	r.growth += e.growth() - old.growth()
	r.names += e.names() - old.names()
	r.entries[path] = e
	if e.Open == nil && e.Done == nil {
		delete(r.entries, path)
	}
	if e.Open != nil && e.Open.waits() {
		r.waiting[path] = true
		return
	}
	delete(r.waiting, path)
	if len(r.waiting) == 0 {
		// A map keeps its size, and ranging over it would go on costing that.
		r.waiting = map[string]bool{}
	}
}

// state gives the updates that make the record as it is.
func (r *Record) state(yield func(update) bool) {
	if !yield(update{Header: &header{ID: r.id, Root: r.root, Only: r.only}, Swap: r.swap}) {
		return
	}
	for path, e := range r.entries {
		if !yield(update{Path: path, Entry: &e}) {
			return
		}
	}
	for path, base := range r.bases {
		if !yield(update{Path: path, Base: &base}) {
			return
		}
	}
}

// real opens the real folder. It stays open until tidy.
func (r *Record) real() (*dir, error) {
	if r.opened != nil {
		return r.opened, nil
	}
	opened, err := openDir(r.root, false)
	r.opened = opened
	return opened, err
}

// tidy ends a call that used the real folder or changed the record.
func (r *Record) tidy() {
	now := time.Now()
	r.opened.close()
	r.opened = nil
	r.releaseDisplaced(now.Add(-displacedTime))
	r.superseded.expire(&r.contents, now.Add(-supersededTime))
	if r.swap == nil {
		// The outcome of one that is under way may yet refer to loose content.
		r.contents.prune()
	}
}

// Root is the folder that the paths of changes are relative to: the real folder, or the one that holds the real file.
func (r *Record) Root() string {
	return r.root
}

// Changes gives all changes, by path. A path may have one that is applied or undone, and then one that is not.
func (r *Record) Changes() []Change {
	var all []Change
	for _, e := range r.entries {
		if e.Done != nil {
			all = append(all, *e.Done)
		}
		if e.Open != nil {
			all = append(all, *e.Open)
		}
	}
	all = append(all, r.git.changes()...)
	slices.SortStableFunc(all, byPath)
	return all
}

// Waiting gives the changes that are Ready or Held, by path. It costs what it returns.
func (r *Record) Waiting() []Change {
	all := append(r.waitingFiles(), r.git.waiting()...)
	slices.SortStableFunc(all, byPath)
	return all
}

func (r *Record) waitingFiles() []Change {
	var all []Change
	for path := range r.waiting {
		all = append(all, *r.entries[path].Open)
	}
	return all
}

// Hold keeps changes from being applied without a person. One that the agent has changed again since is left as it is.
func (r *Record) Hold(changes []Change, why Reason) error {
	files, git := splitGit(changes)
	for _, c := range files {
		e := r.entries[c.Path]
		if !r.waiting[c.Path] || !e.Open.After.Same(c.After) || e.Open.Why.Code == OverLimit {
			continue
		}
		e.Open = new(e.Open.held(why))
		e.Pinned = true
		if err := r.write(update{Path: c.Path, Entry: &e}); err != nil {
			return err
		}
	}
	if len(git) == 0 {
		return nil
	}
	return r.git.hold(git, why)
}

// Release makes the files Ready again that [Record.Hold] has held for a reason. Apply still holds any that it must.
func (r *Record) Release(code Code) error {
	for _, c := range r.Waiting() {
		e := r.entries[c.Path]
		if c.ofGit() || c.Why.Code != code || !e.InCopy {
			continue
		}
		e.Open = new(*e.Open)
		e.Open.State = Ready
		e.Open.Why = Reason{}
		e.Pinned = false
		if err := r.write(update{Path: c.Path, Entry: &e}); err != nil {
			return err
		}
	}
	return nil
}

// Decline ends the wait of changes, until the agent changes their paths again. A person can still apply them.
func (r *Record) Decline(changes []Change) error {
	files, git := splitGit(changes)
	for _, c := range files {
		e := r.entries[c.Path]
		if !r.waiting[c.Path] || !e.Open.After.Same(c.After) {
			continue
		}
		e.Open = new(*e.Open)
		e.Open.State = Declined
		if err := r.write(update{Path: c.Path, Entry: &e}); err != nil {
			return err
		}
		r.superseded.forget(c.Path)
	}
	if len(git) == 0 {
		return nil
	}
	return r.git.decline(git)
}

// offer records the change that the copy has at a path. A decision on the same version stands.
func (r *Record) offer(c Change) error {
	e := r.entries[c.Path]
	old := e.Open
	same := old != nil && old.After.Same(c.After)
	switch {
	case same && old.State == Declined && e.InCopy:
		c.State = Declined
		c.Why = old.Why
	case same && old.State == Held && e.Pinned:
		c = c.held(old.Why)
	default:
		e.Pinned = false
	}
	if same && e.InCopy && reflect.DeepEqual(*old, c) {
		return nil
	}
	if !same && r.waiting[c.Path] {
		r.superseded.add(&r.contents, *old, time.Now())
	}
	e.Open = &c
	e.InCopy = true
	return r.write(update{Path: c.Path, Entry: &e, Base: &c.Before})
}

// withdraw records that the copy has no change at path. A declined change keeps its content.
func (r *Record) withdraw(path string) error {
	e := r.entries[path]
	if !e.InCopy {
		return nil
	}
	e.InCopy = false
	if e.Open.waits() {
		e = entry{Done: e.Done}
	}
	r.superseded.forget(path)
	return r.write(update{Path: path, Entry: &e})
}

// Open gives the content of a file, the target of a link, and for a commit the log of its branch's new commits.
func (r *Record) Open(v Version) (io.ReadCloser, error) {
	switch v.Type {
	case File:
		f, err := r.contents.open(v)
		if err != nil {
			return nil, err
		}
		return f, nil
	case Commit, Value:
		return r.git.open(v)
	default:
		return io.NopCloser(strings.NewReader(v.Target)), nil
	}
}

// Close comes after the Close of the record's copy.
func (r *Record) Close() error {
	r.releaseDisplaced(time.Now())
	r.superseded.expire(&r.contents, time.Now())
	r.tidy()
	return errors.Join(r.git.close(), r.journal.close(), r.lock.Close())
}
