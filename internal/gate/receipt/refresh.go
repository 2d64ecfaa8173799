package receipt

import (
	"context"

	"behest/internal/ledger"
	"behest/internal/record/tree"
)

// Refresh is [Keeper.Review] for the tree of a run, in a transaction of its own.
func (k *Keeper) Refresh(ctx context.Context, run string) error {
	return k.ledger.UpdateRun(ctx, run, func(tx *ledger.Tx, _ *tree.Run) error {
		k.Review(tx)
		return nil
	})
}
