// Package store is the database, SQLite or PostgreSQL: transactions that commit in
// groups, readers, migrations, and durable alarms. Start at [Store.Write].
//
// On both, a transaction behaves as if no other ran beside it. On SQLite none does. On
// PostgreSQL those of different trees do, until one touches a row that is not its tree's
// own: it then takes the one lock on all such rows. See [Tx.Local] and [Settled].
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/binary"
	"errors"
	"strings"
	"time"

	"behest/internal/problem"
)

// HomeTree is the tree whose transactions exclude all others.
const HomeTree = "home"

// ErrUnsure marks a commit that was sent and never answered, so that it may have happened.
var ErrUnsure = errors.New("it may or may not have taken the change")

var errClosed = errors.New("it is closed")

// Store is an open database.
type Store struct {
	engine engine
	// lite or pg is the engine.
	lite   *sqlite
	pg     *postgres
	alarms *alarms
	node   int64
}

type engine interface {
	Querier
	write(context.Context, *job) error
	close() error
}

// Querier reads, inside a transaction or outside one.
type Querier interface {
	Query(query string, args ...any) (Rows, error)
}

// Rows is the result of a query.
type Rows interface {
	Next() bool
	Scan(into ...any) error
	Err() error
	Close() error
}

// Open opens the database at a PostgreSQL URL, or opens or creates the SQLite file at a path, and migrates
// it. A write fails once the file has been locked, or the server out of reach, for patience.
func Open(ctx context.Context, where string, patience time.Duration) (s *Store, err error) {
	var id [8]byte
	_, _ = rand.Read(id[:]) // It never fails.
	s = &Store{node: int64(binary.BigEndian.Uint64(id[:])>>17) + 1}
	if isPostgres(where) {
		if s.pg, err = openPostgres(ctx, where, patience); err != nil {
			return nil, err
		}
		s.engine, s.alarms = s.pg, s.pg.alarms
		return s, nil
	}
	if s.lite, err = openSQLite(ctx, where, patience); err != nil {
		return nil, err
	}
	s.engine, s.alarms = s.lite, s.lite.alarms
	return s, nil
}

func isPostgres(where string) bool {
	return strings.HasPrefix(where, "postgres://") || strings.HasPrefix(where, "postgresql://")
}

// Shared reports whether other processes may use the database too, as they may on PostgreSQL.
func (s *Store) Shared() bool { return s.pg != nil }

// String names the database, with no password.
func (s *Store) String() string {
	if s.Shared() {
		return s.pg.name
	}
	return "SQLite"
}

// Write runs fn in a transaction, and returns nil only once that is on disk.
// Others wait while it runs, so fn must not wait for anything.
func (s *Store) Write(ctx context.Context, fn func(*Tx) error) error {
	return s.engine.write(ctx, &job{run: fn})
}

// WriteTree is Write holding a tree's lock. In one process no two functions run on one tree at once.
func (s *Store) WriteTree(ctx context.Context, tree string, fn func(*Tx) error) error {
	return s.engine.write(ctx, &job{tree: tree, run: fn})
}

// WriteApart is Write for long work on rows that only transactions of that name change. Fn may also update
// the rows of any trees, and should do so last. On PostgreSQL it keeps only those and the home's tree waiting.
func (s *Store) WriteApart(ctx context.Context, name string, fn func(*Tx) error) error {
	return s.engine.write(ctx, &job{apart: name, run: fn})
}

// Alone runs fn, which may wait and may write, while no other process runs one of that name.
// A process that freezes in it loses its place after ten seconds.
func (s *Store) Alone(ctx context.Context, name string, fn func() error) error {
	if s.Shared() {
		return s.pg.alone(ctx, name, fn)
	}
	return fn()
}

// Query reads what has been committed.
func (s *Store) Query(query string, args ...any) (Rows, error) { return s.engine.Query(query, args...) }

// Flush removes the old copies of deleted rows that SQLite keeps in its write-ahead log. If a reader is in
// the way, [Store.RingAlarms] tries again at each sweep. PostgreSQL keeps such copies until it reuses their space.
func (s *Store) Flush(ctx context.Context) error {
	if s.Shared() {
		return nil
	}
	return s.lite.flush(ctx)
}

// Close finishes the writes under way and closes the database.
func (s *Store) Close() error { return s.engine.close() }

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return problem.Unavailable.Errorf("the database cannot be used: %w", err)
}

// Each scans every row of a query into the same variables, calling found after each.
func Each(q Querier, query string, args, into []any, found func() error) error {
	rows, err := q.Query(query, args...)
	if err != nil {
		return unavailable(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return unavailable(err)
		}
		if err := found(); err != nil {
			return err
		}
	}
	if tx, ok := q.(interface{ doom(error) }); ok && rows.Err() != nil {
		tx.doom(rows.Err())
	}
	return unavailable(rows.Err())
}

// One scans the row that a query gives, and reports whether there was one.
func One(q Querier, query string, args []any, into ...any) (found bool, err error) {
	err = Each(q, query, args, into, func() error { found = true; return nil })
	return found, err
}

// Strings gives a query's one column.
func Strings(q Querier, query string, args ...any) (column []string, err error) {
	var cell sql.NullString // It takes any type.
	err = Each(q, query, args, []any{&cell}, func() error { column = append(column, cell.String); return nil })
	return column, err
}

// Micros is a time as a column holds it.
func Micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}
