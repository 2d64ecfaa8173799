package ledger

import (
	"context"
	"errors"
	"strconv"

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
		var payloads int
		if err == nil {
			_, err = store.One(tx, `SELECT count(payload) FROM entries WHERE tree = $1`, []any{id}, &payloads)
		}
		if err != nil {
			return err
		}
		tx.Append(entry.Subject{Kind: entry.TreeErased, Run: entry.RunID(id), By: by, Codes: append([]string{"payloads=" + strconv.Itoa(payloads)}, codes...)}, nil)
		tx.Exec(`UPDATE trees SET key = NULL WHERE id = $1`, id)
		tx.Exec(`UPDATE entries SET payload = NULL WHERE tree = $1`, id)
		tx.Exec(`UPDATE runs SET purpose = NULL WHERE tree = $1`, id)
		tx.Exec(`DELETE FROM reach WHERE tree = $1`, id)
		return nil
	})
	if errors.Is(err, ErrKept) {
		return nil
	} else if err != nil && !errors.Is(err, ErrErased) {
		return err
	}
	l.folded.Remove(id)
	l.viewed.Remove(id)
	l.asks.Store(nil)
	return l.store.Flush(ctx)
}

// Last gives a tree's last entry.
func (v *View) Last(id string) (last *Record, err error) {
	h, err := v.head(v.db, id)
	if err == nil {
		err = h.records(v.db, id, h.seq, h.seq, func(r *Record) error { last = r; return nil })
	}
	return last, err
}
