//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// waitingDir holds the mounts that bubblewrap makes for a finish to move.
const waitingDir = ownDir + "/mounts"

// A finish is what Behest does to a sandbox that bubblewrap has built, before the command starts.
//
// Bubblewrap goes by paths and follows links, also to the host's files, and another sandbox may be writing in a
// folder that this one is given. So bubblewrap gets no mount point inside a folder of the host's: it makes such a
// mount in waitingDir, and the finish moves that by descriptors. The finish also checks that each mount shows the
// file that was meant, and does what an older bubblewrap has no flag for.
type finish struct {
	bound []binding
	// postponed are paths inside, the outermost first. Each one's mount waits under its index.
	postponed []string
	// executables are files of the sandbox's own. They get their mode before the remounts are made.
	executables []string
	remounts    []remount
}

// A remount changes a tmpfs of the sandbox's own.
type remount struct {
	path    string
	flags   uintptr
	options string
}

// A binding is a file of the host's, held open, and the path inside at which bubblewrap is to show it.
type binding struct {
	source *os.File
	target string
}

// A mountError says that the sandbox's folders are not as its [Spec] needs them. The machine is not at fault.
type mountError struct{ error }

func misplaced(path string, err error) error {
	if errors.Is(err, unix.ELOOP) {
		err = errors.New("a symbolic link has taken its place, or that of a folder above it")
	}
	return mountError{fmt.Errorf("%s cannot be mounted in the sandbox: %w", path, err)}
}

// postpone gives the place at which the mount for path is to wait.
func (f *finish) postpone(path string) string {
	f.postponed = append(f.postponed, path)
	return waitingPlace(len(f.postponed) - 1)
}

func waitingPlace(n int) string { return filepath.Join(waitingDir, strconv.Itoa(n)) }

func (f *finish) needed() bool { return len(f.bound)+len(f.postponed)+len(f.remounts) > 0 }

func (f *finish) close() {
	for _, b := range f.bound {
		b.source.Close()
	}
}

// do finishes the sandbox whose first process has that folder in /proc.
func (f *finish) do(first string) error {
	root, err := os.OpenFile(first+"/root", unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, b := range f.bound {
		if err := b.check(root); err != nil {
			return err
		}
	}
	for _, path := range f.executables {
		if err := unix.Fchmodat(int(root.Fd()), "."+path, 0o555, 0); err != nil {
			return os.NewSyscallError("chmod", err)
		}
	}
	if len(f.postponed)+len(f.remounts) == 0 {
		return nil
	}
	var changes mountChanges
	defer changes.close()
	if err := f.planMoves(root, &changes); err != nil {
		return err
	}
	for _, r := range f.remounts {
		dir, err := openPath(int(root.Fd()), "."+r.path)
		if err != nil {
			return err
		}
		changes.remount(dir, r.flags, r.options)
	}
	return changes.makeIn(first + "/ns/mnt")
}

func (b binding) check(root *os.File) error {
	shown, err := openPath(int(root.Fd()), "."+b.target)
	if err != nil {
		return misplaced(b.target, err)
	}
	defer shown.Close()
	meant, meantErr := b.source.Stat()
	got, gotErr := shown.Stat()
	if err := errors.Join(meantErr, gotErr); err != nil {
		return err
	}
	if !os.SameFile(meant, got) {
		return mountError{fmt.Errorf("%s was replaced while the sandbox was being built", b.source.Name())}
	}
	return nil
}

// planMoves finds each mount point in the mount that is to hold it, which may itself be waiting.
func (f *finish) planMoves(root *os.File, changes *mountChanges) error {
	for i, path := range f.postponed {
		now := path
		for j, outer := range f.postponed[:i] {
			if within(path, outer) {
				now = waitingPlace(j) + path[len(outer):]
			}
		}
		from, err := openPath(int(root.Fd()), "."+waitingPlace(i))
		if err != nil {
			return err
		}
		to, err := openPath(int(root.Fd()), "."+now)
		if err != nil {
			from.Close()
			return misplaced(path, err)
		}
		changes.move(from, to)
		if err := sameKind(from, to); err != nil {
			return misplaced(path, err)
		}
	}
	return nil
}

func sameKind(a, b *os.File) error {
	first, firstErr := a.Stat()
	second, secondErr := b.Stat()
	if err := errors.Join(firstErr, secondErr); err != nil {
		return err
	}
	if first.IsDir() != second.IsDir() {
		return errors.New("of it and what is in its place, one is a folder and the other a file")
	}
	return nil
}
