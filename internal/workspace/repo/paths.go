package repo

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

// judgePaths gives all that the new commits change, and all that differs from where the ref was, or a reason to hold them.
func (j *judge) judgePaths(ctx context.Context, c Change, fresh []string) ([]string, Reason) {
	paths, why, err := j.walk(ctx, c, fresh)
	switch {
	case errors.Is(err, errTooManyPaths):
		return nil, Reason{Failed, fmt.Sprintf("changes more than the %d paths that are checked at once", j.record.limits.paths)}
	case err != nil:
		return nil, Reason{Failed, "could not be checked: " + err.Error()}
	}
	return paths, why
}

func (j *judge) walk(ctx context.Context, c Change, fresh []string) (paths []string, why Reason, err error) {
	d, err := j.q.differ(ctx, j.paths)
	if err != nil {
		return nil, why, err
	}
	defer func() {
		j.paths = d.paths
		d.close()
	}()
	changed := map[string]bool{}
	held := map[string]string{}
	visit := func(path string, before, after treeEntry) error {
		changed[path] = true
		words, err := j.holds(d, join(j.Repo, path), before, after)
		if words != "" {
			held[join(j.Repo, path)] = words
		}
		return err
	}
	for _, id := range fresh {
		if err := d.changedBy(id, visit); err != nil {
			return nil, why, err
		}
	}
	written := slices.Sorted(maps.Keys(changed))
	// Moving to commits that exist changes what is checked out just as much.
	from := j.theirs.resolve(c.Before)
	if c.Name == head || !c.Moved && (c.Name == j.theirs.branch() || isBranch(c.Name) && from != "") {
		if err := d.between(from, c.Commit, visit); err != nil {
			return nil, why, err
		}
	}
	path, filter, err := j.real.filtered(ctx, written)
	if filter != "" {
		held[join(j.Repo, path)] = fmt.Sprintf("your git stores through the filter %q, and the agent's did not", filter)
	}
	for path := range changed {
		paths = append(paths, join(j.Repo, path))
	}
	return paths, pathReason(held), err
}

// pathReason names a few of the held paths, each with the words that say why.
func pathReason(held map[string]string) Reason {
	const most = 3
	if len(held) == 0 {
		return Reason{}
	}
	var parts []string
	for _, path := range namesOf(held)[:min(len(held), most)] {
		parts = append(parts, fmt.Sprintf("%q, which %s", path, held[path]))
	}
	if len(held) > most {
		parts = append(parts, count(len(held)-most, "more held path"))
	}
	return Reason{HeldPath, "changes " + strings.Join(parts, "; ")}
}

func (j *judge) holds(d *differ, path string, before, after treeEntry) (string, error) {
	if after.mode == modeGitlink && before.mode != modeGitlink {
		return "is a new submodule", nil
	}
	// The files that would complete a bare repository need not be in the same commit, or in any.
	if before.mode == 0 && strings.HasSuffix("/"+path, "/"+head) {
		return "could make its folder a git repository", nil
	}
	file := after.file()
	if after.mode == modeLink {
		target, err := d.read(hex.EncodeToString([]byte(after.id)), "blob")
		if err != nil {
			return "", err
		}
		// The system reads a target up to its first NUL.
		file.Target, _, _ = strings.Cut(string(target), "\x00")
	}
	return j.copy.options.Holds(path, before.file(), file), nil
}

func (e treeEntry) file() File {
	switch e.mode {
	case modeLink:
		return File{Mode: fs.ModeSymlink}
	case modeGitlink:
		return File{Mode: fs.ModeDir | 0o755}
	default:
		return File{Mode: fs.FileMode(e.mode).Perm()}
	}
}
