package repo

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// quarantine is a bare repository of Behest's own, which has the agent's checked objects and can read the real ones.
// Its configuration is nobody else's, so any command is safe in it.
type quarantine struct {
	dir  string
	real *realRepo
	run  runner
}

func openQuarantine(dir string, r *realRepo) (*quarantine, error) {
	for _, folder := range []string{"objects/pack", "refs", "empty"} {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			return nil, err
		}
	}
	files := map[string][]byte{head: []byte(symbolic + branchPrefix + "none\n"), configName: []byte(r.format().config().String())}
	for name, content := range files {
		if err := replaceFile(filepath.Join(dir, name), content, false); err != nil {
			return nil, err
		}
	}
	alternate := `"` + quoteValue.Replace(r.objects()) + `"`
	run := newRunner(dir, owner{}, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+alternate)
	q := &quarantine{dir: dir, real: r, run: run}
	return q, q.copyShallow()
}

// config is what a repository of this format must say of itself.
func (f format) config() config {
	c := config{{key: "core.repositoryformatversion", value: "1"}}
	if f != formatSHA1 {
		c = append(c, setting{key: "extensions.objectformat", value: string(f)})
	}
	return c
}

// copyShallow ends history here where it ends in the real repository.
func (q *quarantine) copyShallow() error {
	own := filepath.Join(q.dir, "shallow")
	content, _, err := readIn(q.real.common, "shallow", maxLargeFile)
	if errors.Is(err, fs.ErrNotExist) {
		return os.RemoveAll(own)
	}
	if err != nil {
		return err
	}
	return replaceFile(own, content, false)
}

// readIndex gives the whole of the real index, and the digest of its file, which is "" if there is none.
func (q *quarantine) readIndex(ctx context.Context) (*index, string, error) {
	content, written, err := readIn(q.real.gitDir, "index", maxLargeFile)
	if errors.Is(err, fs.ErrNotExist) {
		return &index{format: q.real.format(), version: 2}, "", nil
	}
	if err != nil {
		return nil, "", err
	}
	x, err := parseIndex(content, q.real.format())
	if err != nil {
		return nil, "", err
	}
	if x.partial {
		x, err = q.expand(ctx, content)
		if err != nil {
			return nil, "", err
		}
	}
	x.distrust(written.Unix())
	return x, digestOf(content), nil
}

// expand has git make a whole index of a split or sparse one.
func (q *quarantine) expand(ctx context.Context, content []byte) (*index, error) {
	files := map[string][]byte{"index": content}
	entries, err := os.ReadDir(q.real.gitDir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if id, shared := strings.CutPrefix(entry.Name(), "sharedindex."); shared && isID(id) {
			files[entry.Name()], _, err = readIn(q.real.gitDir, entry.Name(), maxLargeFile)
			if err != nil {
				return nil, err
			}
		}
	}
	for name, content := range files {
		defer os.Remove(filepath.Join(q.dir, name))
		if err := replaceFile(filepath.Join(q.dir, name), content, false); err != nil {
			return nil, err
		}
	}
	if err := os.RemoveAll(filepath.Join(q.dir, "index.lock")); err != nil {
		return nil, err
	}
	run := q.run.with("GIT_WORK_TREE=" + filepath.Join(q.dir, "empty"))
	if _, err := run.git(ctx, "", "update-index", "--no-split-index", "--force-write-index"); err != nil {
		return nil, err
	}
	whole, err := os.ReadFile(filepath.Join(q.dir, "index"))
	if err != nil {
		return nil, err
	}
	x, err := parseIndex(whole, q.real.format())
	if err == nil && x.partial {
		return nil, errors.New("its index is split or sparse, and git did not make it whole")
	}
	return x, err
}

// commits lists those that the tip reaches and the others do not, newest first.
func (q *quarantine) commits(ctx context.Context, tip string, others ...[]string) ([]string, error) {
	if !isID(tip) {
		return nil, nil
	}
	// The tip is an argument before the option, so that it is an error for it to be missing.
	out, err := q.run.git(ctx, revisions(nil, others...), "rev-list", "--topo-order", tip, "--ignore-missing", "--stdin", "--")
	return strings.Fields(out), err
}

// reaches reports whether the history of tip has all that of id.
func (q *quarantine) reaches(ctx context.Context, tip, id string) (bool, error) {
	left, err := q.commits(ctx, id, []string{tip})
	return len(left) == 0, err
}

// commitsOf maps each id to the commit that it is or tags. It leaves out those that are missing or lead to no commit.
func (q *quarantine) commitsOf(ctx context.Context, ids []string) (map[string]string, error) {
	found := map[string]string{}
	if len(ids) == 0 {
		return found, nil
	}
	out, err := q.run.git(ctx, strings.Join(ids, "^{commit}\n")+"^{commit}\n", "cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(out, "\n") {
		if i < len(ids) && isID(line) {
			found[ids[i]] = line
		}
	}
	return found, nil
}

// size is the bytes of the agent's objects. It first removes what an interrupted check left.
func (q *quarantine) size() (int64, error) {
	folder := filepath.Join(q.dir, "objects", "pack")
	entries, err := os.ReadDir(folder)
	if err != nil {
		return 0, err
	}
	var total int64
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "tmp_") {
			if err := os.Remove(filepath.Join(folder, entry.Name())); err != nil {
				return 0, err
			}
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return 0, err
		}
		if strings.HasSuffix(entry.Name(), ".pack") {
			total += info.Size()
		}
	}
	return total, nil
}

// scratch gives a file that has no name, so that a kill leaves nothing of it.
func (q *quarantine) scratch(content []byte) (*os.File, error) {
	f, err := os.CreateTemp(q.dir, "scratch")
	if err != nil {
		return nil, err
	}
	_, err = f.WriteAt(content, 0)
	if err = errors.Join(err, os.Remove(f.Name())); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// rewindPack reports whether the pack that was written to f holds any object, and goes back to its start.
func rewindPack(f *os.File) (bool, error) {
	var header [12]byte
	if _, err := f.ReadAt(header[:], 0); err != nil || !bytes.HasPrefix(header[:], []byte("PACK")) {
		return false, errors.New("git gave no pack")
	}
	_, err := f.Seek(0, io.SeekStart)
	return binary.BigEndian.Uint32(header[8:]) > 0, err
}

// deliver puts in the real repository the objects of id that it lacks.
func (q *quarantine) deliver(ctx context.Context, id string, now refs) error {
	pack, err := q.scratch(nil)
	if err != nil {
		return err
	}
	defer pack.Close()
	wanted := strings.NewReader(revisions([]string{id}, now.ids("")))
	err = q.run.stream(ctx, wanted, pack, systemGit(), "pack-objects", "--revs", "--local", "--stdout", "--delta-base-offset", "-q")
	if err != nil {
		return err
	}
	filled, err := rewindPack(pack)
	if err != nil || !filled {
		return err
	}
	if err := q.real.run.stream(ctx, pack, io.Discard, systemGit(), "index-pack", "--stdin"); err != nil {
		return fmt.Errorf("storing its objects: %w", err)
	}
	return nil
}
