package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/riverqueue/river"
)

func (s *sqlite) write(ctx context.Context, j *job) error { return j.submit(ctx, s.queue, s.closing) }

func (s *sqlite) commitLoop() {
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
func (s *sqlite) finish(group []*job) {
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
func (s *sqlite) commit(group []*job) error {
	inner, err := s.writer.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = inner.Rollback() }()
	tx := &Tx{on: &liteSession{store: s, sql: inner}}
	for _, j := range group {
		if len(group) > 1 {
			tx.Exec(`SAVEPOINT job`)
		}
		if tx.err != nil {
			return tx.err
		}
		own := &Tx{on: &liteSession{store: s, sql: inner, reading: map[string]*sql.Rows{}}}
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

// liteSession is one job's use of SQLite's transaction.
type liteSession struct {
	store *sqlite
	sql   *sql.Tx
	// reading holds the latest rows of each prepared query, which has only one cursor.
	reading map[string]*sql.Rows
}

func (l *liteSession) exec(_ reach, query string, args []any) (err error) {
	if prepared := l.statement(query); prepared != nil {
		_, err = prepared.Exec(args...)
	} else {
		_, err = l.sql.Exec(query, args...)
	}
	return err
}

//nolint:rowserrcheck // The caller does.
func (l *liteSession) query(_ reach, query string, args []any) (Rows, error) {
	if prepared := l.statement(query); prepared != nil && !isOpen(l.reading[query]) {
		rows, err := prepared.Query(args...)
		l.reading[query] = rows
		return rows, err
	}
	return l.sql.Query(query, args...)
}

func (l *liteSession) alarm(tree string, at time.Time) error {
	_, err := l.store.river.InsertTx(context.Background(), l.sql, look{tree}, &river.InsertOpts{ScheduledAt: at})
	return err
}

func isOpen(rows *sql.Rows) bool {
	if rows == nil {
		return false
	}
	_, err := rows.Columns()
	return err == nil
}

func (l *liteSession) statement(query string) *sql.Stmt {
	s := l.store
	prepared := s.statements[query]
	if prepared == nil {
		if !slices.Contains(s.unprepared, query) {
			s.unprepared = append(s.unprepared, query)
		}
		return nil
	}
	return l.sql.Stmt(prepared)
}
