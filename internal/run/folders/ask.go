package folders

import (
	"context"
	"slices"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/workspace"
)

// A request lists so many changes, and so much of each path.
const (
	maxListed     = 50
	maxListedPath = 500
)

// ask makes the run's request of kind changes stand for exactly those that are held.
func (s *session) ask(ctx context.Context) error {
	held := s.waiting(workspace.Held)
	digest := digestOf(held...)
	if digest == s.asked {
		return nil
	}
	id, err := s.keeper.id()
	if err != nil {
		return err
	}
	err = s.update(ctx, func(tx *ledger.Tx, run *tree.Run) error {
		open := requestOf(tx.Tree, id)
		switch {
		case open != nil && held == nil:
			s.keeper.gate.Drop(tx, open)
			return nil
		case held == nil, open != nil && open.Changes.Digest == digest:
			return nil
		}
		reasons, err := s.reasonsAgainst(tx, run, held, nil)
		if err != nil {
			return err
		}
		changes := brief(held)
		changes.Keeper = id
		changes.Server = s.keeper.url()
		changes.Digest = digest
		s.spend(value.Text(changes))
		s.keeper.gate.AskAboutChanges(tx, run, open, changes, reasons)
		return nil
	})
	if err == nil {
		s.asked = digest
	}
	return err
}

// requestOf finds the open request for the changes that one keeper holds, or gives nil.
func requestOf(t *tree.Tree, keeper string) *tree.Request {
	for _, r := range t.HeldChanges() {
		if r.Changes.Keeper == keeper {
			return r
		}
	}
	return nil
}

// reasonsAgainst gives each reason that the gate has against some of the batches, once.
func (s *session) reasonsAgainst(tx *ledger.Tx, run *tree.Run, batches []batch, approvals []decision.Approval) ([]decision.Reason, error) {
	var reasons []decision.Reason
	for _, b := range batches {
		decided, err := s.keeper.gate.JudgeFolderCall(tx, s.set, run, b.call(approvals))
		if err != nil {
			return nil, err
		}
		for _, reason := range decided.Reasons {
			if !slices.ContainsFunc(reasons, func(known decision.Reason) bool { return known.Key() == reason.Key() }) {
				reasons = append(reasons, reason)
			}
		}
	}
	return reasons, nil
}

func brief(held []batch) *entry.Changes {
	listed := rowsOf(held)
	changes := &entry.Changes{Total: len(listed)}
	for _, r := range listed[:min(len(listed), maxListed)] {
		shown := r.report()
		changes.Listed = append(changes.Listed, entry.HeldChange{
			Folder: shown.Folder,
			Path:   value.Shorten(shown.Path, maxListedPath),
			Kind:   shown.Kind,
			Why:    value.Shorten(shown.Why, maxListedPath),
		})
	}
	return changes
}
