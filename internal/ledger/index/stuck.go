package index

import (
	"encoding/json"
	"time"

	"behest/internal/record/entry"
	"behest/internal/store"
)

// StalledTree is a tree that has work in hand, and has not grown for a while.
type StalledTree struct {
	Tree  string
	Head  int64
	Since time.Time
	// Nudged is when it was nudged at this head, or zero. Flagged means that the nudge did not help.
	Nudged  time.Time
	Flagged bool
}

// Stalled lists the trees with work in hand whose last entry came before a time.
func (r *Reader) Stalled(before time.Time) ([]StalledTree, error) {
	const query = `SELECT id, trees.head, entry, coalesce(nudged, 0), coalesce(why, '') FROM trees
		JOIN entries ON entries.tree = id AND seq = trees.head
		LEFT JOIN stuck ON stuck.tree = id AND stuck.head = trees.head
		WHERE busy`
	var (
		all          []StalledTree
		id, why      string
		head, nudged int64
		line         []byte
	)
	err := store.Each(r.db, query, nil, []any{&id, &head, &line, &nudged, &why}, func() error {
		var last entry.Entry
		_ = json.Unmarshal(line, &last) // An entry that cannot be read has no time, and so counts as old.
		if !last.At.Before(before) {
			return nil
		}
		s := StalledTree{Tree: id, Head: head, Since: last.At, Flagged: why != ""}
		if nudged != 0 {
			s.Nudged = time.UnixMicro(nudged)
		}
		all = append(all, s)
		return nil
	})
	return all, err
}

// MarkStuck records that a tree was nudged or, given a cause, that it is stuck.
// It reports false if another node has done so first. The mark lapses with the tree's next entry.
func MarkStuck(tx *store.Tx, s StalledTree, why string, now time.Time) (bool, error) {
	tx.Exec(`DELETE FROM stuck WHERE head < (SELECT head FROM trees WHERE id = stuck.tree)`)
	const mark = `INSERT INTO stuck VALUES ($1, $2, $3, $4)
		ON CONFLICT (tree) DO UPDATE SET why = $4 WHERE stuck.why = '' AND $4 <> '' RETURNING tree`
	return store.One(tx, mark, []any{s.Tree, s.Head, store.Micros(now), why}, new(string))
}
