package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

var errNoContent = errors.New("the record does not have this version's content")

// Past this many files, one flush of the file system is quicker than one of each.
const manyFiles = 64

// contents keeps the content of files' versions, each under its digest, for as long as something refers to it.
type contents struct {
	dir  string
	refs map[string]int
	// loose has the digests that may have no reference.
	loose map[string]bool
}

func (s *contents) path(digest string) (string, error) {
	sum, err := hex.DecodeString(digest)
	if err != nil || len(sum) != sha256.Size {
		return "", errNoContent
	}
	return filepath.Join(s.dir, digest), nil
}

func (s *contents) open(v Version) (*os.File, error) {
	path, err := s.path(v.Digest)
	if err != nil {
		return nil, err
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoContent
	}
	return f, err
}

// keep stores the content of v, which the file called name must still have.
func (s *contents) keep(ctx context.Context, d *dir, name string, v Version) error {
	if v.Type != File {
		return nil
	}
	path, err := s.path(v.Digest)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err == nil && info.Size() == v.Size {
		return nil
	}
	from, _, err := d.openFile(name)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.CreateTemp(s.dir, tempPrefix)
	if err != nil {
		return err
	}
	err = errors.Join(copyVersion(ctx, to, from, v), to.Close())
	step("content written")
	if err == nil {
		err = os.Rename(to.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(to.Name()))
	}
	s.loose[v.Digest] = true
	return nil
}

// refer counts by more references to each version in c, or fewer.
func (s *contents) refer(c *Change, by int) {
	if c == nil {
		return
	}
	for _, v := range c.versions() {
		if v.Type != File {
			continue
		}
		s.refs[v.Digest] += by
		if s.refs[v.Digest] == 0 {
			delete(s.refs, v.Digest)
			s.loose[v.Digest] = true
		}
	}
}

// prune removes what has lost its last reference. What cannot be removed is left for sweep.
func (s *contents) prune() {
	if len(s.loose) == 0 {
		return
	}
	for digest := range s.loose {
		path, err := s.path(digest)
		if err == nil && s.refs[digest] == 0 {
			_ = os.Remove(path)
			step("content pruned")
		}
	}
	s.loose = map[string]bool{}
}

// sweep removes all that nothing refers to, such as what a kill left.
func (s *contents) sweep() error {
	files, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, f := range files {
		if s.refs[f.Name()] > 0 {
			continue
		}
		if err := os.Remove(filepath.Join(s.dir, f.Name())); err != nil {
			return err
		}
	}
	return nil
}

// flush puts the content of versions on the disk, so that it outlasts a loss of power.
func (s *contents) flush(versions []Version) error {
	folder, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	if len(versions) > manyFiles {
		return syncFileSystem(folder)
	}
	for _, v := range versions {
		f, err := s.open(v)
		if errors.Is(err, errNoContent) {
			continue
		}
		if err != nil {
			return err
		}
		if err := errors.Join(f.Sync(), f.Close()); err != nil {
			return err
		}
	}
	return folder.Sync()
}
