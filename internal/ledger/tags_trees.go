package ledger

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"behest/internal/record/entry"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// A payload is bound to its place by its encryption, but anyone can hash. Without a tag on each tree's head, whoever
// can write to the database could change who issued a run or gave an answer, or drop a revocation, and chain it all anew.

func (v *View) headTag(id string, seq int64, hash string) string {
	return v.tagKey.Tag("head", id, strconv.FormatInt(seq, 10), hash)
}

func (v *View) checkHead(id string, h head) error {
	if !keys.SameTag(h.tag, v.headTag(id, h.seq, h.hash)) {
		return fmt.Errorf("tree %s was altered outside Behest; run `behest verify`", id)
	}
	return nil
}

// runRow holds the columns of the table runs that say who may see and govern a run.
type runRow struct {
	id, tree, issuer, via, viaID string
	// key is the digest of its idempotency key, or empty.
	key string
}

const runRowColumns = `runs.id, runs.tree, runs.issuer, runs.via, runs.via_id, coalesce(runs.key, '')`

func (r *runRow) fields() []any { return []any{&r.id, &r.tree, &r.issuer, &r.via, &r.viaID, &r.key} }

func (v *View) runTag(r runRow) string {
	return v.tagKey.Tag("run", r.id, r.tree, r.issuer, r.via, r.viaID, r.key)
}

func (v *View) checkRun(r runRow, tag string) error {
	if !keys.SameTag(tag, v.runTag(r)) {
		return fmt.Errorf("the row of %s %w", r.id, ErrRowAltered)
	}
	return nil
}

// AlteredTrees gives an error for each tree whose head, or whose row in the list of runs, fails its tag.
func (v *View) AlteredTrees() ([]error, error) {
	var altered []error
	var id string
	var h head
	err := store.Each(v.db, `SELECT id, head, hash, tag FROM trees`, nil, []any{&id, &h.seq, &h.hash, &h.tag}, func() error {
		if v.checkHead(id, h) != nil {
			altered = append(altered, fmt.Errorf("tree %s %w", id, ErrRowAltered))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var run runRow
	var tag string
	err = store.Each(v.db, `SELECT `+runRowColumns+`, tag FROM runs`, nil, append(run.fields(), &tag), func() error {
		if err := v.checkRun(run, tag); err != nil {
			altered = append(altered, err)
		}
		return nil
	})
	return altered, err
}

// taggedHomeKey is the name under which the key of the home's tree is encrypted once the database has tags. Only the
// master key can encrypt it under the earlier name again, so removing the tags does not make a database look old.
const taggedHomeKey = "the key of tree home, whose rows are tagged"

// treeKeyName is the name under which a new tree's key is encrypted.
func treeKeyName(id string) string {
	if id == entry.HomeTree {
		return taggedHomeKey
	}
	return "the key of tree " + id
}

// openTreeKey also reports whether the key is that of the home's tree in a database from before there were tags.
func (v *View) openTreeKey(id string, wrapped []byte) (key []byte, untagged bool, err error) {
	key, err = v.wrap.Open(treeKeyName(id), wrapped)
	if err == nil || id != entry.HomeTree {
		return key, false, err
	}
	key, err = v.wrap.Open("the key of tree "+id, wrapped)
	return key, true, err
}

// Untagged reports whether the database is from before there were tags. No tree of it can be used until [Ledger.TagAll].
func (l *Ledger) Untagged() (bool, error) {
	_, wrapped, err := l.row(l.store, entry.HomeTree)
	if err != nil {
		return false, err
	}
	_, untagged, err := l.openTreeKey(entry.HomeTree, wrapped)
	return untagged, err
}

var errAlreadyTagged = errors.New("another node has tagged the database")

// TagAll takes the database's word for everything in it, in one transaction: it tags each tree,
// and the rows that list gives. Unless again is set, it does nothing to a database that has had tags.
func (l *Ledger) TagAll(ctx context.Context, again bool, list func(*Tx) ([]Row, error)) error {
	tagTrees := func(tx *store.Tx) error {
		if err := l.markTagged(tx, again); err != nil {
			return err
		}
		if err := l.tagHeads(tx); err != nil {
			return err
		}
		return l.tagRuns(tx)
	}
	err := l.write(ctx, entry.HomeTree, tagTrees, func(tx *Tx) error {
		rows, err := list(tx)
		if err != nil {
			return err
		}
		tx.Exec(`DELETE FROM tags`)
		record := map[string]any{"tagged_all": true}
		for _, row := range rows {
			tx.Tag(record, row)
		}
		tx.Append(entry.Subject{Kind: entry.HomePerson}, record)
		return nil
	})
	if errors.Is(err, errAlreadyTagged) {
		return nil
	}
	return err
}

func (l *Ledger) markTagged(tx *store.Tx, again bool) error {
	_, wrapped, err := l.row(tx, entry.HomeTree)
	if err != nil {
		return err
	}
	key, untagged, err := l.openTreeKey(entry.HomeTree, wrapped)
	if err != nil {
		return err
	}
	if !untagged && !again {
		return errAlreadyTagged
	}
	tx.Exec(`UPDATE trees SET key = $1 WHERE id = $2`, l.wrap.Seal(taggedHomeKey, key), entry.HomeTree)
	return nil
}

func (l *Ledger) tagHeads(tx *store.Tx) error {
	var id, hash string
	var seq int64
	return tagTable(tx, "trees", `id, head, hash`, []any{&id, &seq, &hash}, func() (string, string) {
		return id, l.headTag(id, seq, hash)
	})
}

func (l *Ledger) tagRuns(tx *store.Tx) error {
	var run runRow
	return tagTable(tx, "runs", runRowColumns, run.fields(), func() (string, string) {
		return run.id, l.runTag(run)
	})
}

// tagTable fills in a table's column of tags. It goes by pages, so that no one exchange with the database takes long.
func tagTable(tx *store.Tx, table, columns string, into []any, tagOfRow func() (id, tag string)) error {
	const pageRows = 2000
	for after := ""; ; {
		tags := map[string]string{}
		err := store.Each(tx, `SELECT `+columns+` FROM `+table+` WHERE id > $1 ORDER BY id LIMIT $2`, []any{after, pageRows}, into, func() error {
			id, tag := tagOfRow()
			tags[id] = tag
			after = id
			return nil
		})
		if err != nil || len(tags) == 0 {
			return err
		}
		for id, tag := range tags {
			tx.Exec(`UPDATE `+table+` SET tag = $1 WHERE id = $2`, tag, id)
		}
	}
}
