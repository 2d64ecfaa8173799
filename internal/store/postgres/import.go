package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"behest/internal/store/driver"
)

// Import fills an empty database with some tables and all the jobs of another, in one transaction,
// and gives the number of rows in each table.
func (db *DB) Import(ctx context.Context, from driver.Driver, tables []string) (map[string]int64, error) {
	pending, err := from.Jobs().Pending(ctx)
	if err != nil {
		return nil, driver.Unavailable(err)
	}
	conn, err := db.readers.Acquire(ctx)
	if err != nil {
		return nil, driver.Unavailable(err)
	}
	defer rollBack(conn)
	b := &batch{db: db, conn: conn, enqueued: pending}
	var used bool
	b.queue(`BEGIN`)
	b.queue(`SET LOCAL idle_in_transaction_session_timeout = 0`)
	b.queue(lockExclusive, db.space, homeLock)
	b.queue(`SELECT EXISTS (SELECT FROM trees)`).QueryRow(func(row pgx.Row) error { return row.Scan(&used) })
	if err := b.send(); err != nil {
		return nil, driver.Unavailable(err)
	}
	if used {
		return nil, fmt.Errorf("%s already holds a home; give the URL of an empty database", db)
	}
	counts := map[string]int64{}
	for _, table := range tables {
		counts[table], err = copyTable(ctx, from, conn.Conn(), pgx.Identifier{table})
		if err != nil {
			return nil, fmt.Errorf("copying %s to %s: %w", table, db, err)
		}
	}
	if _, err := b.commit(); err != nil {
		return nil, driver.Unavailable(err)
	}
	return counts, nil
}

func copyTable(ctx context.Context, from driver.Querier, to *pgx.Conn, table pgx.Identifier) (int64, error) {
	fields, err := emptyTable(ctx, to, table)
	if err != nil {
		return 0, err
	}
	columns := make([]string, len(fields))
	for i, field := range fields {
		columns[i] = field.Name
	}
	rows, err := from.Query(`SELECT * FROM ` + table.Sanitize())
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	return to.CopyFrom(ctx, table, columns, pgx.CopyFromFunc(func() ([]any, error) { return nextRow(rows, fields) }))
}

// emptyTable deletes the first rows that a migration may have put in a table, and describes its columns.
func emptyTable(ctx context.Context, conn *pgx.Conn, table pgx.Identifier) ([]pgconn.FieldDescription, error) {
	deleted, _ := conn.Query(ctx, `DELETE FROM `+table.Sanitize()+` RETURNING *`) // The rows have its error.
	fields := slices.Clone(deleted.FieldDescriptions())
	deleted.Close()
	return fields, deleted.Err()
}

// nextRow gives nil after the last row.
func nextRow(rows driver.Rows, fields []pgconn.FieldDescription) ([]any, error) {
	if !rows.Next() {
		return nil, rows.Err()
	}
	row := make([]any, len(fields))
	into := make([]any, len(fields))
	for i := range row {
		into[i] = &row[i]
	}
	if err := rows.Scan(into...); err != nil {
		return nil, err
	}
	for i, field := range fields {
		row[i] = asType(row[i], field.DataTypeOID)
	}
	return row, nil
}

// asType gives a value the type of its column, which SQLite does not insist on.
func asType(v any, oid uint32) any {
	switch v := v.(type) {
	case int64:
		if oid == pgtype.BoolOID {
			return v != 0
		}
	case string:
		if oid == pgtype.ByteaOID {
			return []byte(v)
		}
		return asText(v)
	case []byte:
		if v == nil {
			return []byte{} // NULL comes as no bytes at all.
		}
	}
	return v
}
