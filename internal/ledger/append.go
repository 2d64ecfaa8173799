package ledger

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"behest/internal/kernel/value"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// MaxPayload bounds one entry's payload, in bytes.
const MaxPayload = 64 << 20

// ErrTooLarge marks a payload past MaxPayload.
var ErrTooLarge = problem.Usage.Errorf("a value to be recorded is larger than %d MiB", MaxPayload>>20)

// Tx is a transaction on one tree.
type Tx struct {
	*store.Tx
	Tree *tree.Tree
	// Now is the time of every entry in the transaction.
	Now time.Time

	store  *store.Store
	tags   *tagReader
	folded *folded
	head   head
	// last is the tree's row as the transaction leaves it.
	last store.Head
	// state is that of the tree's first run as the transaction began.
	state   string
	err     error
	after   []func()
	finally *[]func()
	changed bool
}

// Append adds an entry and folds it into Tree. An error fails the transaction,
// and comes back from [Ledger.Update].
func (tx *Tx) Append(subject entry.Subject, payload any) {
	if tx.err == nil {
		tx.err = tx.append(subject, payload)
	}
}

// Err is the error of an earlier Append, after which Tree no longer changes.
func (tx *Tx) Err() error { return tx.err }

func (tx *Tx) append(subject entry.Subject, payload any) error {
	e := &entry.Entry{Format: entry.Format, Tree: tx.Tree.ID, Seq: tx.Tree.Seq + 1, Prev: tx.folded.hash, At: tx.Now, Subject: subject}
	var plain, sealed []byte
	if payload != nil {
		var err error
		if plain, err = value.Encode(payload); err != nil {
			return err
		}
		if len(plain) > MaxPayload {
			return ErrTooLarge
		}
		e.Digest, sealed = digest(tx.folded.digests, plain), tx.folded.box.Seal(payloadName(e.Tree, e.Seq), plain)
	}
	// The home's fold looks at no payload, so nothing else would stop an entry that can never be read back.
	if e.Tree == entry.HomeTree {
		if _, err := decode(e.Kind, plain); err != nil {
			return fmt.Errorf("recording %s: %w", e.Kind, err)
		}
	}
	line, err := value.Encode(e)
	if err != nil {
		return err
	}
	if err := tx.Tree.Apply(e, payload); err != nil {
		return err
	}
	tx.folded.hash = tlog.RecordHash(line).String()
	tx.Local().Exec(`INSERT INTO entries (tree, seq, entry, payload, node) VALUES ($1, $2, $3, $4, $5)`, e.Tree, e.Seq, string(line), sealed, tx.store.Node())
	tx.index(e)
	switch e.Kind {
	case entry.RequestOpened, entry.RequestAnswered, entry.RequestClosed:
		tx.brief(e.Request)
	case entry.GrantRenewed:
		tx.briefAll()
	}
	return nil
}

// After runs f once the transaction is on disk, and never otherwise.
func (tx *Tx) After(f func()) { tx.after = append(tx.after, f) }

// Finally runs f however the transaction ends, later than all that [Tx.After] was given.
func (tx *Tx) Finally(f func()) { *tx.finally = append(*tx.finally, f) }

// Snapshot shows the tree as the transaction has it so far, to code that only reads.
func (tx *Tx) Snapshot() *Snapshot {
	return &Snapshot{Tree: tx.Tree, Now: tx.Now, db: tx.Local(), box: tx.folded.box}
}

// Payload reads back the payload of one of the tree's entries.
func Payload[T any](tx *Tx, seq int64) (*T, error) {
	var sealed []byte
	if _, err := store.One(tx.Local(), `SELECT payload FROM entries WHERE tree = $1 AND seq = $2`, []any{tx.Tree.ID, seq}, &sealed); err != nil {
		return nil, err
	}
	plain, err := tx.folded.box.Open(payloadName(tx.Tree.ID, seq), sealed)
	if err != nil {
		return nil, err
	}
	payload := new(T)
	return payload, value.Decode(plain, payload)
}

func (tx *Tx) grew() bool { return tx.Tree.Seq > tx.head.seq }

func rootState(t *tree.Tree) string {
	if run := t.Runs[entry.RunID(t.ID)]; run != nil {
		return run.State()
	}
	return ""
}

// project keeps the tree's row true, with an alarm set for no later than it is due.
func (tx *Tx) project() {
	t, was, now := tx.Tree, tx.head.marks, store.Micros(tx.Now)
	m := store.Marks{Due: store.Micros(t.Due()), Alarm: was.Alarm, Requests: int64(len(t.Open) + len(t.Notices)), Busy: t.Busy(), Unsealed: was.Unsealed || tx.grew()}
	if m.Due > now && (m.Alarm <= now || m.Due < m.Alarm) {
		tx.Alarm(t.ID, time.UnixMicro(m.Due))
		m.Alarm = m.Due
	} else if now < m.Alarm && m.Alarm <= min(m.Due, now+time.Minute.Microseconds()) {
		// An alarm will soon bring a look anyway. Until then the row may overstate the need for one, which spares its indexes.
		m.Due, m.Busy = m.Alarm, m.Busy || was.Busy
	}
	if state := rootState(t); state != tx.state {
		tx.Local().Exec(`UPDATE runs SET state = $1 WHERE id = $2`, state, entry.RunID(t.ID))
	}
	tag := tx.tags.view.headTag(t.ID, t.Seq, tx.folded.hash)
	switch {
	case m != was:
		tx.Local().Exec(`UPDATE trees SET head = $1, hash = $2, due = $3, alarm = $4, busy = $5, requests = $6, unsealed = $7, tag = $8 WHERE id = $9`,
			t.Seq, tx.folded.hash, m.Due, m.Alarm, m.Busy, m.Requests, m.Unsealed, tag, t.ID)
	case tx.grew():
		tx.Local().Exec(`UPDATE trees SET head = $1, hash = $2, tag = $3 WHERE id = $4`, t.Seq, tx.folded.hash, tag, t.ID)
	}
	tx.last = store.Head{Seq: t.Seq, Hash: tx.folded.hash, Tag: tag, Marks: m, Key: tx.head.wrapped}
	tx.KeepHead(tx.last)
}

// Retitle keeps the lists of runs and requests true after the purpose of a tree's first run has changed.
func (tx *Tx) Retitle(run *tree.Run) {
	tx.Exec(`UPDATE runs SET purpose = $1 WHERE id = $2`, tx.folded.box.Seal(run.ID, []byte(run.Purpose)), run.ID)
	tx.briefAll()
}

// Note records what a person did to the home, together with the change itself.
func (l *Ledger) Note(ctx context.Context, kind entry.Kind, by string, payload any, change func(*Tx) error) error {
	return l.Update(ctx, entry.HomeTree, func(tx *Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		tx.Append(entry.Subject{Kind: kind, By: by}, payload)
		return nil
	})
}

func payloadName(tree string, seq int64) string {
	return "the payload of entry " + strconv.FormatInt(seq, 10) + " of tree " + tree
}
