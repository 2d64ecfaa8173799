package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// What a copy keeps in its own folder.
const (
	treeName  = "tree"
	stageName = "stage"
	indexName = "index"
	// ownerName holds the id of the record that the copy was last made for. It is missing while the copy is being made.
	ownerName = "owner"
)

// Copy is the agent's copy of one real folder.
type Copy struct {
	options Options
	record  *Record
	rules   *rules
	// dir is Options.Dir with no link in its path, and tree is the copy in it.
	dir, tree string

	lock    *flock.Flock
	stage   *dir
	watcher *watcher
	git     *repositories
	index   *index
	// indexOutdated says that a Sync has learnt something since the index was written.
	indexOutdated bool
	omitted       []string
}

// Open makes the copy, or brings a kept one up to date. It gives a *TooLarge before it copies anything.
func Open(ctx context.Context, o Options) (*Copy, error) {
	o.MaxFiles = cmp.Or(o.MaxFiles, DefaultMaxFiles)
	o.MaxBytes = cmp.Or(o.MaxBytes, DefaultMaxBytes)
	for _, folder := range []string{treeName, stageName} {
		if err := os.MkdirAll(filepath.Join(o.Dir, folder), 0o700); err != nil {
			return nil, err
		}
	}
	own, err := resolved(o.Dir)
	if err != nil {
		return nil, err
	}
	c := &Copy{
		options: o, record: o.Record, rules: compile(o.Rules),
		dir: own, tree: filepath.Join(own, treeName), lock: flock.New(filepath.Join(own, "lock")),
	}
	if err := takeLock(c.lock); err != nil {
		return nil, err
	}
	c.watcher = newWatcher()
	if err := c.open(ctx); err != nil {
		return nil, errors.Join(err, c.release())
	}
	return c, nil
}

func (c *Copy) open(ctx context.Context) error {
	defer c.record.tidy()
	if err := c.checkApart(); err != nil {
		return err
	}
	c.record.guard = newGuard(c.record, c.rules)
	if err := c.openStage(); err != nil {
		return err
	}
	c.options.MaxGrowth = cmp.Or(c.options.MaxGrowth, c.defaultGrowth())
	given := c.options.Rules
	layout := fmt.Sprintf("%q %q %q %q %q", c.record.root, c.record.only, given.Hide, given.Private, given.Skip)
	c.index = readIndex(filepath.Join(c.dir, indexName), layout)
	owner, _ := os.ReadFile(filepath.Join(c.dir, ownerName))
	if c.options.Resume && string(owner) == c.record.id && c.index != nil {
		return c.resume(ctx)
	}
	keepPrivate := c.options.KeepPrivate && c.index != nil
	if c.index == nil {
		c.index = &index{Layout: layout, Top: &node{}}
	}
	return c.reset(ctx, keepPrivate)
}

// defaultGrowth is the default of a sandbox's `disk`, for the real folder's disk.
func (c *Copy) defaultGrowth() int64 {
	const least = 1 << 30
	root, err := c.record.real()
	if err != nil {
		return least
	}
	free, err := freeBytes(root.fd)
	if err != nil {
		return least
	}
	return max(free/2, least)
}

// checkApart refuses to copy the copy or the record into the copy.
func (c *Copy) checkApart() error {
	record, err := resolved(c.record.dir)
	if err != nil {
		return err
	}
	for _, own := range []string{c.dir, record} {
		path, err := filepath.Rel(c.record.root, own)
		if err == nil && c.record.only == "" && filepath.IsLocal(path) && c.rules.classOf(path) != ignored {
			return fmt.Errorf("%s cannot be copied: it holds %s, where Behest keeps copies", c.options.Real, own)
		}
	}
	return nil
}

func (c *Copy) openStage() error {
	if err := c.record.recoverSwap(); err != nil {
		return err
	}
	stage, err := openDir(filepath.Join(c.dir, stageName), true)
	if err != nil {
		return err
	}
	c.stage = stage
	names, err := stage.names()
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := stage.removeAll(name); err != nil {
			return err
		}
	}
	return nil
}

// resume takes up the copy as it is, and records what changed on both sides meanwhile.
func (c *Copy) resume(ctx context.Context) error {
	for path := range c.record.bases {
		// The index may be older than these bases, and have a file as unread that has been read since.
		c.index.Top.at(path).Seen = [2]sight{}
	}
	root, _ := c.record.real()
	found := slices.DeleteFunc(slices.Clone(c.index.Repositories), func(folder string) bool {
		return root.peek(join(folder, ".git")).Type == None
	})
	if err := c.openGit(ctx, found); err != nil {
		return err
	}
	if err := c.syncFiles(ctx, Full); err != nil {
		return err
	}
	if err := c.makeMountPoints(found); err != nil {
		return err
	}
	return c.git.prepare(ctx, true)
}

func (c *Copy) openGit(ctx context.Context, found []string) error {
	for _, folder := range c.index.Repositories {
		c.rules.skip[join(folder, ".git")] = true
	}
	git, err := openRepositories(ctx, c, found)
	if err != nil {
		return err
	}
	c.git = git
	c.refreshGuard()
	return nil
}

