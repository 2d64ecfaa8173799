package repo

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Exposed refuses to hide files that the agent could read from git.
type Exposed struct {
	// Paths are relative to the folder.
	Paths []string
}

func (e *Exposed) Error() string {
	return "`hide` would not hide " + firstNames(e.Paths) + ", which git tracks, or holds as it is now, so that the agent can read it. " +
		"Take it out of `hide`, or untrack it and change its secrets: `git log --all --reflog -- PATH` shows where it is"
}

func firstNames(paths []string) string {
	const most = 5
	names := fmt.Sprintf("%q", paths[:min(len(paths), most)])
	names = names[1 : len(names)-1]
	if len(paths) > most {
		names += fmt.Sprintf(" and %d more", len(paths)-most)
	}
	return names
}

// listTips prints each commit at which a ref, a HEAD or an entry of a reflog points. Parked commits are an agent's own.
const listTips = `git rev-list --no-walk --ignore-missing --exclude='` + parkPrefix + `*' --all --reflog --`

// searched is what a search of history leaves for the next one, which then reads only newer commits.
type searched struct {
	// Question stands for what was looked for.
	Question    string
	Tips, Found []string
}

// exposed gives the matching paths that git tracks or holds as they are now, and those of which it has only earlier versions.
// question differs whenever match does.
func (q *quarantine) exposed(ctx context.Context, cache, question string, match func(path string) bool) (now, earlier []string, _ error) {
	committed, err := q.search(ctx, cache, question, match)
	if err != nil {
		return nil, nil, err
	}
	x, _, err := q.readIndex(ctx)
	if err != nil {
		return nil, nil, err
	}
	found := pathMatcher{match: match, found: map[string]string{}}
	for _, e := range x.entries {
		if e.more&flagIntentToAdd == 0 {
			found.see(e.path)
		}
	}
	for _, path := range committed {
		if found.found[path] != "" {
			continue
		}
		held, err := q.holdsAsItIs(ctx, path)
		if err != nil {
			return nil, nil, err
		}
		if held {
			found.found[path] = path
		} else {
			earlier = append(earlier, path)
		}
	}
	return namesOf(found.found), earlier, nil
}

// maxCompared is the size of the largest working file that is looked for among git's objects.
const maxCompared = 16 << 20

// holdsAsItIs reports whether git has the content of a working file, with either ending of lines.
// Hiding does no harm, so a file that is empty, or that cannot be compared, counts as one that git lacks.
func (q *quarantine) holdsAsItIs(ctx context.Context, path string) (bool, error) {
	content, _, unreadable := readIn(q.real.work, path, maxCompared)
	if unreadable != nil || len(content) == 0 {
		return false, ctx.Err()
	}
	var ids strings.Builder
	for _, form := range [][]byte{content, bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))} {
		fmt.Fprintf(&ids, "%x\n", q.real.format().sum(fmt.Appendf(nil, "blob %d\x00%s", len(form), form)))
	}
	types, err := q.run.git(ctx, ids.String(), "cat-file", "--batch-check=%(objecttype)")
	return slices.Contains(strings.Fields(types), "blob"), err
}

// search gives the paths of history that match.
func (q *quarantine) search(ctx context.Context, cache, question string, match func(path string) bool) ([]string, error) {
	// Deepening a shallow clone adds history behind the same tips.
	shallow, _, _ := readIn(q.real.common, "shallow", maxLargeFile)
	next := searched{Question: digestOf(append(shallow, question...))}
	out, err := q.real.run.script(ctx, "", listTips)
	if err != nil {
		return nil, err
	}
	next.Tips = strings.Fields(out)
	last := q.lastSearch(ctx, cache, next)
	found := pathMatcher{match: match, found: setOf(last.Found)}
	if fresh := slices.DeleteFunc(slices.Clone(next.Tips), setOfIDs(last.Tips)); len(fresh) > 0 {
		in := strings.NewReader(revisions(fresh, last.Tips))
		err := q.run.stream(ctx, in, &found, systemGit(),
			"log", "--ignore-missing", "--stdin", "--format=", "--name-only", "-z", "-c", "--root", "--no-renames", "--")
		if err != nil {
			return nil, err
		}
	}
	next.Found = namesOf(found.found)
	var b bytes.Buffer
	if err := gob.NewEncoder(&b).Encode(next); err != nil {
		return nil, err
	}
	return next.Found, replaceFile(cache, b.Bytes(), false)
}

