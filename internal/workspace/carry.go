package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// carry brings the person's version to the copy.
func (p *pass) carry(n *node, at site, base Version) error {
	original, copied := n.Seen[realSide].version(), n.Seen[copySide].version()
	if copied.Type == Folder && original.Type != Folder && p.holdsWork(n) {
		if original.Type != None {
			return p.propose(n, at, base)
		}
		// The folder stays for the agent's files, and comes back to the real one if one of them is applied.
		return p.agree(n, at.path, base)
	}
	if err := p.agree(n, at.path, base); err != nil {
		return err
	}
	parent, err := at.copy.open(p.Copy, true)
	if err != nil {
		return unlessBlocked(err)
	}
	if copied.Type == Folder && original.Type != Folder {
		if err := p.removeLeftovers(parent, at.path); err != nil {
			return err
		}
	}
	var from *os.File
	if original.Type == File {
		from, _, err = at.real.openFile(at.name())
		if err != nil {
			return err
		}
		defer from.Close()
	}
	if copied.Type == None && isSpecial(parent, at.name()) {
		return nil
	}
	err = p.put(parent, swap{Path: at.path, Old: copied, New: original, Then: update{Path: at.path, Base: &original}}, from)
	if errors.Is(err, errNotEmpty) {
		// It holds a mount point, or a new file of the agent's, whose event brings the folder up again.
		return nil
	}
	if err != nil {
		return err
	}
	// The next look reads the copy again, since the agent may have written to it already.
	n.Seen[copySide] = sight{Stamp: stamp{Type: original.Type}, Racy: true}
	if original.Type == File {
		n.Seen[copySide].Content = original.Digest
	}
	return nil
}

func isSpecial(d *dir, name string) bool {
	st, _ := d.stat(name)
	return st.Type == special
}

// holdsWork reports whether the copy's folder has anything in it that is not private.
func (p *pass) holdsWork(n *node) bool {
	for _, child := range n.Children {
		if child.Seen[copySide].Stamp.Type != None {
			return true
		}
	}
	return false
}

// removeLeftovers removes the private files, sockets and FIFOs from a folder of the copy that the person has removed.
func (p *pass) removeLeftovers(parent *dir, path string) error {
	folder, err := parent.sub(nameOf(path))
	if err != nil {
		return err
	}
	defer folder.close()
	names, err := folder.names()
	if err != nil {
		return err
	}
	for _, name := range names {
		if p.rules.classify(ordinary, join(path, name)) != private && !isSpecial(folder, name) {
			continue
		}
		if err := folder.removeAll(name); err != nil {
			return err
		}
	}
	return nil
}

// put makes a swap in the copy.
func (p *pass) put(parent *dir, s swap, from *os.File) error {
	s.New.Mode = s.New.usableMode()
	if p.record.only != "" {
		return p.rewrite(parent, s, from)
	}
	s.Root = p.tree
	s.Stage = filepath.Join(p.dir, stageName)
	return p.record.replace(p.ctx, s, parent, p.stage, from, false)
}

// rewrite stands in for a swap when the copy is one file. The sandbox has that very file mounted, and would not see another.
// If it is interrupted, what it leaves differs from the person's version, and is held.
func (p *pass) rewrite(parent *dir, s swap, from *os.File) error {
	if s.Old.Type != File || s.New.Type != File {
		return nil
	}
	if err := holds(p.ctx, from, s.New); err != nil {
		return err
	}
	f, _, err := parent.openToRewrite(s.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := monopolise(f); err != nil {
		return err
	}
	if err := holds(p.ctx, f, s.Old); err != nil {
		return err
	}
	if err := f.Truncate(0); err != nil {
		return err
	}
	if err := copyVersion(context.WithoutCancel(p.ctx), f, from, s.New); err != nil {
		return err
	}
	if err := errors.Join(f.Chmod(s.New.Mode), parent.setTime(s.Path, s.New.Time)); err != nil {
		return err
	}
	return p.record.write(s.Then)
}
