package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"behest/internal/problem"
)

// maxGroup bounds the transactions that share one commit.
const maxGroup = 256

type job struct {
	run  func(*Tx) error
	err  error
	done chan struct{}
}

// Tx is a transaction. Its first failed statement dooms it: SQLite may already
// have rolled back, and a later statement would then commit by itself.
type Tx struct {
	store *Store
	sql   *sql.Tx
	err   error
	// reading holds the latest rows of each prepared query, which has only one cursor.
	reading map[string]*sql.Rows
}

// Write runs fn in a transaction, and returns nil only once that is on disk.
// Transactions run one at a time, so fn must not wait for anything.
func (s *Store) Write(ctx context.Context, fn func(*Tx) error) error {
	j := &job{run: fn, done: make(chan struct{})}
	select {
	case s.queue <- j:
		<-j.done
		return j.err
	case <-ctx.Done():
		return ctx.Err()
	case <-s.closing:
		return unavailable(errors.New("it is closed"))
	}
}

func (s *Store) commitLoop() {
	defer close(s.closed)
	for {
		var group []*job
		select {
		case j := <-s.queue:
			group = append(group, j)
		case <-s.closing:
			return
		}
		for waiting := true; waiting && len(group) < maxGroup; {
			select {
			case j := <-s.queue:
				group = append(group, j)
			default:
				waiting = false
			}
		}
		s.finish(group)
	}
}

// finish commits a group and answers each of its jobs.
func (s *Store) finish(group []*job) {
	err := unavailable(s.commit(group))
	// The one connection is free only now.
	for _, query := range s.unprepared {
		s.statements[query], _ = s.writer.Prepare(query)
	}
	s.unprepared = nil
	for _, j := range group {
		if err != nil {
			j.err = err
		}
		close(j.done)
	}
}

// commit runs each job under a savepoint. Its error fails them all.
func (s *Store) commit(group []*job) error {
	inner, err := s.writer.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = inner.Rollback() }()
	tx := &Tx{store: s, sql: inner}
	for _, j := range group {
		if len(group) > 1 {
			tx.Exec(`SAVEPOINT job`)
		}
		if tx.err != nil {
			return tx.err
		}
		own := &Tx{store: s, sql: inner, reading: map[string]*sql.Rows{}}
		if j.err = own.run(j.run); j.err != nil && len(group) == 1 {
			return nil
		} else if j.err != nil {
			tx.Exec(`ROLLBACK TO job`)
		}
		if len(group) > 1 {
			tx.Exec(`RELEASE job`)
		}
	}
	if tx.err != nil {
		return tx.err
	}
	return inner.Commit()
}

func (tx *Tx) run(fn func(*Tx) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	if err = fn(tx); tx.err != nil {
		return unavailable(tx.err)
	}
	return err
}

// Exec runs a statement. An error fails the whole transaction, and comes back from [Store.Write].
func (tx *Tx) Exec(query string, args ...any) {
	if tx.err != nil {
		return
	}
	if prepared := tx.statement(query); prepared != nil {
		_, tx.err = prepared.Exec(args...)
	} else {
		_, tx.err = tx.sql.Exec(query, args...)
	}
}

// Query reads inside the transaction.
func (tx *Tx) Query(query string, args ...any) (rows *sql.Rows, err error) {
	if tx.err != nil {
		return nil, tx.err
	}
	if prepared := tx.statement(query); prepared != nil && !isOpen(tx.reading[query]) {
		rows, tx.err = prepared.Query(args...)
		tx.reading[query] = rows
	} else {
		rows, tx.err = tx.sql.Query(query, args...)
	}
	return rows, tx.err
}

func isOpen(rows *sql.Rows) bool {
	if rows == nil {
		return false
	}
	_, err := rows.Columns()
	return err == nil
}

func (tx *Tx) doom(err error) { tx.err = err }

func (tx *Tx) statement(query string) *sql.Stmt {
	s := tx.store
	prepared := s.statements[query]
	if prepared == nil {
		if !slices.Contains(s.unprepared, query) {
			s.unprepared = append(s.unprepared, query)
		}
		return nil
	}
	return tx.sql.Stmt(prepared)
}

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return problem.Unavailable.Errorf("the database cannot be used: %w", err)
}
