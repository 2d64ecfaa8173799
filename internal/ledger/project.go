package ledger

import (
	"context"

	"behest/internal/record/entry"
	"behest/internal/store"
)

// projectionBatch bounds the entries of one transaction, so that calls are not kept waiting.
const projectionBatch = 1000

// Project brings the tables of a named projection up to date. Apply is given each entry once,
// however many nodes call this, and a tree's entries in order.
func (l *Ledger) Project(ctx context.Context, name string, apply func(*store.Tx, *entry.Entry) error) error {
	if _, err := l.Seal(ctx); err != nil {
		return err
	}
	for {
		var from int64
		if _, err := store.One(l.store, `SELECT position FROM projected WHERE name = $1`, []any{name}, &from); err != nil {
			return err
		}
		entries, next, err := l.Feed(from, projectionBatch)
		if err != nil || next == from {
			return err
		}
		var ours bool
		err = l.store.WriteApart(ctx, "projection "+name, func(tx *store.Tx) (err error) {
			ours, err = store.One(tx, `INSERT INTO projected (name, position) VALUES ($1, $2)
				ON CONFLICT (name) DO UPDATE SET position = $2 WHERE projected.position = $3 RETURNING name`, []any{name, next, from}, new(string))
			for i := 0; ours && err == nil && i < len(entries); i++ {
				err = apply(tx, &entries[i])
			}
			return err
		})
		if err != nil || ours && len(entries) < projectionBatch {
			return err
		}
	}
}
