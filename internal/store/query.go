package store

import (
	"database/sql"
	"time"

	"behest/internal/store/driver"
)

// Each scans every row of a query into the same variables, calling found after each.
func Each(q Querier, query string, args, into []any, found func() error) error {
	rows, err := q.Query(query, args...)
	if err != nil {
		return driver.Unavailable(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return driver.Unavailable(err)
		}
		if err := found(); err != nil {
			return err
		}
	}
	if err := rows.Err(); err != nil {
		if tx, ok := q.(interface{ fail(error) }); ok {
			tx.fail(err)
		}
		return driver.Unavailable(err)
	}
	return nil
}

// One scans the row that a query gives, and reports whether there was one.
func One(q Querier, query string, args []any, into ...any) (bool, error) {
	found := false
	err := Each(q, query, args, into, func() error {
		found = true
		return nil
	})
	return found, err
}

// Strings gives a query's one column.
func Strings(q Querier, query string, args ...any) ([]string, error) {
	var column []string
	var cell sql.NullString // It takes any type.
	err := Each(q, query, args, []any{&cell}, func() error {
		column = append(column, cell.String)
		return nil
	})
	return column, err
}

// HeadOf reads a tree's row. The tree's own transaction was given it with the lock on
// PostgreSQL, and on SQLite may have it from the last one.
func HeadOf(q Querier, tree string) (Head, bool, error) {
	if scoped, ok := q.(Scoped); ok {
		head, cached := scoped.tx.session.CachedHead(tree)
		if cached && head == nil {
			return Head{}, false, nil
		}
		if cached {
			return *head, true, nil
		}
	}
	var head Head
	found, err := One(q, `SELECT `+driver.HeadColumns+` FROM trees WHERE id = $1`, []any{tree}, head.Fields()...)
	return head, found, err
}

// Micros is a time as a column holds it.
func Micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}
