package ledger

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"behest/internal/record/entry"
	"behest/internal/secret/keys"
)

// Whoever can write to the database must gain no right by it. So a row that confers one has a tag, a keyed digest of
// its table, its name, its values and the place in the home's tree at which it was written. An entry there names
// the row and that place. The tag shows a row that was forged or altered; the entry, one that was deleted or put back.
// A log that was restored from a backup reaches the same numbers again, so a place also has a random part.

// The ways in which a row fails. Each completes a sentence that begins with the row.
var (
	ErrRowAltered = errors.New("was written or altered outside Behest")
	ErrRowStale   = errors.New("was put back outside Behest, from before its last change")
	ErrRowDeleted = errors.New("was deleted outside Behest")
)

// Row is a row that confers a right.
type Row struct {
	Table, Name string
	// Values are those of its columns on which the right depends.
	Values []string
}

// rowChanges is the part of a home entry's payload that names rows, each as [rowID] does.
type rowChanges struct {
	// At is the number that the next entry had as the first row was changed. Other entries may come before this one.
	At       int64    `json:"tagged_at"`
	Nonce    string   `json:"tagged_nonce"`
	Tagged   []string `json:"tagged"`
	Untagged []string `json:"untagged"`
	// All means that no row but those in Tagged has a tag.
	All bool `json:"tagged_all"`
}

// place is where in the home's log some rows were changed.
type place struct {
	seq   int64
	nonce string
}

func rowID(table, name string) string { return table + "/" + name }

// TagColumn is the SQL for a row's tag, in a query of its table. A row and its tag must be read by one query.
func TagColumn(table string) string {
	return `coalesce((SELECT tag FROM tags WHERE tags.id = '` + table + `/' || ` + table + `.name), '')`
}

// Tag authenticates a row that this transaction on the home's tree writes.
// Record must become the payload of an entry that it appends.
func (tx *Tx) Tag(record map[string]any, row Row) {
	id := rowID(row.Table, row.Name)
	at := tx.recordRow(record, "tagged", id)
	tx.Exec(`INSERT INTO tags (id, tag) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET tag = $2`, id, rowTag(tx.tags.key, row, at))
}

// Untag is [Tx.Tag] for a row that the transaction deletes. No copy of the row passes afterwards.
func (tx *Tx) Untag(record map[string]any, table, name string) {
	id := rowID(table, name)
	tx.Exec(`DELETE FROM tags WHERE id = $1`, id)
	tx.recordRow(record, "untagged", id)
}

// recordRow adds a row to one of a record's lists, and gives the place of all the record's changes.
func (tx *Tx) recordRow(record map[string]any, list, id string) place {
	ids, _ := record[list].([]string)
	record[list] = append(ids, id)
	return tx.placeOf(record)
}

func (tx *Tx) placeOf(record map[string]any) place {
	if seq, placed := record["tagged_at"].(int64); placed {
		nonce, _ := record["tagged_nonce"].(string)
		return place{seq: seq, nonce: nonce}
	}
	at := place{seq: tx.Tree.Seq + 1, nonce: rand.Text()}
	record["tagged_at"] = at.seq
	record["tagged_nonce"] = at.nonce
	reader := tx.tags
	reader.pending.Store(at, true)
	tx.Finally(func() { reader.pending.Delete(at) })
	tx.After(func() {
		if _, err := tx.tags.read(); err != nil {
			slog.Error("the home's log could not be read after a change", "error", err)
		}
	})
	return at
}

func rowTag(key keys.Key, row Row, at place) string {
	where := strconv.FormatInt(at.seq, 10) + "." + at.nonce
	return where + "." + key.Tag(append([]string{"row", row.Table, row.Name, where}, row.Values...)...)
}

// placeIn gives the place that a tag claims. A text that is no tag claims one for which it is not the tag.
func placeIn(tag string) place {
	number, rest, _ := strings.Cut(tag, ".")
	nonce, _, _ := strings.Cut(rest, ".")
	seq, _ := strconv.ParseInt(number, 10, 64)
	return place{seq: seq, nonce: nonce}
}

// Tags checks rows against the home's log as it stood at one moment. Get it before reading
// the rows: one that is newer has the log read on, and one that is older does not pass.
type Tags struct {
	reader *tagReader
	// last holds each row's last change, by [rowID].
	last map[string]rowChange
	// seq and hash are those of the last entry that was read.
	seq  int64
	hash string
}

type rowChange struct {
	place
	deleted bool
}

// Tags reads all that any node has added to the home's log.
func (l *Ledger) Tags() (*Tags, error) { return l.tags.read() }

// Tags gives what [Ledger.Tags] last gave, which includes each change that this node has made. It reads nothing.
func (tx *Tx) Tags() *Tags { return tx.tags.latest.Load() }

