package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// reset makes the copy equal to the real folder. No agent has the copy meanwhile.
func (c *Copy) reset(ctx context.Context, keepPrivate bool) error {
	root, err := c.record.real()
	if err != nil {
		return err
	}
	s := &survey{Copy: c, ctx: ctx, keepPrivate: keepPrivate}
	if err := s.run(root); err != nil {
		return err
	}
	if err := c.openGit(ctx, c.index.Repositories); err != nil {
		return err
	}
	if err := c.disown(keepPrivate); err != nil {
		return err
	}
	m := &mirror{pass: &pass{Copy: c, ctx: ctx, depth: Full}, keepPrivate: keepPrivate}
	if err := m.run(root); err != nil {
		return err
	}
	if err := c.makeMountPoints(c.index.Repositories); err != nil {
		return err
	}
	if err := m.restoreWaiting(); err != nil {
		return err
	}
	// What the person changed during the copying is there when the agent starts.
	if err := c.syncFiles(ctx, Now); err != nil {
		return err
	}
	if err := c.index.write(filepath.Join(c.dir, indexName)); err != nil {
		return err
	}
	if err := c.git.prepare(ctx, false); err != nil {
		return err
	}
	// The files were copied unread, so only their stamps can tell of a write. The agent must not start within the same tick.
	time.Sleep(min(time.Until(time.Unix(0, m.newest.Changed).Add(m.newest.tick())), m.newest.tick()))
	step("copied")
	return os.WriteFile(filepath.Join(c.dir, ownerName), []byte(c.record.id), 0o600)
}

// disown makes sure that a copy which is only half made is never resumed, and its files never taken for the agent's.
func (c *Copy) disown(keepPrivate bool) error {
	outdated := []string{ownerName}
	if !keepPrivate {
		outdated = append(outdated, indexName)
	}
	for _, name := range outdated {
		err := os.Remove(filepath.Join(c.dir, name))
		if err != nil && !absent(err) {
			return err
		}
	}
	step("disowned")
	for path, e := range c.record.entries {
		if !e.InCopy {
			continue
		}
		e.InCopy = false
		if err := c.record.write(update{Path: path, Entry: &e}); err != nil {
			return err
		}
	}
	return c.record.write(update{ForgetBases: true})
}

// mirror copies what a survey found.
type mirror struct {
	*pass
	keepPrivate bool
	// newest is the stamp of the last file that was copied.
	newest stamp
}

func (m *mirror) run(root *dir) error {
	top, err := m.openInCopy("")
	if err != nil {
		return err
	}
	defer top.close()
	st, err := root.stat("")
	if err != nil {
		return err
	}
	if err := top.setMode(st.Mode | 0o700); err != nil {
		return err
	}
	m.index.Top.Seen[realSide].Stamp = st
	return errors.Join(m.folder(m.index.Top, root, top, ""), m.failure)
}

func (m *mirror) folder(n *node, original, copied *dir, path string) error {
	names, err := copied.names()
	if err != nil {
		return err
	}
	for _, name := range names {
		if m.stays(n.Children[name], join(path, name)) {
			continue
		}
		if err := copied.removeAll(name); err != nil {
			return fmt.Errorf("removing %q from the copy: %w", join(path, name), err)
		}
	}
	at := site{path: path, real: original, copy: &place{dir: copied}, mark: mark{deep: true}}
	for name, child := range n.Children {
		if err := m.ctx.Err(); err != nil {
			return err
		}
		var st stamp
		if len(names) > 0 {
			st, err = copied.stat(name)
			if err != nil {
				return err
			}
		}
		if err := m.entry(child, at.child(m.rules, name), st); err != nil {
			return err
		}
		if child.empty() {
			delete(n.Children, name)
		}
	}
	m.watcher.watch(copied, copySide, path)
	return nil
}

// stays reports whether something that the copy has is left for now. n is its node, if it has one.
func (m *mirror) stays(n *node, path string) bool {
	switch {
	case m.rules.skip[path]:
		return nameOf(path) == ".git"
	case m.rules.private.match(path):
		return m.keepPrivate
	default:
		return n != nil && n.found.Stamp.Type != None
	}
}

