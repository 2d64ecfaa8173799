// Package index holds the tables that answer questions about many trees without folding any.
//
// The lists of runs, of open requests and of stuck trees change in the transaction that appends the entry, which the
// ledger sees to. Any other table, the list of effects included, follows the feed of sealed entries as a [Projection].
// Start at [Reader] to ask, and at [Projection] to keep tables of your own.
package index

import (
	"sync/atomic"

	"behest/internal/secret/keys"
	"behest/internal/store"
)

// Unwrap gives what decrypts a tree's values, from the tree's key as it is stored.
type Unwrap func(tree string, wrapped []byte) (keys.Box, error)

// Reader answers from the index.
type Reader struct {
	db      store.Querier
	tagKey  keys.Key
	unwrap  Unwrap
	effects *Projection
	// asks holds the open requests as they were last listed, by their encrypted rows.
	asks atomic.Pointer[map[string]*Ask]
}

// NewReader reads the index of the ledger whose feed is given.
func NewReader(s *store.Store, feed Feed, tagKey keys.Key, unwrap Unwrap) *Reader {
	return &Reader{db: s, tagKey: tagKey, unwrap: unwrap, effects: NewProjection(s, feed, effectList)}
}
