package ledger

import (
	"context"

	"behest/internal/ledger/index"
	"behest/internal/record/entry"
)

// Feed gives about most sealed entries of all trees, in the order of the Merkle log, from a position
// on, with the position to go on from. To keep a position across restarts, use a [Ledger.Projection].
func (v *View) Feed(from int64, most int) (entries []entry.Entry, next int64, err error) {
	next, err = feed{v}.Scan(from, most, false, func(e *entry.Entry, _ []byte) error {
		entries = append(entries, *e)
		return nil
	})
	return entries, next, err
}

// FeedEnd is the position after the last sealed entry.
func (v *View) FeedEnd() (int64, error) { return index.End(v.db) }

// Sync has the ledger seal all that has been appended, so that the feed has it.
func (v *View) Sync(ctx context.Context) error { return v.seal(ctx) }

// feed is a View as an [index.Feed].
type feed struct{ *View }

func (f feed) Scan(from int64, most int, payloads bool, found func(*entry.Entry, []byte) error) (int64, error) {
	all, err := spans(f.db, `SELECT tree, first, last FROM log WHERE position >= $1 ORDER BY position LIMIT $2`, from, most)
	if err != nil {
		return from, err
	}
	next := from
	for _, s := range all {
		if next-from >= int64(most) {
			break
		}
		if err := f.scanSpan(s, payloads, found); err != nil {
			return from, err
		}
		next += s.length()
	}
	return next, nil
}

func (f feed) scanSpan(s span, payloads bool, found func(*entry.Entry, []byte) error) error {
	if !payloads {
		return eachEntry(f.db, selectEntries, []any{s.tree, s.first, s.last}, func(e *entry.Entry) error { return found(e, nil) })
	}
	h, err := f.openHead(s.tree)
	if err != nil {
		return err
	}
	return h.records(f.db, s, outlines, func(r *Record) error { return found(&r.Entry, r.Payload) })
}
