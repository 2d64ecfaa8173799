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

// judge turns what the agent did to refs into changes, ready or held. It takes from the agent only names and ids.
type judge struct {
	*inner
	// ours are the agent's refs, and theirs the person's.
	ours, theirs refs
	// commits maps each id that has been checked to its commit, and refused has the reason for each that was not received.
	commits map[string]string
	refused map[string]error
	// paths is what is left of the budget for paths.
	paths int
}

func newJudge(in *inner, theirs refs) *judge {
	return &judge{inner: in, ours: in.seen.refs, theirs: theirs, refused: map[string]error{}, paths: in.record.limits.paths}
}

// all judges the refs, and parks the stashes.
func (j *judge) all(ctx context.Context, names, stashes []string) error {
	names = slices.DeleteFunc(slices.Clone(names), j.judged)
	wanted := slices.Clone(stashes)
	for _, name := range names {
		wanted = append(wanted, j.ours.resolve(j.ours[name]))
	}
	if err := j.fetch(ctx, wanted); err != nil {
		return err
	}
	// HEAD comes last, since it waits if its branch does.
	if i := slices.Index(names, head); i >= 0 {
		names = append(slices.Delete(names, i, i+1), head)
	}
	for _, name := range names {
		if err := j.one(ctx, name); err != nil {
			return err
		}
	}
	for _, id := range stashes {
		name := j.record.parks + "stash/" + shortName(id)
		if j.commits[id] == "" {
			j.Waiting[name] = j.unreceived(Change{Repo: j.Repo, Name: name, After: id, Summary: "a stash"}, id)
			continue
		}
		j.park(name, id, "a stash, for `git stash apply "+name+"`")
	}
	return nil
}

// judged reports whether the change that the Record has for a ref is still the whole truth.
func (j *judge) judged(name string) bool {
	c, found := j.Waiting[name]
	theirs := c.Before
	if c.Moved {
		theirs = c.Theirs
	}
	sameHead := name != head || c.Commit == j.ours.checkedOut()
	return found && !c.Unchecked && sameHead && c.Before == j.Base[name] && c.After == j.ours[name] && theirs == j.theirs[name]
}

// fetch receives the ids that the quarantine lacks. One bad commit must not keep back the others, so a few are then tried alone.
func (j *judge) fetch(ctx context.Context, ids []string) error {
	const mostAlone = 8
	ids = slices.DeleteFunc(namesOf(setOf(ids)), func(id string) bool { return id == "" })
	var err error
	j.commits, err = j.q.commitsOf(ctx, ids)
	missing := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return j.commits[id] != "" })
	if err != nil || len(missing) == 0 {
		return err
	}
	known := slices.Concat(j.theirs.ids(""), j.Base.ids(head, branchPrefix))
	for _, c := range j.Waiting {
		if !c.Unchecked {
			known = append(known, c.Commit)
		}
	}
	together := j.receive(ctx, missing, known)
	for i, id := range missing {
		j.refused[id] = together
		if together != nil && len(missing) > 1 && i < mostAlone {
			j.refused[id] = j.receive(ctx, []string{id}, known)
		}
	}
	j.commits, err = j.q.commitsOf(ctx, ids)
	return err
}

func (j *judge) unreceived(c Change, id string) Change {
	c.Unchecked = true
	switch err := j.refused[id]; {
	case errors.Is(err, errPackLimit):
		return c.held(OverLimit, "did not come back, since "+err.Error())
	case err != nil:
		return c.held(Failed, "did not come back, since its objects failed their check: "+err.Error())
	default:
		return c.held(Failed, "did not come back, since it leads to no commit")
	}
}

