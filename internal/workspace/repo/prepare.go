package repo

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// The files that the inner repository takes as they are, with all in those that are folders.
var (
	commonFiles   = []string{"info/exclude", "info/attributes", "shallow", "logs/refs/stash"}
	worktreeFiles = []string{
		"info/sparse-checkout", "ORIG_HEAD", "MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "SQUASH_MSG",
		"CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "rebase-merge", "rebase-apply", "sequencer",
	}
)

const globalIgnores = "info/global-exclude"

// prepare makes the inner repository anew, as the real one is now.
func (in *inner) prepare(ctx context.Context) error {
	realStamp := in.stampReal()
	now, err := in.real.list(ctx)
	if err != nil {
		return err
	}
	x, _, err := in.q.readIndex(ctx)
	if err != nil {
		return err
	}
	if err := in.fit(x); err != nil {
		return err
	}
	maps.DeleteFunc(now.refs, func(name, _ string) bool { return isParked(name) })
	hooks := realHooks(in.real)
	settings := in.innerConfig()
	files, err := in.innerFiles(ctx, now.refs)
	if err != nil {
		return err
	}
	files[configName] = []byte(settings.String())
	files["index"] = x.bytes()
	if err := in.write(files, hooks); err != nil {
		return err
	}
	if err := replaceFile(filepath.Join(in.dir, "given"), files["index"], false); err != nil {
		return err
	}

	in.Locks = nil
	in.parkEarlier()
	in.Base = maps.Clone(now.refs)
	in.Floor = maps.Clone(now.refs)
	if in.Start == nil {
		in.Start = now.refs.history()
	}
	in.Stashes = now.stashes
	in.Config = settings.values()
	in.Hooks = hooks.values()
	in.seen = &view{listing: now, config: settings}
	in.innerStamp = in.stampInner()
	in.realStamp = realStamp
	return in.save()
}

// parkEarlier keeps the commits that wait from an earlier copy, since the new one may use their branches for others.
func (in *inner) parkEarlier() {
	for name, c := range maps.Clone(in.Waiting) {
		if isSetting(name) || isParked(name) || c.Unchecked {
			continue
		}
		delete(in.Waiting, name)
		if isID(c.After) {
			in.park(in.record.parks+"earlier/"+shortName(c.After), c.After, "earlier commits of "+shortName(name))
		}
	}
}

func (in *inner) innerConfig() config {
	c := append(in.real.format().config(), in.real.config.allowed()...)
	return append(c,
		setting{key: "core.bare", value: "false"},
		setting{key: "core.excludesfile", value: filepath.Join(in.copy.options.Target, in.dotGit(), globalIgnores)},
		setting{key: "gc.auto", value: "0"},
		setting{key: "maintenance.auto", value: "false"},
	)
}

// innerFiles has all but the index, the configuration and the hooks. Refs are packed, however the real repository keeps them.
func (in *inner) innerFiles(ctx context.Context, now refs) (map[string][]byte, error) {
	files, err := in.real.otherWorktrees(ctx, now)
	if err != nil {
		return nil, err
	}
	files["objects/info/alternates"] = []byte(in.objectsMount().Target + "\n")
	files[globalIgnores] = []byte(in.real.globalIgnores(ctx))
	var packed []byte // It has no header: GitPython refuses one that does not promise peeled tags.
	for _, name := range namesOf(now) {
		if name == head || !isID(now[name]) {
			files[name] = []byte(now[name] + "\n")
		} else {
			packed = append(packed, now[name]+" "+name+"\n"...)
		}
	}
	files["packed-refs"] = packed
	return files, errors.Join(gather(files, in.real.common, commonFiles), gather(files, in.real.gitDir, worktreeFiles))
}

// gather reads the ordinary files at or under names. It leaves out links, which could lead to the real configuration.
func gather(files map[string][]byte, gitDir string, names []string) error {
	root, err := os.OpenRoot(gitDir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range names {
		if full := filepath.Join(gitDir, name); !exists(full) || resolved("", full) != full {
			continue
		}
		err := fs.WalkDir(root.FS(), name, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			files[name], _, err = readFile(root, name, maxLargeFile)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// write replaces the .git in the copy. All in it belongs to the copy's owner, who is the one that a sandbox can write as.
func (in *inner) write(files map[string][]byte, hooks hooks) error {
	tree := in.copy.tree
	if err := removeAll(tree, in.dotGit()); err != nil {
		return err
	}
	if err := tree.Mkdir(in.dotGit(), 0o755); err != nil {
		return err
	}
	root, err := tree.OpenRoot(in.dotGit() + "/.")
	if err != nil {
		return err
	}
	defer root.Close()
	for _, folder := range []string{"objects/pack", "refs/heads", "refs/tags", "hooks"} {
		if err := root.MkdirAll(folder, 0o755); err != nil {
			return err
		}
	}
	for name, content := range files {
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		if err := root.WriteFile(name, content, 0o644); err != nil {
			return err
		}
	}
	for name, h := range hooks {
		if err := h.write(root, name); err != nil {
			return err
		}
	}
	top, err := tree.Stat(".")
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	to := ownerOf(top)
	return fs.WalkDir(root.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return root.Lchown(name, to.uid, to.gid)
	})
}

// fit gives each entry the stat data of the copy's file, so that git inside need not read it. It does so only where git outside
// would take the real file as unchanged, and the copy's is that same version.
func (in *inner) fit(x *index) error {
	work, err := os.Open(in.real.work)
	if err != nil {
		return err
	}
	defer work.Close()
	copied, err := in.copy.tree.OpenFile(path.Join(".", in.Repo), plainRead, 0)
	if err != nil {
		return err
	}
	defer copied.Close()
	for i := range x.entries {
		e := &x.entries[i]
		noted := e.stat
		e.stat = stat{}
		if noted == (stat{}) || strings.HasPrefix(e.path, "/") {
			continue
		}
		theirs, found := statIn(work, e.path)
		if !found || !noted.fits(theirs) {
			continue
		}
		if ours, found := statIn(copied, e.path); found && ours.modified == theirs.modified && ours.size == theirs.size {
			e.stat = ours
		}
	}
	return nil
}

// fits reports whether a file is as it was noted. Some clients note no parts of a second.
func (s stat) fits(file stat) bool {
	sameTime := func(noted, now [2]uint32) bool { return noted[0] == now[0] && (noted[1] == 0 || noted[1] == now[1]) }
	return sameTime(s.modified, file.modified) && sameTime(s.changed, file.changed) && s.inode == file.inode && s.size == file.size
}
