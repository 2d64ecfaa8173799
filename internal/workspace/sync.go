package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
)

// errNotStill puts a path off until it has been quiet for a moment.
var errNotStill = errors.New("it has just changed")

// Sync brings the person's changes to the copy, and stores the agent's in the record as Ready or Held. A path that fails does
// not stop the others, and is tried again by the next Sync. With nothing changed, only Full costs more than a system call.
func (c *Copy) Sync(ctx context.Context, depth Depth) error {
	defer c.record.tidy()
	return errors.Join(c.syncFiles(ctx, depth), c.git.sync(ctx, depth))
}

func (c *Copy) syncFiles(ctx context.Context, depth Depth) error {
	marks := c.watcher.take(depth == Full)
	if marks == nil {
		return nil
	}
	p := &pass{Copy: c, ctx: ctx, depth: depth}
	err := errors.Join(p.run(*marks), p.recordFound(), ctx.Err())
	if err != nil {
		c.watcher.again("", mark{})
	}
	return errors.Join(err, p.failure)
}

// pass is one walk over the paths that may have changed.
type pass struct {
	*Copy
	ctx   context.Context
	depth Depth
	// found has the agent's changes, what is in a folder before the folder. bytes is what they add to the record.
	found []finding
	bytes int64
	// added is how many of them are new to the record, and names is what they add to its [entry.names].
	added int
	names int64
	// full is why the record could not take a change. The pass then enters nothing that only the copy has, and that is new.
	full error
	// failure is the first error that was no race.
	failure error
}

func (p *pass) run(marks mark) error {
	if err := p.record.recoverSwap(); err != nil {
		return err
	}
	// If the real folder has gone, all of it counts as removed by the person, and the agent's work is still recorded.
	original, err := p.record.real()
	if err != nil && !absent(err) {
		return err
	}
	st, err := original.stat("")
	if err != nil {
		return err
	}
	top := p.index.Top
	marks.deep = marks.deep || st.Inode != top.Seen[realSide].Stamp.Inode
	top.Seen[realSide].Stamp = st
	if !marks.deep && len(marks.children) == 0 {
		return nil
	}
	copied, err := p.openInCopy("")
	if err != nil {
		return err
	}
	defer copied.close()
	at := site{real: original, copy: &place{dir: copied}, mark: marks}
	_, err = p.visitFolder(top, at)
	p.report(at, err)
	return nil
}

// raced reports whether err only says that somebody else was at the same path.
func raced(err error) bool {
	races := []error{errChanged, errBusy, errNotStill, fs.ErrExist}
	return absent(err) || slices.ContainsFunc(races, func(race error) bool { return errors.Is(err, race) })
}

// report leaves a path that could not be dealt with for the next Sync.
func (p *pass) report(at site, err error) {
	if err == nil {
		return
	}
	p.watcher.again(at.path, at.mark)
	switch {
	case errors.Is(err, errBusy):
		// Closing the file is an event.
	case raced(err) || errors.Is(err, errNotEmpty) || errors.Is(err, fs.ErrPermission):
		p.watcher.retry.Reset(quietTime)
	case p.failure == nil:
		p.failure = fmt.Errorf("%.200q in %s: %w", at.path, p.options.Real, err)
	}
}

func (p *pass) recent(t time.Time) bool {
	return time.Since(t).Abs() < quietTime
}

// visitFolder visits what may have changed in a folder, and reports whether nothing was put off.
func (p *pass) visitFolder(n *node, at site) (bool, error) {
	names := at.marked()
	if at.mark.deep {
		p.watcher.watch(at.copy.dir, copySide, at.path)
		if err := addNames(names, at.copy.dir); err != nil {
			return false, err
		}
		for name := range n.Children {
			names[name] = true
		}
	}
	if at.mark.deep && at.class == ordinary {
		p.watcher.watch(at.real, realSide, at.path)
		if err := addNames(names, at.real); err != nil {
			return false, err
		}
	}
	if only := p.record.only; only != "" {
		maps.DeleteFunc(names, func(name string, _ bool) bool { return name != only })
	}
	return p.visitEach(n, at, names), nil
}

// errUnfinished says that something within a folder was put off, and has its own mark.
var errUnfinished = errors.New("something in it was put off")

func (p *pass) visitEach(n *node, at site, names map[string]bool) bool {
	finished := true
	for _, name := range slices.Sorted(maps.Keys(names)) {
		inner := at.child(p.rules, name)
		if inner.class == ignored {
			continue
		}
		child := n.child(name)
		err := p.ctx.Err()
		switch {
		case err != nil:
			return false
		case inner.class == private:
			err = p.follow(child, inner)
		default:
			err = p.visit(child, inner)
		}
		if !errors.Is(err, errUnfinished) {
			p.report(inner, err)
		}
		finished = finished && err == nil
		if child.empty() {
			delete(n.Children, name)
		}
	}
	return finished
}

func (p *pass) base(n *node, path string) Version {
	if base, found := p.record.bases[path]; found {
		return base
	}
	return n.First
}

