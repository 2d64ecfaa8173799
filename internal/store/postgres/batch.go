package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"behest/internal/store/driver"
	"behest/internal/store/jobs"
)

// Locks are taken in one order, so that no two transactions wait for each other:
//
//  1. The home's. A transaction on the home's tree has it alone, and all others share it.
//  2. Each tree's row. A group passes over those that are taken, or waits for just one before it has any.
//     One who works apart waits for any, and takes no lock after.
//  3. The lock on all other rows, when one is first touched.
const (
	lockShared    = `SELECT pg_advisory_xact_lock_shared($1, $2)`
	lockExclusive = `SELECT pg_advisory_xact_lock($1, $2)`
)

var (
	homeLock = lockKey("the home")
	rowsLock = lockKey("all other rows")
)

// batch is one of PostgreSQL's transactions, in which a group of the store's run. It usually takes two round
// trips: one to lock and read the trees' rows, and one for all the members' statements with the commit.
type batch struct {
	db   *DB
	conn *pgxpool.Conn
	// pending holds the statements that have not been sent.
	pending []*pgx.QueuedQuery
	// enqueued holds the jobs of the members that have succeeded.
	enqueued []jobs.Job
	// heads holds nil for a tree that does not exist.
	heads           map[string]*driver.Head
	lockedElsewhere map[string]bool
	// generation is the last hash of the home's tree, and cache holds the settled rows as of that.
	generation string
	cache      map[string]bufferedRows
	// single means that the group has one member, which needs no savepoint.
	single bool
	// allRowsLocked means that any row may be touched, and wrote that there is something to commit.
	allRowsLocked, wrote bool
	// err fails every member.
	err error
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

// begin takes the locks for some transactions of one lane. If blockFor names a tree, it waits a moment for that one.
func (db *DB) begin(group []*queued, blockFor string) (*batch, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	conn, err := db.writers.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	b := &batch{
		db:              db,
		conn:            conn,
		heads:           map[string]*driver.Head{},
		lockedElsewhere: map[string]bool{},
		single:          len(group) == 1,
	}
	b.queue(`BEGIN`)
	switch first := group[0]; {
	case first.Apart != "":
		b.queue(lockExclusive, db.space, lockKey(first.Apart))
		b.queue(lockShared, db.space, homeLock)
		b.allRowsLocked = true
	case first.tree == driver.HomeTree:
		b.queue(lockExclusive, db.space, homeLock)
		b.allRowsLocked = true
	case first.tree == "":
		b.queue(lockShared, db.space, homeLock)
	default:
		b.queue(lockShared, db.space, homeLock)
		b.lockTrees(group, blockFor)
	}
	if err := b.send(); err != nil {
		rollBack(conn)
		return nil, err
	}
	return b, nil
}

// lockTrees queues the statements that fill in heads, lockedElsewhere and generation.
func (b *batch) lockTrees(group []*queued, blockFor string) {
	var ids []string
	for _, q := range group {
		if _, listed := b.heads[q.tree]; !listed {
			b.heads[q.tree] = nil
			ids = append(ids, q.tree)
		}
	}
	if blockFor != "" {
		b.queue(`SET LOCAL lock_timeout = '20ms'`)
		b.queue(`SELECT FROM trees WHERE id = $1 FOR NO KEY UPDATE`, blockFor)
		b.queue(`SET LOCAL lock_timeout = '15s'`)
	}
	b.queue(`SELECT id, `+driver.HeadColumns+` FROM trees WHERE id = ANY($1) FOR NO KEY UPDATE SKIP LOCKED`, ids).Query(b.readLocked)
	b.queue(`SELECT id, hash FROM trees WHERE id = ANY($1)`, append(slices.Clip(ids), driver.HomeTree)).Query(b.readExisting)
}

func (b *batch) readLocked(rows pgx.Rows) error {
	var id string
	var head driver.Head
	_, err := pgx.ForEachRow(rows, append([]any{&id}, head.Fields()...), func() error {
		b.heads[id] = new(head)
		return nil
	})
	return err
}

// readExisting tells a tree that was skipped, because another transaction has it, from one that does not exist.
func (b *batch) readExisting(rows pgx.Rows) error {
	var id, hash string
	_, err := pgx.ForEachRow(rows, []any{&id, &hash}, func() error {
		b.lockedElsewhere[id] = b.heads[id] == nil
		if id == driver.HomeTree {
			b.generation = hash
		}
		return nil
	})
	return err
}

// finish commits, and gives each member that ran its result.
func (b *batch) finish(ran []*queued) {
	unsure := false
	if b.err == nil && b.wrote {
		unsure, b.err = b.commit()
	}
	for _, q := range ran {
		switch {
		case b.err == nil:
			q.Finish(q.result)
		case unsure && q.result == nil:
			q.Finish(driver.Unavailable(fmt.Errorf("%w, and %w", b.err, driver.ErrUnsure)))
		default:
			q.Finish(driver.Unavailable(b.err))
		}
	}
	rollBack(b.conn)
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
