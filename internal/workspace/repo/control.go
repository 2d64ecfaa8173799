package repo

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// control has the absolute paths, outside .git, from which git takes settings or programs for this repository.
func (r *realRepo) control() []string {
	hooks := filepath.Join(r.common, "hooks")
	paths := []string{r.gitDir, r.common}
	for _, s := range r.config {
		origin := s.origin
		if origin != "" && !filepath.IsAbs(origin) {
			origin = filepath.Join(r.gitDir, origin)
		}
		paths = append(paths, origin)
		switch {
		case s.key == "include.path", strings.HasPrefix(s.key, "includeif.") && strings.HasSuffix(s.key, ".path"):
			paths = append(paths, absolute(filepath.Dir(origin), r.ownerPath(s.value)))
		case s.scope == "command":
		case s.key == "core.hookspath":
			hooks = absolute(r.work, r.ownerPath(s.value))
		case s.key == "core.fsmonitor" && strings.Contains(s.value, "/"):
			paths = append(paths, absolute(r.work, r.ownerPath(s.value)))
		}
	}
	paths = append(paths, hooks)
	entries, _ := os.ReadDir(hooks) // There need be no such folder.
	for _, entry := range entries {
		if target, err := os.Readlink(filepath.Join(hooks, entry.Name())); err == nil {
			paths = append(paths, absolute(resolved("", hooks), target))
		}
	}
	// Both a link and what it leads to decide what git reads.
	var both []string
	for _, path := range namesOf(setOf(paths)) {
		if path != "" {
			both = append(both, path, resolved("", path))
		}
	}
	return both
}

// controlOf is control for a repository that gets no .git inside. The person's git obeys its settings all the same.
func controlOf(ctx context.Context, work string) []string {
	dotGit := filepath.Join(work, ".git")
	info, err := os.Stat(dotGit)
	if err != nil || systemGit() == "" {
		return nil
	}
	r := &realRepo{work: work, gitDir: dotGit, common: dotGit, owner: ownerOf(info)}
	r.run = newRunner(dotGit, r.owner, r.owner.env()...)
	r.run.dir = work
	if out, err := r.run.git(ctx, "", "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"); err == nil {
		r.gitDir, r.common, _ = strings.Cut(strings.TrimSuffix(out, "\n"), "\n")
	}
	// Git runs nothing in a repository whose configuration it cannot read.
	_ = r.readConfig(ctx)
	return r.control()
}

// controlAround is control for the repositories that folder lies within.
func controlAround(ctx context.Context, folder string) []string {
	var paths []string
	for filepath.Dir(folder) != folder {
		folder = filepath.Dir(folder)
		paths = append(paths, controlOf(ctx, folder)...)
	}
	return paths
}

func absolute(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
