package postgres

import (
	"context"
	"fmt"
	"sync"
	"time"

	"behest/internal/store/driver"
)

// keepAliveEvery is how often the holder of an advisory lock shows the server that it still runs.
const keepAliveEvery = time.Second

// Alone implements [driver.Shared].
func (db *DB) Alone(ctx context.Context, name string, fn func() error) error {
	return db.withLocalLock(ctx, name, func() error { return db.withAdvisoryLock(ctx, name, fn) })
}

// withLocalLock keeps all but one of this process's users of a name from taking a connection.
func (db *DB) withLocalLock(ctx context.Context, name string, fn func() error) error {
	stored, _ := db.localLocks.LoadOrStore(name, make(chan struct{}, 1))
	semaphore := stored.(chan struct{})
	select {
	case semaphore <- struct{}{}:
		defer func() { <-semaphore }()
		return fn()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// withAdvisoryLock runs fn while an empty transaction holds a lock. The server ends that if this process stops showing that it runs.
func (db *DB) withAdvisoryLock(ctx context.Context, name string, fn func() error) error {
	conn, err := db.writers.Acquire(ctx)
	if err != nil {
		return driver.Unavailable(err)
	}
	defer rollBack(conn)
	pg := conn.Conn().PgConn()
	lock := fmt.Sprintf(`BEGIN; SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0;
		SELECT pg_advisory_xact_lock(%d, %d)`, db.space, lockKey(name))
	if err := pg.Exec(ctx, lock).Close(); err != nil {
		return driver.Unavailable(err)
	}
	var pinging sync.WaitGroup
	defer pinging.Wait()
	working, done := context.WithCancel(context.Background())
	defer done()
	pinging.Go(func() {
		tick := time.Tick(keepAliveEvery)
		for {
			select {
			case <-working.Done():
				return
			case <-tick:
				_ = pg.Exec(working, `SELECT`).Close()
			}
		}
	})
	return fn()
}
