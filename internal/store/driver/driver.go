// Package driver is the contract between package store and a database. Packages sqlite and postgres
// implement it, and store's tests are the one suite that both must pass. Start at [Driver].
package driver

import (
	"context"
	"errors"

	"behest/internal/problem"
	"behest/internal/store/jobs"
)

// HomeTree is the tree whose transactions exclude all others.
const HomeTree = "home"

var (
	// ErrUnsure marks a commit that was sent and never answered, so that it may have happened.
	ErrUnsure = errors.New("it may or may not have taken the change")
	// ErrUnusable marks an error as the database's, and not that of a transaction's own function.
	ErrUnusable = errors.New("the database cannot be used")
	// ErrClosed is the cause with which a closed database refuses a write.
	ErrClosed = errors.New("it is closed")
)

// Unavailable marks an error as the database's. It gives nil for nil.
func Unavailable(err error) error {
	if err == nil {
		return nil
	}
	return problem.Unavailable.Errorf("%w: %w", ErrUnusable, err)
}

// Driver is an open database.
type Driver interface {
	// Query reads what has been committed.
	Querier
	// Write runs a transaction on the caller's goroutine, and gives nil only once it is on disk, with all that it has read.
	// Ctx ends only its waiting to begin.
	Write(ctx context.Context, t *Transaction) error
	// Jobs is the queue to which [Session.Enqueue] adds.
	Jobs() jobs.Runner
	// Flush removes the old copies of deleted rows, where the database can.
	Flush(ctx context.Context) error
	// FlushOwed reports whether such copies may be left, because a Flush failed or a process died before one.
	FlushOwed() bool
	// Close finishes the transactions under way.
	Close() error
	// String names the database, with no password.
	String() string
}

// Shared is a database that several processes use at once.
type Shared interface {
	Driver
	// Alone runs fn while no other process runs one of that name.
	Alone(ctx context.Context, name string, fn func() error) error
	// Exec commits one statement that needs no lock, and counts the rows that it changed.
	Exec(ctx context.Context, query string, args ...any) (int64, error)
	// Beat is Exec on a connection of its own. Once it has failed for a few seconds, every connection is closed.
	Beat(ctx context.Context, query string, args ...any) (int64, error)
	// Evict ends the transactions of another node, and so frees its locks.
	Evict(ctx context.Context, node int64) error
	// Standbys says what copies the database.
	Standbys(ctx context.Context) (Standbys, error)
	// Broadcast sends a text of at most [MaxBroadcast] bytes to all that listen just then, this process included.
	Broadcast(ctx context.Context, text string) error
	// Listen opens a connection, calls connected, and then calls heard with each broadcast.
	// It returns when that connection is lost or ctx ends.
	Listen(ctx context.Context, connected func(), heard func(text string)) error
}

// Standbys are the servers that copy a database.
type Standbys struct {
	// Synchronous names those for which a commit waits, or is empty.
	Synchronous string
	Connected   int
}

// MaxBroadcast is the longest payload that PostgreSQL's NOTIFY takes.
const MaxBroadcast = 7999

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

// Found is what lies where a database should be.
type Found struct {
	// Name names the database, with no password.
	Name string
	// HomeKey is the encrypted key of the home's tree. Where it is nil, Lack says why, as in "is missing".
	HomeKey []byte
	Lack    string
	// Damaged means that something is there which cannot be read.
	Damaged bool
}

const (
	// SelectHomeKey reads [Found.HomeKey].
	SelectHomeKey = `SELECT key FROM trees WHERE id = '` + HomeTree + `'`
	// NoLedger is the [Found.Lack] of a database that has no such key.
	NoLedger = "holds no ledger"
)
