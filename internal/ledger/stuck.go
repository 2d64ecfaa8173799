package ledger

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
	// Nudged is zero until it has been, at this head. Flagged means that that did not help.
	Nudged  time.Time
	Flagged bool
}

// Stalled lists the trees with work in hand whose last entry came before a time. One that cannot be read counts as old.
func (v *View) Stalled(before time.Time) (all []StalledTree, err error) {
	var s StalledTree
	var line []byte
	var nudged int64
	var why string
	err = store.Each(v.db, `SELECT id, trees.head, entry, coalesce(nudged, 0), coalesce(why, '') FROM trees
		JOIN entries ON entries.tree = id AND seq = trees.head LEFT JOIN stuck ON stuck.tree = id AND stuck.head = trees.head WHERE busy`,
		nil, []any{&s.Tree, &s.Head, &line, &nudged, &why}, func() error {
			var last entry.Entry
			_ = json.Unmarshal(line, &last)
			if s.Since, s.Nudged, s.Flagged = last.At, (time.Time{}), why != ""; nudged != 0 {
				s.Nudged = time.UnixMicro(nudged)
			}
			if s.Since.Before(before) {
				all = append(all, s)
			}
			return nil
		})
	return all, err
}

// Mark records in the home's transaction that a tree was nudged or, given a cause, that it is stuck.
// It reports false if another node has done so first. The mark lapses with the tree's next entry.
func (tx *Tx) Mark(s StalledTree, why string) (bool, error) {
	tx.Exec(`DELETE FROM stuck WHERE head < (SELECT head FROM trees WHERE id = stuck.tree)`)
	return store.One(tx, `INSERT INTO stuck VALUES ($1, $2, $3, $4) ON CONFLICT (tree) DO UPDATE SET why = $4 WHERE stuck.why = '' AND $4 <> '' RETURNING tree`,
		[]any{s.Tree, s.Head, store.Micros(tx.Now), why}, new(string))
}

// Refold has a tree's state rebuilt from its entries when it is next used.
func (l *Ledger) Refold(id string) { l.folded.Remove(id) }
