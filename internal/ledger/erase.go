package ledger

import (
	"context"
	"errors"
	"strconv"

	"behest/internal/ledger/index"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// ErrKept is for the function given to [Ledger.Erase] to say that the tree is not due.
var ErrKept = errors.New("it is to be kept")

// Erase destroys a tree's key and payloads, and leaves its chain whole. The key goes in one small transaction, in which
// prepare may refuse, or erase what else is the tree's; the codes that it gives are recorded in clear.
// The payloads follow in batches, which [Ledger.FinishErasures] takes up if they are cut short.
func (l *Ledger) Erase(ctx context.Context, id, by string, prepare func(*Tx) (codes []string, err error)) error {
	// A long tree's payloads are counted outside the writer, and only the latest in it.
	counted, err := l.Length(id)
	if err != nil {
		return err
	}
	earlier, err := countPayloads(l.store, id, 0, counted)
	if err != nil {
		return err
	}
	err = l.Update(ctx, id, func(tx *Tx) error {
		if err := tx.WillDelete(0); err != nil {
			return err
		}
		codes, err := prepare(tx)
		if err != nil {
			return err
		}
		later, err := countPayloads(tx.Local(), id, counted, tx.Tree.Seq)
		if err != nil {
			return err
		}
		tx.destroyKey(by, append([]string{"payloads=" + strconv.Itoa(earlier+later)}, codes...))
		return nil
	})
	if errors.Is(err, ErrKept) {
		return nil
	}
	if err != nil && !errors.Is(err, ErrErased) {
		return err
	}
	l.Refold(id)
	l.ForgetAsks()
	return l.purge(ctx, id)
}

func countPayloads(q store.Querier, id string, after, last int64) (count int, err error) {
	const query = `SELECT count(*) FROM entries WHERE tree = $1 AND seq > $2 AND seq <= $3 AND payload IS NOT NULL`
	_, err = store.One(q, query, []any{id, after, last}, &count)
	return count, err
}

func (tx *Tx) destroyKey(by string, codes []string) {
	id := tx.Tree.ID
	tx.Append(entry.Subject{Kind: entry.TreeErased, Run: entry.RunID(id), By: by, Codes: codes}, nil)
	tx.Exec(`UPDATE trees SET key = NULL WHERE id = $1`, id)
	tx.Exec(`INSERT INTO erasures (tree) VALUES ($1) ON CONFLICT DO NOTHING`, id)
	index.ErasePurpose(tx.Tx, id)
	tx.Exec(`DELETE FROM reach WHERE tree = $1`, id)
}
