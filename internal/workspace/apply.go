package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

var (
	bothChanged = Reason{Conflict, "was changed in the real folder too"}
	notEmpty    = Reason{NotEmpty, "is a folder that still holds other files, which must be moved or removed first"}
	inUse       = Reason{InUse, "is open for writing in the real folder"}
	stale       = Reason{Stale, "has changed again since this version was shown"}
)

// busyPause outlasts a file that only seems to be open: a child that this process is starting has all its descriptors.
const busyPause = 20 * time.Millisecond

// refusal is an error that holds one change.
type refusal Reason

func (r refusal) Error() string {
	return r.Words
}

// Apply puts exactly these After versions in the real folder, and gives each change with its new state, by path. One that
// cannot be applied comes back Held, and does not stop the others.
//
// Without byPerson, only Ready changes are applied. A path that holds something other than Before becomes Held with Theirs.
// With byPerson, the Theirs that was passed is replaced, and kept for Undo.
func (r *Record) Apply(ctx context.Context, changes []Change, byPerson bool) ([]Change, error) {
	defer r.tidy()
	files, git := splitGit(changes)
	if err := r.flush(files); err != nil {
		return nil, err
	}
	withOthers, err := r.heldWithOthers(ctx, files, byPerson)
	if err != nil {
		return nil, err
	}
	var results []Change
	for _, c := range inOrder(files, func(c Change) Version { return c.After }) {
		if err := ctx.Err(); err != nil {
			return sorted(results), err
		}
		result, err := r.applyOne(ctx, c, byPerson, withOthers[c.Path])
		if err != nil {
			return sorted(results), fmt.Errorf("applying %q: %w", c.Path, err)
		}
		results = append(results, result)
	}
	if len(git) == 0 {
		return sorted(results), nil
	}
	git, err = r.git.apply(ctx, git, byPerson)
	return sorted(append(results, git...)), err
}

// flush puts the person's files on the disk before changes replace them.
func (r *Record) flush(changes []Change) error {
	var theirs []Version
	for _, c := range changes {
		if c.expected().Type == File {
			theirs = append(theirs, c.expected())
		}
	}
	if len(theirs) == 0 {
		return nil
	}
	return errors.Join(r.contents.flush(theirs), r.journal.flush())
}

// recorded finds the record's own form of a change, since nothing else in what a caller passes is to be trusted.
func (r *Record) recorded(asked Change) (Change, bool) {
	e := r.entries[asked.Path]
	if e.Open != nil && e.Open.After.Same(asked.After) {
		return *e.Open, true
	}
	old, found := r.superseded.find(asked)
	if found && e.Open != nil {
		old.Before = e.Open.Before
		return old, true
	}
	if e.Done != nil && e.Done.After.Same(asked.After) {
		return *e.Done, true
	}
	return asked, false
}

// applyOne holds the change for the reason against, if that has a code.
func (r *Record) applyOne(ctx context.Context, asked Change, byPerson bool, against Reason) (Change, error) {
	c, found := r.recorded(asked)
	switch {
	case !found:
		return c.held(stale), nil
	case c.State == Applied || c.Why.Code == OverLimit || !byPerson && c.State != Ready:
		return c, nil
	case against.Code != "" && c.State == Ready:
		return r.refuse(c, against)
	case against.Code != "":
		// It keeps the reason for which it was held first.
		return c.held(against), nil
	}
	c.Theirs = nil
	if byPerson {
		c.Theirs = asked.Theirs
	}
	result, err := r.attempt(ctx, c, byPerson)
	if errors.Is(err, errBusy) {
		time.Sleep(busyPause)
	}
	if errors.Is(err, errChanged) || errors.Is(err, errBusy) {
		// A second look finds the version that came between.
		result, err = r.attempt(ctx, c, byPerson)
	}
	if err == nil {
		return result, nil
	}
	if ctx.Err() != nil {
		return c, ctx.Err()
	}
	return r.refuse(result, reasonFor(err))
}

func reasonFor(err error) Reason {
	var refused refusal
	switch {
	case errors.As(err, &refused):
		return Reason(refused)
	case errors.Is(err, errBusy):
		return inUse
	case errors.Is(err, errNotEmpty):
		return notEmpty
	case errors.Is(err, errChanged):
		return bothChanged
	default:
		return Reason{Failed, "could not be written: " + err.Error()}
	}
}

// refuse records that c could not be applied.
func (r *Record) refuse(c Change, why Reason) (Change, error) {
	e := r.entries[c.Path]
	latest := e.Open != nil && e.Open.After.Same(c.After)
	if !latest && (e.Open != nil || c.State != Undone) {
		return c.held(stale), nil
	}
	c = c.held(why)
	e.Open = &c
	e.Pinned = e.Pinned || !e.InCopy
	return c, r.write(update{Path: c.Path, Entry: &e})
}

// attempt tries once to apply c. With an error, it gives c with the person's version, if it found one.
func (r *Record) attempt(ctx context.Context, c Change, byPerson bool) (Change, error) {
	if !byPerson {
		why := r.guard.whyHeld(c.Path, c.Before, c.After)
		if why.Code != "" {
			return c, refusal(why)
		}
	}
	parent, err := r.openParent(c.Path)
	if err != nil {
		return c, err
	}
	defer func() { parent.close() }()
	current, err := parent.current(ctx, nameOf(c.Path))
	if err != nil {
		return c, err
	}
	applied := Change{Path: c.Path, Kind: c.Kind, State: Applied, Before: c.Before, After: c.After}
	if current.Same(c.After) {
		return applied, r.write(r.settled(c, r.entries[c.Path].Done))
	}
	if err := r.contents.keep(ctx, parent, nameOf(c.Path), current); err != nil {
		return c, err
	}
	if !current.Same(c.expected()) && !current.Same(c.Before) {
		c.Theirs = &current
		return c, refusal(bothChanged)
	}
	if parent == nil {
		parent, err = r.makeFolder(ctx, parentOf(c.Path), byPerson)
		if err != nil {
			return c, err
		}
	}
	applied.Before = current
	applied.Kind = kindOf(current, c.After)
	applied.After.Mode = modeFor(c, current)
	err = r.put(ctx, parent, c.Path, current, applied.After, r.settled(c, r.merged(applied)))
	if err != nil {
		return c, err
	}
	r.superseded.forget(c.Path)
	return applied, nil
}

