package ledger

import (
	"context"
	"time"

	"behest/internal/ledger/index"
	"behest/internal/record/entry"
)

// Notes lets an owner record in the home's tree what people did with it, and read its own tables.
// It reaches no run's tree, and takes only the owner's kinds of entry.
type Notes struct {
	index.Tables
	ledger *Ledger
	owner  index.Owner
}

// Notes gives an owner its handle.
func (l *Ledger) Notes(owner index.Owner) *Notes {
	return &Notes{Tables: index.NewTables(l.store, owner), ledger: l, owner: owner}
}

// Add appends an entry, in one transaction with a change to the owner's tables. Change is told the entry's number and time.
func (n *Notes) Add(ctx context.Context, subject entry.Subject, payload any, change func(tx *index.Tx, seq int64, at time.Time) error) error {
	if err := n.owner.CheckNote(subject.Kind); err != nil {
		return err
	}
	return n.ledger.Update(ctx, entry.HomeTree, func(tx *Tx) error {
		err := index.Within(tx.Tx, n.owner, func(own *index.Tx) error { return change(own, tx.Tree.Seq+1, tx.Now) })
		if err != nil {
			return err
		}
		tx.Append(subject, payload)
		return nil
	})
}
