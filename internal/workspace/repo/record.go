package repo

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Record is a run's changes to the repositories of one folder, with their objects. It needs no copy.
// Calls on a Record and on its Copy must not overlap.
type Record struct {
	dir, root string
	// parks is the prefix of the refs at which this run's commits wait.
	parks  string
	limits limits
	repos  map[string]*state
}

// state is what a Record keeps of one repository. It is stored by gob, which keeps paths that are not UTF-8.
type state struct {
	Repo string
	// Base has the last value of each ref that both sides had, and Floor the last one that the person gave it.
	Base, Floor refs
	// Start has the tips of the person's history when the run began, and Stashes their stashes.
	Start, Stashes []string
	// Unborn is the branch that was checked out with no commit until the run gave it one.
	Unborn string
	// Hooks and Config are what the inner repository was given, with what has been applied since.
	Hooks  map[string]string
	Config values
	// Waiting has the changes that are ready, held or declined, and Done those that are applied or undone.
	Waiting, Done map[string]Change
	// Texts has the content that each setting's change refers to, and Edits and Restore the keys that a change of "config" sets.
	Texts          map[string][]byte
	Edits, Restore values
	// Replaced has what the person had staged at the paths that applied commits changed.
	Replaced map[string]replacement
	// Step is a change to the real repository that has begun.
	Step *step
	// Following is when git last began to change the inner repository, and Locks those that it may hold, unless it came to its end.
	Following time.Time
	Locks     []string
}

// replacement is what was staged at a path, and what was committed there at the time.
type replacement struct{ Staged, Committed staged }

func newState(repo string) *state {
	return &state{
		Repo: repo, Base: refs{}, Floor: refs{}, Hooks: map[string]string{}, Config: values{},
		Waiting: map[string]Change{}, Done: map[string]Change{},
		Texts: map[string][]byte{}, Edits: values{}, Restore: values{}, Replaced: map[string]replacement{},
	}
}

// OpenRecord opens the record in dir of the folder root, and completes or drops what a kill interrupted.
// Commits that must wait do so under refs/behest/run.
func OpenRecord(dir, root, run string) (*Record, error) {
	r := &Record{dir: dir, root: root, parks: parkPrefix + run + "/", limits: defaultLimits, repos: map[string]*state{}}
	if !validRef(parkPrefix + run) {
		return nil, fmt.Errorf("%q cannot be part of a ref's name", run)
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name(), "state"))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		s := newState("")
		if err := gob.NewDecoder(bytes.NewReader(content)).Decode(s); err != nil {
			return nil, fmt.Errorf("reading the record of a repository in %s: %w", dir, err)
		}
		r.repos[s.Repo] = s
		if s.Step != nil {
			// Opening a repository recovers. One that is out of reach keeps its step, and is tried again before any other.
			_, _ = r.open(context.Background(), s.Repo)
		}
	}
	return r, nil
}

// tracked is one repository of a Record, with the means to read and change it.
type tracked struct {
	*state
	record *Record
	dir    string
	real   *realRepo
	q      *quarantine
}

func (r *Record) open(ctx context.Context, repo string) (*tracked, error) {
	opened, err := openReal(ctx, filepath.Join(r.root, repo))
	if err != nil {
		return nil, err
	}
	t := &tracked{state: r.repos[repo], record: r, dir: r.dirOf(repo), real: opened}
	if t.state == nil {
		t.state = newState(repo)
	}
	t.q, err = openQuarantine(filepath.Join(t.dir, "quarantine"), opened)
	if err != nil {
		return nil, err
	}
	return t, t.recover(ctx)
}

func (r *Record) dirOf(repo string) string { return filepath.Join(r.dir, keyOf(repo)) }

func (r *Record) save(s *state) error {
	used := map[string]bool{}
	for _, c := range s.all() {
		used[c.Before] = true
		used[c.After] = true
	}
	maps.DeleteFunc(s.Texts, func(value string, _ []byte) bool { return !used[value] })
	var b bytes.Buffer
	if err := gob.NewEncoder(&b).Encode(s); err != nil {
		return err
	}
	r.repos[s.Repo] = s
	return replaceFile(filepath.Join(r.dirOf(s.Repo), "state"), b.Bytes(), true)
}