// lastSearch gives what still holds of the last search, which may be nothing.
func (q *quarantine) lastSearch(ctx context.Context, cache string, next searched) searched {
	var last searched
	content, err := os.ReadFile(cache)
	if err != nil || gob.NewDecoder(bytes.NewReader(content)).Decode(&last) != nil || last.Question != next.Question {
		return searched{}
	}
	gone := slices.DeleteFunc(slices.Clone(last.Tips), setOfIDs(next.Tips))
	if len(last.Found) == 0 || len(gone) == 0 {
		return last
	}
	// What was found may have been purged since.
	lost, err := q.run.git(ctx, revisions(gone, next.Tips), "rev-list", "-1", "--stdin", "--")
	if err != nil || lost != "" {
		return searched{}
	}
	return last
}

// pathMatcher takes paths that end in NUL, and keeps those that match.
type pathMatcher struct {
	match   func(path string) bool
	found   map[string]string
	pending string
}

func (m *pathMatcher) see(path string) {
	if path != "" && m.found[path] == "" && m.match(path) {
		m.found[path] = path
	}
}

func (m *pathMatcher) Write(p []byte) (int, error) {
	paths := strings.Split(m.pending+string(p), "\x00")
	m.pending = paths[len(paths)-1]
	for _, path := range paths[:len(paths)-1] {
		m.see(path)
	}
	return len(p), nil
}

// checkHidden refuses hidden files that git tracks or holds as they are. It gives those of which git has earlier versions.
func (q *quarantine) checkHidden(ctx context.Context, cache, repo string, o Options) (earlier []string, _ error) {
	if len(o.Hide) == 0 {
		return nil, nil
	}
	hides := func(path string) bool { return o.Hides(join(repo, path)) }
	now, earlier, err := q.exposed(ctx, cache, fmt.Sprintf("%q %q", o.Hide, repo), hides)
	if err != nil {
		return nil, fmt.Errorf("looking for hidden files in the history of %s: %w", q.real.work, err)
	}
	if len(now) > 0 {
		return nil, &Exposed{Paths: joinEach(repo, now)}
	}
	return joinEach(repo, earlier), nil
}

func joinEach(repo string, paths []string) []string {
	joined := make([]string, len(paths))
	for i, path := range paths {
		joined[i] = join(repo, path)
	}
	return joined
}

func join(repo, path string) string {
	if repo == "" {
		return path
	}
	return repo + "/" + path
}

// inspect calls f with the repository at folder, unless that would have no git inside a copy.
func inspect(ctx context.Context, folder string, f func(*quarantine) error) error {
	work, err := filepath.Abs(folder)
	if err != nil || systemGit() == "" {
		return err
	}
	r, unusable := openReal(ctx, resolved("", work))
	if unusable != nil {
		return ctx.Err()
	}
	dir, err := os.MkdirTemp("", "behest-git")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	q, err := openQuarantine(dir, r)
	if err != nil {
		return err
	}
	return f(q)
}

// InHistory gives those of the paths that the repository at folder tracks or holds as they are, and that cannot be hidden.
// The file cache, in a folder that exists, makes the next call with the same paths quick.
func InHistory(ctx context.Context, folder, cache string, paths []string) (held []string, err error) {
	wanted := setOf(paths)
	match := func(name string) bool {
		for ; name != "." && name != "/"; name = path.Dir(name) {
			if wanted[name] != "" {
				return true
			}
		}
		return false
	}
	err = inspect(ctx, folder, func(q *quarantine) error {
		held, _, err = q.exposed(ctx, cache, fmt.Sprintf("%q", namesOf(wanted)), match)
		return err
	})
	return slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		return !slices.ContainsFunc(held, func(h string) bool { return h == name || strings.HasPrefix(h, name+"/") })
	}), err
}

// Tracked gives the paths in the index of the repository at folder.
func Tracked(ctx context.Context, folder string) (paths []string, err error) {
	err = inspect(ctx, folder, func(q *quarantine) error {
		x, _, err := q.readIndex(ctx)
		if err != nil {
			return err
		}
		paths = slices.Sorted(maps.Keys(x.contents()))
		return nil
	})
	return paths, err
}
