package stats

import (
	"context"

	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/store"
)

// Counter keeps the sums by day. They can be rebuilt from the ledger, but for the spend of erased runs.
type Counter struct {
	view   *ledger.View
	tables *index.Projection
}

// New counts a ledger into the tables of [index.Stats].
func New(view *ledger.View, tables *index.Projection) *Counter {
	return &Counter{view: view, tables: tables}
}

// CatchUp counts every entry so far.
func (c *Counter) CatchUp(ctx context.Context) error {
	return c.tables.CatchUp(ctx, func() index.Batch {
		return &batch{stored: c.tables, days: map[int64]sums{}, trees: map[string]*unfinished{}}
	})
}

// unfinishedOf gives what is still open in a tree, which is read when the batch first meets the tree.
func (b *batch) unfinishedOf(id string) (*unfinished, error) {
	if u := b.trees[id]; u != nil {
		return u, nil
	}
	var text []byte
	found, err := store.One(b.stored, `SELECT state FROM tallying WHERE tree = $1`, []any{id}, &text)
	if err != nil {
		return nil, err
	}
	u := &unfinished{Requests: map[string]request{}, Calls: map[string]call{}, stored: found}
	b.trees[id] = u
	if !found {
		return u, nil
	}
	return u, value.Decode(text, u)
}

// Save adds the batch to the stored sums.
func (b *batch) Save(tx *index.Tx) error {
	for id, u := range b.trees {
		if u.Live || len(u.Requests)+len(u.Calls) > 0 {
			tx.Exec(`INSERT INTO tallying VALUES ($1, $2) ON CONFLICT (tree) DO UPDATE SET state = $2`, id, value.Text(u))
		} else if u.stored {
			tx.Exec(`DELETE FROM tallying WHERE tree = $1`, id)
		}
	}
	for _, a := range b.answers {
		tx.Exec(`INSERT INTO answers VALUES ($1, $2)`, a.day, a.waited.Milliseconds())
	}
	for day, s := range b.days {
		for name, amount := range s {
			if err := addToTally(tx, day, name, amount); err != nil {
				return err
			}
		}
	}
	return nil
}

// addToTally adds in Go, since the database's own arithmetic is not exact.
func addToTally(tx *index.Tx, day int64, name string, amount value.Decimal) error {
	text := []byte("0")
	if _, err := store.One(tx, `SELECT amount FROM tallies WHERE day = $1 AND name = $2`, []any{day, name}, &text); err != nil {
		return err
	}
	var sum value.Decimal
	if err := sum.UnmarshalJSON(text); err != nil {
		return err
	}
	tx.Exec(`INSERT INTO tallies VALUES ($1, $2, $3) ON CONFLICT (day, name) DO UPDATE SET amount = $3`, day, name, sum.Add(amount).String())
	return nil
}
