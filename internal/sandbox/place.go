//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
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

// reservedAt gives the sandbox's own folder that a mount at path would lie in or cover, if any.
func reservedAt(path string) string {
	for _, own := range reserved {
		if within(path, own) || within(own, path) {
			return own
		}
	}
	return ""
}

func (p place) grantable() error {
	if own := cmp.Or(reservedAt(p.name), reservedAt(p.target)); own != "" {
		return fmt.Errorf("%s cannot be shown to a sandbox, which has its own %s", p.name, own)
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

// openPath holds what is at name, from the folder that is open as dir. It follows no link, so that one
// made since the path was checked cannot put something else in its place.
func openPath(dir int, name string) (*os.File, error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(dir, name, how)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

// makeBeneath makes an empty folder or file at a relative path whose parent exists, unless something is there.
// It follows no link, and what it makes belongs to the parent's owner.
func makeBeneath(root, name string, folder bool) error {
	path := filepath.Join(root, name)
	parent, err := openPath(unix.AT_FDCWD, filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	dir := int(parent.Fd())
	base := filepath.Base(path)
	if folder {
		err = unix.Mkdirat(dir, base, 0o700)
	} else {
		err = unix.Mknodat(dir, base, unix.S_IFREG|0o600, 0)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	var owner unix.Stat_t
	if err := unix.Fstat(dir, &owner); err != nil {
		return err
	}
	return unix.Fchownat(dir, base, int(owner.Uid), int(owner.Gid), unix.AT_SYMLINK_NOFOLLOW)
}
