package memory

import "behest/internal/store"

const (
	// eraseRows and eraseBytes bound what one transaction erases.
	eraseRows  = 128
	eraseBytes = 512 << 10
	// rowCost is what deleting a row may write beside its own bytes: its page, and its indexes'.
	rowCost = 12 << 10
)

// ofTree selects the rows of a tree's runs, whose ids are that of its first with an underscore and a number.
const ofTree = `run BETWEEN $1 AND $2`

// EraseSome deletes and counts some of the values that a tree wrote last, given its first run.
// It reports whether anything of the tree's may be left.
func EraseSome(tx *store.Tx, root string) (values int, more bool, err error) {
	args := []any{root, root + "_~", eraseRows}
	calls, err := store.Strings(tx, `SELECT id FROM memory_calls WHERE `+ofTree+` LIMIT $3`, args...)
	if err != nil {
		return 0, false, err
	}
	type place struct{ space, slot string }
	var (
		places      []place
		next        place
		size, bytes int64
	)
	const selectValues = `SELECT space, slot, length(record) FROM memory WHERE ` + ofTree + ` LIMIT $3`
	err = store.Each(tx, selectValues, args, []any{&next.space, &next.slot, &size}, func() error {
		if bytes >= eraseBytes {
			more = true
			return nil
		}
		places = append(places, next)
		bytes += size
		return nil
	})
	if err != nil {
		return 0, false, err
	}
	if err := tx.WillDelete(bytes + int64(len(places)+len(calls))*rowCost); err != nil {
		return 0, false, err
	}
	for _, p := range places {
		tx.Exec(`DELETE FROM memory WHERE space = $1 AND slot = $2`, p.space, p.slot)
	}
	for _, id := range calls {
		tx.Exec(`DELETE FROM memory_calls WHERE id = $1`, id)
	}
	return len(places), more || len(places) == eraseRows || len(calls) == eraseRows, nil
}
