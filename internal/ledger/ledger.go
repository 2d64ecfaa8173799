// Package ledger keeps the record. [Ledger.Update] appends to one tree's chain
// with its state in hand; [Ledger.Seal] folds entries into the signed Merkle
// log; [Ledger.Export] and [Verify] let anyone check it.
package ledger

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/sync/singleflight"

	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// keptTrees is how many folded trees stay in memory. Any other is rebuilt from its entries.
const keptTrees = 1024

// ErrErased marks a tree whose payloads are gone.
var ErrErased = errors.New("its data has been erased")

// ErrWrongKey marks a master key under which the database cannot be read.
var ErrWrongKey = errors.New("the master key is not this database's")

var errKeyUsed = errors.New("the key has been used")

// Ledger is the record of one home.
type Ledger struct {
	// View is the part that only reads. Hand that to all that has no need to append.
	*View

	store    *store.Store
	index    keys.Key
	tags     *tagReader
	signer   note.Signer
	folded   *lru.Cache[string, *folded]
	folding  singleflight.Group
	appended chan struct{}
	timed    atomic.Pointer[func(time.Duration)]
	editions editions

	mu       sync.Mutex
	watchers map[string]map[chan struct{}]bool
}

// Open opens the ledger in a store. Every time in it comes from now.
func Open(ctx context.Context, s *store.Store, derived keys.Ledger, now func() time.Time) (*Ledger, error) {
	l := &Ledger{store: s, index: derived.Index,
		appended: make(chan struct{}, 1), watchers: map[string]map[chan struct{}]bool{}}
	l.folded, _ = lru.New[string, *folded](keptTrees)
	secret, public, err := note.GenerateKey(bytes.NewReader(derived.Checkpoints[:]), "behest-"+hex.EncodeToString(derived.Name[:4]))
	if err != nil {
		return nil, err
	}
	if l.signer, err = note.NewSigner(secret); err != nil {
		return nil, err
	}
	l.View = &View{db: s, now: now, wrap: derived.Trees.Box(), tagKey: derived.Tags, publicKey: public, watch: l.Watch}
	l.tags = newTagReader(l.View)
	l.viewed, _ = lru.New[string, *viewedTree](viewedTrees)
	l.applyNotices = func(ctx context.Context, id string) error { return l.Update(ctx, id, func(*Tx) error { return nil }) }
	err = s.Write(ctx, func(tx *store.Tx) error { l.plant(tx, entry.HomeTree); return nil })
	if err != nil {
		return nil, err
	}
	_, wrapped, err := l.row(s, entry.HomeTree)
	if err != nil {
		return nil, err
	} else if _, err := l.unwrap(entry.HomeTree, wrapped); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrWrongKey, err)
	}
	return l, nil
}

