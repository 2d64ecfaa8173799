package store

import (
	"database/sql"
	"slices"
	"strings"
	"time"
)

// liteTx is one of SQLite's transactions, in which a group of jobs runs.
type liteTx struct {
	*sqlite
	sql   *sql.Tx
	bound map[string]*sql.Stmt
	// single means that there is one job, which needs no savepoint.
	single bool
}

// liteSession is one job's use of a liteTx. Its local statements wait until it has succeeded,
// so that most jobs need no savepoint, which would copy each page that they change.
type liteSession struct {
	*liteTx
	tree    string
	pending []statement
	saved   bool
	// reading holds the latest rows of each prepared query, which has only one cursor.
	reading map[string]*sql.Rows
}

type statement struct {
	query string
	args  []any
}

// run sets the job's error. Its own error fails the whole transaction.
func (t *liteTx) run(j *job) (err error) {
	l := &liteSession{liteTx: t, tree: j.tree}
	if j.tree == HomeTree {
		clear(t.settled)
	}
	tx := &Tx{on: l}
	if j.err = tx.run(j.run); j.err == nil {
		if err = l.send(); l.saved {
			j.err, err = unavailable(err), nil
		}
	}
	if j.err != nil {
		delete(t.heads, j.tree)
	}
	if j.err != nil && l.saved {
		err = t.do(`ROLLBACK TO job`)
	} else if tx.err != nil && t.do(`BEGIN`) == nil {
		// BEGIN fails inside a transaction. So SQLite has rolled this one back, and later jobs would commit by themselves.
		err = tx.err
	}
	if err == nil && l.saved {
		err = t.do(`RELEASE job`)
	}
	return err
}

func (t *liteTx) do(query string, args ...any) (err error) {
	if prepared := t.prepared(query); prepared != nil {
		_, err = prepared.Exec(args...)
	} else {
		_, err = t.sql.Exec(query, args...)
	}
	return err
}

func (t *liteTx) prepared(query string) *sql.Stmt {
	if t.bound[query] == nil && t.statements[query] != nil {
		t.bound[query] = t.sql.Stmt(t.statements[query])
	} else if t.bound[query] == nil && !slices.Contains(t.unprepared, query) {
		t.unprepared = append(t.unprepared, query)
	}
	return t.bound[query]
}

func (l *liteSession) send() (err error) {
	for i := 0; i < len(l.pending) && err == nil; i++ {
		err = l.do(l.pending[i].query, l.pending[i].args...)
	}
	l.pending = nil
	return err
}

// sendEarly lets the job write while it may yet fail.
func (l *liteSession) sendEarly() error {
	if !l.saved && !l.single {
		if err := l.do(`SAVEPOINT job`); err != nil {
			return err
		}
		l.saved = true
	}
	return l.send()
}

// touch readies the session for a statement that may change any row, the trees' among them.
func (l *liteSession) touch() error {
	l.forget()
	l.tree = ""
	return l.sendEarly()
}

func (l *liteSession) exec(r reach, query string, args []any) error {
	if r == localRows {
		l.pending = append(l.pending, statement{query, args})
		return nil
	} else if err := l.touch(); err != nil {
		return err
	}
	return l.do(query, args...)
}

//nolint:rowserrcheck // The caller does.
func (l *liteSession) query(r reach, query string, args []any) (_ Rows, err error) {
	switch {
	case r == settledRows && l.tree != "" && l.tree != HomeTree:
		return l.remembered(query, args)
	case !strings.HasPrefix(query, "SELECT"):
		err = l.touch()
	case l.pending != nil:
		err = l.sendEarly()
	}
	if err != nil {
		return nil, err
	}
	prepared := l.prepared(query)
	if prepared == nil || isOpen(l.reading[query]) {
		return l.sql.Query(query, args...)
	} else if l.reading == nil {
		l.reading = map[string]*sql.Rows{}
	}
	rows, err := prepared.Query(args...)
	l.reading[query] = rows
	return rows, err
}

func (l *liteSession) alarm(tree string, at time.Time) error {
	// River compares its times as text, in this form.
	return l.exec(localRows, `INSERT INTO river_job (kind, args, max_attempts, state, scheduled_at) VALUES ($1, jsonb($2), $3, $4, $5)`,
		append(alarmColumns(tree, at), at.UTC().Round(time.Millisecond).Format("2006-01-02 15:04:05.000")))
}

func isOpen(rows *sql.Rows) bool {
	if rows == nil {
		return false
	}
	_, err := rows.Columns()
	return err == nil
}