// entry copies one path, where the copy has the stamp st.
func (m *mirror) entry(n *node, at site, st stamp) error {
	copied := at.copy.dir
	if at.class == private {
		if st.Type == None {
			*n = node{}
		}
		m.report(at, m.follow(n, at))
		return nil
	}
	found := n.found
	switch {
	case found.Stamp.Type == None:
		*n = node{}
		return nil
	case found.Stamp.Type == Folder:
		return m.subfolder(n, at, st)
	case n.alike(found.Stamp, st):
		n.First = n.Seen[realSide].version()
		n.Children = nil
		return nil
	}
	*n = node{}
	if st.Type != None {
		if err := copied.removeAll(at.name()); err != nil {
			return err
		}
	}
	err := m.file(n, at, found)
	switch {
	case errors.Is(err, fs.ErrPermission):
		m.omitted = append(m.omitted, at.path)
	case raced(err):
		m.report(at, err)
	case err != nil:
		return fmt.Errorf("copying %q: %w", at.path, err)
	default:
		return nil
	}
	*n = node{}
	return copied.removeAll(at.name())
}

// alike reports whether the two sides, which have these stamps, are known to be the same, down to their times.
func (n *node) alike(original, copied stamp) bool {
	r, c := n.Seen[realSide], n.Seen[copySide]
	unchanged := r.Stamp == original && c.Stamp == copied && !r.Racy && !c.Racy
	return unchanged && original.Modified == copied.Modified && r.version().Same(c.version())
}

func (m *mirror) subfolder(n *node, at site, st stamp) error {
	parent := at.copy.dir
	if st.Type != Folder {
		if err := errors.Join(parent.removeAll(at.name()), parent.makeFolder(at.name())); err != nil {
			return fmt.Errorf("copying %q: %w", at.path, err)
		}
	}
	copied, err := parent.sub(at.name())
	if err != nil {
		return err
	}
	defer copied.close()
	n.First = n.found.version()
	if st.Type != Folder || st.Mode != n.First.usableMode() {
		if err := copied.setMode(n.First.usableMode()); err != nil {
			return err
		}
	}
	// A folder that has gone since the survey is copied as empty, and its event tells the first Sync.
	original, err := at.real.sub(at.name())
	if err != nil && !absent(err) && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	defer original.close()
	if err := m.folder(n, original, copied, at.path); err != nil {
		return err
	}
	st, err = copied.stat("")
	n.Seen = [2]sight{n.found, {Stamp: st}}
	return err
}

// file copies a file or a link. A file is only hashed if its stamp could not tell of a later write.
func (m *mirror) file(n *node, at site, found sight) error {
	copied := at.copy.dir
	original, err := copyUnread(m.ctx, at.real, at.name(), found.Stamp, copied, at.name())
	if err != nil {
		return err
	}
	step("file copied")
	st, err := copied.stat(at.name())
	if err != nil {
		return err
	}
	m.newest = st
	seen := sight{Stamp: st, Content: original.Content}
	if st.Type == Link {
		// Its stamp is the survey's.
		original.Racy = found.Racy
	}
	if original.Racy && st.Type == File {
		seen, err = copied.see(m.ctx, at.name(), st)
		if err != nil {
			return err
		}
		seen.Racy = false
		original.Content = seen.Content
	}
	n.Seen = [2]sight{original, seen}
	n.First = seen.version()
	return nil
}

// restoreWaiting puts the record's waiting changes in the copy, so that the run sees its own work. One that cannot be put
// there goes on waiting all the same.
func (m *mirror) restoreWaiting() error {
	for _, c := range inOrder(m.record.waitingFiles(), func(c Change) Version { return c.After }) {
		kind := m.rules.classOf(c.Path)
		if kind == private || kind == ignored || c.Why.Code == OverLimit {
			continue
		}
		err := m.restore(c)
		if err != nil && !raced(err) && !errors.Is(err, errNotEmpty) {
			return fmt.Errorf("putting %q back in the copy: %w", c.Path, err)
		}
	}
	return nil
}

func (m *mirror) restore(c Change) error {
	parent, err := m.openInCopy(parentOf(c.Path))
	if err != nil {
		return err
	}
	defer parent.close()
	current, err := parent.current(m.ctx, nameOf(c.Path))
	if err != nil {
		return err
	}
	var from *os.File
	if c.After.Type == File {
		from, err = m.record.contents.open(c.After)
		if err != nil {
			return err
		}
		defer from.Close()
	}
	e := m.record.entries[c.Path]
	e.InCopy = true
	then := update{Path: c.Path, Entry: &e, Base: &c.Before}
	m.index.Top.at(c.Path).Seen = [2]sight{}
	m.watcher.again(c.Path, mark{})
	if current.Same(c.After) {
		return m.record.write(then)
	}
	return m.put(parent, swap{Path: c.Path, Old: current, New: c.After, Then: then}, from)
}