// Check gives nil if Behest wrote the row, and has not changed it since.
// It may need a connection of its own, so the query that read the row must have ended.
func (t *Tags) Check(row Row, tag string) error {
	at := placeIn(tag)
	if !keys.SameTag(tag, rowTag(t.reader.key, row, at)) {
		return ErrRowAltered
	}
	id := rowID(row.Table, row.Name)
	if t.last[id] == (rowChange{place: at}) {
		return nil
	}
	// A change stays pending until it is in the log, so this must be asked before the log is read.
	if _, pending := t.reader.pending.Load(at); pending {
		return nil
	}
	if at.seq <= t.seq {
		return ErrRowStale
	}
	later, err := t.reader.read()
	if err != nil {
		return fmt.Errorf("could not be compared with the home's log: %w", err)
	}
	// The row may have been changed yet again since it was read.
	if change := later.last[id]; change.place == at || change.seq > at.seq {
		return nil
	}
	return ErrRowStale
}

// Written gives the place in the home's tree at which a row was last written, or 0 if there should be no such row.
func (t *Tags) Written(table, name string) int64 {
	change := t.last[rowID(table, name)]
	if change.deleted {
		return 0
	}
	return change.seq
}

// Names lists, in order, the rows that a table should have.
func (t *Tags) Names(table string) []string {
	var names []string
	for id, change := range t.last {
		if name, ok := strings.CutPrefix(id, rowID(table, "")); ok && !change.deleted {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (t *Tags) apply(r *Record) error {
	if r.Payload == nil {
		return nil
	}
	var changes rowChanges
	if err := json.Unmarshal(r.Payload, &changes); err != nil {
		return fmt.Errorf("entry %d of the home's tree: %w", r.Seq, err)
	}
	at := place{seq: changes.At, nonce: changes.Nonce}
	if changes.All {
		for id := range t.last {
			t.last[id] = rowChange{place: at, deleted: true}
		}
	}
	for _, id := range changes.Tagged {
		t.last[id] = rowChange{place: at}
	}
	for _, id := range changes.Untagged {
		t.last[id] = rowChange{place: at, deleted: true}
	}
	return nil
}

// tagReader keeps a ledger's [Tags] up to date. Each entry of the home's tree is read once.
type tagReader struct {
	view   *View
	key    keys.Key
	latest atomic.Pointer[Tags]
	// pending holds the [place] of each change that this node is making, whose rows may be read before the log has it.
	pending sync.Map
	// mu is held while entries are read.
	mu sync.Mutex
}

func newTagReader(v *View) *tagReader {
	r := &tagReader{view: v, key: v.tagKey}
	r.latest.Store(&Tags{reader: r, last: map[string]rowChange{}})
	return r
}

func (r *tagReader) read() (*Tags, error) {
	known := r.latest.Load()
	h, err := readHead(r.view.db, entry.HomeTree)
	if err != nil {
		return nil, err
	}
	if h.Seq > 0 && h.Hash == known.hash {
		return known, nil
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	next, err := r.extend(r.latest.Load())
	if err != nil {
		// A database that was restored from a backup has another chain.
		next, err = r.extend(&Tags{last: map[string]rowChange{}})
	}
	if err != nil {
		return nil, err
	}
	r.latest.Store(next)
	return next, nil
}

func (r *tagReader) extend(known *Tags) (*Tags, error) {
	next := &Tags{reader: r, last: maps.Clone(known.last)}
	h, err := r.view.readChain(entry.HomeTree, known.seq, known.hash, next.apply)
	if err != nil {
		return nil, err
	}
	next.seq = h.Seq
	next.hash = h.Hash
	return next, nil
}

// ReadHomeLog shows found each entry of the home's tree. They are authentic only if it returns nil.
func (v *View) ReadHomeLog(found func(*Record) error) error {
	_, err := v.readChain(entry.HomeTree, 0, "", found)
	return err
}

// readChain reads the entries that follow the one with a given number and hash, and checks that they lead to a tagged head.
func (v *View) readChain(id string, after int64, hash string, found func(*Record) error) (head, error) {
	h, err := v.openHead(id)
	if err != nil {
		return h, err
	}
	if err := v.checkHead(id, h); err != nil {
		return h, err
	}
	if h.erased() && id == entry.HomeTree {
		return h, fmt.Errorf("the key of tree %s was removed; run `behest verify`", id)
	}
	if h.erased() {
		return h, erasedRun(entry.RunID(id))
	}
	err = h.records(v.db, span{id, after + 1, h.Seq}, whole, func(r *Record) error {
		if r.erased() && id != entry.HomeTree {
			return erasedRun(entry.RunID(id)) // A reader that holds no lock may be overtaken by an erasure.
		}
		if r.Prev != hash || !h.vouchesFor(r) {
			return fmt.Errorf("entry %d of tree %s was altered; run `behest verify`", r.Seq, id)
		}
		hash = r.Hash
		return found(r)
	})
	if err != nil {
		return h, err
	}
	if hash != h.Hash {
		return h, fmt.Errorf("the last entries of tree %s were altered or removed; run `behest verify`", id)
	}
	return h, nil
}
