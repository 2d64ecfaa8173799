package ledger

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/store"
)

const (
	// confirmPause parts two attempts to learn whether a commit took place.
	confirmPause = 25 * time.Millisecond
	// confirmFor is how long a commit that was never answered is asked after.
	confirmFor = time.Minute
)

// Shared reports whether other nodes may be using the ledger.
func (l *Ledger) Shared() bool { return l.store.Shared() }

// Shared is [Ledger.Shared].
func (tx *Tx) Shared() bool { return tx.store.Shared() }

// Holder says what has become of the node that appended one of the tree's entries, or that has since claimed it.
// An error fails the transaction.
func (tx *Tx) Holder(seq int64) store.Presence {
	node, unread := tx.nodeOf(seq)
	presence, err := tx.store.PresenceOf(tx.Local(), max(node, -node))
	tx.err = cmp.Or(tx.err, unread, err)
	if tx.err != nil {
		return store.Alive
	}
	return presence
}

func (tx *Tx) nodeOf(seq int64) (node int64, err error) {
	_, err = store.One(tx.Local(), `SELECT node FROM entries WHERE tree = $1 AND seq = $2`, []any{tx.Tree.ID, seq}, &node)
	return node, err
}

// Leave lets any one node claim what an entry began. Until one does, the entry has this node's id, negated.
func (tx *Tx) Leave(seq int64) { tx.hold(seq, -tx.store.Node()) }

// Claim makes this node the holder of an entry that was left, and reports whether it was.
func (tx *Tx) Claim(seq int64) (bool, error) {
	node, err := tx.nodeOf(seq)
	if err != nil || node >= 0 {
		return false, err
	}
	tx.hold(seq, tx.store.Node())
	return true, nil
}

func (tx *Tx) hold(seq, node int64) {
	tx.Local().Exec(`UPDATE entries SET node = $1 WHERE tree = $2 AND seq = $3`, node, tx.Tree.ID, seq)
}

// confirm finds out whether a commit that was never answered took place, by looking for its last entry.
// The home's lock comes only once that transaction has ended, one way or the other.
// An entry can be seen though the standby lacks it, so the look also writes: its own commit then waits for the standby.
func (l *Ledger) confirm(ctx context.Context, id string, last store.Head, unsure error) error {
	const query = `SELECT entry FROM entries WHERE tree = $1 AND seq = $2 AND abs(node) = $3`
	for began := time.Now(); ; time.Sleep(confirmPause) {
		var line []byte
		err := l.store.WriteTree(context.WithoutCancel(ctx), entry.HomeTree, func(tx *store.Tx) error {
			tx.Local().Exec(`UPDATE entries SET node = node WHERE tree = $1 AND seq = $2`, id, last.Seq)
			_, err := store.One(tx.Local(), query, []any{id, last.Seq, l.store.Node()}, &line)
			return err
		})
		switch {
		case err == nil && tlog.RecordHash(line).String() == last.Hash:
			return nil
		case err == nil:
			return problem.Unavailable.Errorf("the database cannot be used: its connection broke, and nothing was recorded")
		case ctx.Err() != nil || time.Since(began) > confirmFor:
			return unsure
		}
	}
}

// Unsure reports whether an error leaves it open that the transaction was committed.
func Unsure(err error) bool { return errors.Is(err, store.ErrUnsure) }
