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

// Erase destroys a tree's key and payloads, and leaves its chain whole. In the same transaction prepare
// may refuse, or erase what else is the tree's; the codes that it gives are recorded in clear.
func (l *Ledger) Erase(ctx context.Context, id, by string, prepare func(*Tx) (codes []string, err error)) error {
	err := l.Update(ctx, id, func(tx *Tx) error {
		codes, err := prepare(tx)
		if err != nil {
			return err
		}
		return tx.erase(by, codes)
	})
	if errors.Is(err, ErrKept) {
		return nil
	}
	if err != nil && !errors.Is(err, ErrErased) {
		return err
	}
	l.Refold(id)
	l.ForgetAsks()
	return l.store.Flush(ctx)
}

func (tx *Tx) erase(by string, codes []string) error {
	id := tx.Tree.ID
	var payloads int
	if _, err := store.One(tx, `SELECT count(payload) FROM entries WHERE tree = $1`, []any{id}, &payloads); err != nil {
		return err
	}
	codes = append([]string{"payloads=" + strconv.Itoa(payloads)}, codes...)
	tx.Append(entry.Subject{Kind: entry.TreeErased, Run: entry.RunID(id), By: by, Codes: codes}, nil)
	tx.Exec(`UPDATE trees SET key = NULL WHERE id = $1`, id)
	tx.Exec(`UPDATE entries SET payload = NULL WHERE tree = $1`, id)
	index.ErasePurpose(tx.Tx, id)
	tx.Exec(`DELETE FROM reach WHERE tree = $1`, id)
	return nil
}
