package workspace

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"behest/internal/workspace/repo"
)

// repositories are the git repositories of one Copy.
type repositories struct {
	copy  *Copy
	inner *repo.Copy
}

// openRepositories is called before anything is copied. found has each folder of the real one that holds a ".git"; the top is "".
func openRepositories(ctx context.Context, c *Copy, found []string) (*repositories, error) {
	g := &repositories{copy: c}
	hide := c.options.Rules.Hide
	if c.options.TakeUp {
		hide = nil
	}
	inner, err := repo.OpenCopy(ctx, c.record.git.inner, repo.Options{
		Repos:  found,
		Tree:   c.tree,
		Target: c.options.Real,
		Dir:    filepath.Join(c.options.Dir, "git"),
		Hide:   hide,
		Hides:  c.hides,
		Holds:  g.holds,
		Ask:    c.options.Rules.Ask,
		Notify: c.notify,
	})
	if err != nil {
		return nil, err
	}
	g.inner = inner
	return g, nil
}

// holds judges a path of a commit as it would the working file. A commit must also not bring back what the file could not.
func (g *repositories) holds(path string, before, after repo.File) string {
	switch {
	case g.copy.hides(path):
		return "is hidden"
	case g.copy.keepsPrivate(path):
		return "is private"
	}
	for _, skipped := range g.copy.options.Rules.Skip {
		if within(path, skipped) {
			return "is not part of the copy"
		}
	}
	why := g.copy.whyHeld(path, committedVersion(before), committedVersion(after))
	if why.Code == Asked {
		return ""
	}
	return why.Words
}

func committedVersion(f repo.File) Version {
	switch {
	case f.Mode == 0:
		return Version{}
	case f.Mode&fs.ModeSymlink != 0:
		return Version{Type: Link, Target: f.Target}
	case f.Mode.IsDir():
		return Version{Type: Folder, Mode: f.Mode.Perm()}
	default:
		return Version{Type: File, Mode: f.Mode}
	}
}

// prepare is called once the files are in the copy. resumed is false if the copy was reset.
func (g *repositories) prepare(ctx context.Context, resumed bool) error {
	return g.inner.Prepare(ctx, resumed)
}

func (g *repositories) mounts() []Mount {
	var mounts []Mount
	for _, m := range g.inner.Mounts() {
		mounts = append(mounts, Mount{Source: m.Source, Target: m.Target})
	}
	return mounts
}

// control has the relative paths that the repositories' settings make control files.
func (g *repositories) control() []string { return g.inner.Control() }

func (g *repositories) sync(ctx context.Context, depth Depth) error {
	var filesErr error
	if depth == Quiet && g.inner.Changed() {
		// A commit must not overtake its files, one of which may turn out to be held.
		filesErr = g.copy.syncFiles(ctx, Now)
	}
	return errors.Join(filesErr, g.inner.Sync(ctx, depth == Full))
}

func (g *repositories) close() error { return g.inner.Close() }

// Notes says in which repositories git does not work inside, and why, and which hidden files have earlier versions in git.
func (c *Copy) Notes() []string { return c.git.inner.Notes() }