func (l *Ledger) plant(tx *store.Tx, id string) store.Head {
	key := keys.New()
	h := store.Head{Key: l.wrap.Seal(treeKeyName(id), key[:]), Tag: l.headTag(id, 0, "")}
	tx.Local().Exec(`INSERT INTO trees (id, key, tag) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, id, h.Key, h.Tag)
	return h
}

// Update runs fn holding a tree's lock, in one transaction. Fn may read the
// tree only while it runs, and must not wait for anything.
func (l *Ledger) Update(ctx context.Context, id string, fn func(*Tx) error) error {
	if !l.folded.Contains(id) {
		// Folding a long tree takes a while, so it is begun outside the writer, which will meet any error again.
		_, _, _ = l.folding.Do(id, func() (any, error) {
			f, _, err := l.fold(l.store, id, nil)
			if err == nil {
				f.keep()
				l.folded.ContainsOrAdd(id, f)
			}
			return nil, err
		})
	}
	return l.write(ctx, id, func(*store.Tx) error { return nil }, fn)
}

// UpdateRun is Update for the tree of a run.
func (l *Ledger) UpdateRun(ctx context.Context, id string, fn func(*Tx, *tree.Run) error) error {
	missing := problem.NotFound.Errorf("there is no run %q; `behest runs` lists them", id)
	found := false
	err := l.Update(ctx, entry.TreeOf(id), func(tx *Tx) error {
		if found = tx.Tree.Runs[id] != nil; !found {
			return missing
		}
		return fn(tx, tx.Tree.Runs[id])
	})
	if !found && problem.Of(err) == problem.NotFound {
		return missing
	}
	return err
}

// Issue starts a tree with a run. If the issuer has used the key before, it
// appends nothing, and answers as [Ledger.Keyed] does.
func (l *Ledger) Issue(ctx context.Context, issuer, key string, issued *entry.Issued) (run string, fresh bool, err error) {
	id := strings.ToLower(rand.Text()[:12])
	err = l.write(ctx, id, func(tx *store.Tx) (err error) {
		if run, _, err = l.keyed(tx, issuer, key); run != "" || err != nil {
			return cmp.Or(err, errKeyUsed)
		}
		if disabled, err := store.One(store.Settled(tx), `SELECT name FROM people WHERE name = $1 AND disabled`, []any{issuer}, new(string)); disabled || err != nil {
			return cmp.Or(err, problem.Forbidden.Errorf("%s is disabled, so nothing is issued in their name", issuer))
		}
		tx.KeepHead(l.plant(tx, id))
		return nil
	}, func(tx *Tx) error {
		run = entry.RunID(id)
		tx.Append(entry.Subject{Kind: entry.RunIssued, Run: run, By: issuer}, issued)
		row := runRow{id: run, tree: id, issuer: issuer, via: issued.Via, viaID: issued.ViaID}
		keyDigest := l.keyDigest(issuer, key)
		if keyDigest.Valid {
			row.key = keyDigest.String
		}
		tx.Local().Exec(`INSERT INTO runs (id, tree, issuer, via, state, issued_at, purpose, key, terms, via_id, tag)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
			run, id, issuer, issued.Via, tree.Running, store.Micros(tx.Now), tx.folded.box.Seal(run, []byte(issued.Purpose)), keyDigest,
			l.termsDigest(key, TermsOf(issued)), issued.ViaID, l.runTag(row))
		return tx.copies(issued.Copies)
	})
	if errors.Is(err, errKeyUsed) {
		run, err = l.Keyed(issuer, key, TermsOf(issued))
		return run, false, err
	} else if err != nil {
		return "", false, err
	}
	return run, true, nil
}

func (l *Ledger) write(ctx context.Context, id string, first func(*store.Tx) error, fn func(*Tx) error) error {
	var tx *Tx
	var finally []func()
	defer func() {
		for _, f := range finally {
			f()
		}
	}()
	began := time.Now()
	err := l.store.WriteTree(ctx, id, func(inner *store.Tx) error {
		if err := first(inner); err != nil {
			return err
		}
		// A fold that ran ahead of a failed commit no longer matches the head, and is rebuilt here.
		kept, _ := l.folded.Get(id)
		sound := false
		defer func() {
			if !sound {
				l.folded.Remove(id)
			}
		}()
		f, h, err := l.fold(inner.Local(), id, kept)
		if err != nil {
			return err
		}
		tx = &Tx{Tx: inner, store: l.store, tags: l.tags, Tree: f.tree, Now: l.Now(), folded: f, head: h, state: rootState(f.tree), finally: &finally}
		if tx.Now.Before(f.tree.At) {
			tx.Now = f.tree.At // A clock set back revives nothing.
		}
		if h.unheard {
			err = tx.hear()
		}
		if err == nil {
			err = fn(tx)
		}
		if tx.err != nil && !errors.Is(err, tx.err) {
			err = errors.Join(tx.err, err)
		} else if err == nil {
			tx.project()
		}
		if sound = err == nil || tx.err == nil && !tx.grew(); sound {
			f.keep()
			l.folded.Add(id, f)
		}
		tx.changed = tx.grew()
		return err
	})
	if Unsure(err) && tx.changed {
		err = l.confirm(ctx, id, tx.last, err)
	}
	if err != nil {
		return err
	}
	if tx.changed {
		l.time(began)
		poke(l.appended)
		l.signal(id)
	}
	for _, f := range tx.after {
		f()
	}
	return nil
}
