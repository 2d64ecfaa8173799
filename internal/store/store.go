// Package store is the database: one writer that commits transactions in groups,
// a pool of readers, migrations, and durable alarms. Start at [Store.Write].
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver
)

//go:embed migrations/*.sql
var migrations embed.FS

// Store is an open database.
type Store struct {
	writer, readers *sql.DB
	queue           chan *job
	closing, closed chan struct{}
	// statements and unprepared belong to the writing goroutine.
	statements map[string]*sql.Stmt
	unprepared []string
	alarms     *alarms
	// unflushed means that the write-ahead log may still hold deleted rows.
	unflushed atomic.Bool
	stop      sync.Once
}

// Querier reads, inside a transaction or outside one.
type Querier interface {
	Query(query string, args ...any) (*sql.Rows, error)
}

// Open opens or creates the database at path, and migrates it. A write fails
// once another process has kept the database locked for patience.
func Open(ctx context.Context, path string, patience time.Duration) (*Store, error) {
	// SQLite gives its journal files the mode of the database. An existing one is
	// left unopened, since closing a file drops all of a process's locks on it.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	dsn := fmt.Sprintf("file:%s?_pragma=busy_timeout(%d)", (&url.URL{Path: filepath.ToSlash(filepath.Clean(path))}).EscapedPath(), patience.Milliseconds())
	s := &Store{queue: make(chan *job), closing: make(chan struct{}), closed: make(chan struct{}), statements: map[string]*sql.Stmt{}}
	if s.writer, err = sql.Open("sqlite", dsn+"&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=secure_delete(ON)&_txlock=immediate"); err != nil {
		return nil, err
	}
	if s.readers, err = sql.Open("sqlite", dsn+"&_pragma=query_only(ON)"); err != nil {
		return nil, err
	}
	s.writer.SetMaxOpenConns(1)
	s.readers.SetMaxIdleConns(8)
	if err = s.prepare(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", path, err), s.writer.Close(), s.readers.Close())
	}
	// The last process may have died between an erasure and its flush.
	s.unflushed.Store(true)
	go s.commitLoop()
	return s, nil
}

func (s *Store) prepare(ctx context.Context) error {
	var mode string
	var synchronous int
	if err := s.writer.QueryRowContext(ctx, `SELECT * FROM pragma_journal_mode, pragma_synchronous`).Scan(&mode, &synchronous); err != nil {
		return err
	}
	if mode != "wal" || synchronous != 2 {
		return fmt.Errorf("it is in journal mode %s with synchronous=%d, not WAL and FULL; keep the home on a local disk", mode, synchronous)
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, s.writer, files)
	if err != nil {
		return err
	}
	if current, known, err := provider.GetVersions(ctx); err != nil {
		return err
	} else if current > known {
		return fmt.Errorf("its schema is version %d, and this Behest knows only up to %d; use a newer Behest", current, known)
	}
	if _, err = provider.Up(ctx); err != nil {
		return err
	}
	s.alarms, err = newAlarms(ctx, s.writer)
	return err
}

// Query reads what has been committed.
func (s *Store) Query(query string, args ...any) (*sql.Rows, error) {
	return s.readers.Query(query, args...)
}

// Flush empties the write-ahead log, which keeps old copies of deleted rows.
// If a reader is in the way, [Store.RingAlarms] tries again at each sweep.
func (s *Store) Flush(ctx context.Context) error {
	var blocked bool
	s.unflushed.Store(false)
	err := s.writer.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&blocked, new(int), new(int))
	if err == nil && blocked {
		err = errors.New("a reader keeps deleted rows in its write-ahead log for now")
	}
	if err != nil {
		s.unflushed.Store(true)
	}
	return unavailable(err)
}

// Close finishes the writes under way and closes the database.
func (s *Store) Close() error {
	s.stop.Do(func() { close(s.closing) })
	<-s.closed
	return errors.Join(s.readers.Close(), s.writer.Close())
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
	var cell string
	err = Each(q, query, args, []any{&cell}, func() error { column = append(column, cell); return nil })
	return column, err
}

// Micros is a time as a column holds it.
func Micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}
