// Package postgres is the store's driver for PostgreSQL, which any number of nodes share. Each tree commits its
// transactions in groups, in two round trips a group. Start at [Open]; batch.go has the order of locks,
// and link.go keeps the connections to the primary.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"behest/internal/store/driver"
	"behest/internal/store/jobs"
	"behest/internal/store/migrations"
)

const (
	// treeLanes is how many groups of trees' transactions a node has under way at once.
	treeLanes = 8
	// maxWriters leaves room beside the lanes for the home, for what is urgent, and for those who work apart or alone.
	maxWriters = treeLanes + 6
	maxReaders = 12

	// lockWait is longer than a frozen node can keep a lock, and answerWait longer again.
	lockWait   = 15 * time.Second
	answerWait = 45 * time.Second
	// pingWait bounds a statement that does no work.
	pingWait = 5 * time.Second
)

// everyWriter avoids scans, since a statement is planned once, perhaps while its table is still small.
const everyWriter = `SET enable_seqscan = off; SET lock_timeout = '15s'; SET statement_timeout = '40s'; SET tcp_user_timeout = '10s';`

// DB implements [driver.Shared], with lanes that write and a pool of readers.
type DB struct {
	name             string
	link             *link
	writers, readers *pgxpool.Pool
	// beats has one connection, so that a heartbeat waits for nothing but the server.
	beats    *pgxpool.Pool
	patience time.Duration
	// space keeps the locks and broadcasts of this schema apart from those of another in the same database.
	space int32
	jobs  *jobs.Queue[pgx.Tx]

	lanes *lanes
	// localLocks holds a semaphore for each name under which this process has worked alone.
	localLocks sync.Map

	closing chan struct{}
	stop    sync.Once
	// writing is read-locked by each transaction.
	writing sync.RWMutex
}

// IsURL reports whether a database is named by a PostgreSQL URL, and not by a path.
func IsURL(where string) bool {
	return strings.HasPrefix(where, "postgres://") || strings.HasPrefix(where, "postgresql://")
}

// parseURL reads a URL, and names its database with no password.
func parseURL(url string) (config *pgxpool.Config, name string, err error) {
	config, err = pgxpool.ParseConfig(url)
	if err != nil {
		// The error may quote any part of the URL.
		return nil, "", errors.New("the database's URL is malformed, or has an option or a file that cannot be used; " +
			"in a password, escape each @ / # ? %")
	}
	c := config.ConnConfig
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, 5*time.Second)
	c.RuntimeParams["application_name"] = cmp.Or(c.RuntimeParams["application_name"], "behest")
	config.PingTimeout = pingWait
	config.MaxConnIdleTime = time.Minute
	return config, fmt.Sprintf("PostgreSQL %s at %s:%d", cmp.Or(c.Database, c.User), c.Host, c.Port), nil
}

func cannotOpen(name string, cause error) error {
	return fmt.Errorf("opening %s: %s", name, strings.ReplaceAll(cause.Error(), "\t", "  "))
}

// Open connects to the database at a URL, and migrates it. A write fails once the server has been out of reach for patience.
// Node is the id by which others may [DB.Evict] this process.
func Open(ctx context.Context, url string, patience time.Duration, node int64) (*DB, error) {
	config, name, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	db := &DB{
		name:     name,
		link:     newLink(config, node),
		patience: patience,
		lanes:    newLanes(),
		closing:  make(chan struct{}),
	}
	if err := db.link.refuseSharedSessions(ctx); err != nil {
		return nil, cannotOpen(name, err)
	}
	if err := db.makePools(); err != nil {
		return nil, err
	}
	if err := db.prepare(ctx); err != nil {
		return nil, errors.Join(cannotOpen(name, err), db.Close())
	}
	return db, nil
}

// makePools opens no connection, so an error leaves none.
func (db *DB) makePools() (err error) {
	db.writers, err = db.link.newPool(maxWriters, everyWriter)
	if err != nil {
		return err
	}
	db.readers, err = db.link.newPool(maxReaders, "")
	if err != nil {
		return err
	}
	db.beats, err = db.link.newPool(1, everyWriter)
	return err
}

// prepare refuses a database that could lose or garble a record, and migrates the tables.
func (db *DB) prepare(ctx context.Context) error {
	var fsync, encoding string
	var schema *string
	row := db.readers.QueryRow(ctx, `SELECT current_setting('fsync'), current_setting('server_encoding'), current_schema()`)
	if err := row.Scan(&fsync, &encoding, &schema); err != nil {
		return err
	}
	switch {
	case fsync != "on":
		return errors.New("it has fsync off, so a crash could lose the record of an effect; turn fsync on")
	case encoding != "UTF8" && encoding != "SQL_ASCII":
		return fmt.Errorf("its encoding is %s; create the database with ENCODING 'UTF8'", encoding)
	case schema == nil:
		return errors.New("its search_path names no schema that exists; create one")
	}
	db.space = lockKey(*schema)
	return db.withAdvisoryLock(ctx, "migrations", func() error { return db.migrate(ctx) })
}

func (db *DB) migrate(ctx context.Context) error {
	conn := stdlib.OpenDBFromPool(db.readers)
	defer conn.Close()
	if err := migrations.Apply(ctx, goose.DialectPostgres, conn); err != nil {
		return err
	}
	queue, err := jobs.Open(ctx, riverpgxv5.New(db.readers))
	if err != nil {
		return err
	}
	db.jobs = queue
	return nil
}

func lockKey(name string) int32 { return int32(crc32.ChecksumIEEE([]byte(name))) }

func (db *DB) String() string { return db.name }

// Jobs implements [driver.Driver].
func (db *DB) Jobs() jobs.Runner { return db.jobs }

// Flush does nothing: PostgreSQL keeps the old copies of rows until it reuses their space.
func (db *DB) Flush(context.Context) error { return nil }

// FlushOwed implements [driver.Driver].
func (db *DB) FlushOwed() bool { return false }

// Exec implements [driver.Shared].
func (db *DB) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	done, err := db.writers.Exec(ctx, query, args...)
	return done.RowsAffected(), driver.Unavailable(err)
}

// Close implements [driver.Driver].
func (db *DB) Close() error {
	db.stop.Do(func() { close(db.closing) })
	db.writing.Lock()
	defer db.writing.Unlock()
	db.readers.Close()
	db.writers.Close()
	db.beats.Close()
	return nil
}

func (db *DB) closed() bool {
	select {
	case <-db.closing:
		return true
	default:
		return false
	}
}

// rollBack ends any transaction, and gives the connection back. The pool drops one on which that fails.
func rollBack(conn *pgxpool.Conn) {
	if pg := conn.Conn().PgConn(); pg.TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(context.Background(), pingWait)
		defer cancel()
		_ = pg.Exec(ctx, `ROLLBACK`).Close()
	}
	conn.Release()
}
