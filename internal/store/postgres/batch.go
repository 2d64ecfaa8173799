package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"behest/internal/store/driver"
	"behest/internal/store/jobs"
)

// Locks are taken in one order, so that no two transactions wait for each other:
//
//  1. The home's. A transaction on the home's tree has it alone, and all others share it.
//  2. A tree's row. One who works apart may take several, and takes no lock after.
//  3. The lock on all other rows, when one is first touched.
const (
	lockShared    = `SELECT pg_advisory_xact_lock_shared($1, $2)`
	lockExclusive = `SELECT pg_advisory_xact_lock($1, $2)`
)

var (
	homeLock = lockKey("the home")
	rowsLock = lockKey("all other rows")
)

// batch is one of PostgreSQL's transactions, in which a group of the store's run, all of one key. It usually takes two
// round trips: one to lock and read the tree's row, and one for all the members' statements with the commit.
type batch struct {
	db    *DB
	conn  *pgxpool.Conn
	key   driver.Key
	began time.Time
	// leaveLane lets another batch have its lane.
	leaveLane func()
	// pending holds the statements that have not been sent.
	pending []*pgx.QueuedQuery
	// members counts the transactions that have run, and size is their statements'.
	members, size int
	// enqueued holds the jobs of the members that have succeeded.
	enqueued []jobs.Job
	// head is nil for a tree that does not exist. It counts only while headKnown is set.
	head      *driver.Head
	headKnown bool
	// generation is the last hash of the home's tree.
	generation string
	// single means that the group will have no second member, so that the first needs no savepoint.
	single bool
	// allRowsLocked means that any row may be touched, and wrote that there is something to commit.
	allRowsLocked, wrote bool
	// err fails every member. Unsure means that they may have been committed all the same.
	err    error
	unsure bool
	// done is closed once the batch has ended.
	done chan struct{}
}

func (b *batch) hasRoom() bool {
	return b.err == nil && !b.single && b.members < driver.MaxGroup && b.size < driver.MaxGroupBytes
}

func (b *batch) queue(query string, args ...any) *pgx.QueuedQuery {
	q := &pgx.QueuedQuery{SQL: query, Arguments: asArguments(args)}
	b.pending = append(b.pending, q)
	return q
}

func (b *batch) send() error {
	ctx, cancel := context.WithTimeout(context.Background(), answerWait)
	defer cancel()
	all := b.pending
	b.pending = nil
	return b.conn.SendBatch(ctx, &pgx.Batch{QueuedQueries: all}).Close()
}

// begin takes the locks of a key. If another node has the tree it gives errLocked, after a moment's wait if block is set.
func (db *DB) begin(key driver.Key, block bool) (*batch, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	conn, err := db.writers.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	b := &batch{db: db, conn: conn, key: key, done: make(chan struct{})}
	exists := false
	b.queue(`BEGIN`)
	switch {
	case key.Apart != "":
		b.queue(lockExclusive, db.space, lockKey(key.Apart))
		b.queue(lockShared, db.space, homeLock)
		b.allRowsLocked = true
	case key.Tree == driver.HomeTree:
		b.queue(lockExclusive, db.space, homeLock)
		b.allRowsLocked = true
	case key.Tree == "":
		b.queue(lockShared, db.space, homeLock)
	default:
		b.queue(lockShared, db.space, homeLock)
		b.lockTree(block, &exists)
	}
	err = b.send()
	if block && hasCode(err, lockNotAvailable) || err == nil && exists && b.head == nil {
		err = errLocked
	}
	if err != nil {
		rollBack(conn)
		return nil, err
	}
	b.began = time.Now()
	return b, nil
}

// lockTree queues the statements that fill in head and generation.
// Exists tells a tree that was skipped, because another transaction has it, from one that is not there.
func (b *batch) lockTree(block bool, exists *bool) {
	if block {
		b.queue(`SET LOCAL lock_timeout = '20ms'`)
		b.queue(`SELECT FROM trees WHERE id = $1 FOR NO KEY UPDATE`, b.key.Tree)
		b.queue(`SET LOCAL lock_timeout = '15s'`)
	}
	b.queue(`SELECT `+driver.HeadColumns+` FROM trees WHERE id = $1 FOR NO KEY UPDATE SKIP LOCKED`, b.key.Tree).Query(b.readHead)
	const rest = `SELECT EXISTS (SELECT FROM trees WHERE id = $1), coalesce((SELECT hash FROM trees WHERE id = $2), '')`
	b.queue(rest, b.key.Tree, driver.HomeTree).QueryRow(func(row pgx.Row) error { return row.Scan(exists, &b.generation) })
	b.headKnown = true
}

func (b *batch) readHead(rows pgx.Rows) error {
	var head driver.Head
	_, err := pgx.ForEachRow(rows, head.Fields(), func() error {
		b.head = &head
		return nil
	})
	return err
}

// finish commits, and ends the batch.
func (b *batch) finish() {
	if b.err == nil && b.wrote {
		began := time.Now()
		b.unsure, b.err = b.commit()
		b.db.lanes.lastCommit.Store(int64(time.Since(began)))
	}
	rollBack(b.conn)
	b.leaveLane()
	close(b.done)
}

// resultOf gives what came of a member that had a result of its own, once the batch has ended.
func (b *batch) resultOf(own error) error {
	switch {
	case b.err == nil:
		return own
	case b.unsure && own == nil:
		return driver.Unavailable(fmt.Errorf("%w, and %w", b.err, driver.ErrUnsure))
	}
	return driver.Unavailable(b.err)
}

// commit sends all that is pending. With an error, unsure says whether it may have been committed all the same.
func (b *batch) commit() (unsure bool, err error) {
	if err := b.queueJobs(); err != nil {
		return false, err
	}
	var answer pgconn.CommandTag
	b.queue(`COMMIT`).Exec(func(tag pgconn.CommandTag) error {
		answer = tag
		return nil
	})
	err = b.send()
	if waitWasCancelled(b.conn.Conn().PgConn()) {
		return true, errCancelled
	}
	if answer.String() == "COMMIT" {
		return false, nil
	}
	if err == nil {
		return false, errors.New("it rolled back")
	}
	// Only an ordinary error proves that nothing was committed. A fatal one may follow the commit.
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	return !refused || refusal.SeverityUnlocalized != "ERROR", err
}

// queueJobs has River add its statements for the members' jobs to those that are pending.
func (b *batch) queueJobs() error {
	if len(b.enqueued) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), answerWait)
	defer cancel()
	return b.db.jobs.Insert(ctx, pipeline{direct: b.conn.Conn(), batch: b}, b.enqueued)
}
