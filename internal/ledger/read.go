package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"behest/internal/ledger/chunks"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// pageBytes is the size of payloads past which a page of records ends early. Parsed, they may take twenty times as much.
const pageBytes = 2 << 20

// A reader takes rows from the database in batches, whose length it doubles from the first to the most while they stay within pageBytes.
const (
	firstBatch = 32
	mostBatch  = 1024
)

// Record is an entry as it is stored.
type Record struct {
	entry.Entry
	// Line is the exact bytes that Hash covers.
	Line []byte
	Hash string
	// Payload is nil if the entry has none, or it was erased.
	Payload json.RawMessage
	// Outlined means that Payload is only the [entry.Outline]. Brief is then the [entry.Brief] of the whole.
	Outlined bool
	Brief    string

	notes tree.Notes
}

func (r *Record) erased() bool { return r.Digest != "" && r.Payload == nil }

// vouchesFor reports whether a record's payload is the one that its entry names. An outline's header was checked as it was opened.
func (k treeKeys) vouchesFor(r *Record) bool {
	return r.Digest == "" || r.Outlined || r.Digest == digest(k.digests, r.Payload)
}

// detail is how much is read of a large payload.
type detail int

const (
	whole detail = iota
	outlines
)

// row is one of the table of entries.
type row struct {
	seq          int64
	line, sealed []byte
	// erased means that its tree has lost its key, and purging that the tree's payloads are still being deleted.
	erased, purging bool
}

// readRows reads the first rows of a span: at most limit, and fewer once they pass pageBytes.
func readRows(q store.Querier, s span, limit int) (rows []row, err error) {
	const query = `SELECT seq, entry, payload, (SELECT key IS NULL FROM trees WHERE id = $1),
		EXISTS (SELECT 1 FROM erasures WHERE erasures.tree = $1)
		FROM entries WHERE tree = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq`
	var r row
	size := 0
	args := []any{s.tree, s.first, min(s.last, s.first+int64(limit)-1)}
	err = store.Each(q, query, args, []any{&r.seq, &r.line, &r.sealed, &r.erased, &r.purging}, func() error {
		rows = append(rows, r)
		size += len(r.line) + len(r.sealed)
		if size > pageBytes {
			return errEnough
		}
		return nil
	})
	return rows, err
}

