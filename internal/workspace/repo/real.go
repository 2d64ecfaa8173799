package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// realRepo is one of the person's repositories, whose layout has been checked.
type realRepo struct {
	// work is the work tree. gitDir has its HEAD and index, and common has the objects and refs. All are free of links.
	work, gitDir, common string
	owner                owner
	config               config
	run                  runner
}

// openReal finds the repository of a work tree. Its .git may name another folder only if that folder names the work tree in turn,
// since whoever could write in the work tree could otherwise have any repository's objects mounted.
func openReal(ctx context.Context, work string) (*realRepo, error) {
	gitDir, err := gitDirOf(work)
	if err != nil {
		return nil, err
	}
	common, err := commonDirOf(work, gitDir)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(gitDir)
	if err != nil {
		return nil, err
	}
	r := &realRepo{work: work, gitDir: gitDir, common: common, owner: ownerOf(info)}
	if !isFolder(r.objects()) || !exists(filepath.Join(gitDir, head)) {
		return nil, errors.New("its .git has no HEAD, or no folder of objects of its own")
	}
	alternates, _, err := readIn(common, "objects/info/alternates", maxSmallFile)
	if strings.TrimSpace(string(alternates)) != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("it borrows objects from another repository; run `git repack -a -d`, and remove objects/info/alternates")
	}
	r.run = newRunner(gitDir, r.owner, append(r.owner.env(), "GIT_WORK_TREE="+work)...)
	if err := r.readConfig(ctx); err != nil {
		return nil, err
	}
	elsewhere := gitDir != filepath.Join(work, ".git") && gitDir == common
	if elsewhere && resolved(gitDir, r.config.local("core.worktree")) != work {
		return nil, fmt.Errorf("its .git names %q, whose core.worktree does not name this folder", gitDir)
	}
	return r, nil
}

func gitDirOf(work string) (string, error) {
	dotGit := filepath.Join(work, ".git")
	info, err := os.Lstat(dotGit)
	switch {
	case err != nil:
		return "", err
	case info.IsDir():
		return dotGit, nil
	case !info.Mode().IsRegular():
		return "", errors.New("its .git is a link, or some other special file")
	}
	target, found := strings.CutPrefix(firstLine(work, ".git"), "gitdir: ")
	gitDir := resolved(work, target)
	if !found || !isFolder(gitDir) {
		return "", errors.New("its .git names no repository")
	}
	return gitDir, nil
}

// commonDirOf takes a commondir only from a linked worktree that is laid out as git does it.
func commonDirOf(work, gitDir string) (string, error) {
	if !exists(filepath.Join(gitDir, "commondir")) {
		return gitDir, nil
	}
	common := resolved(gitDir, firstLine(gitDir, "commondir"))
	dotGit := filepath.Join(work, ".git")
	listed := filepath.Dir(gitDir) == filepath.Join(common, "worktrees")
	if gitDir == dotGit || !listed || resolved(gitDir, firstLine(gitDir, "gitdir")) != dotGit {
		return "", errors.New("its .git leads to a repository that does not have it as a worktree; see `git worktree repair`")
	}
	return common, nil
}

// firstLine is "" for a file that cannot be read.
func firstLine(dir, name string) string {
	content, _, _ := readIn(dir, name, maxSmallFile)
	line, _, _ := strings.Cut(string(content), "\n")
	return strings.TrimSuffix(line, "\r")
}

// resolved gives path, which may be relative to dir, with the links resolved in as much of it as exists.
func resolved(dir, path string) string {
	if path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = dir + string(filepath.Separator) + path
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	path = filepath.Clean(path)
	if filepath.Dir(path) == path {
		return path
	}
	return filepath.Join(resolved("", filepath.Dir(path)), filepath.Base(path))
}

func (r *realRepo) objects() string { return filepath.Join(r.common, "objects") }

func (r *realRepo) format() format {
	if r.config.local("extensions.objectformat") == string(formatSHA256) {
		return formatSHA256
	}
	return formatSHA1
}

func (r *realRepo) readConfig(ctx context.Context) error {
	out, err := r.run.git(ctx, "", "config", "--list", "--show-scope", "--show-origin", "-z")
	if err != nil {
		return err
	}
	r.config = parseScopedConfig(out)
	return nil
}

func (r *realRepo) list(ctx context.Context) (listing, error) {
	out, err := r.run.script(ctx, "", listRefs)
	if err != nil {
		return listing{}, err
	}
	return parseRefs(out, 2*r.format().size())
}

// operations maps each file that marks an unfinished operation to the git command that it belongs to.
var operations = [][2]string{
	{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
	{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"}, {"sequencer", "cherry-pick"},
}

// operation gives the git command that is unfinished in the work tree, or "".
func (r *realRepo) operation() string {
	for _, op := range operations {
		if exists(filepath.Join(r.gitDir, op[0])) {
			return op[1]
		}
	}
	return ""
}

// usedElsewhere reports whether another worktree has the branch checked out, or any is rebasing it.
func (r *realRepo) usedElsewhere(ctx context.Context, now refs, branch string) (bool, error) {
	out, err := r.run.git(ctx, "", "worktree", "list", "--porcelain")
	if err != nil {
		return false, err
	}
	users := strings.Count(out, "\nbranch "+branch+"\n")
	if now.branch() == branch {
		users--
	}
	dirs := []string{r.common}
	linked, _ := os.ReadDir(filepath.Join(r.common, "worktrees")) // There is none without linked worktrees.
	for _, entry := range linked {
		dirs = append(dirs, filepath.Join(r.common, "worktrees", entry.Name()))
	}
	for _, dir := range dirs {
		if firstLine(dir, "rebase-merge/head-name") == branch || firstLine(dir, "rebase-apply/head-name") == branch {
			users++
		}
	}
	return users > 0, nil
}

// filtered gives one of the paths that the person's git stores through a filter, such as LFS, and the filter's name.
func (r *realRepo) filtered(ctx context.Context, paths []string) (path, filter string, err error) {
	filters := r.config.filters()
	if len(filters) == 0 || len(paths) == 0 {
		return "", "", nil
	}
	run := r.run
	run.dir = r.work
	out, err := run.git(ctx, strings.Join(paths, "\x00")+"\x00", "check-attr", "--stdin", "-z", "filter")
	if err != nil {
		return "", "", err
	}
	for fields := strings.Split(out, "\x00"); len(fields) >= 3; fields = fields[3:] {
		if filters[fields[2]] {
			return fields[0], fields[2], nil
		}
	}
	return "", "", nil
}

// ownerPath expands a path of the configuration that starts at the owner's home.
func (r *realRepo) ownerPath(path string) string {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		return filepath.Join(r.variable("HOME"), rest)
	}
	return path
}

func (r *realRepo) variable(name string) string {
	for _, v := range r.run.env {
		if value, found := strings.CutPrefix(v, name+"="); found {
			return value
		}
	}
	return ""
}

// globalIgnores reads the person's own ignore file, as that person. The repository's configuration has no say in which file that is.
func (r *realRepo) globalIgnores(ctx context.Context) string {
	path := r.ownerPath("~/.config/git/ignore")
	if xdg := r.variable("XDG_CONFIG_HOME"); xdg != "" {
		path = filepath.Join(xdg, "git", "ignore")
	}
	for _, s := range r.config {
		if s.key == "core.excludesfile" && (s.scope == "global" || s.scope == "system") {
			path = r.ownerPath(s.value)
		}
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || !filepath.IsAbs(path) {
		return ""
	}
	// Git too goes on without an ignore file that it cannot read.
	content, _ := r.run.script(ctx, "", `head -c 1048576 "$1"`, path)
	return content
}
