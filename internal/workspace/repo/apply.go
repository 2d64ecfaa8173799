package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// refusal is a reason that the state of the real repository gives against a step.
type refusal Reason

func (r refusal) Error() string { return r.Words }

// Apply applies the changes that wait at these paths, and gives each one's new state, in the same order. Without byPerson it
// applies only those that are ready, and none whose commits change a path for which held reports true.
func (r *Record) Apply(ctx context.Context, paths []string, byPerson bool, held func(path string) bool) ([]Change, error) {
	var changes []Change
	for _, path := range paths {
		c, found := r.Pending(path)
		if !found {
			return nil, fmt.Errorf("no change waits at %q", path)
		}
		changes = append(changes, c)
	}
	results := map[string]Change{}
	opened := map[string]*tracked{}
	for _, c := range inOrder(slices.Clone(changes), func(c Change) string { return c.After }) {
		if c.Unchecked || c.State != Ready && !byPerson {
			results[c.Path()] = c
			continue
		}
		if opened[c.Repo] == nil {
			t, err := r.open(ctx, c.Repo)
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			if err != nil {
				results[c.Path()] = c.held(Failed, "could not be applied: "+err.Error())
				if err := r.Hold([]string{c.Path()}, results[c.Path()].Why); err != nil {
					return nil, err
				}
				continue
			}
			opened[c.Repo] = t
		}
		result, err := opened[c.Repo].apply(ctx, c, byPerson, held)
		if err != nil {
			return nil, err
		}
		results[c.Path()] = result
	}
	for i, c := range changes {
		changes[i] = results[c.Path()]
	}
	return changes, nil
}

// inOrder sorts changes so that a branch is there before HEAD names it, and goes only once HEAD has left it.
func inOrder(changes []Change, target func(Change) string) []Change {
	rank := func(c Change) int {
		switch {
		case isParked(c.Name):
			return 0
		case c.Name == head:
			return 2
		case target(c) == "":
			return 3
		default:
			return 1
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(rank(a), rank(b)) })
	return changes
}

// apply gives the change as applied, or as held with the reason.
func (t *tracked) apply(ctx context.Context, c Change, byPerson bool, held func(string) bool) (Change, error) {
	err := t.attempt(ctx, func() (*step, error) { return t.plan(ctx, &c, byPerson, held) })
	c.Paths = nil
	if err == nil {
		c.State = Applied
		c.Why = Reason{}
		return c, t.unpark(ctx, c)
	}
	if ctx.Err() != nil || t.Step != nil {
		return c, err
	}
	why := refusal{Failed, "could not be applied: " + err.Error()}
	errors.As(err, &why)
	c = c.held(why.Code, why.Words)
	if c.Park != "" && t.moveParked(ctx, c, c.After) == nil {
		c.Why.Words += whereParked(c)
	}
	if c.Name != configName && c.IsSetting() {
		// The next yes is to replacing what the person has now.
		present := realHooks(t.real)[c.Name]
		c.Before = present.value
		t.Texts[present.value] = present.text
	}
	t.Waiting[c.Name] = c
	return c, t.save()
}

// moveParked points the ref at which a change's commits wait at id.
func (t *tracked) moveParked(ctx context.Context, c Change, id string) error {
	parked := Change{Repo: c.Repo, Name: c.Park, After: id, Commit: id, Summary: c.Summary + parkedWords}
	return t.attempt(ctx, func() (*step, error) { return t.plan(ctx, &parked, false, nil) })
}

// unpark removes the ref at which commits waited, once their branch has them.
func (t *tracked) unpark(ctx context.Context, c Change) error {
	if c.Park == "" {
		return nil
	}
	delete(t.Waiting, c.Park)
	parked := t.Done[c.Park]
	if parked.State != Applied {
		return t.save()
	}
	taken, err := t.q.reaches(ctx, c.After, parked.After)
	if err == nil && taken {
		// If this fails the ref stays, and is still in the Record for Undo.
		_ = t.moveParked(ctx, c, "")
	}
	return ctx.Err()
}

// plan checks a change against the real repository as it is now. It notes in c if the person has moved the ref.
func (t *tracked) plan(ctx context.Context, c *Change, byPerson bool, held func(string) bool) (*step, error) {
	switch {
	case c.Name == configName:
		return t.planConfig(ctx, *c)
	case c.IsSetting():
		return t.planHook(*c, c.Before, c.After)
	}
	listed, err := t.real.list(ctx)
	if err != nil {
		return nil, err
	}
	now := listed.refs
	c.Diverged = false
	s := &step{Change: *c, From: now[c.Name], To: c.After}
	if s.From == s.To {
		return s, nil
	}
	if !isParked(c.Name) && s.From != c.Before {
		told := byPerson && c.Moved && c.Theirs == s.From
		c.Moved = true
		c.Theirs = s.From
		merged, err := t.merged(ctx, *c)
		if merged || err != nil {
			s.To = s.From
			return s, err
		}
		if err := t.checkMoved(ctx, c, told); err != nil {
			return nil, err
		}
	}
	var unasked error
	if !byPerson {
		unasked = t.checkUnasked(*c, held)
	}
	// Files wait with a switch that cannot be made, so its own reason comes before theirs.
	if unasked != nil && c.Name != head {
		return nil, unasked
	}
	switch {
	case c.Name == head && now.resolve(c.After) != c.Commit:
		return nil, refusal{Stale, "waits for the branch " + shortName(c.After) + ", which is not where the agent has it"}
	case c.Name == now.branch() && c.After == "":
		return nil, refusal{InUse, "is the branch that you are on"}
	}
	if err := t.planMove(ctx, s, now, overStaged(*c, byPerson)); err != nil {
		return nil, err
	}
	if unasked != nil {
		return nil, unasked
	}
	if isID(s.To) {
		return s, t.q.deliver(ctx, s.To, now)
	}
	return s, nil
}

