package ledger

import (
	"sync/atomic"

	"behest/internal/record/entry"
	"behest/internal/store"
)

// The sizes at which a payload's stored form changes.
const (
	MinCompressed = minCompressed
	MinChunked    = minChunked
)

// CountReads counts the bytes that the view takes from the database from now on.
func (v *View) CountReads() *atomic.Int64 {
	counter := countingQuerier{Querier: v.db, bytes: &atomic.Int64{}}
	v.db = counter
	return counter.bytes
}

type countingQuerier struct {
	store.Querier
	bytes *atomic.Int64
}

func (q countingQuerier) Query(query string, args ...any) (store.Rows, error) {
	rows, err := q.Querier.Query(query, args...)
	return countingRows{Rows: rows, bytes: q.bytes}, err
}

type countingRows struct {
	store.Rows
	bytes *atomic.Int64
}

func (r countingRows) Scan(into ...any) error {
	err := r.Rows.Scan(into...)
	for _, cell := range into {
		if data, isBytes := cell.(*[]byte); isBytes {
			r.bytes.Add(int64(len(*data)))
		}
	}
	return err
}

// SealAsOneBlob gives what a release without chunks stored for a payload.
func (v *View) SealAsOneBlob(r *Record) ([]byte, error) {
	h, err := v.openHead(r.Tree)
	if err != nil {
		return nil, err
	}
	return h.box.Seal(payloadName(r.Tree, r.Seq), r.Payload), nil
}

// Reseal gives an entry's sealed payload as it would be had it been written under another number.
func (v *View) Reseal(e *entry.Entry, sealed []byte, seq int64) ([]byte, error) {
	h, err := v.openHead(e.Tree)
	if err != nil {
		return nil, err
	}
	packed, err := h.box.Open(payloadName(e.Tree, e.Seq), sealed)
	return h.box.Seal(payloadName(e.Tree, seq), packed), err
}

// ValueBytes is the memory of the values that folds have at hand.
func (v *View) ValueBytes() int { return v.values.Bytes() }

// Unpack opens a stored form, and packs it again.
func Unpack(packed []byte) ([]byte, error) {
	stored, err := unpack(packed)
	if err != nil {
		return nil, err
	}
	return stored.pack()
}