// records reads a span of the tree's entries. No query is open while found runs. The tree may have been erased since its keys were read.
func (k treeKeys) records(q store.Querier, s span, d detail, found func(*Record) error) error {
	for limit := firstBatch; s.length() > 0; {
		rows, err := readRows(q, s, limit)
		switch {
		case errors.Is(err, errEnough):
			limit = len(rows)
			s.first = rows[limit-1].seq + 1
		case err != nil:
			return err
		default:
			s.first += int64(limit)
			limit = min(2*limit, mostBatch)
		}
		for _, stored := range rows {
			r, err := k.open(q, s.tree, stored, d)
			if err != nil {
				return err
			}
			if err := found(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// open makes a record of a row.
func (k treeKeys) open(q store.Querier, id string, from row, d detail) (*Record, error) {
	r := &Record{Line: from.line, Hash: tlog.RecordHash(from.line).String()}
	if err := jsonv2.Unmarshal(from.line, &r.Entry); err != nil {
		return nil, fmt.Errorf("entry %d of tree %s was altered: %w", from.seq, id, err)
	}
	strayPayload := from.sealed != nil && (r.Digest == "" || from.erased && !from.purging)
	if r.Seq != from.seq || r.Tree != id || strayPayload {
		return nil, fmt.Errorf("entry %d of tree %s was altered; run `behest verify`", from.seq, id)
	}
	if r.Digest == "" || k.absent() || from.erased {
		return r, nil
	}
	stored, err := k.openPayload(&r.Entry, from.sealed)
	if err != nil {
		return nil, err
	}
	switch {
	case stored.header == nil:
		r.Payload = stored.text
	case d == outlines && len(stored.text) > 0:
		r.Payload = stored.text
		r.Outlined = true
		r.Brief = stored.header.Brief
		r.notes = stored.header.Notes
	default:
		r.Payload, err = k.readChunks(q, &r.Entry, stored.header)
	}
	if errors.Is(err, chunks.ErrDamaged) && erasedSince(q, id) {
		return r, nil
	}
	return r, err
}

// erasedSince reports whether an erasure has overtaken a reader.
func erasedSince(q store.Querier, id string) bool {
	h, err := readHead(q, id)
	return err == nil && h.erased()
}

// record reads one entry, and gives nil if there is none.
func (k treeKeys) record(q store.Querier, id string, seq int64, d detail) (found *Record, err error) {
	err = k.records(q, span{id, seq, seq}, d, func(r *Record) error {
		found = r
		return nil
	})
	return found, err
}

// checkedRecord reads an entry that has a payload, and checks that against its digest.
func (k treeKeys) checkedRecord(q store.Querier, id string, seq int64, d detail) (*Record, error) {
	r, err := k.record(q, id, seq, d)
	switch {
	case err != nil:
		return nil, err
	case r == nil || r.Digest == "":
		return nil, fmt.Errorf("%s is missing; run `behest verify`", payloadName(id, seq))
	case r.erased():
		return nil, erasedRun(entry.RunID(id))
	case !k.vouchesFor(r):
		return nil, fmt.Errorf("%s was altered; run `behest verify`", payloadName(id, seq))
	}
	return r, nil
}

// Records gives a page of a tree's entries after a given one: at most limit, and
// fewer where payloads are large.
func (v *View) Records(id string, after int64, limit int) ([]*Record, error) {
	return v.page(id, after, limit, whole)
}

// Outlines is [View.Records] for a reader that needs no arguments, inputs or results. It leaves out those of large payloads.
func (v *View) Outlines(id string, after int64, limit int) ([]*Record, error) {
	return v.page(id, after, limit, outlines)
}

func (v *View) page(id string, after int64, limit int, d detail) ([]*Record, error) {
	h, err := v.openHead(id)
	if err != nil {
		return nil, err
	}
	after = min(max(after, 0), h.Seq)
	last := after + min(int64(limit), h.Seq-after)
	var page []*Record
	size := 0
	err = h.records(v.db, span{id, after + 1, last}, d, func(r *Record) error {
		page = append(page, r)
		size += len(r.Payload)
		if size > pageBytes {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return page, nil
	}
	return page, err
}

// Last gives a tree's last entry.
func (v *View) Last(id string) (*Record, error) {
	h, err := v.openHead(id)
	if err != nil {
		return nil, err
	}
	return h.record(v.db, id, h.Seq, whole)
}

// Since reads a tree's entries that were made after a time.
func (v *View) Since(id string, since time.Time, found func(*Record)) error {
	h, err := v.openHead(id)
	if err != nil {
		return err
	}
	// Times never go back within a tree, so a binary search finds the first.
	first, end := int64(1), h.Seq+1
	for first < end {
		middle := (first + end) / 2
		after := false
		err := v.Entries(id, middle, middle, func(e entry.Entry) { after = e.At.After(since) })
		if err != nil {
			return err
		}
		if after {
			end = middle
		} else {
			first = middle + 1
		}
	}
	return h.records(v.db, span{id, first, h.Seq}, whole, func(r *Record) error {
		found(r)
		return nil
	})
}

const selectEntries = `SELECT entry FROM entries WHERE tree = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq`

// Entries reads a tree's entries from first to last without their payloads, so an erased tree's too.
func (v *View) Entries(id string, first, last int64, found func(entry.Entry)) error {
	return eachEntry(v.db, selectEntries, []any{id, first, last}, func(e *entry.Entry) error {
		found(*e)
		return nil
	})
}

func eachEntry(q store.Querier, query string, args []any, found func(*entry.Entry) error) error {
	var line []byte
	return store.Each(q, query, args, []any{&line}, func() error {
		var e entry.Entry
		if err := jsonv2.Unmarshal(line, &e); err != nil {
			return err
		}
		return found(&e)
	})
}

// Length is how many entries a tree has.
func (v *View) Length(id string) (n int64, err error) {
	_, err = store.One(v.db, `SELECT head FROM trees WHERE id = $1`, []any{id}, &n)
	return n, err
}
