package connectors

import (
	"context"

	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// trees answers a pool's questions from the ledger.
type trees struct{ ledger *ledger.Ledger }

func (t trees) HasEnded(id string) bool {
	run, err := t.ledger.Run(entry.RunID(id))
	return err == nil && !run.Live()
}

// HasCalled is true if the tree cannot be read: to be told of a loss for nothing does less harm than not to be told.
func (t trees) HasCalled(id, connector string) bool {
	called := false
	err := t.ledger.ReadLive(context.Background(), entry.RunID(id), func(s *ledger.Snapshot, _ *tree.Run) error {
		for _, effect := range s.Tree.Effects {
			name, _ := operation.Split(effect.Op)
			reached := effect.State == tree.EffectDone || effect.State == tree.EffectInDoubt
			if name == connector && reached && !operation.IsMethod(effect.Op) {
				called = true
				break
			}
		}
		return nil
	})
	return called || err != nil
}
