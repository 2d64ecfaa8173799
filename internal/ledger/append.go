package ledger

import (
	"cmp"
	"fmt"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"behest/internal/kernel/value"
	"behest/internal/ledger/index"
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
	// head is the tree's row as the transaction found it.
	head head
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
	if tx.Err() == nil {
		tx.err = tx.append(subject, payload)
	}
}

// Err is the error of an earlier Append, or of a value that Tree could not read. After either, Tree no longer changes.
func (tx *Tx) Err() error { return cmp.Or(tx.err, tx.Tree.Err()) }

func (tx *Tx) append(subject entry.Subject, payload any) error {
	e := &entry.Entry{Format: entry.Format, Tree: tx.Tree.ID, Seq: tx.Tree.Seq + 1, Prev: tx.folded.hash, At: tx.Now, Subject: subject}
	plain, err := encodePayload(payload)
	if err != nil {
		return err
	}
	if payload != nil {
		e.Digest = digest(tx.folded.digests, plain)
	}
	// The home's fold looks at no payload, so nothing else would stop an entry that can never be read back.
	if e.Tree == entry.HomeTree {
		record := &Record{Entry: *e, Payload: plain}
		if _, err := record.Decode(); err != nil {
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
	sealed, err := tx.sealPayload(e, payload, plain)
	if err != nil {
		return err
	}
	tx.Local().Exec(`INSERT INTO entries (tree, seq, entry, payload, node) VALUES ($1, $2, $3, $4, $5)`,
		e.Tree, e.Seq, string(line), sealed, tx.store.Node())
	tx.updateReach(e)
	switch e.Kind {
	case entry.RequestOpened, entry.RequestAnswered, entry.RequestClosed:
		index.UpdateAsk(tx.Tx, tx.folded.box, tx.Tree, e.Request)
	case entry.GrantRenewed:
		index.UpdateAsks(tx.Tx, tx.folded.box, tx.Tree)
	}
	return nil
}

// sealPayload gives what the row of an entry that has been applied is to hold, or nil if it has no payload.
func (tx *Tx) sealPayload(e *entry.Entry, payload any, plain []byte) ([]byte, error) {
	if payload == nil {
		return nil, nil
	}
	stored, err := tx.storePayload(e, payload, plain)
	if err != nil {
		return nil, err
	}
	if len(stored.text) > 0 {
		tx.folded.count(e, stored.text)
	} else {
		tx.folded.count(e, plain)
	}
	packed, err := stored.pack()
	if err != nil {
		return nil, err
	}
	return tx.folded.box.Seal(payloadName(e.Tree, e.Seq), packed), nil
}

// encodePayload gives nil for no payload.
func encodePayload(payload any) ([]byte, error) {
	if payload == nil {
		return nil, nil
	}
	plain, err := value.Encode(payload)
	if err != nil {
		return nil, err
	}
	if len(plain) > MaxPayload {
		return nil, ErrTooLarge
	}
	return plain, nil
}

// After runs f once the transaction is on disk, and never otherwise.
func (tx *Tx) After(f func()) { tx.after = append(tx.after, f) }

// Finally runs f however the transaction ends, later than all that [Tx.After] was given.
func (tx *Tx) Finally(f func()) { *tx.finally = append(*tx.finally, f) }

// Snapshot shows the tree as the transaction has it so far, to code that only reads.
func (tx *Tx) Snapshot() *Snapshot {
	return &Snapshot{Tree: tx.Tree, Now: tx.Now, db: tx.Local(), keys: tx.folded.treeKeys}
}

// Payload reads back the payload of one of the tree's entries.
func Payload[T any](tx *Tx, seq int64) (*T, error) {
	payload := new(T)
	if err := tx.Snapshot().Payload(seq, payload); err != nil {
		return nil, err
	}
	return payload, nil
}

func (tx *Tx) grew() bool { return tx.Tree.Seq > tx.head.Seq }

func rootState(t *tree.Tree) string {
	if run := t.Runs[entry.RunID(t.ID)]; run != nil {
		return string(run.State())
	}
	return ""
}

// updateHead keeps the tree's row true, and the state under which its run is listed.
func (tx *Tx) updateHead() {
	t := tx.Tree
	hash := tx.folded.hash
	tag := tx.tags.view.headTag(t.ID, t.Seq, hash)
	m := tx.schedule()
	if state := rootState(t); state != tx.state {
		index.SetState(tx.Tx, entry.RunID(t.ID), state)
	}
	switch {
	case m != tx.head.Marks:
		tx.Local().Exec(`UPDATE trees SET head = $1, hash = $2, due = $3, alarm = $4, busy = $5, requests = $6, tag = $7,
			unsealed = sealed < $1 WHERE id = $8`, t.Seq, hash, m.Due, m.Alarm, m.Busy, m.Requests, tag, t.ID)
	case tx.grew():
		tx.Local().Exec(`UPDATE trees SET head = $1, hash = $2, tag = $3, unsealed = TRUE WHERE id = $4`, t.Seq, hash, tag, t.ID)
	}
	tx.last = store.Head{Seq: t.Seq, Hash: hash, Tag: tag, Marks: m, Key: tx.head.Key}
	tx.KeepHead(tx.last)
}

// schedule sees that an alarm is set for no later than the tree is due, and gives the marks for the tree's row.
func (tx *Tx) schedule() store.Marks {
	t, was := tx.Tree, tx.head.Marks
	m := store.Marks{
		Due:      store.Micros(t.Due()),
		Alarm:    was.Alarm,
		Requests: int64(len(t.Open) + len(t.Notices)),
		Busy:     t.Busy(),
	}
	now := store.Micros(tx.Now)
	alarmSet := m.Alarm > now
	switch {
	case m.Due > now && (!alarmSet || m.Due < m.Alarm):
		tx.Alarm(t.ID, time.UnixMicro(m.Due))
		m.Alarm = m.Due
	case alarmSet && m.Alarm <= min(m.Due, now+time.Minute.Microseconds()):
		// The alarm will soon have the tree looked at anyway. Until then the row may overstate the need, which spares its indexes.
		m.Due = m.Alarm
		m.Busy = m.Busy || was.Busy
	}
	return m
}

// Retitle keeps the lists of runs and requests true after the purpose of a tree's first run has changed.
func (tx *Tx) Retitle(run *tree.Run) {
	index.SetPurpose(tx.Tx, tx.folded.box, run.ID, run.Purpose)
	index.UpdateAsks(tx.Tx, tx.folded.box, tx.Tree)
}

// Mark is [index.MarkStuck], in a transaction on the home's tree.
func (tx *Tx) Mark(s index.StalledTree, why string) (bool, error) {
	return index.MarkStuck(tx.Tx, s, why, tx.Now)
}
