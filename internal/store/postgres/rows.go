package postgres

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"behest/internal/store/driver"
)

// Query reads from the pool. It tries again while no row has come and the connection is what failed, as after a restart.
func (db *DB) Query(query string, args ...any) (driver.Rows, error) {
	began := time.Now()
	for {
		rows, broken, err := db.queryOnce(query, args)
		if err == nil {
			return rows, nil
		}
		if !broken || db.closed() || time.Since(began) > db.patience {
			return nil, err
		}
		db.readers.Reset()
		time.Sleep(retryPause)
	}
}

// queryOnce waits for the first row. With an error, broken says whether that was the connection's.
func (db *DB) queryOnce(query string, args []any) (_ *streamedRows, broken bool, _ error) {
	ctx, cancel := context.WithCancel(context.Background())
	// Only the first row has a time limit, since the caller may take long over the rest.
	limit := time.AfterFunc(answerWait, cancel)
	defer limit.Stop()
	conn, err := db.readers.Acquire(ctx)
	if err != nil {
		cancel()
		return nil, true, err
	}
	release := func() {
		conn.Release()
		cancel()
	}
	rows, _ := conn.Query(ctx, query, asArguments(args)...) // The rows have its error.
	hasFirst := rows.Next()
	if rows.Err() != nil {
		defer release()
		rows.Close()
		return nil, conn.Conn().IsClosed(), rows.Err()
	}
	return &streamedRows{Rows: rows, hasFirst: hasFirst, release: release}, false, nil
}

// streamedRows arrive as they are read.
type streamedRows struct {
	pgx.Rows
	// hasFirst means that the first row has arrived, and has not been given.
	hasFirst bool
	release  func()
}

func (r *streamedRows) Next() bool {
	if r.hasFirst {
		r.hasFirst = false
		return true
	}
	return r.Rows.Next()
}

func (r *streamedRows) Close() error {
	r.Rows.Close()
	r.release()
	return nil
}

// bufferedRows have all been read, so that their transaction can run other statements meanwhile.
type bufferedRows struct {
	types  *pgtype.Map
	fields []pgconn.FieldDescription
	rows   [][][]byte
	at     int
}

func (r *bufferedRows) fill(rows pgx.Rows) error {
	for rows.Next() {
		row := slices.Clone(rows.RawValues())
		for i := range row {
			row[i] = bytes.Clone(row[i])
		}
		r.rows = append(r.rows, row)
		if r.fields == nil {
			r.fields = slices.Clone(rows.FieldDescriptions())
		}
	}
	return rows.Err()
}

func (r *bufferedRows) Next() bool {
	r.at++
	return r.at <= len(r.rows)
}

func (r *bufferedRows) Scan(into ...any) error {
	return pgx.ScanRow(r.types, r.fields, r.rows[r.at-1], into...)
}

func (r *bufferedRows) Err() error   { return nil }
func (r *bufferedRows) Close() error { return nil }

// asText replaces what PostgreSQL refuses in text, so that a name which holds any is merely not found.
func asText(s string) string {
	if utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 {
		return s
	}
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

func asArguments(args []any) []any {
	for i, arg := range args {
		if s, ok := arg.(string); ok && asText(s) != s {
			args = slices.Clone(args)
			args[i] = asText(s)
		}
	}
	return args
}
