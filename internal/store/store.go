// Package store is the database, SQLite or PostgreSQL: transactions that commit in groups, readers,
// durable jobs, and notifications between nodes. Start at [Store.Write].
//
// On both, a transaction behaves as if no other ran beside it. Those of different trees do, each on its caller's
// goroutine, until one reads a row that is not its tree's own: it then takes the one lock on all such rows.
// See [Tx.Local] and [Settled]. A transaction on the home's tree runs alone, and [Urgent] ones go first.
//
// Below it, driver is the contract that sqlite and postgres implement, jobs is River, migrations is the schema,
// and reserve keeps space for a full disk. Above it, lease excludes other nodes from work that cannot be done in a transaction.
package store

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"sync/atomic"
	"time"

	"behest/internal/store/driver"
	"behest/internal/store/jobs"
	"behest/internal/store/postgres"
	"behest/internal/store/sqlite"
)

// HomeTree is the tree whose transactions exclude all others.
const HomeTree = driver.HomeTree

// linger is how long a commit is put off for the transactions that wait to follow its own.
const linger = 5 * time.Millisecond

// ErrUnsure marks a commit that was sent and never answered, so that it may have happened.
var ErrUnsure = driver.ErrUnsure

type (
	// Querier reads, inside a transaction or outside one.
	Querier = driver.Querier
	// Rows is the result of a query.
	Rows = driver.Rows
	// Found is what lies where a database should be.
	Found = driver.Found
	// Head is what each transaction on a tree needs of the tree's row.
	Head = driver.Head
	// Marks are the columns by which trees are found.
	Marks = driver.Marks
)

// Store is an open database.
type Store struct {
	driver driver.Driver
	// shared is the driver again if other processes may use the database, and otherwise nil.
	shared   driver.Shared
	node     int64
	notifier *notifier
	locks    *locks
	linger   time.Duration
	// file is the driver again if it is SQLite, and otherwise nil.
	file        *sqlite.DB
	writeFailed atomic.Bool
}

// Open opens the database at a PostgreSQL URL, or opens or creates the SQLite file at a path, and migrates
// it. A write fails once the file has been locked, or the server out of reach, for patience.
func Open(ctx context.Context, where string, patience time.Duration) (*Store, error) {
	node := newNodeID()
	db, err := openDriver(ctx, where, patience, node)
	if err != nil {
		return nil, err
	}
	shared, _ := db.(driver.Shared)
	file, _ := db.(*sqlite.DB)
	return &Store{
		driver:   db,
		shared:   shared,
		file:     file,
		node:     node,
		notifier: startNotifier(shared, node),
		locks:    &locks{byKey: map[driver.Key]*keyLock{}},
		linger:   linger,
	}, nil
}

func openDriver(ctx context.Context, where string, patience time.Duration, node int64) (driver.Driver, error) {
	if postgres.IsURL(where) {
		return postgres.Open(ctx, where, patience, node)
	}
	return sqlite.Open(ctx, where, patience)
}

// newNodeID gives a random number above zero, of at most 48 bits.
func newNodeID() int64 {
	var id [8]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return int64(binary.BigEndian.Uint64(id[:])>>17) + 1
}

// Inspect looks at the database that [Open] would open, and creates, migrates and writes nothing.
func Inspect(ctx context.Context, where string) (Found, error) {
	if postgres.IsURL(where) {
		return postgres.Inspect(ctx, where)
	}
	return sqlite.Inspect(ctx, where)
}

// ownTables lists Behest's tables in SQLite, in the order of their making.
const ownTables = `SELECT name FROM sqlite_schema WHERE type = 'table'
	AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'river_*' AND name NOT GLOB 'goose_*' ORDER BY rowid`

// Copy puts all that a SQLite store holds into an empty one on PostgreSQL, in one transaction,
// and gives the number of rows in each table. Nothing else may be using the first.
func Copy(ctx context.Context, from, to *Store) (map[string]int64, error) {
	target, ok := to.driver.(*postgres.DB)
	if !ok || from.Shared() {
		return nil, errors.New("a database can be copied only from SQLite to PostgreSQL")
	}
	tables, err := Strings(from, ownTables)
	if err != nil {
		return nil, err
	}
	return target.Import(ctx, from.driver, tables)
}

