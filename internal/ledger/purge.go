package ledger

import (
	"context"
	"errors"
	"math"

	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/store"
)

const (
	// purgeRows and purgeBytes bound what one transaction deletes. A single payload may be larger.
	purgeRows  = 128
	purgeBytes = 512 << 10
	// rowCost is what deleting a row may write beside its own bytes: its page, and its index's.
	rowCost = 8 << 10
)

// FinishErasures deletes what is left of the trees whose erasure was cut short, and gives unused space back to the disk.
func (l *Ledger) FinishErasures(ctx context.Context) error {
	trees, err := l.Erasing()
	if err != nil {
		return err
	}
	var failures []error
	for _, id := range trees {
		failures = append(failures, l.purge(ctx, id))
	}
	return errors.Join(append(failures, l.store.Shrink(ctx))...)
}

// Erasing lists the trees that have lost their keys, and may still have encrypted payloads.
func (v *View) Erasing() ([]string, error) {
	return store.Strings(v.db, `SELECT tree FROM erasures JOIN trees ON id = tree WHERE key IS NULL`)
}

// purge deletes the chunks and payloads of a tree whose key is gone, and then their old copies. Two may run at once.
func (l *Ledger) purge(ctx context.Context, id string) error {
	if err := l.purgeChunks(ctx, id); err != nil {
		return unfinished(id, err)
	}
	err := l.purgePayloads(ctx, id)
	if errors.Is(err, store.ErrFull) {
		// The small payloads may have made room for a large one.
		err = l.purgePayloads(ctx, id)
	}
	if err != nil {
		return unfinished(id, err)
	}
	err = l.store.WriteTree(ctx, id, func(tx *store.Tx) error {
		tx.Local().Exec(`DELETE FROM erasures WHERE tree = $1`, id)
		return nil
	})
	if err != nil {
		return unfinished(id, err)
	}
	return unfinished(id, l.store.Flush(ctx))
}

func unfinished(id string, cause error) error {
	const begun = "the erasure of %s is recorded, and Behest will go on deleting what is left of it"
	switch {
	case cause == nil:
		return nil
	case errors.Is(cause, store.ErrFull):
		return problem.Unavailable.Errorf(begun+" once the disk has room to overwrite its largest payload", entry.RunID(id))
	}
	return problem.Unavailable.Errorf(begun+": %w", entry.RunID(id), cause)
}

// deletion is the rows that one transaction deletes: all of a tree's between two keys.
type deletion[K any] struct {
	first, last K
	rows, bytes int64
}

// nextDeletion gathers the first rows of a query for keys and sizes.
func nextDeletion[K any](q store.Querier, query string, args ...any) (deletion[K], error) {
	var d deletion[K]
	var key K
	var size int64
	err := store.Each(q, query, append(args, purgeRows), []any{&key, &size}, func() error {
		if d.rows > 0 && d.bytes+size > purgeBytes {
			return errEnough
		}
		if d.rows == 0 {
			d.first = key
		}
		d.last = key
		d.rows++
		d.bytes += size
		return nil
	})
	if errors.Is(err, errEnough) {
		return d, nil
	}
	return d, err
}

// apply runs a statement that takes the tree and the two keys, and gives the space back.
func (d deletion[K]) apply(ctx context.Context, s *store.Store, id, statement string) error {
	err := s.WriteTree(ctx, id, func(tx *store.Tx) error {
		if err := tx.WillDelete(d.bytes + d.rows*rowCost); err != nil {
			return err
		}
		tx.Local().Exec(statement, id, d.first, d.last)
		return nil
	})
	if err != nil {
		return err
	}
	return s.Shrink(ctx)
}

func (l *Ledger) purgeChunks(ctx context.Context, id string) error {
	const next = `SELECT name, length(data) FROM chunks WHERE tree = $1 AND name > $2 ORDER BY name LIMIT $3`
	after := []byte{0}
	for {
		d, err := nextDeletion[[]byte](l.store, next, id, after)
		if err != nil || d.rows == 0 {
			return err
		}
		if err := d.apply(ctx, l.store, id, `DELETE FROM chunks WHERE tree = $1 AND name BETWEEN $2 AND $3`); err != nil {
			return err
		}
		after = d.last
	}
}

// purgePayloads begins with the newest, which lie nearest the end of a file. It passes over any
// that the disk has no room to overwrite, and then gives [store.ErrFull].
func (l *Ledger) purgePayloads(ctx context.Context, id string) error {
	const next = `SELECT seq, length(payload) FROM entries WHERE tree = $1 AND seq < $2 AND payload IS NOT NULL ORDER BY seq DESC LIMIT $3`
	const those = ` WHERE tree = $1 AND seq BETWEEN $3 AND $2 AND payload IS NOT NULL`
	statement := `UPDATE entries SET payload = NULL` + those
	if !l.store.Shared() {
		// SQLite leaves a row that has shrunk alone on its page. With a new rowid it moves, and the page is freed.
		statement = `UPDATE entries SET payload = NULL, rowid = (SELECT max(rowid) FROM entries) + 1 + seq - $3` + those
	}
	var passedOver error
	before := int64(math.MaxInt64)
	for {
		d, err := nextDeletion[int64](l.store, next, id, before)
		if err != nil {
			return err
		}
		if d.rows == 0 {
			return passedOver
		}
		err = d.apply(ctx, l.store, id, statement)
		if errors.Is(err, store.ErrFull) {
			passedOver = err
		} else if err != nil {
			return err
		}
		before = d.last
	}
}
