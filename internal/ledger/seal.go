package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/bits"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"behest/internal/record/entry"
	"behest/internal/store"
)

const (
	// sealDelay is how long entries gather before they share a checkpoint.
	sealDelay = time.Second
	// sealEntries and sealTrees bound what one transaction seals. Calls wait only while it writes two rows for each tree.
	sealEntries = 2000
	sealTrees   = 32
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
	for after := ""; ; {
		trees, err := store.Strings(l.store, `SELECT id FROM trees WHERE unsealed AND id > $1 ORDER BY id LIMIT $2`, after, sealTrees)
		if err != nil {
			return "", err
		}
		signed, err = l.sealAll(ctx, trees)
		if err != nil || len(trees) < sealTrees {
			return signed, err
		}
		after = trees[len(trees)-1]
	}
}

// sealAll seals what some trees hold, in as many transactions as that takes.
func (l *Ledger) sealAll(ctx context.Context, trees []string) (signed string, err error) {
	for {
		err := l.store.WriteApart(ctx, "seal", func(tx *store.Tx) (err error) {
			signed, trees, err = l.sealSome(tx, trees)
			return err
		})
		if err != nil {
			return "", err
		}
		l.wake(feedWatchers)
		if len(trees) == 0 {
			return signed, nil
		}
	}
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

// sealSome seals at most sealEntries of some trees, and gives the trees that it has not finished.
// It takes what it reads from the readers, so that hashing keeps no call waiting.
func (l *Ledger) sealSome(tx *store.Tx, trees []string) (signed string, left []string, err error) {
	f, signed, err := l.latest(l.store)
	if err != nil {
		return "", nil, err
	}
	hashed, left, err := hashUnsealed(l.store, trees)
	if err != nil {
		return "", nil, err
	}
	if len(hashed) == 0 && signed != "" {
		return signed, nil, nil
	}
	busy, err := l.lockFreeTrees(tx, hashed)
	if err != nil {
		return "", nil, err
	}
	for _, s := range hashed {
		if slices.Contains(busy, s.tree) {
			continue
		}
		tx.Exec(`INSERT INTO log (position, tree, first, last) VALUES ($1, $2, $3, $4)`, f.Size, s.tree, s.first, s.last)
		tx.Exec(`UPDATE trees SET sealed = $1, unsealed = head > $1 WHERE id = $2`, s.last, s.tree)
		for _, hash := range s.hashes {
			f.add(hash)
		}
	}
	signed, err = l.sign(f)
	if err != nil {
		return "", nil, err
	}
	stored, err := json.Marshal(f)
	if err != nil {
		return "", nil, err
	}
	tx.Exec(`INSERT INTO checkpoint VALUES (1, $1, $2) ON CONFLICT (id) DO UPDATE SET note = $1, frontier = $2`, signed, string(stored))
	left = append(left, busy...)
	slices.Sort(left)
	return signed, slices.Compact(left), nil
}

// hashedSpan is a span with the hash of each entry.
type hashedSpan struct {
	span
	hashes []tlog.Hash
}

// hashUnsealed hashes at most sealEntries of what some trees have yet to seal, and gives the trees that have more.
func hashUnsealed(q store.Querier, trees []string) (hashed []hashedSpan, left []string, err error) {
	room := int64(sealEntries)
	for _, id := range trees {
		s := span{tree: id}
		found, err := store.One(q, `SELECT sealed + 1, head FROM trees WHERE id = $1`, []any{id}, &s.first, &s.last)
		if err != nil {
			return nil, nil, err
		}
		if s.length() > room {
			s.last = s.first + room - 1
			left = append(left, id)
		}
		if !found || s.length() <= 0 {
			continue
		}
		hashes, err := hashSpan(q, s)
		if err != nil {
			return nil, nil, err
		}
		hashed = append(hashed, hashedSpan{s, hashes})
		room -= s.length()
	}
	return hashed, left, nil
}

func hashSpan(q store.Querier, s span) (hashes []tlog.Hash, err error) {
	var line []byte
	err = store.Each(q, selectEntries, []any{s.tree, s.first, s.last}, []any{&line}, func() error {
		hashes = append(hashes, tlog.RecordHash(line))
		return nil
	})
	if err != nil {
		return nil, err
	}
	if int64(len(hashes)) != s.length() {
		return nil, fmt.Errorf("some of entries %d to %d of tree %s were removed", s.first, s.last, s.tree)
	}
	return hashes, nil
}

// lockFreeTrees locks, on PostgreSQL, the rows of the spans' trees that no transaction has, and gives the other trees.
// To wait for one of those would keep all that are locked waiting too. Only if none is free is the first to be waited for.
func (l *Ledger) lockFreeTrees(tx *store.Tx, spans []hashedSpan) (busy []string, err error) {
	if !l.Shared() || len(spans) == 0 {
		return nil, nil
	}
	var trees []string
	for _, s := range spans {
		trees = append(trees, s.tree)
	}
	locked, err := store.Strings(tx, `SELECT id FROM trees WHERE id = ANY($1) FOR NO KEY UPDATE SKIP LOCKED`, trees)
	if err != nil {
		return nil, err
	}
	if len(locked) == 0 {
		return trees[1:], nil
	}
	return slices.DeleteFunc(trees, func(id string) bool { return slices.Contains(locked, id) }), nil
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