// Shared reports whether other processes may use the database too, as they may on PostgreSQL.
func (s *Store) Shared() bool { return s.shared != nil }

// String names the database, with no password.
func (s *Store) String() string { return s.driver.String() }

// Write runs fn in a transaction, and returns nil only once that is on disk. If ctx ends while it waits for its
// locks, fn is not run. Others wait while it runs, so fn must not wait for anything.
func (s *Store) Write(ctx context.Context, fn func(*Tx) error) error {
	return s.write(ctx, driver.Key{}, fn)
}

// WriteTree is Write holding a tree's lock. In one process no two functions run on one tree at once.
func (s *Store) WriteTree(ctx context.Context, tree string, fn func(*Tx) error) error {
	return s.write(ctx, driver.Key{Tree: tree}, fn)
}

// WriteApart is Write for long work on rows that only transactions of that name change. Fn may also update those
// columns of any tree's row that no [Head] holds, and should do so last. It keeps only the home's tree waiting,
// and on PostgreSQL the trees whose rows it has updated. All earlier ones of that name have been committed.
func (s *Store) WriteApart(ctx context.Context, name string, fn func(*Tx) error) error {
	return s.write(ctx, driver.Key{Apart: name}, fn)
}

func (s *Store) write(ctx context.Context, key driver.Key, fn func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	arrived := time.Now()
	urgent := IsUrgent(ctx)
	held, err := s.locks.take(ctx, key, urgent)
	if err != nil {
		return err
	}
	defer held.Release()
	space := &claim{file: s.file, urgent: urgent}
	defer space.release()
	t := &driver.Transaction{Key: key, Run: guarded(held, space, fn), Urgent: urgent, Arrived: arrived, Linger: s.linger, Held: held}
	err = s.driver.Write(ctx, t)
	if errors.Is(err, driver.ErrUnusable) {
		s.writeFailed.Store(true)
	}
	return err
}

// Alone runs fn, which may wait and may write, while no other process runs one of that name.
// A process that freezes in it loses its place after ten seconds.
func (s *Store) Alone(ctx context.Context, name string, fn func() error) error {
	if !s.Shared() {
		return fn()
	}
	return s.shared.Alone(ctx, name, fn)
}

// Query reads what has been committed.
func (s *Store) Query(query string, args ...any) (Rows, error) { return s.driver.Query(query, args...) }

// Flush removes the old copies of deleted rows that SQLite keeps in its write-ahead log. If a reader is in
// the way, [Store.RunJobs] tries again at each sweep. PostgreSQL keeps such copies until it reuses their space.
func (s *Store) Flush(ctx context.Context) error { return s.driver.Flush(ctx) }

// RunJobs does each job as it falls due, and the sweep once a minute, until ctx ends.
// The handlers must be harmless when repeated. It outlasts a database that is away.
func (s *Store) RunJobs(ctx context.Context, handlers jobs.Handlers) error {
	return s.driver.Jobs().Run(ctx, s.withOwedFlush(handlers))
}

// withOwedFlush has each sweep also make a flush that is owed.
func (s *Store) withOwedFlush(handlers jobs.Handlers) jobs.Handlers {
	look := handlers.Look
	handlers.Look = func(ctx context.Context, tree string) error {
		err := look(ctx, tree)
		if tree != "" || !s.driver.FlushOwed() {
			return err
		}
		return errors.Join(err, s.Flush(ctx))
	}
	return handlers
}

// PendingJobs lists the jobs that are not finished.
func (s *Store) PendingJobs(ctx context.Context) ([]jobs.Job, error) {
	pending, err := s.driver.Jobs().Pending(ctx)
	return pending, driver.Unavailable(err)
}

// Close finishes the writes under way and closes the database.
func (s *Store) Close() error {
	s.notifier.close()
	return s.driver.Close()
}
