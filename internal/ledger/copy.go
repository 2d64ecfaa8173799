package ledger

import (
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// noteCopies records that the tree holds payloads of others. It refuses if one of those has been erased since it was read.
func (tx *Tx) noteCopies(sources []string) error {
	for _, source := range sources {
		kept, err := store.One(tx, `SELECT id FROM trees WHERE id = $1 AND key IS NOT NULL`, []any{source}, new(string))
		if err != nil {
			return err
		}
		if !kept {
			return problem.Conflict.Errorf("run %s: %w; try again", entry.RunID(source), ErrErased)
		}
		tx.Exec(`INSERT INTO copies VALUES ($1, $2)`, source, tx.Tree.ID)
	}
	return nil
}

// Copies lists the trees that still hold copies of this one's payloads.
func (tx *Tx) Copies() ([]string, error) {
	return store.Strings(tx, `SELECT tree FROM copies JOIN trees ON trees.id = tree WHERE source = $1 AND key IS NOT NULL`, tx.Tree.ID)
}
