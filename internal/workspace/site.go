package workspace

import (
	"errors"
	"io/fs"
)

// site is where a walk stands: a path, with the folders on both sides that hold it.
type site struct {
	path  string
	class class
	// real is nil if the real side has no such folder.
	real *dir
	copy *place
	mark mark
}

func (s site) name() string {
	return nameOf(s.path)
}

// inside gives the site within the folder at s, whose two sides are original and copied. Its path is still the folder's.
func (s site) inside(original *dir, copied *place) site {
	s.real = original
	s.copy = copied
	return s
}

// child gives the site of a name, from the site within its folder.
func (s site) child(r *rules, name string) site {
	deep := s.mark.deep
	marked := s.mark.children[name]
	s.mark = mark{}
	if marked != nil {
		s.mark = *marked
	}
	s.mark.deep = s.mark.deep || deep
	s.path = join(s.path, name)
	s.class = r.classify(s.class, s.path)
	return s
}

func (s site) marked() map[string]bool {
	names := map[string]bool{}
	for name := range s.mark.children {
		names[name] = true
	}
	return names
}

// folder gives the folder that holds the site on one side, or nil.
func (s site) folder(of side) *dir {
	if of == realSide {
		return s.real
	}
	return s.copy.dir
}

func addNames(names map[string]bool, d *dir) error {
	listed, err := d.names()
	if err != nil && !absent(err) {
		return err
	}
	for _, name := range listed {
		names[name] = true
	}
	return nil
}

// place is a folder of the copy that may not be open yet, or not be there.
type place struct {
	parent *place
	name   string
	// mode is the one to make it with.
	mode fs.FileMode
	dir  *dir
}

// open opens the folder. With create, it makes it if it is missing, as when the person adds a file to one that the agent removed.
func (p *place) open(c *Copy, create bool) (*dir, error) {
	if p.dir != nil {
		return p.dir, nil
	}
	parent, err := p.parent.open(c, create)
	if err != nil {
		return nil, err
	}
	p.dir, err = parent.sub(p.name)
	if !create || !errors.Is(err, fs.ErrNotExist) {
		return p.dir, err
	}
	if err := c.makeFolder(parent, p.name, p.mode); err != nil {
		return nil, err
	}
	p.dir, err = parent.sub(p.name)
	return p.dir, err
}

func (p *place) close() {
	p.dir.close()
}
