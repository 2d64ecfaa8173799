package sqlite

import (
	"database/sql"
	"strings"

	"behest/internal/store/driver"
	"behest/internal/store/jobs"
)

// session is one transaction's use of a batch. Its local statements wait until it has succeeded,
// so that most need no savepoint, which would copy each page that they change.
type session struct {
	*batch
	// tree is emptied once a statement may have changed any tree's row, which turns the caches off.
	tree    string
	pending []statement
	ownJobs []jobs.Job
	// saved means that it has a savepoint.
	saved bool
	// cursors holds the latest rows of each prepared query, which can have only one set open.
	cursors map[string]*sql.Rows
}

type statement struct {
	query string
	args  []any
}

// undo takes back what a transaction that failed has done. If it cannot, the whole batch fails.
func (s *session) undo(tree string, cause error) {
	delete(s.heads, tree)
	if s.saved {
		s.err = s.exec(`ROLLBACK TO job`)
		if s.err == nil {
			s.err = s.exec(`RELEASE job`)
		}
		return
	}
	// BEGIN fails inside a transaction. If it succeeds, SQLite has rolled this one back, and later members would commit by themselves.
	if s.exec(`BEGIN`) == nil {
		s.err = cause
	}
}

func (s *session) sendPending() error {
	pending := s.pending
	s.pending = nil
	for _, st := range pending {
		if err := s.exec(st.query, st.args...); err != nil {
			return err
		}
	}
	return nil
}

// sendEarly lets the transaction write while it may yet fail.
func (s *session) sendEarly() error {
	if !s.saved && !s.single {
		if err := s.exec(`SAVEPOINT job`); err != nil {
			return err
		}
		s.saved = true
	}
	return s.sendPending()
}

// beforeAnyChange readies the session for a statement that may change any row, the trees' among them.
func (s *session) beforeAnyChange() error {
	s.clearCaches()
	s.tree = ""
	return s.sendEarly()
}

func (s *session) Exec(scope driver.Scope, query string, args []any) error {
	if scope == driver.LocalRows {
		s.pending = append(s.pending, statement{query, args})
		return nil
	}
	if err := s.beforeAnyChange(); err != nil {
		return err
	}
	return s.exec(query, args...)
}

func (s *session) Query(scope driver.Scope, query string, args []any) (driver.Rows, error) {
	if scope == driver.SettledRows && s.tree != "" && s.tree != driver.HomeTree {
		return s.queryCached(query, args)
	}
	return s.query(query, args)
}

//nolint:rowserrcheck // The caller does.
func (s *session) query(query string, args []any) (driver.Rows, error) {
	var err error
	switch {
	case !strings.HasPrefix(query, "SELECT"):
		err = s.beforeAnyChange()
	case s.pending != nil:
		err = s.sendEarly()
	}
	if err != nil {
		return nil, err
	}
	prepared := s.statement(query)
	if prepared == nil || isOpen(s.cursors[query]) {
		return s.tx.Query(query, args...)
	}
	rows, err := prepared.Query(args...)
	if err != nil {
		return nil, err
	}
	if s.cursors == nil {
		s.cursors = map[string]*sql.Rows{}
	}
	s.cursors[query] = rows
	return rows, nil
}

func isOpen(rows *sql.Rows) bool {
	if rows == nil {
		return false
	}
	_, err := rows.Columns()
	return err == nil
}

func (s *session) Enqueue(job jobs.Job) { s.ownJobs = append(s.ownJobs, job) }

func (s *session) CachedHead(tree string) (*driver.Head, bool) {
	if tree != s.tree {
		return nil, false
	}
	head, cached := s.heads[tree]
	return &head, cached
}

func (s *session) KeepHead(head driver.Head) {
	if s.tree != "" {
		s.heads[s.tree] = head
	}
}

// Generation is empty, since the one process knows of every change.
func (s *session) Generation() string { return "" }
