package workspace

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"
)

var (
	// errChanged says that a path did not hold what was expected: somebody else was quicker.
	errChanged = errors.New("it changed meanwhile")
	// errBusy says that a process has a file open for writing.
	errBusy     = errors.New("it is open for writing")
	errNotEmpty = errors.New("the folder is not empty")
)

// special is the Type of a device, a socket or a FIFO. No Version has it.
const special Type = "special"

// Paths past these limits are not followed, which bounds the descriptors and the memory that a walk takes.
const (
	maxDepth     = 128
	maxPathBytes = 4096
)

const (
	tempPrefix = ".behest-tmp-"
	keptInfix  = ".behest-kept-"
)

// dir is an open folder. Its methods take one name, and follow no link.
type dir struct {
	fd int
	// ours says that the folder is in a copy, so that permissions which the agent took away may be lent back.
	ours bool
	// locked is the mode to put back at close, if permissions were lent.
	locked *uint32
	// probed says that it is known whether the folder ignores case. If it does, listed has its names.
	probed bool
	listed map[string]bool
}

// stamp is what stat says of a path. The agent can set any of it but Changed.
type stamp struct {
	Type              Type
	Mode              fs.FileMode
	Size              int64
	Inode             uint64
	Modified, Changed int64
	UID, GID          uint32
	// Mount says that another file system is mounted here.
	Mount bool
}

// tick is the longest time in which two writes could get the same stamp. A file system that keeps whole seconds has a long one.
func (s stamp) tick() time.Duration {
	if s.Changed%int64(time.Second) == 0 {
		return 2 * time.Second
	}
	return 20 * time.Millisecond
}

// racy reports whether a write after now could leave the stamp as it is.
func (s stamp) racy(now time.Time) bool {
	return now.Sub(time.Unix(0, s.Changed)) < s.tick()
}

func tooDeep(path string) bool {
	return len(path) > maxPathBytes || strings.Count(path, "/") >= maxDepth
}

// absent reports whether err says that a path, or a folder on the way to it, is not there.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

func tempName() string {
	return tempPrefix + rand.Text()[:12]
}

// keptName names a version that had to be set beside the file called name.
func keptName(name string) string {
	return name[:min(len(name), 200)] + keptInfix + rand.Text()[:6]
}

// walk opens the folder at path. The path "" opens d again.
func (d *dir) walk(path string) (*dir, error) {
	if d == nil {
		return nil, fs.ErrNotExist
	}
	if path == "" {
		return d.sub(".")
	}
	at := d
	for name := range strings.SplitSeq(path, "/") {
		next, err := at.sub(name)
		if at != d {
			at.close()
		}
		if err != nil {
			return nil, err
		}
		at = next
	}
	return at, nil
}

// peek gives what is at path, without a file's digest. Whatever cannot be reached is nothing.
func (d *dir) peek(path string) Version {
	parent, err := d.walk(parentOf(path))
	if err != nil {
		return Version{}
	}
	defer parent.close()
	st, err := parent.stat(nameOf(path))
	if err != nil {
		return Version{}
	}
	seen := sight{Stamp: st}
	if st.Type == Link {
		seen.Content, _ = parent.readLink(nameOf(path))
	}
	return seen.version()
}

// spells reports whether the folder has name, which stat has found as st, in exactly that case. One that ignores case finds
// "a" for "A", which would make a rename from one to the other look like a deletion of both.
func (d *dir) spells(name string, st stamp) (bool, error) {
	if !d.probed {
		other := strings.ToUpper(name)
		if other == name {
			other = strings.ToLower(name)
		}
		if other == name {
			return true, nil
		}
		d.probed = true
		if twin, _ := d.stat(other); twin.Inode == st.Inode {
			d.listed = map[string]bool{}
		}
	}
	if d.listed == nil || d.listed[name] {
		return true, nil
	}
	err := addNames(d.listed, d)
	return d.listed[name], err
}

// removeAll removes name with all that is in it, whatever its permissions and its depth.
func (d *dir) removeAll(name string) error {
	for todo := []string{name}; len(todo) > 0; {
		name := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if err := d.removeFrom(d, name, 0, &todo); err != nil {
			return err
		}
	}
	return nil
}

// removeFrom removes name from parent. Folders that lie too deep are moved up to d, and added to todo.
func (d *dir) removeFrom(parent *dir, name string, depth int, todo *[]string) error {
	err := parent.unlink(name)
	if err == nil || absent(err) {
		return nil
	}
	if !errors.Is(err, syscall.EISDIR) {
		return err
	}
	folder, err := parent.sub(name)
	if err != nil {
		return err
	}
	defer folder.close()
	if depth == maxDepth {
		moved := tempName()
		*todo = append(*todo, moved)
		return parent.rename(name, d, moved)
	}
	names, err := folder.names()
	if err != nil {
		return err
	}
	for _, child := range names {
		if err := d.removeFrom(folder, child, depth+1, todo); err != nil {
			return err
		}
	}
	return parent.removeFolder(name)
}

// make makes v under a name that is free. fill writes a file's content.
func (d *dir) make(name string, v Version, owned bool, fill func(*os.File) error) error {
	own := func() {
		if owned {
			d.setOwner(name, v.UID, v.GID)
		}
	}
	switch v.Type {
	case Folder:
		if err := d.makeFolder(name); err != nil {
			return err
		}
		own()
		folder, err := d.sub(name)
		if err != nil {
			return err
		}
		defer folder.close()
		return folder.setMode(v.Mode)
	case Link:
		if err := d.makeLink(name, v.Target); err != nil {
			return err
		}
		own()
	default:
		f, err := d.create(name)
		if err != nil {
			return err
		}
		if err := fill(f); err != nil {
			return errors.Join(err, f.Close())
		}
		// A new owner clears the setuid bit, so the mode comes second.
		own()
		if err := errors.Join(f.Chmod(v.Mode), f.Close()); err != nil {
			return err
		}
	}
	return d.setTime(name, v.Time)
}
