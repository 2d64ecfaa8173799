package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const largestParts = 5

// survey counts the real folder before any of it is copied, and leaves in each ordinary path's node what it found there.
type survey struct {
	*Copy
	ctx         context.Context
	keepPrivate bool

	total Part
	parts map[string]*Part
	// fresh is about how many bytes the copy does not have yet.
	fresh int64
}

func (s *survey) run(root *dir) error {
	s.parts = map[string]*Part{}
	s.index.Repositories = nil
	if err := s.folder(s.index.Top, root, "", ordinary, true); err != nil {
		return err
	}
	slices.Sort(s.index.Repositories)
	free, err := freeBytes(s.stage.fd)
	if err != nil {
		return err
	}
	switch {
	case s.total.Files > s.options.MaxFiles:
		return s.tooLarge(humanize.Comma(int64(s.options.MaxFiles))+" files and folders", func(p Part) int64 { return int64(p.Files) })
	case s.total.Bytes > s.options.MaxBytes:
		return s.tooLarge(humanize.IBytes(uint64(s.options.MaxBytes)), func(p Part) int64 { return p.Bytes })
	case s.fresh > free-min(spareBytes, free/2):
		limit := fmt.Sprintf("the disk of %s has room for (%s is free)", s.dir, humanize.IBytes(uint64(free)))
		return s.tooLarge(limit, func(p Part) int64 { return p.Bytes })
	default:
		return nil
	}
}

func (s *survey) tooLarge(limit string, size func(Part) int64) error {
	var parts []Part
	for _, p := range s.parts {
		parts = append(parts, *p)
	}
	slices.SortFunc(parts, func(a, b Part) int { return cmp.Or(cmp.Compare(size(b), size(a)), cmp.Compare(a.Path, b.Path)) })
	return &TooLarge{Real: s.options.Real, Limit: limit, Largest: parts[:min(len(parts), largestParts)]}
}

// count adds a path to its part, and reports whether that part is worth counting on. Once the folder is known to be too large,
// each part gets a little more, so that the refusal is quick and can still name the largest.
func (s *survey) count(path string, st stamp) bool {
	top, _, _ := strings.Cut(path, "/")
	part := s.parts[top]
	if part == nil {
		part = &Part{Path: top}
		s.parts[top] = part
	}
	for _, p := range []*Part{part, &s.total} {
		p.Files++
		if st.Type == File {
			p.Bytes += min(st.Size, 1<<62-p.Bytes)
		}
	}
	limit := s.options.MaxFiles
	return s.total.Files <= limit || part.Files <= limit/10 && s.total.Files <= 2*limit
}

// folder surveys what is in d. Without list, the folder is a private one whose names are known to be those in n.
func (s *survey) folder(n *node, d *dir, path string, in class, list bool) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if in == ordinary {
		s.watcher.watch(d, realSide, path)
	}
	names, err := s.namesIn(n, d, path, list)
	if err != nil {
		return fmt.Errorf("listing %q: %w", path, err)
	}
	for _, name := range names {
		inner := join(path, name)
		child := n.Children[name]
		if child == nil {
			child = &node{}
		}
		st := child.Seen[realSide].Stamp
		if list || st.Type == Folder {
			st, err = d.stat(name)
			if err != nil {
				return fmt.Errorf("reading %q: %w", inner, err)
			}
		}
		kind := s.rules.classify(in, inner)
		if !s.wanted(inner, in, kind, st) {
			continue
		}
		if !s.count(inner, st) && path != "" {
			return nil
		}
		if err := s.entry(child, d, inner, kind, st); err != nil {
			return err
		}
		if in == ordinary && child.found.Stamp.Type != None {
			n.adopt(name, child)
		}
	}
	return nil
}

func (s *survey) namesIn(n *node, d *dir, path string, list bool) ([]string, error) {
	switch {
	case path == "" && s.record.only != "":
		return []string{s.record.only}, nil
	case !list:
		return slices.Collect(maps.Keys(n.Children)), nil
	}
	names, err := d.names()
	if absent(err) {
		return nil, nil
	}
	return names, err
}

// wanted reports whether a path is to be copied, and takes note of those that are not.
func (s *survey) wanted(path string, in, kind class, st stamp) bool {
	if st.Type == Link && in == ordinary {
		s.record.guard.links.note(path)
	}
	switch {
	case st.Type == None || st.Type == special:
		return false
	case nameOf(path) == ".git" && in == ordinary && s.record.only == "" && !s.rules.skip[path]:
		s.index.Repositories = append(s.index.Repositories, parentOf(path))
		return false
	case tooDeep(path) || (kind == ordinary || kind == private) && s.foreign(st):
		s.omitted = append(s.omitted, path)
		return false
	default:
		return kind == ordinary || kind == private
	}
}

// foreign reports whether st is the top of another file system inside the real folder.
func (c *Copy) foreign(st stamp) bool {
	return st.Mount && c.record.only == ""
}

func (s *survey) entry(n *node, d *dir, path string, kind class, st stamp) error {
	seen := n.Seen[realSide]
	unchanged := seen.Stamp == st && !seen.Racy && (kind == ordinary || s.keepPrivate)
	n.found = sight{Stamp: st, Racy: st.racy(time.Now())}
	if st.Type != Folder {
		if !unchanged {
			s.fresh += st.Size
		}
		return nil
	}
	sub, err := d.sub(nameOf(path))
	if errors.Is(err, fs.ErrPermission) {
		s.omitted = append(s.omitted, path)
	}
	if absent(err) || errors.Is(err, fs.ErrPermission) {
		n.found = sight{}
		return nil
	}
	if err != nil {
		return fmt.Errorf("opening %q: %w", path, err)
	}
	defer sub.close()
	return s.folder(n, sub, path, kind, kind == ordinary || !unchanged)
}