// visit deals with one path that is not private, and with what may have changed in it.
func (p *pass) visit(n *node, at site) error {
	stamps, err := p.stat(&at)
	if err != nil {
		return err
	}
	original, copied := stamps[realSide], stamps[copySide]
	if p.full != nil && original.Type == None && copied.Type != None && n.empty() && p.record.entries[at.path] == (entry{}) {
		return p.full
	}
	if original.Type == Link {
		p.record.guard.links.note(at.path)
	}
	if at.class == hidden && copied.Type == None && len(n.Children) == 0 {
		n.Seen = [2]sight{}
		return p.agree(n, at.path, Version{})
	}
	for s, st := range stamps {
		seen := n.Seen[s].Stamp
		if p.depth == Quiet && st.Type == None && seen.Type != None && p.recent(at.mark.at) {
			return errNotStill
		}
		at.mark.deep = at.mark.deep || st.Type != seen.Type || st.Inode != seen.Inode
	}
	if seen := n.Seen[realSide].Stamp; original.Mode != seen.Mode || original.UID != seen.UID {
		// It may have become readable.
		at.mark.deep = true
	}
	// A folder is entered only if it must be, since lending it permissions is an event that would bring it up again.
	enter := at.mark.deep || len(at.mark.children) > 0
	if original.Type != Folder && copied.Type != Folder && len(n.Children) == 0 || !enter || tooDeep(at.path) {
		return p.settle(n, at, stamps)
	}
	return p.visitTree(n, at, stamps)
}

// stat gives the stamps of both sides. What the real side cannot give, the site comes to treat as hidden.
func (p *pass) stat(at *site) ([2]stamp, error) {
	var stamps [2]stamp
	for s := range stamps {
		st, err := at.folder(side(s)).stat(at.name())
		if err != nil {
			return stamps, err
		}
		stamps[s] = st
	}
	original := stamps[realSide]
	if original.Type != None {
		exact, err := at.real.spells(at.name(), original)
		if err != nil {
			return stamps, err
		}
		if !exact {
			stamps[realSide] = stamp{}
		}
	}
	if original.Type == special || p.foreign(original) || original.Type == File && original.Size > p.options.MaxBytes {
		at.class = hidden
		stamps[realSide] = stamp{}
	}
	if stamps[copySide].Type == special {
		stamps[copySide] = stamp{}
	}
	return stamps, nil
}

// visitTree visits a path that is or was a folder on either side.
func (p *pass) visitTree(n *node, at site, stamps [2]stamp) error {
	var original *dir
	var err error
	if stamps[realSide].Type == Folder {
		original, err = at.real.sub(at.name())
		if errors.Is(err, fs.ErrPermission) {
			at.class = hidden
		} else if err != nil && !absent(err) {
			return err
		}
		defer original.close()
	}
	if original != nil && at.class == ordinary && stamps[copySide].Type != Folder && p.base(n, at.path).Type != Folder {
		// The person's new folder comes before what is in it.
		if err := p.settle(n, at, stamps); err != nil {
			return err
		}
		stamps, err = p.stat(&at)
		if err != nil {
			return err
		}
	}
	copied := &place{parent: at.copy, name: at.name(), mode: stamps[realSide].Mode}
	defer copied.close()
	if stamps[copySide].Type == Folder {
		if _, err := copied.open(p.Copy, false); err != nil {
			return err
		}
	}
	finished, err := p.visitFolder(n, at.inside(original, copied))
	if err != nil {
		return err
	}
	// The visit may have made the copy's folder. Any other change of type means that what was found inside is outdated.
	after, err := p.stat(&at)
	if err != nil {
		return err
	}
	if (after[copySide].Type == Folder) != (copied.dir != nil) {
		return errChanged
	}
	stamps[copySide] = after[copySide]
	if !finished && p.depth == Quiet && stamps[realSide].Type != stamps[copySide].Type && p.base(n, at.path).Type == Folder {
		return errUnfinished
	}
	if err := p.settle(n, at, stamps); err != nil {
		return err
	}
	if !finished {
		return errUnfinished
	}
	return nil
}

// look brings the sight of one side up to date. It reads only what its stamp or an event says may have changed.
func (p *pass) look(n *node, at site, s side, st stamp) error {
	seen := n.Seen[s]
	doubted := seen.Content != "" && (at.mark.written[s] || seen.Racy && at.mark.deep)
	if st == seen.Stamp && !doubted {
		return nil
	}
	p.indexOutdated = true
	if st.Type == File && p.depth == Quiet {
		if err := p.checkStill(at, s, st); err != nil {
			return err
		}
	}
	if st.Type == File && s == copySide && st.Size > p.room(at.path) {
		n.Seen[s] = unread(st)
		return nil
	}
	seen, err := at.folder(s).see(p.ctx, at.name(), st)
	if err != nil {
		return err
	}
	n.Seen[s] = seen
	return nil
}

// checkStill does not go by the time of a file that its owner cannot read, since reading it here sets that time.
func (p *pass) checkStill(at site, s side, st stamp) error {
	if p.recent(time.Unix(0, st.Changed)) && st.Mode&0o400 != 0 || p.recent(at.mark.at) && at.mark.written[s] {
		return errNotStill
	}
	f, _, err := at.folder(s).openFile(at.name())
	if err != nil {
		return err
	}
	defer f.Close()
	if beingWritten(f) {
		return errBusy
	}
	return nil
}

// room is the size of the largest file that the record can take at path.
func (p *pass) room(path string) int64 {
	return p.options.MaxBytes - p.record.bytes - p.bytes + p.record.entries[path].bytes()
}

func (p *pass) overLimit() Reason {
	limit := humanize.IBytes(uint64(p.options.MaxBytes))
	return Reason{OverLimit, "was not kept: it takes this run's changes past the limit of " + limit}
}