// overStaged reports whether a change may replace what the person has staged: only by their yes, once they have been told of it.
func overStaged(c Change, byPerson bool) bool {
	return byPerson && strings.HasPrefix(c.Why.Words, stagedWords)
}

// checkUnasked has the checks that a person's yes passes over.
func (t *tracked) checkUnasked(c Change, held func(string) bool) error {
	if _, again := t.Done[c.Name]; !again && len(t.Done) >= t.record.limits.applied {
		return refusal{OverLimit, fmt.Sprintf("is past the %d refs that a run may change unasked", t.record.limits.applied)}
	}
	waiting := map[string]string{}
	for _, path := range c.Paths {
		if held(path) {
			waiting[path] = "is held"
		}
	}
	if len(waiting) > 0 {
		return refusal(pathReason(waiting))
	}
	return nil
}

// checkMoved lets a ref that the person has moved go on only if they were told, and a branch only forward.
func (t *tracked) checkMoved(ctx context.Context, c *Change, told bool) error {
	var err error
	c.Diverged, err = t.diverged(ctx, *c)
	if err != nil {
		return err
	}
	if c.Diverged || !told || c.Name != head && strings.HasPrefix(c.Theirs, symbolic) {
		return refusal(movedReason(*c))
	}
	return nil
}

// diverged reports whether the person has moved a branch to commits that the agent's lack.
func (t *tracked) diverged(ctx context.Context, c Change) (bool, error) {
	if !c.Moved || !isBranch(c.Name) || c.After == "" {
		return false, nil
	}
	forward, err := t.q.reaches(ctx, c.After, c.Theirs)
	return !forward, err
}

// planMove checks that a ref is free to move, and adds to s what must happen to the index.
func (t *tracked) planMove(ctx context.Context, s *step, now refs, overStaged bool) error {
	next := maps.Clone(now)
	next.set(s.Change.Name, s.To)
	if err := t.checkFree(ctx, s.Change.Name, now, next); err != nil {
		return err
	}
	s.head = now[head]
	s.commit = now.checkedOut()
	s.First = s.commit == "" && s.Change.Name == now.branch()
	if s.commit == next.checkedOut() {
		return nil
	}
	return t.planIndex(ctx, s, next.checkedOut(), overStaged)
}

// checkFree refuses to move a ref under an unfinished operation, or behind the back of another worktree.
func (t *tracked) checkFree(ctx context.Context, name string, now, next refs) error {
	if op := t.real.operation(); op != "" && (name == head || name == now.branch()) {
		return refusal{InUse, fmt.Sprintf("is in a %s of yours; finish that, or leave it with `git %s --quit`", op, op)}
	}
	branch := name
	if name == head {
		branch = next.branch()
	}
	if !isBranch(branch) {
		return nil
	}
	used, err := t.real.usedElsewhere(ctx, now, branch)
	if used {
		return refusal{InUse, "cannot move while " + shortName(branch) + " is checked out in another worktree, or is being rebased"}
	}
	return err
}

const stagedWords = "would replace what you have staged for "

// planIndex moves the index from s.commit to another, and keeps what the person has staged on other paths. What they have staged on
// the same path is replaced if the agent started from it, and is then kept for Undo.
func (t *tracked) planIndex(ctx context.Context, s *step, to string, overStaged bool) error {
	x, sum, err := t.q.readIndex(ctx)
	if err != nil {
		return err
	}
	last, err := t.given()
	if err != nil {
		return err
	}
	d, err := t.q.differ(ctx, t.record.limits.paths)
	if err != nil {
		return err
	}
	defer d.close()
	present := x.contents()
	given := last.contents()
	s.Updates = map[string]update{}
	err = d.between(s.commit, to, func(path string, before, after treeEntry) error {
		u := update{Committed: before.staged(), Was: present[path], Now: after.staged()}
		if kept, found := t.Replaced[path]; s.Undo && found && kept.Committed == u.Now {
			u.Now = kept.Staged
		}
		known := !s.Undo && u.Was == given[path]
		if u.Was != u.Committed && u.Was != u.Now && !known && !overStaged {
			return refusal{Conflict, stagedWords + fmt.Sprintf("%q", join(t.Repo, path))}
		}
		s.Updates[path] = u
		return nil
	})
	if err != nil {
		return err
	}
	for path, kept := range t.Replaced {
		// The run's commits changed this path, and changed it back.
		if _, updated := s.Updates[path]; s.Undo && !updated && present[path] == kept.Committed {
			s.Updates[path] = update{Was: kept.Committed, Now: kept.Staged}
		}
	}
	s.stage(x, sum)
	if path := x.clash(); path != "" {
		return refusal{Conflict, fmt.Sprintf("has %q as a file where you have staged a folder, or the reverse", join(t.Repo, path))}
	}
	return nil
}
