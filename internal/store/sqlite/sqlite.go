// Package sqlite is the store's driver for a SQLite file, which one process uses. Transactions run side by side,
// and take turns at the one connection that writes. Start at [Open]; writer.go has the order of locks.
package sqlite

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
	lite "modernc.org/sqlite"

	"behest/internal/store/driver"
	"behest/internal/store/jobs"
	"behest/internal/store/migrations"
)

// maxPreparedReads bounds the statements that the readers keep prepared.
const maxPreparedReads = 256

const (
	writerOptions = "&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=secure_delete(ON)" +
		"&_pragma=temp_store(MEMORY)&_txlock=immediate"
	readerOptions = "&_pragma=query_only(ON)"
)

// DB implements [driver.Driver], with one connection that writes and a pool of readers.
type DB struct {
	writer  *writer
	readers *sql.DB
	disk    *disk

	// writing is read-locked by each transaction, and guards closed.
	writing sync.RWMutex
	closed  bool

	mu sync.Mutex
	// preparedReads holds the readers' statements, by their text.
	preparedReads map[string]*sql.Stmt

	// unflushed means that the write-ahead log may still hold deleted rows.
	unflushed atomic.Bool
}

func fileURI(path string) string {
	return "file:" + (&url.URL{Path: filepath.ToSlash(filepath.Clean(path))}).EscapedPath()
}

// Open opens or creates the file at a path, and migrates it. A write fails once the file has been locked for patience.
func Open(ctx context.Context, path string, patience time.Duration) (*DB, error) {
	if err := createPrivate(path); err != nil {
		return nil, err
	}
	source := fmt.Sprintf("%s?_pragma=busy_timeout(%d)", fileURI(path), patience.Milliseconds())
	files, err := openDisk(path, patience)
	if err != nil {
		return nil, err
	}
	connector, err := lite.NewConnector(source + files.options() + writerOptions)
	if err != nil {
		return nil, err
	}
	conn := sql.OpenDB(keepingConnector{connector, files})
	conn.SetMaxOpenConns(1)
	queue, err := prepare(ctx, conn)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", path, err), conn.Close())
	}
	files.reserve.Refill()
	readers, err := sql.Open("sqlite", source+readerOptions)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	// Opening a reader is slow, and each keeps a cache of its own.
	readers.SetMaxIdleConns(64)
	readers.SetConnMaxIdleTime(2 * time.Second)
	db := &DB{
		writer:        newWriter(conn, queue),
		readers:       readers,
		disk:          files,
		preparedReads: map[string]*sql.Stmt{},
	}
	// The last process may have died between an erasure and its flush.
	db.unflushed.Store(true)
	return db, nil
}

// createPrivate makes a missing file with the mode that SQLite then gives its journals too.
// An existing one is left unopened, since closing a file drops all of a process's locks on it.
func createPrivate(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// prepare refuses a connection that could lose a commit, and migrates the tables.
func prepare(ctx context.Context, conn *sql.DB) (*jobs.Queue[*sql.Tx], error) {
	const full = 2
	var mode string
	var synchronous int
	err := conn.QueryRowContext(ctx, `SELECT * FROM pragma_journal_mode, pragma_synchronous`).Scan(&mode, &synchronous)
	if err != nil {
		return nil, err
	}
	if mode != "wal" || synchronous != full {
		return nil, fmt.Errorf("it is in journal mode %s with synchronous=%d, not WAL and FULL; keep the home on a local disk", mode, synchronous)
	}
	if err := migrations.Apply(ctx, goose.DialectSQLite3, conn); err != nil {
		return nil, err
	}
	queue, err := jobs.Open(ctx, riversqlite.New(conn))
	if err != nil {
		return nil, err
	}
	// River has no index for its scheduler's query, and no setting that adds one. Without this it scans
	// every distant alarm each five seconds, on the one connection that writes: 29 ms for 100,000 alarms.
	_, err = conn.ExecContext(ctx, `CREATE INDEX IF NOT EXISTS river_job_due ON river_job (state, scheduled_at)`)
	return queue, err
}

func (db *DB) String() string { return "SQLite" }

// Jobs implements [driver.Driver].
func (db *DB) Jobs() jobs.Runner { return db.writer.jobs }

// Query implements [driver.Driver].
//
//nolint:rowserrcheck // The caller does.
func (db *DB) Query(query string, args ...any) (driver.Rows, error) { return db.read(query, args) }

func (db *DB) read(query string, args []any) (*sql.Rows, error) {
	if prepared := db.preparedRead(query); prepared != nil {
		return prepared.Query(args...)
	}
	return db.readers.Query(query, args...)
}

// preparedRead gives nil if too many statements are prepared, or this one cannot be.
func (db *DB) preparedRead(query string) *sql.Stmt {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.preparedReads[query] == nil && len(db.preparedReads) < maxPreparedReads {
		db.preparedReads[query], _ = db.readers.Prepare(query) // Running it gives the error again.
	}
	return db.preparedReads[query]
}

// Close implements [driver.Driver].
func (db *DB) Close() error {
	db.writing.Lock()
	defer db.writing.Unlock()
	db.closed = true
	return errors.Join(db.readers.Close(), db.writer.conn.Close())
}
