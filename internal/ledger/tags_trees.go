package ledger

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"behest/internal/ledger/index"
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
	if !keys.SameTag(h.Tag, v.headTag(id, h.Seq, h.Hash)) {
		return fmt.Errorf("tree %s was altered outside Behest; run `behest verify`", id)
	}
	return nil
}

// AlteredTrees gives an error for each tree whose head, or whose row in the list of runs, fails its tag or is missing.
func (v *View) AlteredTrees() ([]error, error) {
	var altered []error
	var id string
	var h head
	err := store.Each(v.db, `SELECT id, head, hash, tag FROM trees`, nil, []any{&id, &h.Seq, &h.Hash, &h.Tag}, func() error {
		if v.checkHead(id, h) != nil {
			altered = append(altered, fmt.Errorf("tree %s %w", id, ErrRowAltered))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	runs, err := v.AlteredRuns()
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		altered = append(altered, alteredRun(run))
	}
	unlisted, err := v.UnlistedRuns()
	if err != nil {
		return nil, err
	}
	for _, run := range unlisted {
		altered = append(altered, fmt.Errorf("the row of %s %w", run, ErrRowDeleted))
	}
	return altered, nil
}

func alteredRun(id string) error { return fmt.Errorf("the row of %s %w", id, ErrRowAltered) }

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
	home, err := readHead(l.store, entry.HomeTree)
	if err != nil {
		return false, err
	}
	_, untagged, err := l.openTreeKey(entry.HomeTree, home.Key)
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
		return index.TagRuns(tx, l.tagKey)
	}
	err := l.write(ctx, entry.HomeTree, tagTrees, func(tx *Tx) error {
		rows, err := list(tx)
		if err != nil {
			return err
		}
		tx.Exec(`DELETE FROM tags`)
		record := map[string]any{"tagged_all": true}
		tx.placeOf(record)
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
	home, err := readHead(tx, entry.HomeTree)
	if err != nil {
		return err
	}
	key, untagged, err := l.openTreeKey(entry.HomeTree, home.Key)
	if err != nil {
		return err
	}
	if !untagged && !again {
		return errAlreadyTagged
	}
	tx.Exec(`UPDATE trees SET key = $1 WHERE id = $2`, l.wrap.Seal(taggedHomeKey, key), entry.HomeTree)
	return nil
}

// tagHeads goes by pages, so that no one exchange with the database takes long.
func (l *Ledger) tagHeads(tx *store.Tx) error {
	const page = `SELECT id, head, hash FROM trees WHERE id > $1 ORDER BY id LIMIT 2000`
	var id, hash string
	var seq int64
	for {
		tags := map[string]string{}
		err := store.Each(tx, page, []any{id}, []any{&id, &seq, &hash}, func() error {
			tags[id] = l.headTag(id, seq, hash)
			return nil
		})
		if err != nil || len(tags) == 0 {
			return err
		}
		for tagged, tag := range tags {
			tx.Exec(`UPDATE trees SET tag = $1 WHERE id = $2`, tag, tagged)
		}
	}
}
