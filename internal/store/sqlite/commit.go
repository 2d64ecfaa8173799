package sqlite

import (
	"context"
	"database/sql"
	"slices"

	"behest/internal/store/driver"
	"behest/internal/store/jobs"
)

// maxCached bounds the heads and answers that the writer keeps.
const maxCached = 4096

// Submit implements [driver.Driver].
func (db *DB) Submit(ctx context.Context, group ...*driver.Transaction) error {
	return driver.Send(ctx, db.queue, group, db.closing)
}

func (db *DB) commitLoop() {
	defer close(db.closed)
	for {
		select {
		case group := <-db.queue:
			db.writer.finish(db.withWaiting(group))
		case <-db.closing:
			return
		}
	}
}

// withWaiting adds to a group the transactions that are already waiting.
func (db *DB) withWaiting(group []*driver.Transaction) []*driver.Transaction {
	group = slices.Clip(group)
	for len(group) < driver.MaxGroup {
		select {
		case more := <-db.queue:
			group = append(group, more...)
		default:
			return group
		}
	}
	return group
}

// writer is the one connection that writes. Its maps and its list belong to the goroutine that commits.
type writer struct {
	conn *sql.DB
	jobs *jobs.Queue[*sql.Tx]
	// prepared holds statements by their text, and unprepared those to prepare once the connection is free.
	prepared   map[string]*sql.Stmt
	unprepared []string
	// heads and settled cache the trees' rows, and the answers to queries of settled rows.
	heads   map[string]driver.Head
	settled map[string][][]any
}

func newWriter(conn *sql.DB, queue *jobs.Queue[*sql.Tx]) *writer {
	return &writer{
		conn:     conn,
		jobs:     queue,
		prepared: map[string]*sql.Stmt{},
		heads:    map[string]driver.Head{},
		settled:  map[string][][]any{},
	}
}

// finish commits a group and gives each of its transactions its result.
func (w *writer) finish(group []*driver.Transaction) {
	results := make([]error, len(group))
	err := driver.Unavailable(w.commit(group, results))
	if err != nil || len(w.heads)+len(w.settled) > maxCached {
		w.clearCaches()
	}
	for _, query := range w.unprepared {
		w.prepared[query], _ = w.conn.Prepare(query) // Running it gives the error again.
	}
	w.unprepared = nil
	for i, t := range group {
		if err != nil {
			results[i] = err
		}
		t.Finish(results[i])
	}
}

// commit runs a group in one of SQLite's transactions, and fills in each member's own result. Its error fails them all.
func (w *writer) commit(group []*driver.Transaction, results []error) error {
	inner, err := w.conn.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = inner.Rollback() }()
	b := &batch{writer: w, tx: inner, bound: map[string]*sql.Stmt{}, single: len(group) == 1}
	for i, t := range group {
		results[i] = b.run(t)
		if b.err != nil {
			return b.err
		}
	}
	if b.single && results[0] != nil {
		return nil
	}
	if err := w.jobs.Insert(context.Background(), inner, b.enqueued); err != nil {
		return err
	}
	return inner.Commit()
}

// batch is one of SQLite's transactions, in which a group of the store's run.
type batch struct {
	*writer
	tx *sql.Tx
	// bound holds the prepared statements that have been tied to tx.
	bound map[string]*sql.Stmt
	// single means that the group has one member, which needs no savepoint.
	single bool
	// enqueued holds the jobs of the members that have succeeded.
	enqueued []jobs.Job
	// err fails every member.
	err error
}

// run gives a member's own result, and undoes its statements if that is an error.
func (b *batch) run(t *driver.Transaction) error {
	if t.Tree == driver.HomeTree {
		clear(b.settled)
	}
	s := &session{batch: b, tree: t.Tree}
	if err := t.Run(s); err != nil {
		s.undo(t.Tree, err)
		return err
	}
	if err := s.sendPending(); err != nil {
		if s.saved {
			s.undo(t.Tree, err)
		} else {
			b.err = err // There is no savepoint to return to.
		}
		return driver.Unavailable(err)
	}
	if s.saved {
		b.err = b.exec(`RELEASE job`)
	}
	b.enqueued = append(b.enqueued, s.ownJobs...)
	return nil
}

func (b *batch) exec(query string, args ...any) error {
	if prepared := b.statement(query); prepared != nil {
		_, err := prepared.Exec(args...)
		return err
	}
	_, err := b.tx.Exec(query, args...)
	return err
}

// statement gives a query's prepared statement. If there is none yet, it gives nil and has one made for the next batch.
func (b *batch) statement(query string) *sql.Stmt {
	if bound := b.bound[query]; bound != nil {
		return bound
	}
	if prepared := b.prepared[query]; prepared != nil {
		b.bound[query] = b.tx.Stmt(prepared)
		return b.bound[query]
	}
	if !slices.Contains(b.unprepared, query) {
		b.unprepared = append(b.unprepared, query)
	}
	return nil
}
