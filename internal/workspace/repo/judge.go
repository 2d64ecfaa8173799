package repo

import (
	"context"
	"errors"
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
		j.park(name, id, "a stash kept under "+parkPrefix)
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
		j.park(c.Park, c.After, c.Summary+parkedWords)
		c.Why.Words += whereParked(c)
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
