package ledger

import (
	"cmp"
	"sort"
	"time"

	"behest/internal/record/entry"
)

const spansFrom = `SELECT tree, first, last FROM log WHERE position >= $1 ORDER BY position LIMIT $2`

// Feed gives about most sealed entries of all trees, in the order of the Merkle log, from a position
// on, with the position to go on from. A reader that stores that position misses nothing and costs calls nothing.
func (v *View) Feed(from int64, most int) (entries []entry.Entry, next int64, err error) {
	all, err := spans(v.db, spansFrom, from, most)
	for i := 0; i < len(all) && len(entries) < most && err == nil; i++ {
		err = v.Entries(all[i].tree, all[i].first, all[i].last, func(e entry.Entry) { entries = append(entries, e) })
	}
	return entries, from + int64(len(entries)), err
}

// Since reads a tree's entries that were made after a time.
func (v *View) Since(id string, since time.Time, found func(*Record)) error {
	h, err := v.head(v.db, id)
	first := sort.Search(int(h.seq), func(i int) (after bool) {
		err = cmp.Or(err, h.records(v.db, id, int64(i+1), int64(i+1), func(r *Record) error { after = r.At.After(since); return nil }))
		return after
	})
	return cmp.Or(err, h.records(v.db, id, int64(first+1), h.seq, func(r *Record) error { found(r); return nil }))
}

// FeedRecords is [Ledger.Feed] with payloads. It calls begins with a tree before each stretch of its entries.
func (v *View) FeedRecords(from int64, most int, begins func(tree string) error, found func(*Record) error) (next int64, err error) {
	all, err := spans(v.db, spansFrom, from, most)
	next = from
	for i := 0; i < len(all) && next-from < int64(most) && err == nil; i++ {
		s := all[i]
		var h head
		if h, err = v.head(v.db, s.tree); err == nil {
			err = begins(s.tree)
		}
		if err == nil {
			err = h.records(v.db, s.tree, s.first, s.last, found)
		}
		next += s.last - s.first + 1
	}
	return next, err
}
