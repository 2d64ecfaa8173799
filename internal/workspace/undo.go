package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

// LaterWork refuses an undo that would lose what was done since.
type LaterWork struct {
	Paths []string
}

func (e *LaterWork) Error() string {
	quoted := make([]string, len(e.Paths))
	for i, p := range e.Paths {
		quoted[i] = strconv.Quote(p)
	}
	return "undoing would lose later work in " + strings.Join(quoted, ", ")
}

// PlanUndo gives the applied changes at or under paths, or all with no paths, with the folders that they need put back. A new
// folder that has come to hold other files is left out, and stays. If any path has later work, the error is a *LaterWork.
func (r *Record) PlanUndo(paths []string) ([]Change, error) {
	defer r.tidy()
	plan, err := r.checkUndo(context.Background(), r.appliedUnder(paths))
	git, gitErr := r.git.planUndo(paths)
	if err != nil || gitErr != nil {
		return nil, errors.Join(err, gitErr)
	}
	return sorted(append(plan, git...)), nil
}

func (r *Record) applied(path string) (Change, bool) {
	done := r.entries[path].Done
	if done == nil || done.State != Applied {
		return Change{}, false
	}
	return *done, true
}

func (r *Record) appliedUnder(paths []string) map[string]Change {
	wanted := map[string]bool{}
	for _, p := range paths {
		wanted[path.Clean(p)] = true
	}
	found := map[string]Change{}
	for p := range r.entries {
		c, isApplied := r.applied(p)
		isWanted := len(paths) == 0 || wanted["."]
		for above := p; above != ""; above = parentOf(above) {
			isWanted = isWanted || wanted[above]
		}
		if !isApplied || !isWanted {
			continue
		}
		found[p] = c
		for above := parentOf(p); above != "" && c.Before.Type != None; above = parentOf(above) {
			folder, isApplied := r.applied(above)
			if isApplied && folder.Before.Type == Folder && folder.After.Type != Folder {
				found[above] = folder
			}
		}
	}
	return found
}

// checkUndo gives those of changes that are to be undone, or says which paths have later work.
func (r *Record) checkUndo(ctx context.Context, changes map[string]Change) ([]Change, error) {
	var plan []Change
	var later []string
	// needed has the folders that something is put back in. Going backward, what is in a folder comes before it.
	needed := map[string]bool{}
	for _, p := range slices.Backward(slices.Sorted(maps.Keys(changes))) {
		c := changes[p]
		current, names, err := r.inspect(ctx, p)
		if err != nil {
			return nil, fmt.Errorf("reading %q: %w", p, err)
		}
		stays := func(name string) bool {
			inner, planned := changes[join(p, name)]
			return !planned || inner.Before.Type != None
		}
		occupied := c.Before.Type != Folder && (needed[p] || slices.ContainsFunc(names, stays))
		switch {
		case occupied && c.Before.Type == None && c.After.Type == Folder:
			delete(changes, p)
		case occupied || !current.Same(c.After) && !current.Same(c.Before):
			later = append(later, p)
		default:
			plan = append(plan, c)
		}
		for above := parentOf(p); above != "" && c.Before.Type != None; above = parentOf(above) {
			needed[above] = true
		}
	}
	for p := range needed {
		_, planned := changes[p]
		now := r.opened.peek(p).Type
		if !planned && now != Folder && now != None {
			later = append(later, p)
		}
	}
	if len(later) > 0 {
		slices.Sort(later)
		return nil, &LaterWork{Paths: later}
	}
	return plan, nil
}

// inspect reads what is at a real path, and lists it if it is a folder.
func (r *Record) inspect(ctx context.Context, path string) (Version, []string, error) {
	parent, err := r.openParent(path)
	if err != nil {
		return Version{}, nil, err
	}
	defer parent.close()
	current, err := parent.current(ctx, nameOf(path))
	if err != nil || current.Type != Folder {
		return current, nil, err
	}
	folder, err := parent.sub(nameOf(path))
	if err != nil {
		return current, nil, err
	}
	defer folder.close()
	names, err := folder.names()
	return current, names, err
}

// Undo puts back the Before of each change in a plan, and gives those that it undid. It checks the plan again first, and a
// path that changes even so keeps its later work and is named in the error.
func (r *Record) Undo(ctx context.Context, plan []Change) ([]Change, error) {
	defer r.tidy()
	files, git := splitGit(plan)
	changes := map[string]Change{}
	for _, asked := range files {
		c, isApplied := r.applied(asked.Path)
		if !isApplied {
			continue
		}
		if !c.After.Same(asked.After) {
			return nil, &LaterWork{Paths: []string{c.Path}}
		}
		changes[c.Path] = c
	}
	files, err := r.checkUndo(ctx, changes)
	if err != nil {
		return nil, err
	}
	var undone []Change
	if len(git) > 0 {
		undone, err = r.git.undo(ctx, git)
		if err != nil {
			return undone, err
		}
	}
	var failures []error
	for _, c := range inOrder(files, func(c Change) Version { return c.Before }) {
		if err := ctx.Err(); err != nil {
			return sorted(undone), err
		}
		c.State = Undone
		if err := r.undoOne(ctx, c); err != nil {
			failures = append(failures, fmt.Errorf("%q was not undone: %w", c.Path, err))
			continue
		}
		undone = append(undone, c)
	}
	return sorted(undone), errors.Join(failures...)
}

// undoOne leaves the path's base as it is, so that a copy takes the undo for a change of the person's.
func (r *Record) undoOne(ctx context.Context, c Change) error {
	parent, err := r.openParent(c.Path)
	if err != nil {
		return err
	}
	defer func() { parent.close() }()
	current, err := parent.current(ctx, nameOf(c.Path))
	if err != nil {
		return err
	}
	e := r.entries[c.Path]
	e.Done = &c
	then := update{Path: c.Path, Entry: &e}
	if current.Same(c.Before) {
		return r.write(then)
	}
	if !current.Same(c.After) {
		return errChanged
	}
	if parent == nil {
		parent, err = r.makeFolder(ctx, parentOf(c.Path), true)
		if err != nil {
			return err
		}
	}
	return r.swapReal(ctx, parent, swap{Path: c.Path, Old: current, New: c.Before, Then: then}, true)
}
