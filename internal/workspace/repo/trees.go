package repo

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
)

var errTooManyPaths = errors.New("too many paths")

// Bounds of what a differ reads. A few small trees that name each other can stand for more paths than any machine could list.
const (
	maxObject    = 64 << 20
	maxTreeBytes = 4 << 30
	maxPathBytes = 256 << 20
	maxDepth     = 512
)

// treeEntry is what a tree has at one name. The zero one is nothing.
type treeEntry struct {
	mode uint32
	id   string
}

func (e treeEntry) isFolder() bool { return e.mode&modeType == modeFolder }

func (e treeEntry) staged() staged {
	if e.mode == 0 {
		return ""
	}
	return stagedOf(e.mode, []byte(e.id), 0)
}

// A visitor is told of each path that two trees differ in. It sees no folders.
type visitor func(path string, before, after treeEntry) error

// differ compares commits by their checked objects, within a budget.
type differ struct {
	cmd    *exec.Cmd
	stop   context.CancelFunc
	in     io.WriteCloser
	out    *bufio.Reader
	idSize int
	// What is left of the budget.
	paths, folders       int
	treeBytes, pathBytes int64
}

func (q *quarantine) differ(ctx context.Context, paths int) (*differ, error) {
	ctx, stop := context.WithTimeout(ctx, commandTime)
	cmd := q.run.command(ctx, systemGit(), "cat-file", "--batch")
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		stop()
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		stop()
		return nil, err
	}
	return &differ{
		cmd: cmd, stop: stop, in: in, out: bufio.NewReader(out), idSize: q.real.format().size(),
		paths: paths, folders: 10 * paths, treeBytes: maxTreeBytes, pathBytes: maxPathBytes,
	}, nil
}

func (d *differ) close() {
	d.stop()
	_ = d.cmd.Wait() // It has just been ended.
}

func (d *differ) read(id, kind string) ([]byte, error) {
	if _, err := io.WriteString(d.in, id+"\n"); err != nil {
		return nil, err
	}
	line, err := d.out.ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("reading the %s %s: %w", kind, id, err)
	}
	fields := strings.Fields(line)
	if len(fields) != 3 || fields[1] != kind {
		return nil, fmt.Errorf("there is no %s %s", kind, id)
	}
	size, err := strconv.ParseInt(fields[2], 10, 64)
	d.treeBytes -= size
	if err != nil || size > maxObject || d.treeBytes < 0 {
		return nil, errTooManyPaths
	}
	content := make([]byte, size+1)
	_, err = io.ReadFull(d.out, content)
	return content[:size], err
}

// commit gives a commit's tree and its first parent. For "", both are nothing.
func (d *differ) commit(id string) (tree treeEntry, parent string, err error) {
	if id == "" {
		return treeEntry{}, "", nil
	}
	content, err := d.read(id, "commit")
	if err != nil {
		return treeEntry{}, "", err
	}
	first, rest, _ := bytes.Cut(content, []byte("\n"))
	second, _, _ := bytes.Cut(rest, []byte("\n"))
	raw, err := hex.DecodeString(strings.TrimPrefix(string(first), "tree "))
	if err != nil {
		return treeEntry{}, "", fmt.Errorf("the commit %s has no tree", id)
	}
	if name, found := strings.CutPrefix(string(second), "parent "); found {
		parent = name
	}
	return treeEntry{mode: modeFolder, id: string(raw)}, parent, nil
}

// between visits what differs between two commits, either of which may be "".
func (d *differ) between(from, to string, visit visitor) error {
	before, _, err := d.commit(from)
	if err != nil {
		return err
	}
	after, _, err := d.commit(to)
	if err != nil {
		return err
	}
	return d.compare("", 0, before, after, visit)
}

// changedBy visits what a commit changes from its first parent. For a merge, that is all that it brings in or makes up.
func (d *differ) changedBy(id string, visit visitor) error {
	_, parent, err := d.commit(id)
	if err != nil {
		return err
	}
	return d.between(parent, id, visit)
}

// compare takes two folders, either of which may be nothing.
func (d *differ) compare(folder string, depth int, from, to treeEntry, visit visitor) error {
	if from == to {
		return nil
	}
	d.folders--
	if d.folders < 0 || depth > maxDepth {
		return errTooManyPaths
	}
	before, err := d.list(from)
	if err != nil {
		return err
	}
	after, err := d.list(to)
	if err != nil {
		return err
	}
	for name, is := range after {
		was := before[name]
		delete(before, name)
		if was == is {
			continue
		}
		if err := d.compareEntries(folder+name, depth, was, is, visit); err != nil {
			return err
		}
	}
	for name, was := range before {
		if err := d.compareEntries(folder+name, depth, was, treeEntry{}, visit); err != nil {
			return err
		}
	}
	return nil
}

func (d *differ) compareEntries(path string, depth int, was, is treeEntry, visit visitor) error {
	var wasFolder, isFolder treeEntry
	if was.isFolder() {
		wasFolder, was = was, wasFolder
	}
	if is.isFolder() {
		isFolder, is = is, isFolder
	}
	d.pathBytes -= int64(len(path))
	if d.pathBytes < 0 || len(path) > maxPath {
		return errTooManyPaths
	}
	if was != is {
		d.paths--
		if d.paths < 0 {
			return errTooManyPaths
		}
		if err := visit(path, was, is); err != nil {
			return err
		}
	}
	return d.compare(path+"/", depth+1, wasFolder, isFolder, visit)
}

func (d *differ) list(tree treeEntry) (map[string]treeEntry, error) {
	if tree.mode == 0 {
		return nil, nil
	}
	content, err := d.read(hex.EncodeToString([]byte(tree.id)), "tree")
	if err != nil {
		return nil, err
	}
	return parseTree(content, d.idSize)
}

// parseTree refuses the names that git would not check out, whatever let the tree into a repository.
func parseTree(content []byte, idSize int) (map[string]treeEntry, error) {
	entries := map[string]treeEntry{}
	for rest := string(content); rest != ""; {
		label, after, _ := strings.Cut(rest, "\x00")
		octal, name, _ := strings.Cut(label, " ")
		mode, err := strconv.ParseUint(octal, 8, 32)
		if err != nil || len(after) < idSize {
			return nil, errors.New("a tree is damaged")
		}
		_, twice := entries[name]
		if twice || name == "" || name == "." || name == ".." || strings.EqualFold(name, ".git") || strings.Contains(name, "/") {
			return nil, fmt.Errorf("a tree has the name %q, which git does not allow there", name[:min(len(name), 100)])
		}
		entries[name] = treeEntry{mode: canonicalMode(uint32(mode)), id: after[:idSize]}
		rest = after[idSize:]
	}
	return entries, nil
}

// canonicalMode reads a mode as git does.
func canonicalMode(mode uint32) uint32 {
	switch kind := mode & modeType; {
	case kind == modeFile && mode&0o100 != 0:
		return modeFile | 0o755
	case kind == modeFile:
		return modeFile | 0o644
	case kind == modeLink || kind == modeFolder:
		return kind
	default:
		return modeGitlink
	}
}
