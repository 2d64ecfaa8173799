//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A place is a host path with its links followed.
type place struct {
	name   string
	target string
	links  []string    // The real path of each link on the way.
	info   fs.FileInfo // Nil if nothing is there.
}

const maxLinks = 40

// locate is filepath.EvalSymlinks that also tells which links it followed, and allows a path
// that does not exist.
func locate(name string) (place, error) {
	p := place{name: filepath.Clean(name), target: "/"}
	if !filepath.IsAbs(name) {
		return p, fmt.Errorf("%q is not an absolute path", name)
	}
	rest := strings.Split(p.name, "/")
	for len(rest) > 0 {
		next := filepath.Join(p.target, rest[0])
		rest = rest[1:]
		link, err := os.Readlink(next)
		switch {
		case errors.Is(err, syscall.EINVAL), errors.Is(err, fs.ErrNotExist):
			p.target = next
			continue
		case err != nil:
			return p, err
		case len(p.links) == maxLinks:
			return p, fmt.Errorf("%s: %w", name, syscall.ELOOP)
		case filepath.IsAbs(link):
			p.target = "/"
		}
		p.links = append(p.links, next)
		rest = append(strings.Split(link, "/"), rest...)
	}
	p.info, _ = os.Stat(p.target)
	return p, nil
}

// realPaths leaves as it is a name that cannot be followed, which no sandbox is given.
func realPaths(names []string) []string {
	paths := slices.Clone(names)
	for i, name := range names {
		if p, err := locate(name); err == nil {
			paths[i] = p.target
		}
	}
	return paths
}

func (p place) grantable() error {
	for _, own := range reserved {
		if within(p.name, own) || within(p.target, own) || within(own, p.target) {
			return fmt.Errorf("%s cannot be shown to a sandbox, which has its own %s", p.name, own)
		}
	}
	if p.info == nil {
		return fmt.Errorf("%s cannot be shown to a sandbox: %w", p.name, fs.ErrNotExist)
	}
	return nil
}

// within says whether one clean path is at or inside another, by their spelling.
func within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// below gives the rest of a real path that is at or inside folder. It compares files, not names,
// which differ under a bind mount and on a file system that ignores case.
func below(path, folder string) (rest string, inside bool) {
	outer, err := os.Stat(folder)
	if err != nil {
		return "", false
	}
	for dir := path; ; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, outer) {
			return strings.TrimPrefix(path, dir), true
		}
		if dir == "/" {
			return "", false
		}
	}
}
