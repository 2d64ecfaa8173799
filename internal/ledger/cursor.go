package ledger

import (
	"time"

	"behest/internal/store"
)

// Cursor names a reader's stored position in [Ledger.Feed].
type Cursor string

// End is the position after the last sealed entry.
func End(q store.Querier) (position int64, err error) {
	_, err = store.One(q, `SELECT position + last - first + 1 FROM log ORDER BY position DESC LIMIT 1`, nil, &position)
	return position, err
}

// Start puts a cursor that has no position at the end, so that its reader meets no history.
func (c Cursor) Start(tx *store.Tx) error {
	end, err := End(tx)
	tx.Exec(`INSERT INTO projections (name, position) VALUES ($1, $2) ON CONFLICT DO NOTHING`, string(c), end)
	return err
}

// Forget undoes Start.
func (c Cursor) Forget(tx *store.Tx) { tx.Exec(`DELETE FROM projections WHERE name = $1`, string(c)) }

// Position says where the cursor is, and whether it has been started.
func (c Cursor) Position(q store.Querier) (position int64, started bool, err error) {
	started, err = store.One(q, `SELECT position FROM projections WHERE name = $1`, []any{string(c)}, &position)
	return position, started, err
}

// Claim reports whether the cursor is at a position and free, and if so keeps other nodes from it until a time.
func (c Cursor) Claim(tx *store.Tx, position int64, now, until time.Time) (bool, error) {
	free, err := store.One(tx, `SELECT name FROM projections WHERE name = $1 AND position = $2 AND until <= $3`, []any{string(c), position, store.Micros(now)}, new(string))
	if free {
		tx.Exec(`UPDATE projections SET until = $2 WHERE name = $1`, string(c), store.Micros(until))
	}
	return free, err
}

// Move frees the cursor at a new position, unless another node has moved it from the old one.
func (c Cursor) Move(tx *store.Tx, from, to int64) {
	tx.Exec(`UPDATE projections SET position = $3, until = 0 WHERE name = $1 AND position = $2`, string(c), from, to)
}
