package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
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

var homeLock, rowsLock = lockKey("the home"), lockKey("all other rows")

// batch is one of PostgreSQL's transactions, in which a group of jobs runs. It usually takes two round
// trips: one to lock and read the trees' rows, and one for all the jobs' statements with the commit.
type batch struct {
	conn  *pgxpool.Conn
	space int32
	// pending holds the statements that have not been sent.
	pending []*pgx.QueuedQuery
	// heads holds nil for a tree that does not exist. Held marks those that another transaction has.
	heads map[string]*Head
	held  map[string]bool
	// generation is the last hash of the home's tree.
	generation string
	memory     map[string]result
	// single means that there is one job, which needs no savepoint. Locked means that any row may be touched.
	single, locked, wrote bool
	// err fails every job.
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

// begin takes the locks for some jobs of one lane. It waits a moment for the tree that it is to insist on.
func (p *postgres) begin(jobs []*job, insist string) (*batch, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	conn, err := p.writers.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	b := &batch{conn: conn, space: p.space, heads: map[string]*Head{}, held: map[string]bool{}}
	b.queue(`BEGIN`)
	switch first := jobs[0]; {
	case first.apart != "":
		b.queue(lockExclusive, p.space, lockKey(first.apart))
		b.queue(lockShared, p.space, homeLock)
		b.locked = true
	case first.tree == HomeTree:
		b.queue(lockExclusive, p.space, homeLock)
		b.locked = true
	default:
		if b.queue(lockShared, p.space, homeLock); first.tree != "" {
			b.lockTrees(jobs, insist)
		}
	}
	if err := b.send(); err != nil {
		rollBack(conn)
		return nil, err
	}
	return b, nil
}

func (b *batch) lockTrees(jobs []*job, insist string) {
	var ids []string
	for _, j := range jobs {
		if _, listed := b.heads[j.tree]; !listed {
			b.heads[j.tree], ids = nil, append(ids, j.tree)
		}
	}
	if insist != "" {
		b.queue(`SET LOCAL lock_timeout = '20ms'`)
		b.queue(`SELECT FROM trees WHERE id = $1 FOR NO KEY UPDATE`, insist)
		b.queue(`SET LOCAL lock_timeout = '15s'`)
	}
	var id, hash string
	var h Head
	b.queue(`SELECT id, `+headColumns+` FROM trees WHERE id = ANY($1) FOR NO KEY UPDATE SKIP LOCKED`, ids).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, append([]any{&id}, h.fields()...), func() error { b.heads[id] = new(h); return nil })
		return err
	})
	b.queue(`SELECT id, hash FROM trees WHERE id = ANY($1)`, append(slices.Clip(ids), HomeTree)).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, []any{&id, &hash}, func() error {
			if b.held[id] = b.heads[id] == nil; id == HomeTree {
				b.generation = hash
			}
			return nil
		})
		return err
	})
}

func timedOutOnLock(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == "55P03"
}

// finish commits, and answers each job that ran.
func (b *batch) finish(ran []*job) {
	unsure := false
	if b.err == nil && b.wrote {
		var said pgconn.CommandTag
		b.queue(`COMMIT`).Exec(func(tag pgconn.CommandTag) error { said = tag; return nil })
		err := b.send()
		// Only an ordinary error proves that nothing was committed. A fatal one may follow the commit.
		refusal, refused := errors.AsType[*pgconn.PgError](err)
		if said.String() != "COMMIT" {
			b.err, unsure = cmp.Or(err, errors.New("it rolled back")), err != nil && (!refused || refusal.SeverityUnlocalized != "ERROR")
		}
	}
	for _, j := range ran {
		if unsure && j.err == nil {
			j.err = unavailable(fmt.Errorf("%w, and %w", b.err, ErrUnsure))
		} else if b.err != nil {
			j.err = unavailable(b.err)
		}
		close(j.done)
	}
	rollBack(b.conn)
}
