package folders

import (
	"context"
	"fmt"
	"slices"

	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/record/entry"
)

// maxEarlier bounds the runs that get a note each.
const maxEarlier = 3

// Earlier gives notes on the changes to a run's folders that its issuer's other runs have waiting, latest first.
// The run's copies lack them, although a conversation that is resumed there remembers them.
func (k *Keeper) Earlier(ctx context.Context, run string) ([]string, error) {
	var notes []string
	err := k.with(ctx, run, func(s *session) (err error) {
		notes, err = s.notesOnEarlier(ctx)
		return err
	})
	return notes, err
}

func (s *session) notesOnEarlier(ctx context.Context) ([]string, error) {
	asks, err := s.keeper.ledger.Asks()
	if err != nil {
		return nil, err
	}
	var notes []string
	for _, ask := range slices.Backward(asks) {
		if ask.Op != operation.Apply || ask.Issuer != s.issuer || ask.Run == s.run || !s.sharesFolder(ctx, ask.Run) {
			continue
		}
		if len(notes) == maxEarlier {
			return append(notes, "more runs have changes waiting here; `behest requests` lists them"), nil
		}
		notes = append(notes, fmt.Sprintf("%s has changes waiting, which this copy lacks: %s. "+
			"`behest diff %[1]s` shows them, and `behest apply %[1]s` takes them", ask.Run, ask.Gist))
	}
	return notes, nil
}

// sharesFolder reports whether another run writes in one of this one's folders. A run that cannot be read keeps no other from starting.
func (s *session) sharesFolder(ctx context.Context, run string) bool {
	var theirs []string
	err := s.keeper.ledger.Read(ctx, entry.TreeOf(run), func(seen *ledger.Snapshot) error {
		if first := seen.Tree.Runs[entry.RunID(seen.Tree.ID)]; Needed(first.Sandbox) {
			theirs = first.Sandbox.Write
		}
		return nil
	})
	return err == nil && slices.ContainsFunc(s.folders, func(f *folder) bool {
		return slices.ContainsFunc(theirs, func(other string) bool { return within(f.path, other) || within(other, f.path) })
	})
}
