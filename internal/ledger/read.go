package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"behest/internal/record/entry"
	"behest/internal/store"
)

// pageBytes is the size of payloads past which a page of records ends early.
const pageBytes = 16 << 20

// Record is an entry as it is stored.
type Record struct {
	entry.Entry
	// Line is the exact bytes that Hash covers.
	Line []byte
	Hash string
	// Payload is nil if the entry has none, or it was erased.
	Payload json.RawMessage
}

func (r *Record) erased() bool { return r.Digest != "" && r.Payload == nil }

// records reads a tree's entries from first to last. The tree may have been erased since h was read.
func (h head) records(q store.Querier, id string, first, last int64, found func(*Record) error) error {
	const query = `SELECT seq, entry, payload, (SELECT key IS NULL FROM trees WHERE id = $1)
		FROM entries WHERE tree = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq`
	var (
		seq          int64
		line, sealed []byte
		erased       bool
	)
	return store.Each(q, query, []any{id, first, last}, []any{&seq, &line, &sealed, &erased}, func() error {
		r := &Record{Line: line, Hash: tlog.RecordHash(line).String()}
		if err := jsonv2.Unmarshal(line, &r.Entry); err != nil {
			return fmt.Errorf("entry %d of tree %s was altered: %w", seq, id, err)
		}
		strayPayload := sealed != nil && (r.Digest == "" || erased)
		if r.Seq != seq || r.Tree != id || strayPayload {
			return fmt.Errorf("entry %d of tree %s was altered; run `behest verify`", seq, id)
		}
		if r.Digest == "" || h.erased() || erased {
			return found(r)
		}
		payload, err := h.box.Open(payloadName(id, seq), sealed)
		if err != nil {
			return err
		}
		r.Payload = payload
		return found(r)
	})
}

// record reads one entry, and gives nil if there is none.
func (h head) record(q store.Querier, id string, seq int64) (found *Record, err error) {
	err = h.records(q, id, seq, seq, func(r *Record) error {
		found = r
		return nil
	})
	return found, err
}

// Records gives a page of a tree's entries after a given one: at most limit, and
// fewer where payloads are large.
func (v *View) Records(id string, after int64, limit int) ([]*Record, error) {
	h, err := v.openHead(id)
	if err != nil {
		return nil, err
	}
	after = min(max(after, 0), h.Seq)
	last := after + min(int64(limit), h.Seq-after)
	var page []*Record
	size := 0
	err = h.records(v.db, id, after+1, last, func(r *Record) error {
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
	return h.record(v.db, id, h.Seq)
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
		r, err := h.record(v.db, id, middle)
		if err != nil {
			return err
		}
		if r != nil && r.At.After(since) {
			end = middle
		} else {
			first = middle + 1
		}
	}
	return h.records(v.db, id, first, h.Seq, func(r *Record) error {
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
		if err := json.Unmarshal(line, &e); err != nil {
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
