package index

import (
	"behest/internal/record/entry"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// runRow holds the columns of a run's row that say who may see and govern the run, and the tag that authenticates them.
type runRow struct {
	id, tree, issuer, via, viaID string
	// key is the digest of its idempotency key, or empty.
	key       string
	storedTag string
}

const runRowColumns = `runs.id, runs.tree, runs.issuer, runs.via, runs.via_id, coalesce(runs.key, ''), runs.tag`

func (r *runRow) fields() []any {
	return []any{&r.id, &r.tree, &r.issuer, &r.via, &r.viaID, &r.key, &r.storedTag}
}

func (r *runRow) tag(tagKey keys.Key) string {
	return tagKey.Tag("run", r.id, r.tree, r.issuer, r.via, r.viaID, r.key)
}

func (r *runRow) authentic(tagKey keys.Key) bool { return keys.SameTag(r.storedTag, r.tag(tagKey)) }

// AlteredRuns lists the runs whose rows fail their tags.
func (r *Reader) AlteredRuns() (altered []string, err error) {
	var row runRow
	err = store.Each(r.db, `SELECT `+runRowColumns+` FROM runs`, nil, row.fields(), func() error {
		if !row.authentic(r.tagKey) {
			altered = append(altered, row.id)
		}
		return nil
	})
	return altered, err
}

// UnlistedRuns gives the first runs of the trees that have no row in the list.
func (r *Reader) UnlistedRuns() ([]string, error) {
	trees, err := store.Strings(r.db, `SELECT id FROM trees WHERE id <> $1 EXCEPT SELECT tree FROM runs`, entry.HomeTree)
	if err != nil {
		return nil, err
	}
	runs := make([]string, len(trees))
	for i, id := range trees {
		runs[i] = entry.RunID(id)
	}
	return runs, nil
}

// TagRuns tags every run's row as it stands. It goes by pages, so that no one exchange with the database takes long.
func TagRuns(tx *store.Tx, tagKey keys.Key) error {
	const page = `SELECT ` + runRowColumns + ` FROM runs WHERE id > $1 ORDER BY id LIMIT 2000`
	var row runRow
	for {
		tags := map[string]string{}
		err := store.Each(tx, page, []any{row.id}, row.fields(), func() error {
			tags[row.id] = row.tag(tagKey)
			return nil
		})
		if err != nil || len(tags) == 0 {
			return err
		}
		for id, tag := range tags {
			tx.Exec(`UPDATE runs SET tag = $1 WHERE id = $2`, tag, id)
		}
	}
}
