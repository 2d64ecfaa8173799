package store

import (
	"context"
	"database/sql"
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
	"github.com/riverqueue/river/riverdriver/riversqlite"
	_ "modernc.org/sqlite" // the driver
)

// maxReadings bounds the statements that the readers keep prepared.
const maxReadings = 256

// sqlite has one writer, and a pool of readers.
type sqlite struct {
	writer, readers *sql.DB
	queue           chan *job
	closing, closed chan struct{}
	// statements, unprepared, heads and settled belong to the writing goroutine.
	statements map[string]*sql.Stmt
	unprepared []string
	heads      map[string]Head
	settled    map[string]*keptRows
	alarms     *alarms
	// readings holds the prepared statements of the readers, by their text.
	readings map[string]*sql.Stmt
	mu       sync.Mutex
	// unflushed means that the write-ahead log may still hold deleted rows.
	unflushed atomic.Bool
	stop      sync.Once
}

func sqliteURI(path string) string {
	return "file:" + (&url.URL{Path: filepath.ToSlash(filepath.Clean(path))}).EscapedPath()
}

func openSQLite(ctx context.Context, path string, patience time.Duration) (*sqlite, error) {
	// SQLite gives its journal files the mode of the database. An existing one is
	// left unopened, since closing a file drops all of a process's locks on it.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	dsn := fmt.Sprintf("%s?_pragma=busy_timeout(%d)", sqliteURI(path), patience.Milliseconds())
	s := &sqlite{queue: make(chan *job), closing: make(chan struct{}), closed: make(chan struct{}), statements: map[string]*sql.Stmt{},
		heads: map[string]Head{}, settled: map[string]*keptRows{}, readings: map[string]*sql.Stmt{}}
	if s.writer, err = sql.Open("sqlite", dsn+"&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=secure_delete(ON)&_pragma=temp_store(MEMORY)&_txlock=immediate"); err != nil {
		return nil, err
	}
	if s.readers, err = sql.Open("sqlite", dsn+"&_pragma=query_only(ON)"); err != nil {
		return nil, err
	}
	s.writer.SetMaxOpenConns(1)
	// Opening a reader is slow, and each keeps a cache of its own.
	s.readers.SetMaxIdleConns(64)
	s.readers.SetConnMaxIdleTime(2 * time.Second)
	if err = s.prepare(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", path, err), s.writer.Close(), s.readers.Close())
	}
	// The last process may have died between an erasure and its flush.
	s.unflushed.Store(true)
	go s.commitLoop()
	return s, nil
}

func (s *sqlite) prepare(ctx context.Context) error {
	var mode string
	var synchronous int
	if err := s.writer.QueryRowContext(ctx, `SELECT * FROM pragma_journal_mode, pragma_synchronous`).Scan(&mode, &synchronous); err != nil {
		return err
	}
	if mode != "wal" || synchronous != 2 {
		return fmt.Errorf("it is in journal mode %s with synchronous=%d, not WAL and FULL; keep the home on a local disk", mode, synchronous)
	}
	err := migrate(ctx, goose.DialectSQLite3, s.writer)
	if err == nil {
		s.alarms, err = newAlarms(ctx, riversqlite.New(s.writer))
	}
	if err == nil {
		// Without this River reads every distant alarm, every few seconds.
		_, err = s.writer.ExecContext(ctx, `CREATE INDEX IF NOT EXISTS river_job_due ON river_job (state, scheduled_at)`)
	}
	return err
}

//nolint:rowserrcheck // The caller does.
func (s *sqlite) Query(query string, args ...any) (Rows, error) {
	s.mu.Lock()
	prepared := s.readings[query]
	if prepared == nil && len(s.readings) < maxReadings {
		prepared, _ = s.readers.Prepare(query) // Running it gives the error again.
		s.readings[query] = prepared
	}
	if s.mu.Unlock(); prepared == nil {
		return s.readers.Query(query, args...)
	}
	return prepared.Query(args...)
}

func (s *sqlite) flush(ctx context.Context) error {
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

func (s *sqlite) close() error {
	s.stop.Do(func() { close(s.closing) })
	<-s.closed
	return errors.Join(s.readers.Close(), s.writer.Close())
}
