package folders

import (
	"context"
	"path/filepath"
	"slices"

	"behest/internal/audit/report"
	"behest/internal/auth/people"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/tree"
	"behest/internal/workspace"
)

// Selection names some of a run's changes. With no paths it names all.
type Selection struct {
	// Paths are files or folders. A relative one starts at Dir if that leads into a folder of the run, and otherwise at each folder.
	Paths []string
	Dir   string
}

// in gives the selected paths that lie in one folder, as seen from there. Whole means all of it.
func (sel Selection) in(f *folder, all []*folder) (paths []string, whole bool) {
	root := f.record.Root()
	for _, given := range sel.Paths {
		path := filepath.Clean(given)
		if !filepath.IsAbs(path) {
			path = filepath.Join(sel.Dir, given)
			if !slices.ContainsFunc(all, func(other *folder) bool { return within(path, other.path) || within(other.path, path) }) {
				path = filepath.Join(root, given)
			}
		}
		if rest, ok := inside(path, root); ok {
			paths = append(paths, rest)
		}
		whole = whole || within(f.path, path)
	}
	return paths, whole || len(sel.Paths) == 0
}

// of keeps the changes that are selected.
func (sel Selection) of(f *folder, all []*folder, changes []workspace.Change) []workspace.Change {
	paths, whole := sel.in(f, all)
	return slices.DeleteFunc(changes, func(c workspace.Change) bool {
		selects := func(path string) bool { return within(c.Path, path) || named(c.Path) == path }
		return !whole && !slices.ContainsFunc(paths, selects)
	})
}

// checkEach refuses a selection with a path at which pick finds nothing, since that is a slip.
func (s *session) checkEach(sel Selection, what string, pick func(*folder) []workspace.Change) error {
	for _, path := range sel.Paths {
		one := Selection{Paths: []string{path}, Dir: sel.Dir}
		has := func(f *folder) bool { return len(one.of(f, s.folders, pick(f))) > 0 }
		if !slices.ContainsFunc(s.folders, has) {
			return problem.NotFound.Errorf("%s has %s at %s; `behest diff %[1]s --stat` lists its changes", s.run, what, path)
		}
	}
	return nil
}

// withRecords is [Keeper.with] for a run that must have changed something here.
func (k *Keeper) withRecords(ctx context.Context, run string, fn func(*session) error) error {
	if !k.recorded(run) {
		return problem.NotFound.Errorf("this server has no record of changes by %s: no sandbox of it had a `write` folder here, "+
			"or it ended more than %d days ago", run, int(recordsLast.Hours()/24))
	}
	return k.with(ctx, run, fn)
}

// Apply takes changes that wait, on the word of a person who governs their run. Changes that were dropped are taken only by their paths.
func (k *Keeper) Apply(ctx context.Context, by people.Person, run string, sel Selection) (report.Changed, error) {
	var changed report.Changed
	err := k.withRecords(ctx, run, func(s *session) error {
		unapplied := func(f *folder) []workspace.Change {
			return slices.DeleteFunc(f.record.Changes(), func(c workspace.Change) bool {
				return c.State == workspace.Applied || c.State == workspace.Undone || c.State == workspace.Declined && sel.Paths == nil
			})
		}
		if err := s.checkEach(sel, "no change that waits", unapplied); err != nil {
			return err
		}
		var batches []batch
		for _, f := range s.folders {
			batches = append(batches, batchesOf(operation.Apply, f, sel.of(f, s.folders, unapplied(f)))...)
		}
		if err := s.checkSeen(by, batches); err != nil {
			return err
		}
		approvals, err := s.wordOf(ctx, by, batches)
		if err != nil {
			return err
		}
		changed, err = s.carryOutAll(ctx, batches, approvals)
		return err
	})
	return changed, err
}

// Undo puts back what a run's applied changes replaced, on the word of a person who governs it.
// It does nothing if that would lose later work at any of the paths.
func (k *Keeper) Undo(ctx context.Context, by people.Person, run string, sel Selection) (report.Changed, error) {
	var changed report.Changed
	err := k.withRecords(ctx, run, func(s *session) error {
		applied := func(f *folder) []workspace.Change {
			return slices.DeleteFunc(f.record.Changes(), func(c workspace.Change) bool { return c.State != workspace.Applied })
		}
		if err := s.checkEach(sel, "no applied change", applied); err != nil {
			return err
		}
		var batches []batch
		for _, f := range s.folders {
			paths, whole := sel.in(f, s.folders)
			if whole {
				paths = nil
			} else if len(sel.of(f, s.folders, applied(f))) == 0 {
				continue
			}
			plan, err := f.record.PlanUndo(paths)
			if err != nil {
				return problem.Conflict.Errorf("nothing was undone: %w", err)
			}
			batches = append(batches, batchesOf(operation.Undo, f, plan)...)
		}
		approvals, err := s.wordOf(ctx, by, batches)
		if err != nil {
			return err
		}
		changed, err = s.carryOutAll(ctx, batches, approvals)
		return err
	})
	return changed, err
}

// wordOf gives a person's approval of whatever in the batches they can approve, after those that the open request has.
func (s *session) wordOf(ctx context.Context, by people.Person, batches []batch) ([]decision.Approval, error) {
	if err := s.ask(ctx); err != nil {
		return nil, err
	}
	keeper, err := s.keeper.id()
	if err != nil {
		return nil, err
	}
	// That request says nothing of a change that was dropped, or of an undo.
	unasked := slices.ContainsFunc(batches, func(b batch) bool {
		return slices.ContainsFunc(b.changes, func(c workspace.Change) bool { return c.State != workspace.Held })
	})
	var approvals []decision.Approval
	err = s.update(ctx, func(tx *ledger.Tx, run *tree.Run) error {
		approvals = nil
		reasons, err := s.reasonsAgainst(tx, run, batches, nil)
		if err != nil {
			return err
		}
		if !unasked {
			approvals, err = s.approvalsOf(tx, requestOf(tx.Tree, keeper))
		}
		approvals = append(approvals, decision.Approval{By: by.Name, Shown: keysOf(reasons)})
		return err
	})
	return approvals, err
}
