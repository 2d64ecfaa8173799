// Package ledger keeps the record: for each tree a chain of entries, and over all trees a signed Merkle log.
//
// [Ledger.Update] appends to one tree with its state in hand, and is for the trusted packages alone. All that only
// reads gets a [View], and for what it keeps of its own a [Ledger.Projection] or [Ledger.Notes].
// How a payload is stored is in stored.go, and how a fold reads its values back in values.go.
// [Ledger.Seal] puts entries into the Merkle log, and [Ledger.Export] and [Verify] let anyone check it.
package ledger

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/sync/singleflight"

	"behest/internal/cache"
	"behest/internal/ledger/index"
	"behest/internal/record/entry"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// keptFolds bounds the folded trees that the writer keeps in memory. Any other is rebuilt from its entries.
var keptFolds = cache.Limits{Small: 48 << 20, Large: 64 << 20, InUse: time.Minute}

// ErrErased marks a tree whose payloads are gone.
var ErrErased = errors.New("its data has been erased")

// ErrWrongKey marks a master key under which the database cannot be read.
var ErrWrongKey = errors.New("the master key is not this database's")

// Ledger is the record of one home.
type Ledger struct {
	// View is the part that only reads. Hand that to all that has no need to append.
	*View

	store *store.Store
	// runKeys digests the keys with which runs are issued.
	runKeys keys.Key
	tags    *tagReader
	signer  note.Signer
	folded  *cache.Cache[string, *folded]
	folding singleflight.Group
	// appended wakes [Ledger.KeepSealed].
	appended    chan struct{}
	timed       atomic.Pointer[func(time.Duration)]
	generations generations

	mu       sync.Mutex
	watchers map[string]map[chan struct{}]bool
}

// Open opens the ledger in a store. Every time in it comes from now.
func Open(ctx context.Context, s *store.Store, derived keys.Ledger, now func() time.Time) (*Ledger, error) {
	signer, publicKey, err := newSigner(derived)
	if err != nil {
		return nil, err
	}
	l := &Ledger{
		store:    s,
		runKeys:  derived.Index,
		signer:   signer,
		folded:   cache.New[string, *folded](keptFolds, time.Now),
		appended: make(chan struct{}, 1),
		watchers: map[string]map[chan struct{}]bool{},
	}
	l.View = newView(l, derived, publicKey, now)
	l.tags = newTagReader(l.View)
	err = s.Write(ctx, func(tx *store.Tx) error {
		l.createTree(tx, entry.HomeTree)
		return nil
	})
	if err != nil {
		return nil, err
	}
	home, err := readHead(s, entry.HomeTree)
	if err != nil {
		return nil, err
	}
	if _, err := l.unwrap(entry.HomeTree, home.Key); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrWrongKey, err)
	}
	return l, nil
}

// Fits reports whether the keys open a database, given the encrypted key of the home's tree there.
// Unlike [Open] it needs no store, and so changes none.
func Fits(derived keys.Ledger, homeKey []byte) bool {
	v := &View{wrap: derived.Trees.Box()}
	_, err := v.unwrap(entry.HomeTree, homeKey)
	return err == nil
}

// newSigner derives the key that signs checkpoints and receipts.
func newSigner(derived keys.Ledger) (signer note.Signer, publicKey string, err error) {
	name := "behest-" + hex.EncodeToString(derived.Name[:4])
	secret, publicKey, err := note.GenerateKey(bytes.NewReader(derived.Checkpoints[:]), name)
	if err != nil {
		return nil, "", err
	}
	signer, err = note.NewSigner(secret)
	return signer, publicKey, err
}

// createTree gives a tree its row and its key, unless it has them.
func (l *Ledger) createTree(tx *store.Tx, id string) store.Head {
	key := keys.New()
	h := store.Head{Key: l.wrap.Seal(treeKeyName(id), key[:]), Tag: l.headTag(id, 0, "")}
	tx.Local().Exec(`INSERT INTO trees (id, key, tag) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, id, h.Key, h.Tag)
	return h
}

// Projection gives an owner the handle by which it follows the feed into its own tables.
func (l *Ledger) Projection(owner index.Owner) *index.Projection {
	return index.NewProjection(l.store, feed{l.View}, owner)
}

// TimeWrites has note told how long each transaction that appended took. Note must not wait.
func (l *Ledger) TimeWrites(note func(time.Duration)) { l.timed.Store(&note) }
