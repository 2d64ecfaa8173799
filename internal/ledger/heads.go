package ledger

import "behest/internal/store"

// AskingHeads gives the last entry of each tree that has open requests. What was read of a tree holds until that changes.
func (l *Ledger) AskingHeads() (map[string]int64, error) {
	heads := map[string]int64{}
	var id string
	var head int64
	err := store.Each(l.store, `SELECT id, head FROM trees WHERE requests > 0`, nil, []any{&id, &head}, func() error { heads[id] = head; return nil })
	return heads, err
}

// Length is how many entries a tree has.
func (l *Ledger) Length(id string) (n int64, err error) {
	_, err = store.One(l.store, `SELECT head FROM trees WHERE id = $1`, []any{id}, &n)
	return n, err
}