// refreshGuard tells the guard what the repositories make control files.
func (c *Copy) refreshGuard() {
	var hooks []string
	for _, folder := range c.index.Repositories {
		hooks = append(hooks, join(folder, ".git/hooks"))
	}
	c.record.guard.setGitControl(c.git.control())
	c.record.guard.links.refresh(hooks)
}

// makeMountPoints makes sure of the empty file or folder at each skipped path, and of the folders that hold repositories.
func (c *Copy) makeMountPoints(repositories []string) error {
	root, _ := c.record.real()
	points := map[string]Type{}
	for _, folder := range repositories {
		points[folder] = Folder
	}
	for _, path := range c.options.Rules.Skip {
		path = filepath.Clean(path)
		parent, _ := root.walk(parentOf(path))
		st, _ := parent.stat(nameOf(path))
		parent.close()
		switch st.Type {
		case Folder:
			points[path] = Folder
		case File, special:
			points[path] = File
		default:
		}
	}
	for _, path := range slices.Sorted(maps.Keys(points)) {
		if err := c.makeMountPoint(root, path, points[path]); err != nil {
			return fmt.Errorf("making a place for %q in the copy: %w", path, err)
		}
	}
	return nil
}

// makeMountPoint sets aside whatever the agent has put in the way, since a link there would lead the mount elsewhere.
func (c *Copy) makeMountPoint(root *dir, path string, wanted Type) error {
	if path == "" {
		return nil
	}
	if err := c.makeMountPoint(root, parentOf(path), Folder); err != nil {
		return err
	}
	parent, err := c.openInCopy(parentOf(path))
	if err != nil {
		return err
	}
	defer parent.close()
	name := nameOf(path)
	st, err := parent.stat(name)
	if err != nil || st.Type == wanted {
		return err
	}
	if st.Type != None {
		if err := parent.move(name, parent, keptName(name)); err != nil {
			return err
		}
	}
	if wanted == Folder {
		return c.makeFolder(parent, name, root.peek(path).Mode)
	}
	f, err := parent.create(name)
	if err != nil {
		return err
	}
	return f.Close()
}

// makeFolder makes a folder in the copy in one step, so that a kill cannot leave it with another mode.
func (c *Copy) makeFolder(parent *dir, name string, mode fs.FileMode) error {
	temp := tempName()
	if err := c.stage.make(temp, Version{Type: Folder, Mode: mode | 0o700}, false, nil); err != nil {
		return err
	}
	if err := c.stage.move(temp, parent, name); err != nil {
		return errors.Join(err, c.stage.removeFolder(temp))
	}
	step("folder made")
	return nil
}

// openInCopy opens a folder of the copy, by no link.
func (c *Copy) openInCopy(folder string) (*dir, error) {
	top, err := openDir(c.tree, true)
	if err != nil || folder == "" {
		return top, err
	}
	defer top.close()
	return top.walk(folder)
}

// Mounts gives what a sandbox must show: the copy in the real folder's place, and then what git needs.
func (c *Copy) Mounts() []Mount {
	own := Mount{Source: filepath.Join(c.tree, c.record.only), Target: c.options.Real, Writable: true}
	return append([]Mount{own}, c.git.mounts()...)
}

// Omitted gives the real paths that were left out when the copy was made: what cannot be read, other file systems, and what
// lies too deep.
func (c *Copy) Omitted() []string {
	return slices.Sorted(slices.Values(c.omitted))
}

// News rings when something may have changed on either side, and when what a Sync put off can be tried again.
func (c *Copy) News() <-chan struct{} {
	return c.watcher.news
}

func (c *Copy) notify() {
	c.watcher.ring()
}

func (c *Copy) whyHeld(path string, before, after Version) Reason {
	return c.record.guard.whyHeld(path, before, after)
}

func (c *Copy) hides(path string) bool {
	return c.rules.hide.cover(path) && !c.skips(path)
}

func (c *Copy) skips(path string) bool {
	return path != "" && (c.rules.skip[path] || c.skips(parentOf(path)))
}

func (c *Copy) keepsPrivate(path string) bool {
	return c.rules.private.cover(path)
}

// Close leaves the copy for a later Open. It does not sync.
func (c *Copy) Close() error {
	var err error
	if c.indexOutdated {
		err = c.index.write(filepath.Join(c.dir, indexName))
	}
	return errors.Join(err, c.release())
}

func (c *Copy) release() error {
	var err error
	if c.git != nil {
		err = c.git.close()
	}
	c.record.releaseDisplaced(time.Now())
	c.watcher.close()
	c.stage.close()
	return errors.Join(err, c.lock.Close())
}

// Remove removes a folder that an agent has had, whatever permissions and depth it gave to what is in it.
func Remove(folder string) error {
	above, err := resolved(filepath.Dir(folder))
	if absent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	parent, err := openDir(above, false)
	if err != nil {
		return err
	}
	defer parent.close()
	parent.ours = true
	return parent.removeAll(filepath.Base(folder))
}
