//go:build linux && (amd64 || arm64)

package sandbox

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// reserved folders are the sandbox's own.
var reserved = []string{"/proc", "/sys", "/dev", ownDir}

type access int

const (
	readSystem access = iota
	read
	write
	maskFolder
	maskFile
	// replaced is a file that shows other content.
	replaced
)

// A mount is what a child sees at one path.
type mount struct {
	access access
	// source is the host's real path. A mask has none.
	source string
	// lent is set for a [Mount], whose source Behest itself chose.
	lent bool
	// content is that of a file which is replaced.
	content []byte
}

// A view is the part of the host's files that a child sees, by the paths inside. All but a [Mount] is at its real
// path, and any other name for it is a link, so that one mask covers every name.
type view struct {
	mounts map[string]mount
	links  map[string]string
	// copies are files of the system that are shown by their content, which is quicker than a mount.
	copies map[string][]byte
}

func newView(spec Spec) (view, error) {
	v := view{mounts: map[string]mount{}, links: map[string]string{}, copies: map[string][]byte{}}
	v.showSystem()
	readable, err := v.show(spec.Read, read)
	if err != nil {
		return v, err
	}
	writable, err := v.show(spec.Write, write)
	if err != nil {
		return v, err
	}
	for _, m := range spec.Mounts {
		if err := v.lend(m); err != nil {
			return v, err
		}
	}
	for _, p := range slices.Concat(readable, writable) {
		link, folder := v.writableLink(p)
		if link != "" && !within(p.target, folder) {
			return v, fmt.Errorf("%s leaves %s by the link %s, which a sandbox may have written; name %s itself",
				p.name, folder, link, p.target)
		}
	}
	if spec.Reach == Enclosed {
		v.showInstalled(installedAt("/"), spec.Hide)
	}
	if err := v.hide(spec.Hide); err != nil {
		return v, err
	}
	v.pin()
	v.dropVisibleLinks()
	return v, nil
}

func (v view) showSystem() {
	for _, name := range system {
		target, err := filepath.EvalSymlinks(name)
		if err != nil {
			continue
		}
		v.links[name] = target
		if _, seen := v.around(target); !seen {
			v.mounts[target] = mount{access: readSystem, source: target}
		}
	}
}

// show adds paths to the view, and gives where each one leads.
func (v view) show(names []string, a access) ([]place, error) {
	var places []place
	for _, name := range names {
		p, err := locate(name)
		if err != nil {
			return nil, err
		}
		if err := p.grantable(); err != nil {
			return nil, err
		}
		places = append(places, p)
		v.links[p.name] = p.target
		v.mounts[p.target] = mount{access: a, source: p.target}
	}
	return places, nil
}

// lend adds a Mount to the view.
func (v view) lend(m Mount) error {
	if !filepath.IsAbs(m.Target) || m.Target != filepath.Clean(m.Target) || strings.Contains(m.Target, "\x00") {
		return fmt.Errorf("%q is not a plain absolute path", m.Target)
	}
	source, err := locate(m.Source)
	if err != nil {
		return err
	}
	if err := source.grantable(); err != nil {
		return err
	}
	if own := reservedAt(m.Target); own != "" && !within(m.Target, HomeDir) {
		return fmt.Errorf("nothing can be mounted at %s in a sandbox, which has its own %s", m.Target, own)
	}
	lent := mount{access: read, source: source.target, lent: true}
	if m.Writable {
		lent.access = write
	}
	v.mounts[m.Target] = lent
	return nil
}

// around gives the innermost mount that holds path and is not path itself.
func (v view) around(path string) (outer string, found bool) {
	for path != "/" && !found {
		path = filepath.Dir(path)
		_, found = v.mounts[path]
	}
	return path, found
}

// writableLink gives a link on the way to p that the child could replace, and its folder.
func (v view) writableLink(p place) (link, folder string) {
	for _, link := range p.links {
		if folder, found := v.around(link); found && v.mounts[folder].access == write {
			return link, folder
		}
	}
	return "", ""
}

func (v view) hide(names []string) error {
	masks := map[string]mount{}
	for _, name := range names {
		hidden, err := locate(name)
		if err != nil {
			return err
		}
		if link, folder := v.writableLink(hidden); link != "" && v.mounts[folder].source == folder {
			return fmt.Errorf("%s must stay hidden, but its link %s could be replaced; allow writing to less than %s", name, link, folder)
		}
		for path, m := range v.mounts {
			if m.access == replaced {
				continue
			}
			if rest, inside := below(m.source, hidden.target); inside && (!m.lent || rest == "") {
				return fmt.Errorf("%s cannot be shown to a sandbox: %s must stay hidden", m.source, name)
			}
			rest, inside := below(hidden.target, m.source)
			// Where another mount covers it, that one's source decides.
			if holder, _ := v.around(filepath.Join(path, rest)); !inside || holder != path {
				continue
			}
			switch {
			case hidden.info == nil:
				return fmt.Errorf("%s cannot be hidden inside %s until it exists", name, m.source)
			case hidden.info.IsDir():
				masks[filepath.Join(path, rest)] = mount{access: maskFolder}
			default:
				masks[filepath.Join(path, rest)] = mount{access: maskFile}
			}
		}
	}
	maps.Copy(v.mounts, masks)
	for path := range masks {
		if outer, _ := v.around(path); v.mounts[outer].access == maskFolder {
			delete(v.mounts, path)
		}
	}
	return nil
}

// pin makes a mount point, which cannot be renamed, of each folder between a writable mount and
// a mount inside it. Else the child could move a masked or read-only path and put its own there.
func (v view) pin() {
	for _, path := range v.paths() {
		outer, found := v.around(path)
		if !found || v.mounts[outer].access != write {
			continue
		}
		for dir := filepath.Dir(path); dir != outer; dir = filepath.Dir(dir) {
			pinned := v.mounts[outer]
			pinned.source = filepath.Join(pinned.source, strings.TrimPrefix(dir, outer))
			v.mounts[dir] = pinned
		}
	}
}

// paths gives the mounts' paths. A folder sorts before what it holds.
func (v view) paths() []string { return slices.Sorted(maps.Keys(v.mounts)) }

// makeMountPoints makes those that writable Mounts lack.
func (v view) makeMountPoints() error {
	for _, path := range v.paths() {
		outer, found := v.around(path)
		holder := v.mounts[outer]
		inner := v.mounts[path]
		if !found || !holder.lent || holder.access != write || inner.source == "" {
			continue
		}
		// A pinned folder is its own mount point, and may not exist yet.
		info, err := os.Stat(inner.source)
		folder := err != nil || info.IsDir()
		if err := makeBeneath(holder.source, strings.TrimPrefix(path, outer+"/"), folder); err != nil {
			return misplaced(path, err)
		}
	}
	return nil
}

// dropVisibleLinks leaves the names that no mount and no other link already supplies.
func (v view) dropVisibleLinks() {
	names := slices.Concat(slices.Collect(maps.Keys(v.links)), slices.Collect(maps.Keys(v.mounts)))
	maps.DeleteFunc(v.links, func(name, target string) bool {
		return name == target || slices.ContainsFunc(names, func(outer string) bool { return outer != name && within(name, outer) })
	})
}
