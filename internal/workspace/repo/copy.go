package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"behest/internal/panics"
	"behest/internal/sandbox"
)

// File is what a commit has at a path. The zero File is nothing.
type File struct {
	// Mode has permissions for a file, fs.ModeSymlink for a link, and fs.ModeDir for a submodule.
	Mode fs.FileMode
	// Target is where a new link leads.
	Target string
}

// Options say which repositories a copy has, and by what rules their commits are judged. Paths are relative to the folder.
type Options struct {
	// Repos has each work tree that holds a .git. The top is "".
	Repos []string
	// Tree is the copy on the host, and Target is where a sandbox has it.
	Tree, Target string
	// Dir is a folder that is kept with the copy, and that no sandbox sees.
	Dir string
	// Hide has the patterns by which Hides decides. With none, git is not searched for hidden files.
	Hide  []string
	Hides func(path string) bool
	// Holds says why a commit may not make this change unasked, in words that follow the path, or "".
	Holds func(path string, before, after File) string
	// Ask holds everything.
	Ask bool
	// Notify is called, from another goroutine, when a Sync may find something.
	Notify func()
}

// Copy is the repositories in an agent's copy of one folder.
type Copy struct {
	options Options
	record  *Record
	inners  []*inner
	// omitted has the reason for each repository that gets no .git.
	omitted map[string]string
	// onceCommitted has the hidden paths of which git holds earlier versions.
	onceCommitted []string
	// control has the control paths of the omitted repositories, and of the repositories around the folder.
	control []string
	tree    *os.Root
	stop    context.CancelFunc
	stopped chan struct{}
}

// OpenCopy looks at the real repositories, before any file is copied. Its error is an [*Exposed] if one holds a hidden file.
func OpenCopy(ctx context.Context, record *Record, o Options) (*Copy, error) {
	c := &Copy{options: o, record: record, omitted: map[string]string{}, control: controlAround(ctx, record.root)}
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return nil, err
	}
	for _, repo := range slices.Sorted(slices.Values(o.Repos)) {
		t, why := c.admit(ctx, repo)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if why != nil {
			c.omitted[repo] = why.Error()
			c.control = append(c.control, controlOf(ctx, filepath.Join(record.root, repo))...)
			continue
		}
		earlier, err := t.q.checkHidden(ctx, filepath.Join(o.Dir, keyOf(repo)), repo, o)
		if err != nil {
			return nil, err
		}
		c.onceCommitted = append(c.onceCommitted, earlier...)
		c.inners = append(c.inners, &inner{tracked: t, copy: c, control: t.real.control()})
	}
	return c, nil
}

func (c *Copy) admit(ctx context.Context, repo string) (*tracked, error) {
	switch {
	case systemGit() == "":
		return nil, fmt.Errorf("git is not installed in %s", sandbox.DefaultPath)
	case len(c.inners) >= c.record.limits.repositories:
		return nil, fmt.Errorf("the folder has more than %d repositories", c.record.limits.repositories)
	}
	return c.record.open(ctx, repo)
}

// Prepare gives each repository its .git, once the files are in the copy. If resumed, one that this run has prepared is left alone.
func (c *Copy) Prepare(ctx context.Context, resumed bool) error {
	if len(c.options.Repos) == 0 {
		return nil
	}
	tree, err := os.OpenRoot(c.options.Tree)
	if err != nil {
		return err
	}
	c.tree = tree
	var ready []*inner
	for _, in := range c.inners {
		if !resumed || c.record.repos[in.Repo] == nil {
			err := in.prepare(ctx)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				c.omitted[in.Repo] = err.Error()
				c.control = append(c.control, in.control...)
				continue
			}
		}
		ready = append(ready, in)
	}
	c.inners = ready
	for repo := range c.omitted {
		// What a run has in hand stays, since it may hold commits.
		if resumed && c.record.repos[repo] != nil {
			continue
		}
		if err := removeAll(tree, join(repo, ".git")); err != nil {
			return err
		}
	}
	watching, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.stopped = make(chan struct{})
	panics.Go(func() {
		defer close(c.stopped)
		c.watch(watching)
	})
	return nil
}

// Notes has a sentence for each repository that has no .git in the copy.
func (c *Copy) Notes() []string {
	var notes []string
	for _, repo := range namesOf(c.omitted) {
		notes = append(notes, fmt.Sprintf("git does not work inside for %q: %s", filepath.Join(c.options.Target, repo), c.omitted[repo]))
	}
	if len(c.onceCommitted) > 0 {
		notes = append(notes, "hidden, but the agent can read earlier versions in git's history: "+firstNames(c.onceCommitted))
	}
	return notes
}

// Mounts show the real objects, read-only.
func (c *Copy) Mounts() []sandbox.Mount {
	var mounts []sandbox.Mount
	for _, in := range c.inners {
		if m := in.objectsMount(); !slices.Contains(mounts, m) {
			mounts = append(mounts, m)
		}
	}
	return mounts
}

// Control has the paths in the folder from which git takes settings or programs: a core.hooksPath, an included file.
func (c *Copy) Control() []string {
	all := slices.Clone(c.control)
	for _, in := range c.inners {
		all = append(all, in.control...)
	}
	var paths []string
	for _, path := range all {
		rest, err := filepath.Rel(c.record.root, path)
		if err == nil && filepath.IsLocal(rest) && !strings.Contains("/"+rest+"/", "/.git/") {
			paths = append(paths, filepath.ToSlash(rest))
		}
	}
	return namesOf(setOf(paths))
}

// Sync stores the agent's changes in the Record, and brings the person's to the copy. last says that the agent has gone.
// With nothing changed it starts no process.
func (c *Copy) Sync(ctx context.Context, last bool) error {
	var errs []error
	for _, in := range c.inners {
		errs = append(errs, in.sync(ctx, last))
	}
	return errors.Join(errs...)
}

// Changed reports whether a Sync would look at the agent's side.
func (c *Copy) Changed() bool {
	return slices.ContainsFunc(c.inners, func(in *inner) bool { return in.stampInner() != in.innerStamp })
}

// Close stops watching.
func (c *Copy) Close() error {
	if c.stop != nil {
		c.stop()
		<-c.stopped
	}
	if c.tree == nil {
		return nil
	}
	return c.tree.Close()
}
