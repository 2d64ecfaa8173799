package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// settle compares the two sides of one path with its base, and acts on the difference.
func (p *pass) settle(n *node, at site, stamps [2]stamp) error {
	earlier := n.Seen
	if err := p.look(n, at, copySide, stamps[copySide]); err != nil {
		return err
	}
	if err := p.lookReal(n, &at, stamps[realSide]); err != nil {
		return err
	}
	if err := p.hashBase(n, &at); err != nil {
		return err
	}
	original, copied, base := n.Seen[realSide].version(), n.Seen[copySide].version(), p.base(n, at.path)
	bothFolders := original.Type == Folder && copied.Type == Folder
	switch {
	case at.class == hidden && (copied.Type == None || copied.Same(base) || bothFolders):
		return p.agree(n, at.path, copied)
	case at.class == hidden:
		return p.propose(n, at, base)
	case original.Same(copied):
		touched := original.Type == File && original.Time != copied.Time && earlier[copySide].Stamp == stamps[copySide] &&
			earlier[realSide].Stamp.Inode != 0 && earlier[realSide].Stamp.Modified == copied.Time
		if touched {
			// Only the time is new, which make goes by. If it cannot be set, the file has changed and is looked at again.
			_ = at.copy.dir.setTime(at.name(), original.Time)
		}
		return p.agree(n, at.path, copied)
	case copied.Same(base) || bothFolders && base.Type != Folder:
		return p.carry(n, at, base)
	default:
		return p.propose(n, at, base)
	}
}

// lookReal looks at the real side. No failure there keeps the agent's version from being recorded.
func (p *pass) lookReal(n *node, at *site, st stamp) error {
	return p.despiteReal(n, at, st, p.look(n, *at, realSide, st))
}

func (p *pass) despiteReal(n *node, at *site, st stamp, err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		at.class = hidden
	case raced(err) && p.depth != Quiet:
		p.report(*at, err)
	default:
		return err
	}
	n.Seen[realSide] = unread(st)
	n.Seen[realSide].Stamp.Inode = 0
	return nil
}

// hashBase reads a file that was copied unread, once the other side has changed. The side that has not still holds the base.
func (p *pass) hashBase(n *node, at *site) error {
	if n.Seen[realSide].unhashed() == n.Seen[copySide].unhashed() {
		return nil
	}
	s := realSide
	if n.Seen[copySide].unhashed() {
		s = copySide
	}
	st := n.Seen[s].Stamp
	seen, err := at.folder(s).see(p.ctx, at.name(), st)
	if err == nil {
		err = unchangedSince(at.folder(s), at.name(), st)
	}
	if err != nil && s == realSide {
		return p.despiteReal(n, at, st, err)
	}
	if err != nil {
		return err
	}
	n.Seen[s] = seen
	n.First = seen.version()
	return nil
}

func unchangedSince(d *dir, name string, st stamp) error {
	now, err := d.stat(name)
	if err == nil && now != st {
		return errChanged
	}
	return err
}

// agree records that the agent has no change at path, whose base is v.
func (p *pass) agree(n *node, path string, v Version) error {
	n.differs = false
	if err := p.record.withdraw(path); err != nil {
		return err
	}
	_, recorded := p.record.bases[path]
	if recorded && v.Type == None && n.First.Type == None {
		// A file that came and went leaves nothing behind.
		return p.record.write(update{Path: path, ForgetBase: true})
	}
	if p.base(n, path).Same(v) {
		return nil
	}
	return p.record.write(update{Path: path, Base: &v})
}

// propose stores the content of the agent's version and of the one that it would replace, and leaves the change to be judged.
func (p *pass) propose(n *node, at site, base Version) error {
	original, copied := n.Seen[realSide].version(), n.Seen[copySide].version()
	c := Change{Path: at.path, Kind: kindOf(base, copied), State: Ready, Before: base, After: copied}
	if original.Type == Folder && copied.Type != Folder && base.Type == Folder {
		stays, err := p.holdsMore(n, at)
		if err != nil {
			return err
		}
		if stays && copied.Type == None {
			return p.agree(n, at.path, base)
		}
		if stays {
			c = c.held(notEmpty)
		}
	}
	if original.Same(base) {
		c.Before = original
	} else {
		c.Theirs = &original
		c = c.held(bothChanged)
	}
	if at.class == hidden {
		c = c.held(hiddenPath)
	}
	e, recorded := p.record.entries[at.path]
	names := entry{Open: &c}.names() - e.names()
	if err := p.checkRoom(recorded, names); err != nil {
		// What cannot be recorded takes no memory either.
		n.Seen[copySide] = sight{}
		p.full = err
		return err
	}
	if strings.HasPrefix(copied.Digest, unreadPrefix) {
		c = c.held(p.overLimit())
	} else {
		if err := p.record.contents.keep(p.ctx, at.copy.dir, at.name(), copied); err != nil {
			return err
		}
		// Apply stores the person's version again if it must, so here it is only for showing.
		_ = p.record.contents.keep(p.ctx, at.real, at.name(), original)
		p.bytes += copied.Size - e.bytes()
	}
	if !recorded {
		p.added++
	}
	p.names += names
	n.differs = true
	p.found = append(p.found, finding{c, n})
	return nil
}

// checkRoom refuses a change that the record has no room for, given whether it has the path, and how many bytes of names it adds.
func (p *pass) checkRoom(recorded bool, names int64) error {
	if !recorded && len(p.record.entries)+p.added >= p.options.MaxFiles {
		return fmt.Errorf("this run has changed more than the limit of %s paths", humanize.Comma(int64(p.options.MaxFiles)))
	}
	limit := int64(p.options.MaxFiles) * namesPerFile
	if names > 0 && p.record.names+p.names+names > limit {
		return fmt.Errorf("the paths that this run has changed are longer in all than the limit of %s", humanize.Bytes(uint64(limit)))
	}
	return nil
}

// holdsMore reports whether a real folder has anything that the agent has not removed, such as a hidden file.
func (p *pass) holdsMore(n *node, at site) (bool, error) {
	folder, err := at.real.sub(at.name())
	if err != nil {
		return false, err
	}
	defer folder.close()
	names, err := folder.names()
	return slices.ContainsFunc(names, func(name string) bool { return n.Children[name] == nil || !n.Children[name].differs }), err
}
