package ledger

import (
	"context"
	"errors"
	"time"

	"behest/internal/ledger/index"
	"behest/internal/panics"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// Update runs fn holding a tree's lock, in one transaction. Fn may read the
// tree only while it runs, and must not wait for anything.
func (l *Ledger) Update(ctx context.Context, id string, fn func(*Tx) error) error {
	done, err := l.crashes.admit(ctx, id, workOf(ctx))
	if err != nil {
		return err
	}
	defer done()
	if _, kept := l.folded.Get(id); !kept {
		l.preload(ctx, id)
	}
	return l.write(ctx, id, func(*store.Tx) error { return nil }, func(tx *Tx) error {
		tx.After(done) // What follows the commit may need a turn of its own.
		return fn(tx)
	})
}

// UpdateRun is Update for the tree of a run.
func (l *Ledger) UpdateRun(ctx context.Context, id string, fn func(*Tx, *tree.Run) error) error {
	found := false
	err := l.Update(ctx, entry.TreeOf(id), func(tx *Tx) error {
		run := tx.Tree.Runs[id]
		if run == nil {
			return noSuchRun(id)
		}
		found = true
		return fn(tx, run)
	})
	if !found && problem.Of(err) == problem.NotFound {
		return noSuchRun(id)
	}
	return err
}

// Note records what a person did to the home, together with the change itself.
func (l *Ledger) Note(ctx context.Context, kind entry.Kind, by string, payload any, change func(*Tx) error) error {
	return l.Update(ctx, entry.HomeTree, func(tx *Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		tx.Append(entry.Subject{Kind: kind, By: by}, payload)
		return nil
	})
}

// preload folds a tree before any lock is taken, since a long one takes a while. All who need it share one fold,
// which goes on if ctx ends. The transaction will meet any error again.
func (l *Ledger) preload(ctx context.Context, id string) {
	loaded := l.folding.DoChan(id, func() (_ any, err error) {
		defer panics.Into(&err)
		defer l.crashes.mark(id, index.Reading)()
		f, _, err := l.fold(l.store, id, nil, l.newFold)
		if err != nil {
			return nil, err
		}
		f.keep()
		l.folded.GetOrPut(id, id, f, f.size())
		return nil, nil
	})
	select {
	case <-loaded:
	case <-ctx.Done():
	}
}

// write runs prepare and then fn in one transaction. Prepare comes before the tree is read, and so may create it.
func (l *Ledger) write(ctx context.Context, id string, prepare func(*store.Tx) error, fn func(*Tx) error) error {
	var finally []func()
	defer func() {
		for _, f := range finally {
			f()
		}
	}()
	began := time.Now()
	tx := &Tx{store: l.store, finally: &finally}
	err := l.store.WriteTree(ctx, id, func(inner *store.Tx) error {
		if err := prepare(inner); err != nil {
			return err
		}
		defer l.crashes.mark(id, workOf(ctx))()
		return l.transact(tx, inner, id, fn)
	})
	if Unsure(err) && tx.changed {
		err = l.confirm(ctx, id, tx.last, err)
	}
	if err != nil {
		return err
	}
	if tx.changed {
		if note := l.timed.Load(); note != nil {
			(*note)(time.Since(began))
		}
		poke(l.appended)
		l.signal(id)
	}
	for _, f := range tx.after {
		f()
	}
	return nil
}

// transact runs fn on the tree's fold, and keeps that in memory unless fn failed after changing it.
// A fold that ran ahead of a commit that failed later does not match the tree's row, and is rebuilt at its next use.
func (l *Ledger) transact(tx *Tx, inner *store.Tx, id string, fn func(*Tx) error) error {
	sound := false
	defer func() {
		if !sound {
			l.folded.Remove(id)
		}
	}()
	kept, _ := l.folded.Get(id)
	f, h, err := l.fold(inner.Local(), id, kept, l.newFold)
	if err != nil {
		return err
	}
	*tx = Tx{
		Tx:      inner,
		Tree:    f.tree,
		Now:     l.nowFor(f.tree),
		store:   l.store,
		tags:    l.tags,
		folded:  f,
		head:    h,
		state:   rootState(f.tree),
		finally: tx.finally,
	}
	err = f.use(inner.Local(), func() error { return tx.run(fn) })
	tx.changed = tx.grew()
	sound = err == nil || tx.err == nil && !tx.changed
	if sound {
		f.keep()
		l.folded.Put(id, id, f, f.size())
	}
	return err
}

// run takes in the tree's notices, calls fn, and brings the tree's row up to date.
func (tx *Tx) run(fn func(*Tx) error) error {
	if tx.head.Unheard {
		if err := tx.applyNotices(); err != nil {
			return tx.failure(err)
		}
	}
	if err := tx.failure(fn(tx)); err != nil {
		return err
	}
	tx.updateHead()
	return nil
}

// failure adds the error of an earlier Append, if err does not already hold it.
func (tx *Tx) failure(err error) error {
	if tx.err == nil || errors.Is(err, tx.err) {
		return err
	}
	return errors.Join(tx.err, err)
}

// Refold has a tree's state rebuilt from its entries when it is next used.
func (l *Ledger) Refold(id string) {
	l.folded.Remove(id)
	l.viewed.Remove(id)
	l.values.RemoveOwner(id)
}

// EvictIdle drops from memory the trees that have not been used lately, so that a waiting run is only rows.
func (l *Ledger) EvictIdle(now time.Time) {
	l.folded.Sweep(func(f *folded, _ time.Time) bool {
		if !f.idle(now) {
			return false
		}
		l.values.RemoveOwner(f.values.id)
		return true
	})
	l.evictIdle(now)
}

// ReadLive is [View.ReadRun] on the fold by which calls are decided, and so waits for the tree's lock. It is for what serves
// a run's own agent: a view would parse all that the agent sends a second time. Fn must not change the tree.
func (l *Ledger) ReadLive(ctx context.Context, id string, fn func(*Snapshot, *tree.Run) error) error {
	return l.UpdateRun(ctx, id, func(tx *Tx, run *tree.Run) error { return fn(tx.Snapshot(), run) })
}
