package ledger

import (
	"errors"
	"sync/atomic"
	"time"

	"behest/internal/cache"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// keptValues bounds the arguments, inputs and results that all folds together have at hand.
var keptValues = cache.Limits{Small: 48 << 20, Large: 48 << 20, InUse: time.Minute}

// valueKey includes the fold, since one that ran ahead of a failed commit has had other entries under the same numbers.
type valueKey struct {
	fold int64
	tree.Key
}

// folds counts the folds that have been made.
var folds atomic.Int64

// foldValues is how one fold reads its values: it is its [tree.Payloads] and its [tree.Cache].
type foldValues struct {
	id    string
	fold  int64
	keys  treeKeys
	cache *cache.Cache[valueKey, any]
	// db is that of the fold's present use. It is nil between uses, and while the fold catches up with its entries.
	db store.Querier
}

func (v *foldValues) Payload(seq int64) (any, error) {
	if v.db == nil {
		return nil, errors.New("a tree's values were read outside its transaction")
	}
	r, err := v.keys.checkedRecord(v.db, v.id, seq, whole)
	if err != nil {
		return nil, err
	}
	return r.Decode()
}

func (v *foldValues) Get(key tree.Key) (any, bool) { return v.cache.Get(valueKey{v.fold, key}) }

// Put keeps nothing while the fold catches up, when most that it meets is history.
func (v *foldValues) Put(key tree.Key, value any, bytes int) {
	if v.db != nil {
		v.cache.Put(v.id, valueKey{v.fold, key}, value, bytes)
	}
}

func (v *foldValues) Remove(key tree.Key) { v.cache.Remove(valueKey{v.fold, key}) }

// use lets fn read the fold's values through db. If one of them cannot be read, that is the error, whatever fn made of it.
func (f *folded) use(db store.Querier, fn func() error) error {
	f.tree.ClearErr()
	f.values.db = db
	defer func() { f.values.db = nil }()
	err := fn()
	if unread := f.tree.Err(); unread != nil {
		return unread
	}
	return err
}
