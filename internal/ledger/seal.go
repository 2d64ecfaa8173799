package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/bits"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"behest/internal/record/entry"
	"behest/internal/store"
)

const (
	// sealDelay is how long entries gather before they share a checkpoint.
	sealDelay = time.Second
	// sealBatch bounds the entries sealed in one transaction, so that calls are not kept waiting.
	sealBatch = 2000
)

// KeepSealed seals new entries shortly after they are appended, until ctx ends.
func (l *Ledger) KeepSealed(ctx context.Context) {
	for {
		if _, err := l.Seal(ctx); err != nil && ctx.Err() == nil {
			slog.Error("the ledger could not be sealed", "error", err)
		}
		select {
		case <-l.appended:
		case <-ctx.Done():
		}
		select {
		case <-time.After(sealDelay):
		case <-ctx.Done():
			return
		}
	}
}

// Seal folds every entry so far into the Merkle log, and gives the signed checkpoint.
func (l *Ledger) Seal(ctx context.Context) (signed string, err error) {
	for more := true; more; {
		err := l.store.WriteApart(ctx, "seal", func(tx *store.Tx) (err error) {
			signed, more, err = l.sealSome(tx)
			return err
		})
		if err != nil {
			return "", err
		}
		l.wake(feedWatchers)
	}
	return signed, nil
}

// latest gives the stored frontier only if this home signed it, so that no edit to it is ever signed.
func (l *Ledger) latest(q store.Querier) (f *frontier, signed string, err error) {
	var stored []byte
	found, err := store.One(q, `SELECT note, frontier FROM checkpoint`, nil, &signed, &stored)
	if err != nil {
		return nil, "", err
	}
	f = &frontier{}
	if !found {
		return f, "", nil
	}
	altered := errors.New("the stored checkpoint was altered")
	c, err := openCheckpoint(signed, l.publicKey)
	if err != nil {
		return nil, "", altered
	}
	if err := json.Unmarshal(stored, f); err != nil {
		return nil, "", altered
	}
	if len(f.Roots) != bits.OnesCount64(uint64(f.Size)) || !c.covers(f) {
		return nil, "", altered
	}
	return f, signed, nil
}

// span is some consecutive entries of one tree.
type span struct {
	tree        string
	first, last int64
}

func (s span) length() int64 { return s.last - s.first + 1 }

func spans(q store.Querier, query string, args ...any) (all []span, err error) {
	var s span
	err = store.Each(q, query, args, []any{&s.tree, &s.first, &s.last}, func() error {
		all = append(all, s)
		return nil
	})
	return all, err
}

// sealSome seals at most sealBatch entries, and reports whether there may be more.
func (l *Ledger) sealSome(tx *store.Tx) (signed string, more bool, err error) {
	f, signed, err := l.latest(tx)
	if err != nil {
		return "", false, err
	}
	unsealed, err := spans(tx, `SELECT id, sealed + 1, head FROM trees WHERE unsealed LIMIT $1`, sealBatch)
	if err != nil {
		return "", false, err
	}
	if len(unsealed) == 0 && signed != "" {
		return signed, false, nil
	}
	position := f.Size
	full := f.Size + sealBatch
	var sealed []span
	for _, s := range unsealed {
		room := full - f.Size
		s.last = min(s.last, s.first+room-1)
		if s.length() <= 0 {
			break
		}
		if err := addSpan(tx, f, s); err != nil {
			return "", false, err
		}
		sealed = append(sealed, s)
	}
	// The rows are updated last, since on PostgreSQL a tree waits from then until the commit.
	for _, s := range sealed {
		tx.Exec(`INSERT INTO log (position, tree, first, last) VALUES ($1, $2, $3, $4)`, position, s.tree, s.first, s.last)
		tx.Exec(`UPDATE trees SET sealed = $1, unsealed = head > $1 WHERE id = $2`, s.last, s.tree)
		position += s.length()
	}
	signed, err = l.sign(f)
	if err != nil {
		return "", false, err
	}
	stored, err := json.Marshal(f)
	if err != nil {
		return "", false, err
	}
	tx.Exec(`INSERT INTO checkpoint VALUES (1, $1, $2) ON CONFLICT (id) DO UPDATE SET note = $1, frontier = $2`, signed, string(stored))
	return signed, f.Size == full, nil
}

// addSpan adds the hashes of a span's entries to a frontier.
func addSpan(q store.Querier, f *frontier, s span) error {
	before := f.Size
	var line []byte
	err := store.Each(q, selectEntries, []any{s.tree, s.first, s.last}, []any{&line}, func() error {
		f.add(tlog.RecordHash(line))
		return nil
	})
	if err != nil {
		return err
	}
	if f.Size-before != s.length() {
		return fmt.Errorf("some of entries %d to %d of tree %s were removed", s.first, s.last, s.tree)
	}
	return nil
}

// Unsealed counts the entries that no checkpoint covers, and gives the time of the oldest.
func (v *View) Unsealed() (count int64, oldest time.Time, err error) {
	_, err = store.One(v.db, `SELECT CAST(coalesce(sum(head - sealed), 0) AS BIGINT) FROM trees WHERE unsealed`, nil, &count)
	if err != nil {
		return 0, oldest, err
	}
	const firstOfEach = `SELECT (SELECT entry FROM entries WHERE tree = id AND seq = sealed + 1) FROM trees WHERE unsealed`
	err = eachEntry(v.db, firstOfEach, nil, func(e *entry.Entry) error {
		if oldest.IsZero() || e.At.Before(oldest) {
			oldest = e.At
		}
		return nil
	})
	return count, oldest, err
}
