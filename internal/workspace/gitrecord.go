package workspace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"behest/internal/workspace/repo"
)

// gitRecord is the part of a Record that has the changes of the kinds Branch and Setting.
type gitRecord struct {
	record *Record
	inner  *repo.Record
}

func openGitRecord(r *Record) (*gitRecord, error) {
	inner, err := repo.OpenRecord(filepath.Join(r.dir, "git"), r.root, runName(r.dir))
	if err != nil {
		return nil, err
	}
	return &gitRecord{record: r, inner: inner}, nil
}

var runID = regexp.MustCompile(`^run_\w+$`)

// runName is the name under refs/behest/ of a Record's commits: the run's id if its folder lies in one of that name.
func runName(dir string) string {
	for _, name := range slices.Backward(strings.Split(filepath.ToSlash(dir), "/")) {
		if runID.MatchString(name) {
			return name
		}
	}
	return textDigest(dir)[:12]
}

func textDigest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// gitVersion has a Digest that tells one path's value from another's.
func gitVersion(c repo.Change, value string) Version {
	if value == "" {
		return Version{}
	}
	v := Version{Type: Commit, Target: value, Digest: textDigest(c.Path() + "\x00" + value)}
	if c.IsSetting() {
		v.Type = Value
	}
	return v
}

func gitChange(c repo.Change) Change {
	change := Change{
		Path: c.Path(), Kind: Branch, State: State(c.State), Before: gitVersion(c, c.Before), After: gitVersion(c, c.After),
		Why: Reason{Code: Code(c.Why.Code), Words: c.Why.Words}, Summary: c.Summary,
	}
	if c.IsSetting() {
		change.Kind = Setting
	}
	if c.Moved && c.State != repo.Applied {
		theirs := gitVersion(c, c.Theirs)
		change.Theirs = &theirs
	}
	return change
}

func gitChanges(all []repo.Change) []Change {
	var changes []Change
	for _, c := range all {
		changes = append(changes, gitChange(c))
	}
	return changes
}

func (g *gitRecord) changes() []Change { return gitChanges(g.inner.Changes()) }

func (g *gitRecord) waiting() []Change { return gitChanges(g.inner.Waiting()) }

// current reports whether c is what still waits at its path.
func (g *gitRecord) current(c Change) bool {
	pending, found := g.inner.Pending(c.Path)
	return found && gitChange(pending).After.Same(c.After)
}

// shown reports whether c, as a person saw it, also has what it would replace.
func (g *gitRecord) shown(c Change) bool {
	pending, _ := g.inner.Pending(c.Path)
	theirs := gitChange(pending).Theirs
	return theirs == nil || c.Theirs != nil && c.Theirs.Same(*theirs)
}

func (g *gitRecord) currentPaths(changes []Change) []string {
	var paths []string
	for _, c := range changes {
		if g.current(c) {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

func (g *gitRecord) apply(ctx context.Context, changes []Change, byPerson bool) ([]Change, error) {
	results := slices.Clone(changes)
	var paths []string
	var places []int
	for i, c := range changes {
		if !g.current(c) || !g.shown(c) || slices.Contains(paths, c.Path) {
			results[i] = g.outdated(c)
			continue
		}
		paths = append(paths, c.Path)
		places = append(places, i)
	}
	applied, err := g.inner.Apply(ctx, paths, byPerson, g.heldFiles())
	if err != nil {
		return nil, err
	}
	for i, c := range applied {
		results[places[i]] = gitChange(c)
	}
	return results, nil
}

// outdated gives the state of a change that no longer waits as it was passed.
func (g *gitRecord) outdated(c Change) Change {
	for _, known := range g.changes() {
		if known.Path == c.Path && known.After.Same(c.After) {
			return known
		}
	}
	return c.held(Reason{Code: Stale, Words: "has changed since it was shown"})
}

// heldFiles reports whether the change of a working file is held or was declined.
func (g *gitRecord) heldFiles() func(path string) bool {
	held := map[string]bool{}
	for _, c := range g.record.Changes() {
		if c.State == Held || c.State == Declined {
			held[c.Path] = true
		}
	}
	return func(path string) bool { return held[path] }
}

func (g *gitRecord) hold(changes []Change, why Reason) error {
	return g.inner.Hold(g.currentPaths(changes), repo.Reason{Code: repo.Code(why.Code), Words: why.Words})
}

func (g *gitRecord) decline(changes []Change) error { return g.inner.Decline(g.currentPaths(changes)) }

func (g *gitRecord) planUndo(paths []string) ([]Change, error) {
	plan, err := g.inner.PlanUndo(context.Background(), func(changed string) bool {
		covers := func(folder string) bool { return path.Clean(folder) == "." || within(changed, path.Clean(folder)) }
		return len(paths) == 0 || slices.ContainsFunc(paths, covers)
	})
	return gitChanges(plan), err
}

func (g *gitRecord) undo(ctx context.Context, plan []Change) ([]Change, error) {
	applied := map[string]Version{}
	for _, c := range g.changes() {
		if c.State == Applied {
			applied[c.Path] = c.After
		}
	}
	var paths []string
	for _, c := range plan {
		if after, found := applied[c.Path]; found && !after.Same(c.After) {
			return nil, fmt.Errorf("%s has changed since the undo was planned", c.Path)
		}
		paths = append(paths, c.Path)
	}
	undone, err := g.inner.Undo(ctx, paths)
	return gitChanges(undone), err
}

func (g *gitRecord) open(v Version) (io.ReadCloser, error) {
	for _, c := range g.inner.Changes() {
		if gitVersion(c, v.Target).Digest == v.Digest {
			text, err := g.inner.Text(context.Background(), c.Path(), v.Target)
			return io.NopCloser(bytes.NewReader(text)), err
		}
	}
	return nil, fmt.Errorf("the record has no version %q", v.Target)
}

func (g *gitRecord) close() error { return nil }
