package postgres

import (
	"context"

	"behest/internal/store/driver"
)

// Beat implements [driver.Shared].
func (db *DB) Beat(ctx context.Context, query string, args ...any) (int64, error) {
	changed, err := db.beatOnce(ctx, query, args)
	// With no row changed, nothing was committed.
	if err != nil || changed > 0 {
		db.link.noteCommit(err == nil)
	}
	return changed, driver.Unavailable(err)
}

func (db *DB) beatOnce(ctx context.Context, query string, args []any) (int64, error) {
	conn, err := db.beats.Acquire(ctx)
	if err != nil {
		return 0, err
	}
	defer conn.Release()
	done, err := conn.Exec(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	if waitWasCancelled(conn.Conn().PgConn()) {
		return 0, errCancelled
	}
	return done.RowsAffected(), nil
}

// Evict implements [driver.Shared]. The server's own time-outs miss a session that has half of a batch, if a pooler or a frozen
// node's kernel still answers for it. A commit that waits for the standby is spared, since to end it would show it to readers.
func (db *DB) Evict(ctx context.Context, node int64) error {
	const evict = `SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = $1
		AND usename = session_user AND xact_start IS NOT NULL AND wait_event_type IN ('Client', 'Lock')`
	ctx, cancel := context.WithTimeout(ctx, pingWait)
	defer cancel()
	// The writers may all be waiting for that node's locks.
	_, err := db.readers.Exec(ctx, evict, node)
	return driver.Unavailable(err)
}

// Standbys implements [driver.Shared].
func (db *DB) Standbys(ctx context.Context) (driver.Standbys, error) {
	const query = `SELECT current_setting('synchronous_standby_names'), (SELECT count(*) FROM pg_stat_replication)`
	ctx, cancel := context.WithTimeout(ctx, pingWait)
	defer cancel()
	var s driver.Standbys
	err := db.readers.QueryRow(ctx, query).Scan(&s.Synchronous, &s.Connected)
	return s, driver.Unavailable(err)
}
