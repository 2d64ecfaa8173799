package workspace

import (
	"errors"
	"io/fs"
	"syscall"
	"time"
)

// follow brings the person's changes to a private path into the copy, over whatever the agent has there.
//
// A walk looks only at folders, and lists those whose stamps have changed. Installers add, remove and rename files, which that
// finds. A write in place is found only by its event.
func (p *pass) follow(n *node, at site) error {
	st, err := at.real.stat(at.name())
	if err != nil {
		return err
	}
	was := n.Seen[realSide].Stamp
	switch {
	case st.Type == special || p.foreign(st):
		return nil
	case st.Type == Folder:
		return p.followFolder(n, at, st)
	case st == was && !at.mark.written[realSide]:
		return nil
	case st.Type == None && was.Type == None:
		return nil
	}
	p.indexOutdated = true
	if st.Type == None {
		return p.followRemoval(n, at)
	}
	if p.depth == Quiet && (p.recent(at.mark.at) || p.recent(time.Unix(0, st.Changed))) {
		return errNotStill
	}
	parent, err := at.copy.open(p.Copy, true)
	if err != nil {
		return unlessBlocked(err)
	}
	temp := tempName()
	_, err = copyUnread(p.ctx, at.real, at.name(), st, p.stage, temp)
	if err == nil {
		err = p.moveOver(temp, parent, at.name())
	}
	if err != nil {
		return errors.Join(unlessUnreadable(err), p.stage.removeAll(temp))
	}
	*n = node{}
	n.Seen[realSide].Stamp = st
	return nil
}

// unlessBlocked drops the error for a folder that the agent has replaced by something else, which is its own affair.
func unlessBlocked(err error) error {
	if absent(err) {
		return nil
	}
	return err
}

func unlessUnreadable(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

func (p *pass) moveOver(temp string, parent *dir, name string) error {
	err := p.stage.rename(temp, parent, name)
	if !errors.Is(err, syscall.EISDIR) {
		return err
	}
	if err := parent.removeAll(name); err != nil {
		return err
	}
	return p.stage.rename(temp, parent, name)
}

func (p *pass) followRemoval(n *node, at site) error {
	parent, err := at.copy.open(p.Copy, false)
	if err == nil {
		err = parent.removeAll(at.name())
	}
	if err != nil && !absent(err) {
		return err
	}
	*n = node{}
	return nil
}

func (p *pass) followFolder(n *node, at site, st stamp) error {
	now := time.Now()
	original, err := at.real.sub(at.name())
	if err != nil {
		return unlessUnreadable(err)
	}
	defer original.close()
	was := n.Seen[realSide]
	inner := at.inside(original, &place{parent: at.copy, name: at.name(), mode: st.Mode})
	defer inner.copy.close()
	if was.Stamp.Type != Folder {
		if err := p.startFolder(at, inner.copy); err != nil {
			return unlessBlocked(err)
		}
	}
	inner.mark.deep = at.mark.deep || was.Stamp.Inode != st.Inode
	names := inner.marked()
	changed := inner.mark.deep && (was.Stamp != st || was.Racy)
	if inner.mark.deep {
		p.watcher.watch(original, realSide, at.path)
		for name, child := range n.Children {
			if changed || child.Seen[realSide].Stamp.Type == Folder {
				names[name] = true
			}
		}
	}
	if changed {
		if err := addNames(names, original); err != nil {
			return err
		}
	}
	if p.visitEach(n, inner, names) && changed {
		n.Seen[realSide] = sight{Stamp: st, Racy: st.racy(now)}
		p.indexOutdated = true
	}
	return nil
}

// startFolder makes a private folder that is new in the real one, even if it is empty.
func (p *pass) startFolder(at site, folder *place) error {
	parent, err := at.copy.open(p.Copy, true)
	if err != nil {
		return err
	}
	err = parent.unlink(at.name())
	if err != nil && !absent(err) && !errors.Is(err, syscall.EISDIR) {
		return err
	}
	_, err = folder.open(p.Copy, true)
	return err
}