func (j *judge) one(ctx context.Context, name string) error {
	c := Change{Repo: j.Repo, Name: name, State: Ready, Before: j.Base[name], After: j.ours[name], Summary: shortName(name)}
	if j.theirs[name] != c.Before {
		c.Moved = true
		c.Theirs = j.theirs[name]
	}
	id := j.ours.resolve(c.After)
	c.Commit = j.commits[id]
	// Only a tag may be other than a commit.
	if id != "" && (c.Commit == "" || c.Commit != id && !strings.HasPrefix(name, tagPrefix)) {
		j.store(j.unreceived(c, id))
		return nil
	}
	if strings.HasPrefix(name, notePrefix) {
		if id != "" {
			j.park(j.parkOf(name), id, "the notes of "+name)
		}
		return nil
	}
	merged, err := j.merged(ctx, c)
	if err != nil {
		return err
	}
	if merged {
		j.agree(name, c.After)
		delete(j.Waiting, name)
		return nil
	}
	fresh, err := j.q.commits(ctx, c.Commit, j.theirs.history())
	if err != nil {
		return err
	}
	c, err = j.weigh(ctx, c, fresh)
	if err != nil {
		return err
	}
	if name == head {
		j.store(c)
		return j.parkDetached(ctx)
	}
	if c.After != "" {
		c.Park = j.parkOf(name)
	}
	delete(j.Waiting, j.parkOf(name))
	if c.State == Held && len(fresh) > 0 && !j.copy.options.Ask {
		j.park(c.Park, c.After, c.Summary+", waiting")
		c.Why.Words += "; the commits wait at " + c.Park
	}
	j.store(c)
	return nil
}

// store keeps a person's no for as long as the agent has not changed the ref again.
func (j *judge) store(c Change) {
	if old := j.Waiting[c.Name]; old.State == Declined && old.After == c.After && old.Commit == c.Commit {
		c.State = Declined
	}
	if c.State != Ready {
		c.Paths = nil
	}
	j.Waiting[c.Name] = c
}

func (j *judge) parkOf(name string) string { return j.record.parks + strings.TrimPrefix(name, "refs/") }

// merged reports whether the person has taken a branch's commits by hand.
func (t *tracked) merged(ctx context.Context, c Change) (bool, error) {
	if !c.Moved || !isBranch(c.Name) || !isID(c.Theirs) || c.After == "" {
		return false, nil
	}
	return t.q.reaches(ctx, c.Theirs, c.After)
}

// parkDetached gives commits on a detached HEAD a ref, named after the first of them, since HEAD may leave them at any time.
func (j *judge) parkDetached(ctx context.Context) error {
	others := slices.Concat(j.theirs.ids(branchPrefix, tagPrefix, remotePrefix), j.ours.ids(branchPrefix), j.Floor.ids(head))
	loose, err := j.q.commits(ctx, j.ours[head], others)
	if err == nil && len(loose) > 0 {
		name := j.record.parks + "detached/" + shortName(loose[len(loose)-1])
		j.park(name, j.ours[head], count(len(loose), "commit")+" on no branch")
	}
	return err
}

// weigh gives a change its summary, and holds it with every reason that there is.
func (j *judge) weigh(ctx context.Context, c Change, fresh []string) (Change, error) {
	summary, err := j.summary(ctx, c)
	if err != nil {
		return c, err
	}
	c.Summary = summary
	lost, err := j.loses(ctx, c)
	if err != nil {
		return c, err
	}
	var byPath Reason
	if c.After != "" {
		c.Paths, byPath = j.judgePaths(ctx, c, fresh)
	}
	c.Unchecked = byPath.Code == Failed
	for _, why := range []Reason{movedReason(c), lost, j.nameReason(c), byPath, j.headReason(c)} {
		switch {
		case why.Code == "":
		case c.State == Held:
			c.Why.Words += ", and " + why.Words
		default:
			c = c.held(why.Code, why.Words)
		}
	}
	if c.State == Ready && j.copy.options.Ask {
		c = c.held(Asked, askWords)
	}
	return c, ctx.Err()
}

func movedReason(c Change) Reason {
	if !c.Moved {
		return Reason{}
	}
	return Reason{Conflict, "was moved by you too"}
}