func (t *tracked) save() error { return t.record.save(t.state) }

// given reads the real index as the agent was last given it.
func (t *tracked) given() (*index, error) {
	content, err := os.ReadFile(filepath.Join(t.dir, "given"))
	if err != nil {
		return nil, err
	}
	return parseIndex(content, t.real.format())
}

// give notes that both sides have these entries.
func (t *tracked) give(updates map[string]staged) error {
	if len(updates) == 0 {
		return nil
	}
	x, err := t.given()
	if err != nil {
		return err
	}
	x.set(updates)
	return replaceFile(filepath.Join(t.dir, "given"), x.bytes(), true)
}

func (s *state) all() []Change {
	return slices.AppendSeq(slices.Collect(maps.Values(s.Done)), maps.Values(s.Waiting))
}

func byPath(changes []Change) []Change {
	slices.SortStableFunc(changes, func(a, b Change) int { return strings.Compare(a.Path(), b.Path()) })
	return changes
}

// Changes has all, by path. A path may have one that is applied and one that waits.
func (r *Record) Changes() []Change {
	var all []Change
	for _, s := range r.repos {
		all = append(all, s.all()...)
	}
	return byPath(all)
}

// Waiting has those that are ready or held, by path.
func (r *Record) Waiting() []Change {
	var all []Change
	for _, s := range r.repos {
		for _, c := range s.Waiting {
			if c.waits() {
				all = append(all, c)
			}
		}
	}
	return byPath(all)
}

// Pending gives the change at a path that is ready, held or declined.
func (r *Record) Pending(path string) (Change, bool) {
	repo, name := splitPath(path)
	if r.repos[repo] == nil {
		return Change{}, false
	}
	c, found := r.repos[repo].Waiting[name]
	return c, found
}

// splitPath is the reverse of [Change.Path].
func splitPath(path string) (repo, name string) {
	repo, name, _ = strings.Cut("/"+path+"/", "/.git/")
	return strings.TrimPrefix(repo, "/"), strings.TrimSuffix(name, "/")
}

// Hold makes the changes that wait at these paths wait for a person.
func (r *Record) Hold(paths []string, why Reason) error {
	return r.mark(paths, func(c Change) Change { return c.held(why.Code, why.Words) })
}

// Decline makes the changes at these paths wait no more. A person can still apply them.
func (r *Record) Decline(paths []string) error {
	return r.mark(paths, func(c Change) Change {
		c.State = Declined
		return c
	})
}

func (r *Record) mark(paths []string, as func(Change) Change) error {
	changed := map[*state]bool{}
	for _, path := range paths {
		if c, found := r.Pending(path); found && c.waits() {
			c.Paths = nil
			r.repos[c.Repo].Waiting[c.Name] = as(c)
			changed[r.repos[c.Repo]] = true
		}
	}
	for s := range changed {
		if err := r.save(s); err != nil {
			return err
		}
	}
	return nil
}

// Text gives a value as a person reads it: a setting's content, or the log of the run's commits that lead to a ref's value.
func (r *Record) Text(ctx context.Context, path, value string) ([]byte, error) {
	repo, name := splitPath(path)
	s := r.repos[repo]
	switch {
	case s == nil:
		return nil, fmt.Errorf("the record has nothing of %q", path)
	case isSetting(name) && strings.HasPrefix(value, linkValue):
		return fmt.Appendf(nil, "a link to %s\n", s.Texts[value]), nil
	case isSetting(name):
		return s.Texts[value], nil
	case !isID(value):
		return []byte(value + "\n"), nil
	}
	t, err := r.open(ctx, repo)
	if err != nil {
		return fmt.Appendf(nil, "%s, in a repository that cannot be read\n", value), ctx.Err()
	}
	const format = "--format=%h %<(100,trunc)%s%n    by %<(100,trunc)%an"
	log, err := t.q.run.git(ctx, revisions([]string{value}, s.Start), "log", "-1000", format, "--ignore-missing", "--stdin", "--")
	var text []byte
	for line := range strings.Lines(log) {
		text = append(append(text, strings.TrimRight(line, " \n")...), '\n')
	}
	if len(text) == 0 {
		text = []byte(shortName(value) + "\n")
	}
	return text, err
}
