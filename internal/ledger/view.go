package ledger

import (
	"context"
	"errors"
	"sync"
	"time"

	"behest/internal/cache"
	"behest/internal/kernel/value"
	"behest/internal/ledger/index"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// viewedFolds bounds the folded trees that a View keeps in memory.
var viewedFolds = cache.Limits{Small: 16 << 20, Large: 32 << 20, InUse: 10 * time.Second}

// View reads a ledger, and cannot append to it. It sees only what has been committed, by any node.
//
// It folds trees for itself. So a reader never keeps the writer waiting, and
// nothing that a reader does to a tree can reach the state on which calls are decided.
type View struct {
	// Reader lists runs, open requests and effects.
	*index.Reader

	db        store.Querier
	now       func() time.Time
	wrap      keys.Box
	tagKey    keys.Key
	publicKey string
	crashes   *crashes
	viewed    *cache.Cache[string, *viewedTree]
	// values serves the writer's folds too. No two folds share a value.
	values *cache.Cache[valueKey, any]

	// These are all that a View can have the ledger do. ApplyNotices records the suspensions that a tree already owes.
	applyNotices func(ctx context.Context, id string) error
	watch        func(id string) (<-chan struct{}, func())
	seal         func(ctx context.Context) error
}

func newView(l *Ledger, derived keys.Ledger, publicKey string, now func() time.Time) *View {
	v := &View{
		db:        l.store,
		now:       now,
		wrap:      derived.Trees.Box(),
		tagKey:    derived.Tags,
		publicKey: publicKey,
		crashes:   newCrashes(now),
		viewed:    cache.New[string, *viewedTree](viewedFolds, time.Now),
		values:    cache.New[valueKey, any](keptValues, time.Now),
		watch:     l.Watch,
		applyNotices: func(ctx context.Context, id string) error {
			return l.Update(ctx, id, func(*Tx) error { return nil })
		},
		seal: func(ctx context.Context) error {
			_, err := l.Seal(ctx)
			return err
		},
	}
	v.Reader = index.NewReader(l.store, feed{v}, derived.Tags, func(id string, wrapped []byte) (keys.Box, error) {
		k, err := v.unwrap(id, wrapped)
		return k.box, err
	})
	return v
}

// viewedTree is a View's own fold of a tree. Readers take turns, since even reading a tree fills its caches.
type viewedTree struct {
	mu sync.Mutex
	// folded is nil until it has been read, and after an error.
	folded *folded
}

// Snapshot is a tree as of its last entry. It may be used only until the function that was given it returns.
type Snapshot struct {
	Tree *tree.Tree
	// Now is the ledger's clock, or the time of the tree's last entry if that is later.
	Now time.Time

	db   store.Querier
	keys treeKeys
}

// PublicKey verifies this home's checkpoints.
func (v *View) PublicKey() string { return v.publicKey }

// Now is the ledger's clock.
func (v *View) Now() time.Time { return v.now().UTC().Truncate(time.Microsecond) }

// nowFor never goes back behind a tree's last entry, so that a clock set back revives nothing.
func (v *View) nowFor(t *tree.Tree) time.Time {
	now := v.Now()
	if now.Before(t.At) {
		return t.At
	}
	return now
}

// Watch signals whenever a tree has grown, until stop is called.
func (v *View) Watch(id string) (grown <-chan struct{}, stop func()) { return v.watch(id) }

// Read shows fn a tree with all that was committed before the call, the suspensions that account events
// have caused included. It holds no lock that a writer needs, so the tree may grow meanwhile: to decide
// anything, use [Ledger.Update]. Fn must not change the tree, nor read the same tree again.
func (v *View) Read(ctx context.Context, id string, fn func(*Snapshot) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	h, err := readHead(v.db, id)
	if err != nil {
		return err
	}
	if h.Unheard && !h.erased() {
		// A tree that is set aside takes them in before it next does anything.
		if err := v.applyNotices(ctx, id); err != nil && !errors.Is(err, ErrSetAside) {
			return err
		}
	}

	done, err := v.crashes.admit(ctx, id, index.Reading)
	if err != nil {
		return err
	}
	defer done()
	viewed := v.viewed.GetOrPut(id, id, &viewedTree{}, 0)
	viewed.mu.Lock()
	defer viewed.mu.Unlock()
	defer v.crashes.mark(id, index.Reading)()

	// A fold that fails halfway must not be kept.
	before := viewed.folded
	viewed.folded = nil
	f, _, err := v.fold(v.db, id, before, v.newLeanFold)
	if err != nil {
		v.viewed.Remove(id)
		return err
	}
	f.keep()
	viewed.folded = f
	v.viewed.Resize(id, f.size())
	snapshot := &Snapshot{Tree: f.tree, Now: v.nowFor(f.tree), db: v.db, keys: f.treeKeys}
	return f.use(v.db, func() error { return fn(snapshot) })
}

// ReadRun is Read for the tree of a run.
func (v *View) ReadRun(ctx context.Context, id string, fn func(*Snapshot, *tree.Run) error) error {
	found := false
	err := v.Read(ctx, entry.TreeOf(id), func(s *Snapshot) error {
		run := s.Tree.Runs[id]
		if run == nil {
			return noSuchRun(id)
		}
		found = true
		return fn(s, run)
	})
	if !found && problem.Of(err) == problem.NotFound {
		return noSuchRun(id)
	}
	return err
}

// Payload decodes the payload of one of the tree's entries.
func (s *Snapshot) Payload(seq int64, into any) error { return s.decode(seq, whole, into) }

// Outline is Payload for a reader that needs no arguments, inputs or results. It leaves out those of a large payload.
func (s *Snapshot) Outline(seq int64, into any) error { return s.decode(seq, outlines, into) }

func (s *Snapshot) decode(seq int64, d detail, into any) error {
	r, err := s.keys.checkedRecord(s.db, s.Tree.ID, seq, d)
	if err != nil {
		return err
	}
	return value.Decode(r.Payload, into)
}

// evictIdle drops the folds and the values that have not been read lately.
func (v *View) evictIdle(now time.Time) {
	v.viewed.Sweep(func(viewed *viewedTree, _ time.Time) bool {
		if !viewed.mu.TryLock() {
			return false
		}
		defer viewed.mu.Unlock()
		return viewed.folded == nil || viewed.folded.idle(now)
	})
	v.values.Sweep(func(_ any, used time.Time) bool { return now.Sub(used) > keptValues.InUse })
}

func noSuchRun(id string) error {
	return problem.NotFound.Errorf("there is no run %q; `behest runs` lists them", id)
}

func erasedRun(id string) error { return problem.Conflict.Errorf("run %s: %w", id, ErrErased) }