// summary says what a change does, such as "2 commits on main".
func (t *tracked) summary(ctx context.Context, c Change) (string, error) {
	name := shortName(c.Name)
	switch {
	case c.Name == head:
		return "switches from " + shortName(c.Before) + " to " + shortName(c.After), nil
	case !isBranch(c.Name) && c.After == "":
		return "deletes the tag " + name, nil
	case !isBranch(c.Name):
		return "the tag " + name, nil
	case c.After == "":
		return "deletes the branch " + name, nil
	}
	since := []string{c.Before}
	if c.Before == "" {
		name = "the new branch " + name
		since = t.Start
	}
	added, err := t.q.commits(ctx, c.After, since)
	switch {
	case len(added) > 0:
		return count(len(added), "commit") + " on " + name, err
	case c.Before == "":
		return name, err
	default:
		return "moves " + name + " back", err
	}
}

// loses holds a change that takes away commits, unless they are the run's own and have been replaced or merged.
func (j *judge) loses(ctx context.Context, c Change) (Reason, error) {
	own := j.Floor[c.Name] == ""
	switch {
	case c.Before == "" || c.Name == head && (!isID(c.Before) || c.Before != j.Floor[head]):
		return Reason{}, nil
	case c.Name == head:
		left, err := j.q.commits(ctx, c.Before, j.theirs.ids("refs/"), []string{c.Commit})
		return dropReason(len(left), "leaves %s of yours on no branch"), err
	case !isID(c.Before) || !own && (c.After == "" || !isBranch(c.Name)):
		return Reason{Rewrite, "is yours, and would be replaced or deleted"}, nil
	case !isBranch(c.Name):
		return Reason{}, nil
	case c.After == "":
		others := maps.Clone(j.theirs)
		delete(others, c.Name)
		left, err := j.q.commits(ctx, c.Before, others.history(), j.ours.ids(branchPrefix))
		return dropReason(len(left), "has %s that no other branch has"), err
	}
	dropped, err := j.q.commits(ctx, c.Before, []string{c.After})
	if err != nil || len(dropped) == 0 {
		return Reason{}, err
	}
	unshared, err := j.q.commits(ctx, c.Before, []string{c.After, j.Floor[c.Name]}, j.Start, j.theirs.ids(remotePrefix))
	return dropReason(len(dropped)-len(unshared), "would lose %s that you made or pushed"), err
}

func dropReason(commits int, format string) Reason {
	if commits == 0 {
		return Reason{}
	}
	return Reason{Rewrite, fmt.Sprintf(format, count(commits, "commit"))}
}

// nameReason holds a new ref that git would take for another, as it would a tag "main" or a branch "origin/main".
func (j *judge) nameReason(c Change) Reason {
	if c.Before != "" || c.Name == head {
		return Reason{}
	}
	short := strings.SplitN(c.Name, "/", 3)[2]
	taken := short == head || isID(short) || short[0] == '-' || strings.HasPrefix(short, "refs/")
	for _, other := range []string{"refs/" + short, branchPrefix + short, tagPrefix + short, remotePrefix + short} {
		taken = taken || other != c.Name && j.theirs[other] != ""
	}
	if !taken {
		return Reason{}
	}
	return Reason{Conflict, "has a name that git could take for something else"}
}

func (j *judge) headReason(c Change) Reason {
	if c.Name != head {
		return Reason{}
	}
	if branch, found := j.Waiting[j.ours.branch()]; found && branch.Name != whole && branch.State != Ready {
		return Reason{HeldPath, "waits for the branch " + shortName(branch.Name)}
	}
	if op := j.operation(); op != "" {
		return Reason{InUse, "is where the agent left a " + op + " unfinished"}
	}
	return Reason{}
}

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
	if from := j.theirs.resolve(c.Before); c.Name == head || isBranch(c.Name) && from != "" && !c.Moved {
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
