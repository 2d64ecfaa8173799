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
	for more := true; more && err == nil; {
		err = l.store.WriteApart(ctx, "seal", func(tx *store.Tx) (err error) {
			signed, more, err = l.sealSome(tx)
			return err
		})
	}
	return signed, err
}

// latest gives the stored frontier only if this home signed it, so that no edit to it is ever signed.
func (v *View) latest(q store.Querier) (f *frontier, signed string, err error) {
	var stored []byte
	f = &frontier{}
	if found, err := store.One(q, `SELECT note, frontier FROM checkpoint`, nil, &signed, &stored); err != nil || !found {
		return f, "", err
	}
	c, err := openCheckpoint(signed, v.publicKey)
	if err != nil || json.Unmarshal(stored, f) != nil || len(f.Roots) != bits.OnesCount64(uint64(f.Size)) || !c.covers(f) {
		return nil, "", errors.New("the stored checkpoint was altered")
	}
	return f, signed, nil
}

// span is a stretch of one tree's entries.
type span struct {
	tree        string
	first, last int64
}

func spans(q store.Querier, query string, args ...any) (all []span, err error) {
	var s span
	err = store.Each(q, query, args, []any{&s.tree, &s.first, &s.last}, func() error { all = append(all, s); return nil })
	return all, err
}

func (l *Ledger) sealSome(tx *store.Tx) (signed string, more bool, err error) {
	f, signed, err := l.latest(tx)
	if err != nil {
		return "", false, err
	}
	unsealed, err := spans(tx, `SELECT id, sealed + 1, head FROM trees WHERE unsealed LIMIT $1`, sealBatch)
	if err != nil || len(unsealed) == 0 && signed != "" {
		return signed, false, err
	}
	full := f.Size + sealBatch
	var sealed []span
	position := f.Size
	for _, s := range unsealed {
		if s.last = min(s.last, s.first+full-f.Size-1); s.last < s.first {
			break
		}
		var line []byte
		before := f.Size
		err = store.Each(tx, `SELECT entry FROM entries WHERE tree = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq`,
			[]any{s.tree, s.first, s.last}, []any{&line}, func() error { f.add(tlog.RecordHash(line)); return nil })
		if err != nil {
			return "", false, err
		}
		if f.Size-before != s.last-s.first+1 {
			return "", false, fmt.Errorf("some of entries %d to %d of tree %s were removed", s.first, s.last, s.tree)
		}
		sealed = append(sealed, s)
	}
	// On PostgreSQL a tree waits from when its row is updated.
	for _, s := range sealed {
		tx.Exec(`INSERT INTO log (position, tree, first, last) VALUES ($1, $2, $3, $4)`, position, s.tree, s.first, s.last)
		tx.Exec(`UPDATE trees SET sealed = $1, unsealed = head > $1 WHERE id = $2`, s.last, s.tree)
		position += s.last - s.first + 1
	}
	if signed, err = l.sign(f); err != nil {
		return "", false, err
	}
	stored, err := json.Marshal(f)
	tx.Exec(`INSERT INTO checkpoint VALUES (1, $1, $2) ON CONFLICT (id) DO UPDATE SET note = $1, frontier = $2`, signed, string(stored))
	return signed, f.Size == full, err
}

// Unsealed counts the entries that no checkpoint covers, and gives the time of the oldest.
func (v *View) Unsealed() (count int64, oldest time.Time, err error) {
	if _, err = store.One(v.db, `SELECT CAST(coalesce(sum(head - sealed), 0) AS BIGINT) FROM trees WHERE unsealed`, nil, &count); err != nil {
		return 0, oldest, err
	}
	err = eachEntry(v.db, `SELECT (SELECT entry FROM entries WHERE tree = id AND seq = sealed + 1) FROM trees WHERE unsealed`, nil, func(e entry.Entry) {
		if oldest.IsZero() || e.At.Before(oldest) {
			oldest = e.At
		}
	})
	return count, oldest, err
}
