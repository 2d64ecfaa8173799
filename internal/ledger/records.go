package ledger

// FeedRecords is [Ledger.Feed] with payloads. It calls begins with a tree before each stretch of its entries.
func (l *Ledger) FeedRecords(from int64, most int, begins func(tree string) error, found func(*Record) error) (next int64, err error) {
	all, err := spans(l.store, `SELECT tree, first, last FROM log WHERE position >= $1 ORDER BY position LIMIT $2`, from, most)
	next = from
	for i := 0; i < len(all) && next-from < int64(most) && err == nil; i++ {
		s := all[i]
		var h head
		if h, err = l.head(l.store, s.tree); err == nil {
			err = begins(s.tree)
		}
		if err == nil {
			err = h.records(l.store, s.tree, s.first, s.last, found)
		}
		next += s.last - s.first + 1
	}
	return next, err
}
