package stats

import (
	"context"
	"sync"

	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// batchSize bounds the entries counted between two writes.
const batchSize = 5000

// Counter keeps the sums by day. They can be rebuilt from the ledger, but for the spend of erased runs.
type Counter struct {
	store  store.Querier
	ledger *ledger.Ledger
	mu     sync.Mutex
}

// NewCounter counts a ledger into tables of its own store.
func NewCounter(s store.Querier, l *ledger.Ledger) *Counter { return &Counter{store: s, ledger: l} }

// CatchUp counts every entry so far.
func (c *Counter) CatchUp(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.ledger.Seal(ctx)
	for more := true; more && err == nil; {
		more, err = c.countSome(ctx)
	}
	return err
}

func position(q store.Querier) (at int64, err error) {
	_, err = store.One(q, `SELECT position FROM tallied`, nil, &at)
	return at, err
}

func (c *Counter) countSome(ctx context.Context) (more bool, err error) {
	from, err := position(c.store)
	if err != nil {
		return false, err
	}
	b := &batch{days: map[int64]sums{}, trees: map[string]*unfinished{}}
	next, err := c.ledger.FeedRecords(from, batchSize, func(id string) error { return b.load(c.store, id) }, b.count)
	if err != nil || next == from {
		return false, err
	}
	// The home's lock keeps two nodes from both adding one batch.
	return next-from >= batchSize, c.ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error {
		if at, err := position(tx); err != nil || at != from {
			return err
		}
		tx.Exec(`UPDATE tallied SET position = $1`, next)
		return b.save(tx)
	})
}

func (b *batch) load(q store.Querier, id string) error {
	if b.trees[id] != nil {
		return nil
	}
	u := &unfinished{Requests: map[string]request{}, Calls: map[string]call{}}
	b.trees[id] = u
	var text []byte
	found, err := store.One(q, `SELECT state FROM tallying WHERE tree = $1`, []any{id}, &text)
	if u.stored = found; !found {
		return err
	}
	return value.Decode(text, u)
}

func (b *batch) save(tx *ledger.Tx) error {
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
			text := []byte("0")
			var sum value.Decimal
			if _, err := store.One(tx, `SELECT amount FROM tallies WHERE day = $1 AND name = $2`, []any{day, name}, &text); err != nil {
				return err
			} else if err := sum.UnmarshalJSON(text); err != nil {
				return err
			}
			tx.Exec(`INSERT INTO tallies VALUES ($1, $2, $3) ON CONFLICT (day, name) DO UPDATE SET amount = $3`, day, name, sum.Add(amount).String())
		}
	}
	return nil
}
