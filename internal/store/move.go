package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// ownTables lists Behest's tables in SQLite, in the order of their making.
const ownTables = `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'river_*' AND name NOT GLOB 'goose_*' ORDER BY rowid`

// Copy puts all that a SQLite store holds into an empty one on PostgreSQL, in one transaction,
// and gives the number of rows in each table. Nothing else may be using the first.
func Copy(ctx context.Context, from, to *Store) (counts map[string]int64, err error) {
	if from.Shared() || !to.Shared() {
		return nil, errors.New("a database can be copied only from SQLite to PostgreSQL")
	}
	tables, err := Strings(from, ownTables)
	if err != nil {
		return nil, err
	}
	conn, err := to.pg.readers.Acquire(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	defer rollBack(conn)
	b := &batch{conn: conn}
	b.queue(`BEGIN`)
	b.queue(`SET LOCAL idle_in_transaction_session_timeout = 0`)
	b.queue(lockExclusive, to.pg.space, homeLock)
	if err := b.send(); err != nil {
		return nil, unavailable(err)
	}
	var used bool
	if err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM trees)`).Scan(&used); err != nil {
		return nil, unavailable(err)
	} else if used {
		return nil, fmt.Errorf("%s already holds a home; give the URL of an empty database", to)
	}
	counts = map[string]int64{}
	for _, table := range tables {
		if counts[table], err = copyTable(ctx, from, conn.Conn(), table); err != nil {
			return nil, fmt.Errorf("copying %s to %s: %w", table, to, err)
		}
	}
	var tree string
	var at time.Time
	alarms := &turn{batch: b}
	err = Each(from, `SELECT args ->> 'tree', scheduled_at FROM river_job WHERE finalized_at IS NULL`, nil, []any{&tree, &at}, func() error { return alarms.alarm(tree, at) })
	if err != nil {
		return nil, err
	}
	b.queue(`COMMIT`)
	return counts, unavailable(b.send())
}

func copyTable(ctx context.Context, from *Store, to *pgx.Conn, table string) (int64, error) {
	name := pgx.Identifier{table}
	// A migration may have put first rows there. The result has any error.
	present, _ := to.Query(ctx, `DELETE FROM `+name.Sanitize()+` RETURNING *`)
	var columns []string
	var types []uint32
	for _, field := range present.FieldDescriptions() {
		columns, types = append(columns, field.Name), append(types, field.DataTypeOID)
	}
	if present.Close(); present.Err() != nil {
		return 0, present.Err()
	}
	rows, err := from.Query(`SELECT * FROM ` + name.Sanitize())
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	return to.CopyFrom(ctx, name, columns, pgx.CopyFromFunc(func() ([]any, error) {
		if !rows.Next() {
			return nil, rows.Err()
		}
		row, into := make([]any, len(columns)), make([]any, len(columns))
		for i := range row {
			into[i] = &row[i]
		}
		err := rows.Scan(into...)
		for i := range row {
			row[i] = asType(row[i], types[i])
		}
		return row, err
	}))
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
