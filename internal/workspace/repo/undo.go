package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// PlanUndo gives the applied changes whose paths match. Its error names each that the person has changed since.
// A ref at which the commits of a held change wait is left, since that change's reason sends the person there.
func (r *Record) PlanUndo(ctx context.Context, match func(path string) bool) ([]Change, error) {
	needed := map[string]bool{}
	for _, c := range r.Waiting() {
		needed[Change{Repo: c.Repo, Name: c.Park}.Path()] = true
	}
	plan := slices.DeleteFunc(r.Changes(), func(c Change) bool { return c.State != Applied || needed[c.Path()] || !match(c.Path()) })
	var errs []error
	for repo, changes := range byRepo(plan) {
		t, err := r.open(ctx, repo)
		if err != nil {
			return nil, fmt.Errorf("opening the repository %q: %w", join(repo, ".git"), err)
		}
		errs = append(errs, t.rehearseUndo(ctx, changes))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return plan, nil
}

// byRepo groups changes, each group in the order for undoing.
func byRepo(changes []Change) map[string][]Change {
	groups := map[string][]Change{}
	for _, c := range inOrder(slices.Clone(changes), func(c Change) string { return c.Before }) {
		groups[c.Repo] = append(groups[c.Repo], c)
	}
	return groups
}

// rehearseUndo plans each step and takes none.
func (t *tracked) rehearseUndo(ctx context.Context, changes []Change) error {
	listed, err := t.real.list(ctx)
	if err != nil {
		return err
	}
	now := listed.refs
	next := maps.Clone(now)
	var errs []error
	for _, c := range changes {
		if !c.IsSetting() {
			next.set(c.Name, c.Before)
		}
	}
	for _, c := range changes {
		err := t.rehearse(ctx, c, now, next)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s %w", c.Path(), err))
		}
	}
	if len(errs) == 0 && now.checkedOut() != next.checkedOut() {
		err := t.planIndex(ctx, &step{Undo: true, commit: now.checkedOut()}, next.checkedOut(), false)
		if err != nil {
			return fmt.Errorf("undoing the commits of %s %w", join(t.Repo, ".git"), err)
		}
	}
	return errors.Join(errs...)
}

func (t *tracked) rehearse(ctx context.Context, c Change, now, next refs) error {
	if c.IsSetting() {
		_, err := t.planUndo(ctx, c)
		return err
	}
	if err := checkUndo(c, now); err != nil {
		return err
	}
	if c.Before == "" && c.Name == next.branch() && c.Name != t.Unborn {
		return refusal{InUse, "is the branch that you would be on; leave it first"}
	}
	return t.checkFree(ctx, c.Name, now, next)
}

func checkUndo(c Change, now refs) error {
	if now[c.Name] == c.After || now[c.Name] == c.Before {
		return nil
	}
	return refusal{Conflict, "has moved since, to " + cmp.Or(shortName(now[c.Name]), "nothing") + ", and that later work would be lost"}
}

// Undo puts back what the applied changes at these paths replaced, and gives them as undone.
func (r *Record) Undo(ctx context.Context, paths []string) ([]Change, error) {
	wanted := setOf(paths)
	plan, err := r.PlanUndo(ctx, func(path string) bool { return wanted[path] != "" })
	if err != nil {
		return nil, err
	}
	var undone []Change
	for repo, changes := range byRepo(plan) {
		t, err := r.open(ctx, repo)
		if err != nil {
			return undone, err
		}
		for _, c := range changes {
			err := t.attempt(ctx, func() (*step, error) { return t.planUndo(ctx, c) })
			if err != nil {
				return undone, fmt.Errorf("%s %w", c.Path(), err)
			}
			undone = append(undone, t.Done[c.Name])
		}
	}
	return byPath(undone), nil
}

func (t *tracked) planUndo(ctx context.Context, c Change) (*step, error) {
	if c.Name == configName {
		return t.planConfigUndo(ctx, c)
	}
	if c.IsSetting() {
		s, err := t.planHook(c, c.After, c.Before)
		if err != nil {
			return nil, err
		}
		s.Undo = true
		return s, nil
	}
	listed, err := t.real.list(ctx)
	if err != nil {
		return nil, err
	}
	if err := checkUndo(c, listed.refs); err != nil {
		return nil, err
	}
	s := &step{Change: c, Undo: true, From: listed.refs[c.Name], To: c.Before}
	return s, t.planMove(ctx, s, listed.refs, false)
}
