package ledger

import (
	"encoding/base64"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"behest/internal/kernel/value"
	"behest/internal/ledger/chunks"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// head is a tree's row, with the tree's keys once they have been unwrapped.
type head struct {
	store.Head
	treeKeys
}

func (h head) erased() bool { return h.Key == nil }

// treeKeys encrypt a tree's payloads, digest them, and open its chunks.
type treeKeys struct {
	box     keys.Box
	digests keys.Key
	chunks  *chunks.Store
}

// absent reports whether there are no keys, as in a tree that has been erased.
func (k treeKeys) absent() bool { return k.chunks == nil }

func (v *View) unwrap(id string, wrapped []byte) (treeKeys, error) {
	raw, _, err := v.openTreeKey(id, wrapped)
	if err != nil {
		return treeKeys{}, err
	}
	key := keys.Key(raw)
	return treeKeys{box: key.For("payloads").Box(), digests: key.For("digests"), chunks: chunks.New(id, key)}, nil
}

func digest(key keys.Key, payload []byte) string {
	return base64.StdEncoding.EncodeToString(key.Sum(payload))
}

// readHead reads a tree's row, and leaves its keys wrapped.
func readHead(q store.Querier, id string) (head, error) {
	row, found, err := store.HeadOf(q, id)
	if err != nil {
		return head{}, err
	}
	if !found {
		return head{}, noSuchRun(entry.RunID(id))
	}
	return head{Head: row}, nil
}

// openHead reads a tree's row, and unwraps its keys unless it has been erased.
func (v *View) openHead(id string) (head, error) {
	h, err := readHead(v.db, id)
	if err != nil || h.erased() {
		return h, err
	}
	h.treeKeys, err = v.unwrap(id, h.Key)
	return h, err
}

// folded is a tree's state as of the entry with this hash.
type folded struct {
	tree *tree.Tree
	hash string
	treeKeys
	values *foldValues
	// held is the memory of the payloads that the tree holds on to.
	held int
	// keptUntil is when [Ledger.EvictIdle] may drop it.
	keptUntil atomic.Pointer[time.Time]
}

func (v *View) newFold(id string, k treeKeys) *folded {
	values := &foldValues{id: id, fold: folds.Add(1), keys: k, cache: v.values}
	return &folded{tree: tree.New(id, values, values), treeKeys: k, values: values}
}

// count notes the memory of an entry's payload or outline, if the tree holds on to that.
func (f *folded) count(e *entry.Entry, text []byte) {
	if tree.Holds(e) {
		f.held += value.FootprintOfJSON(text)
	}
}

// size estimates the bytes of memory that the fold takes.
func (f *folded) size() int { return f.tree.Size() + f.held - f.tree.Shared() + f.chunks.Memory() }

// keep notes a use. A tree stays in memory the longer, the more it would take to fold again.
func (f *folded) keep() {
	const perEntry = 100 * time.Millisecond
	f.keptUntil.Store(new(time.Now().Add(time.Second + time.Duration(f.tree.Seq)*perEntry)))
}

func (f *folded) idle(now time.Time) bool { return now.After(*f.keptUntil.Load()) }

// newLeanFold is for readers, who drive no workflow and so need no item that is done.
func (v *View) newLeanFold(id string, k treeKeys) *folded {
	f := v.newFold(id, k)
	f.tree.ForgetItems()
	return f
}

// fold brings f up to the tree's head. It starts from a fresh one if f is nil or is no part of its chain.
func (v *View) fold(q store.Querier, id string, f *folded, fresh func(string, treeKeys) *folded) (*folded, head, error) {
	h, err := readHead(q, id)
	if err != nil {
		return nil, h, err
	}
	if h.erased() {
		return nil, h, erasedRun(entry.RunID(id))
	}
	if f != nil && f.hash == h.Hash && f.tree.Seq == h.Seq {
		return f, h, nil
	}
	if err := v.checkHead(id, h); err != nil {
		return nil, h, err
	}
	h.treeKeys, err = v.unwrap(id, h.Key)
	if err != nil {
		return nil, h, err
	}
	if f != nil && f.extend(q, h) == nil {
		return f, h, nil
	}
	f = fresh(id, h.treeKeys)
	return f, h, f.extend(q, h)
}

// extend applies the entries that f lacks, and checks that they are the chain that ends at the head.
func (f *folded) extend(q store.Querier, h head) error {
	id := f.tree.ID
	err := h.records(q, span{id, f.tree.Seq + 1, h.Seq}, outlines, func(r *Record) error {
		if r.erased() {
			return erasedRun(entry.RunID(id)) // A reader that holds no lock may be overtaken by an erasure.
		}
		if r.Prev != f.hash || !f.vouchesFor(r) {
			return fmt.Errorf("entry %d of tree %s was altered; run `behest verify`", r.Seq, id)
		}
		f.hash = r.Hash
		payload, err := r.Decode()
		if err != nil {
			return err
		}
		f.count(&r.Entry, r.Payload)
		if r.Outlined {
			return f.tree.ApplyOutline(&r.Entry, payload, r.notes)
		}
		return f.tree.Apply(&r.Entry, payload)
	})
	if err != nil {
		return err
	}
	if f.hash != h.Hash {
		return fmt.Errorf("the last entries of tree %s were altered or removed; run `behest verify`", id)
	}
	return nil
}

// errEnough ends a read of entries early.
var errEnough = errors.New("enough has been read")

// Walk folds a tree afresh, and shows its state after each entry until visit has seen enough. The tree is the caller's to keep.
// What it has shown is authentic only if it returns nil, since only the end of the chain can tell.
func (v *View) Walk(id string, visit func(t *tree.Tree, e *entry.Entry, payload any) (more bool)) error {
	h, err := v.openHead(id)
	if err != nil {
		return err
	}
	f := v.newFold(id, h.treeKeys)
	f.values.db = v.db
	more := true
	_, err = v.readChain(id, 0, "", func(r *Record) error {
		if !more {
			return nil
		}
		payload, err := r.Decode()
		if err != nil {
			return err
		}
		if err := f.tree.Apply(&r.Entry, payload); err != nil {
			return err
		}
		more = visit(f.tree, &r.Entry, payload)
		return f.tree.Err()
	})
	return err
}
