// Package turn lets one caller at a time, over all nodes, do work that waits on
// the network and so cannot be done in a transaction. Start at [Table.Take].
package turn

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"behest/internal/store"
)

const (
	// lease is how long a turn outlives a holder that has died.
	lease = 15 * time.Second
	poll  = 25 * time.Millisecond
)

// Table holds the turns of one database. Its times are the system's.
type Table struct {
	store *store.Store

	mu sync.Mutex
	// taken holds, for each name that this process has or is asking for, a channel that is closed when it lets go.
	taken map[string]chan struct{}
}

// New makes a table.
func New(s *store.Store) *Table { return &Table{store: s, taken: map[string]chan struct{}{}} }

// Take waits for the turn of that name. The caller must release it, once.
func (t *Table) Take(ctx context.Context, name string) (release func(), err error) {
	leave, err := t.queue(ctx, name)
	if err != nil {
		return nil, err
	}
	holder := rand.Text()
	for won := false; !won; {
		if won, err = t.claim(ctx, name, holder); err != nil {
			leave()
			return nil, err
		} else if !won {
			time.Sleep(poll)
		}
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var extending sync.WaitGroup
	extending.Go(func() {
		for tick := time.Tick(lease / 5); life.Err() == nil; {
			select {
			case <-life.Done():
			case <-tick:
				_, _ = t.claim(life, name, holder)
			}
		}
	})
	return func() {
		end()
		extending.Wait()
		// If this fails, the lease runs out.
		_ = t.store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
			tx.Exec(`DELETE FROM turns WHERE name = $1 AND holder = $2`, name, holder)
			return nil
		})
		leave()
	}, nil
}

// queue keeps this process's other callers from polling the database.
func (t *Table) queue(ctx context.Context, name string) (leave func(), err error) {
	for {
		t.mu.Lock()
		free, busy := t.taken[name]
		if !busy {
			free = make(chan struct{})
			t.taken[name] = free
		}
		t.mu.Unlock()
		if !busy {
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

// claim takes a turn that is free or has run out, or extends the holder's own.
func (t *Table) claim(ctx context.Context, name, holder string) (won bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	err = t.store.Write(ctx, func(tx *store.Tx) (err error) {
		now := time.Now()
		tx.Exec(`INSERT INTO turns VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET holder = $2, until = $3 WHERE turns.holder = $2 OR turns.until <= $4`,
			name, holder, store.Micros(now.Add(lease)), store.Micros(now))
		won, err = store.One(tx, `SELECT 1 FROM turns WHERE name = $1 AND holder = $2`, []any{name, holder}, new(int))
		return err
	})
	return won, err
}
