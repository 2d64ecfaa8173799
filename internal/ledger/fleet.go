package ledger

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/store"
)

const (
	// glance is how often the trees that are watched are compared with the database, where other nodes may add to them.
	glance = 25 * time.Millisecond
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
	if tx.err = cmp.Or(tx.err, unread, err); tx.err != nil {
		return store.Alive
	}
	return presence
}

func (tx *Tx) nodeOf(seq int64) (node int64, err error) {
	_, err = store.One(tx.Local(), `SELECT node FROM entries WHERE tree = $1 AND seq = $2`, []any{tx.Tree.ID, seq}, &node)
	return node, err
}

// Leave lets any one node claim what an entry began.
func (tx *Tx) Leave(seq int64) { tx.hold(seq, -tx.store.Node()) }

// Claim makes this node the holder of an entry that was left, and reports whether it was.
func (tx *Tx) Claim(seq int64) (bool, error) {
	node, err := tx.nodeOf(seq)
	if node < 0 {
		tx.hold(seq, tx.store.Node())
	}
	return node < 0, err
}

func (tx *Tx) hold(seq, node int64) {
	tx.Local().Exec(`UPDATE entries SET node = $1 WHERE tree = $2 AND seq = $3`, node, tx.Tree.ID, seq)
}

// confirm finds out whether a commit that was never answered took place, by looking for its last entry.
// The home's lock comes only once that transaction has ended, one way or the other.
func (l *Ledger) confirm(ctx context.Context, id string, last store.Head, unsure error) error {
	for began := time.Now(); ; time.Sleep(glance) {
		var line []byte
		err := l.store.WriteTree(context.WithoutCancel(ctx), entry.HomeTree, func(tx *store.Tx) error {
			_, err := store.One(tx.Local(), `SELECT entry FROM entries WHERE tree = $1 AND seq = $2 AND abs(node) = $3`, []any{id, last.Seq, l.store.Node()}, &line)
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

// editions lets those who ask for the edition at the same time share one query.
type editions struct {
	mu      sync.Mutex
	next    *edition
	reading bool
}

type edition struct {
	hash string
	err  error
	done chan struct{}
}

// Generation changes with each entry of the home's tree, so with each change to the operator's file, a credential,
// a person or an operation. It is read after the call begins, and so shows all that any node had acknowledged by then.
func (l *Ledger) Generation() (string, error) {
	e := &l.editions
	e.mu.Lock()
	if e.next == nil {
		e.next = &edition{done: make(chan struct{})}
	}
	wanted := e.next
	if !e.reading {
		e.reading = true
		go l.readEditions()
	}
	e.mu.Unlock()
	<-wanted.done
	return wanted.hash, wanted.err
}

func (l *Ledger) readEditions() {
	for e := &l.editions; ; {
		e.mu.Lock()
		wanted := e.next
		e.next, e.reading = nil, wanted != nil
		if e.mu.Unlock(); wanted == nil {
			return
		}
		_, wanted.err = store.One(l.store, `SELECT hash FROM trees WHERE id = $1`, []any{entry.HomeTree}, &wanted.hash)
		close(wanted.done)
	}
}

// Overdue lists some trees whose alarms should have rung a short while ago, as a node that died may have taken them.
func (v *View) Overdue() ([]string, error) {
	now := v.Now()
	return store.Strings(v.db, `SELECT id FROM trees WHERE due > 0 AND due BETWEEN $1 AND $2 ORDER BY due DESC LIMIT 500`,
		store.Micros(now.Add(-2*time.Minute)), store.Micros(now.Add(-2*store.Skew)))
}

// Unsure reports whether an error leaves it open that the transaction was committed.
func Unsure(err error) bool { return errors.Is(err, store.ErrUnsure) }