// openParent opens the real folder that holds path. It gives nil if there is none.
func (r *Record) openParent(path string) (*dir, error) {
	root, err := r.real()
	if err != nil {
		return nil, err
	}
	parent, err := root.walk(parentOf(path))
	if absent(err) {
		return nil, nil
	}
	return parent, err
}

// modeFor gives the mode that c leaves in place of current: the person's, unless the agent changed it.
func modeFor(c Change, current Version) fs.FileMode {
	unchanged := c.Before.Type == c.After.Type && c.Before.usableMode() == c.After.usableMode()
	if unchanged && current.Type == c.After.Type && current.Mode&setID == c.After.Mode&setID {
		return current.Mode
	}
	return c.After.usableMode()
}

// merged joins a change to the one that was applied before it, so that Undo goes back to the person's last version.
// It gives nil if the two cancel out.
func (r *Record) merged(c Change) *Change {
	earlier, found := r.applied(c.Path)
	// The person's new mode for a folder is no reason to forget the file or link of theirs that the folder replaced.
	hadContent := earlier.Before.Type == File || earlier.Before.Type == Link
	onlyMode := hadContent && earlier.After.Type == Folder && c.Before.Type == Folder
	if found && (earlier.After.Same(c.Before) || onlyMode) {
		c.Before = earlier.Before
		c.Kind = kindOf(c.Before, c.After)
	}
	if c.Before.Same(c.After) {
		return nil
	}
	return &c
}

// settled gives the update for when the real folder has c's version. A later version of the agent's goes on waiting.
func (r *Record) settled(c Change, done *Change) update {
	e := r.entries[c.Path]
	u := update{Path: c.Path, Entry: &entry{Done: done}}
	descends := e.InCopy && c.State != Undone
	if descends {
		u.Base = &c.After
	}
	if e.Open == nil || e.Open.After.Same(c.After) {
		return u
	}
	e.Done = done
	if descends {
		e.Open = new(*e.Open)
		e.Open.Before = c.After
		e.Open.Kind = kindOf(c.After, e.Open.After)
		e.Open.Theirs = nil
	}
	u.Entry = &e
	return u
}

// makeFolder opens the real folder at path, and makes it and those above it if they are missing.
func (r *Record) makeFolder(ctx context.Context, path string, byPerson bool) (*dir, error) {
	root, err := r.real()
	if err != nil {
		return nil, err
	}
	folder, err := root.walk(path)
	if !absent(err) || path == "" {
		return folder, err
	}
	parent, err := r.makeFolder(ctx, parentOf(path), byPerson)
	if err != nil {
		return nil, err
	}
	defer parent.close()
	if parent.peek(nameOf(path)).Type != None {
		return nil, refusal{Conflict, fmt.Sprintf("lies in %q, which is not a folder in the real one", path)}
	}
	above, err := parent.stat("")
	if err != nil {
		return nil, err
	}
	made := Change{Path: path, Kind: Add, State: Applied, After: Version{Type: Folder, Mode: above.Mode&^fs.ModeSticky | 0o700}}
	e := r.entries[path]
	var then update
	switch {
	case e.Open == nil || e.Open.After.Type != Folder:
		e.Done = r.merged(made)
		then = update{Path: path, Entry: &e}
	case e.Open.State == Ready || byPerson:
		made.After.Mode = e.Open.After.usableMode()
		then = r.settled(*e.Open, r.merged(made))
	default:
		return nil, refusal(heldWith(*e.Open))
	}
	if err := r.put(ctx, parent, path, Version{}, made.After, then); err != nil {
		return nil, err
	}
	return parent.sub(nameOf(path))
}

// heldWith is the reason for what lies in a folder whose own change is held.
func heldWith(folder Change) Reason {
	return Reason{cmp.Or(folder.Why.Code, Asked), "lies in a folder that is held"}
}

// put replaces a version of the agent's making in the real folder. It keeps the old one's owner, or else takes the parent's.
func (r *Record) put(ctx context.Context, parent *dir, path string, old, v Version, then update) error {
	owner := old
	if old.Type == None {
		st, err := parent.stat("")
		if err != nil {
			return err
		}
		owner = sight{Stamp: st}.version()
	}
	v.UID = owner.UID
	v.GID = owner.GID
	owned := old.Type != None || os.Geteuid() == 0
	return r.swapReal(ctx, parent, swap{Path: path, Old: old, New: v, Then: then}, owned)
}

// swapReal makes a swap in the real folder, with content from the record.
func (r *Record) swapReal(ctx context.Context, parent *dir, s swap, owned bool) error {
	s.Root = r.root
	if s.New.Type != File {
		return r.replace(ctx, s, parent, parent, nil, owned)
	}
	from, err := r.contents.open(s.New)
	if err != nil {
		return err
	}
	defer from.Close()
	return r.replace(ctx, s, parent, parent, from, owned)
}
