package ledger

import (
	"cmp"
	"encoding/json"
	"sort"
	"time"

	"behest/internal/kernel/entry"
	"behest/internal/store"
)

// Feed gives about most sealed entries of all trees, in the order of the Merkle log, from a position
// on, with the position to go on from. A reader that stores that position misses nothing and costs calls nothing.
func (l *Ledger) Feed(from int64, most int) (entries []entry.Entry, next int64, err error) {
	all, err := spans(l.store, `SELECT tree, first, last FROM log WHERE position >= $1 ORDER BY position LIMIT $2`, from, most)
	for i := 0; i < len(all) && len(entries) < most && err == nil; i++ {
		var line []byte
		err = store.Each(l.store, `SELECT entry FROM entries WHERE tree = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq`,
			[]any{all[i].tree, all[i].first, all[i].last}, []any{&line}, func() error {
				entries = append(entries, entry.Entry{})
				return json.Unmarshal(line, &entries[len(entries)-1])
			})
	}
	return entries, from + int64(len(entries)), err
}

// Since reads a tree's entries that were made after a time.
func (l *Ledger) Since(id string, since time.Time, found func(*Record)) error {
	h, err := l.head(l.store, id)
	first := sort.Search(int(h.seq), func(i int) (after bool) {
		err = cmp.Or(err, h.records(l.store, id, int64(i+1), int64(i+1), func(r *Record) error { after = r.At.After(since); return nil }))
		return after
	})
	return cmp.Or(err, h.records(l.store, id, int64(first+1), h.seq, func(r *Record) error { found(r); return nil }))
}
