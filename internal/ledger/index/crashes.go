package index

import (
	"fmt"
	"time"

	"behest/internal/record/entry"
	"behest/internal/store"
)

// Work is a kind of work on a tree. Each kind needs those before it, so a tree that is set aside from one is from all after it.
type Work int

// The kinds of work. They are stored, so they keep their numbers.
const (
	NoWork Work = iota
	// Reading is folding a tree, or showing it.
	Reading
	// Deciding is any transaction on it: a call, an answer, or taking it up at a start.
	Deciding
	// Moving is a transaction that makes its workflows' moves.
	Moving
)

// Crash is what is known of the crashes at which a tree was being worked on.
type Crash struct {
	Tree string
	// Head is its last entry, Life the server's process, and At the time, all as of the last of them.
	Head  int64
	Life  string
	At    time.Time
	Count int
	// Aside is the first kind of work that is refused.
	Aside Work
}

// Crashes lists them by tree.
func Crashes(q store.Querier) (map[string]Crash, error) {
	all := map[string]Crash{}
	var c Crash
	var at int64
	columns := []any{&c.Tree, &c.Head, &c.Life, &at, &c.Count, &c.Aside}
	err := store.Each(q, `SELECT tree, head, life, at, crashes, aside FROM crashes`, nil, columns, func() error {
		c.At = time.UnixMicro(at)
		all[c.Tree] = c
		return nil
	})
	return all, err
}

// PutCrash adds or replaces a tree's row.
func PutCrash(tx *store.Tx, c Crash) {
	const put = `INSERT INTO crashes VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (tree) DO UPDATE SET head = $2, life = $3, at = $4, crashes = $5, aside = $6`
	tx.Exec(put, c.Tree, c.Head, c.Life, store.Micros(c.At), c.Count, int64(c.Aside))
}

// ForgetCrashes removes those from before a time, of trees that have grown since and are not set aside.
func ForgetCrashes(tx *store.Tx, before time.Time) {
	const forget = `DELETE FROM crashes WHERE aside = 0 AND at < $1 AND head < (SELECT head FROM trees WHERE id = crashes.tree)`
	tx.Exec(forget, store.Micros(before))
}

// WhyAside tells a person of a tree that is set aside.
func WhyAside(tree string, from Work) string {
	doing := "deciding one of its calls, or taking it up"
	if from == Reading {
		doing = "reading its record"
	}
	if from == Moving {
		doing = "working out its next steps"
	}
	return fmt.Sprintf("it is set aside, since the server ended more than once while %s; "+
		"`behest resume %s` tries again, and `behest cancel %[2]s` ends it", doing, entry.RunID(tree))
}
