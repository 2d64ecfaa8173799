package folders

import (
	"context"
	"slices"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/tree"
	"behest/internal/store"
	"behest/internal/workspace"
)

// reached reports whether a change is in the state that an operation gives it.
func reached(op string, c workspace.Change) bool {
	if op == operation.Undo {
		return c.State == workspace.Undone
	}
	return c.State == workspace.Applied
}

// land records how many of a call's paths were changed, and which were not.
func (s *session) land(ctx context.Context, effect string, paths int, unchanged []any) error {
	changed := paths - len(unchanged)
	result := operation.Result{Structured: map[string]any{"changed": value.Int(int64(changed)).Number(), "unchanged": append([]any{}, unchanged...)}}
	if changed == 0 {
		result = operation.Failure("no path could be changed; `behest diff " + s.run + "` says why")
	}
	err := s.update(ctx, func(tx *ledger.Tx, _ *tree.Run) error { return s.keeper.gate.LandFolderCall(tx, effect, result) })
	s.unlanded = s.unlanded || err != nil
	return err
}

// settleInterrupted records the outcome of each call that has none. The records say how far it came.
func (s *session) settleInterrupted(ctx context.Context) error {
	s.unlanded = true
	var interrupted []*tree.Effect
	err := s.update(ctx, func(tx *ledger.Tx, run *tree.Run) error {
		interrupted = nil
		for _, e := range tx.Tree.Outstanding(run) {
			if operation.OnFolder(e.Op) && tx.Holder(e.SentEntry()) != store.Alive {
				interrupted = append(interrupted, e.With(e.Call()))
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, e := range interrupted {
		args := e.Call().Args
		paths, _ := args[operation.PathsArg].([]any)
		done := s.pathsThatReached(e.Op, args[operation.FolderArg])
		unchanged := slices.DeleteFunc(slices.Clone(paths), func(path any) bool { return done[path] })
		if err := s.land(ctx, e.ID, len(paths), unchanged); err != nil {
			return err
		}
	}
	s.unlanded = false
	return nil
}

// pathsThatReached gives the paths of a folder on which an operation has nothing left to do.
func (s *session) pathsThatReached(op string, folder any) map[any]bool {
	done := map[any]bool{}
	for _, f := range s.folders {
		if f.path != folder {
			continue
		}
		for _, c := range f.record.Changes() {
			done[named(c.Path)] = true
		}
		for _, c := range f.record.Changes() {
			pending := c.State == workspace.Applied
			if op == operation.Apply {
				pending = c.State != workspace.Applied && c.State != workspace.Undone
			}
			if pending {
				delete(done, named(c.Path))
			}
		}
	}
	return done
}
