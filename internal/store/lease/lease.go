// Package lease lets one caller at a time, over all nodes, do work that waits on
// the network and so cannot be done in a transaction. Start at [Table.Take].
package lease

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"behest/internal/panics"
	"behest/internal/store"
)

// term is how long a lease outlives a holder that has died.
const term = 15 * time.Second

// Table holds the leases of one database. Its times are the system's.
type Table struct {
	store *store.Store
	// recheckEvery is how often a waiter asks again though it has heard of no release.
	recheckEvery time.Duration

	mu sync.Mutex
	// taken holds, for each name that this process has or is asking for, a channel that is closed when it lets go.
	taken map[string]chan struct{}
}

// New makes a table.
func New(s *store.Store) *Table {
	return &Table{store: s, recheckEvery: store.RecheckEvery, taken: map[string]chan struct{}{}}
}

// Take waits for the lease of that name. The caller must release it, once.
func (t *Table) Take(ctx context.Context, name string) (release func(), err error) {
	unlock, err := t.lockLocally(ctx, name)
	if err != nil {
		return nil, err
	}
	holder := rand.Text()
	if err := t.acquire(ctx, name, holder); err != nil {
		unlock()
		return nil, err
	}
	held, end := context.WithCancel(context.WithoutCancel(ctx))
	var extending sync.WaitGroup
	extending.Go(panics.Guard(func() { t.keepExtending(held, name, holder) }))
	return func() {
		end()
		extending.Wait()
		// If this fails, the lease runs out.
		_ = t.store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
			tx.Exec(`DELETE FROM turns WHERE name = $1 AND holder = $2`, name, holder)
			return nil
		})
		t.store.Notify(store.Leases, name)
		unlock()
	}, nil
}

// lockLocally keeps this process's other callers from asking the database.
func (t *Table) lockLocally(ctx context.Context, name string) (unlock func(), err error) {
	for {
		free, won := t.tryLocally(name)
		if won {
			return func() {
				t.mu.Lock()
				defer t.mu.Unlock()
				delete(t.taken, name)
				close(free)
			}, nil
		}
		select {
		case <-free:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (t *Table) tryLocally(name string) (free chan struct{}, won bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if free, busy := t.taken[name]; busy {
		return free, false
	}
	t.taken[name] = make(chan struct{})
	return t.taken[name], true
}

// acquire asks for the lease each time that another node may have let it go.
func (t *Table) acquire(ctx context.Context, name, holder string) error {
	releases := t.store.Subscribe(store.Leases, t.recheckEvery)
	defer releases.Close()
	for {
		won, err := t.claim(ctx, name, holder)
		if err != nil {
			return err
		}
		if won {
			return nil
		}
		if err := awaitRelease(ctx, releases, name); err != nil {
			return err
		}
	}
}

func awaitRelease(ctx context.Context, releases *store.Subscription, name string) error {
	for {
		changes, err := releases.Next(ctx)
		if err != nil {
			return err
		}
		if changes.Recheck || slices.Contains(changes.Names, name) {
			return nil
		}
	}
}

func (t *Table) keepExtending(ctx context.Context, name, holder string) {
	tick := time.Tick(term / 5)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			_, _ = t.claim(ctx, name, holder) // There are four more tries before it runs out.
		}
	}
}

// claim takes a lease that is free or has run out, or extends the holder's own.
func (t *Table) claim(ctx context.Context, name, holder string) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	const take = `INSERT INTO turns VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET holder = $2, until = $3 WHERE turns.holder = $2 OR turns.until <= $4`
	won := false
	err := t.store.Write(ctx, func(tx *store.Tx) (err error) {
		now := time.Now()
		tx.Exec(take, name, holder, store.Micros(now.Add(term)), store.Micros(now))
		won, err = store.One(tx, `SELECT 1 FROM turns WHERE name = $1 AND holder = $2`, []any{name, holder}, new(int))
		return err
	})
	return won, err
}
