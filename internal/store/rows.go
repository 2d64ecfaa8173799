package store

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
)

// Query reads from the pool. It tries again while no row has come and the connection is what failed, as after a restart.
func (p *postgres) Query(query string, args ...any) (Rows, error) {
	for began := time.Now(); ; time.Sleep(retryPause) {
		ctx, cancel := context.WithCancel(context.Background())
		impatient := time.AfterFunc(answerWait, cancel)
		conn, err := p.readers.Acquire(ctx)
		broken := err != nil
		if err == nil {
			rows, _ := conn.Query(ctx, query, asArguments(args)...) // The rows have its error.
			if more := rows.Next(); rows.Err() == nil {
				impatient.Stop()
				return &stream{Rows: rows, ahead: more, release: func() { conn.Release(); cancel() }}, nil
			}
			rows.Close()
			err, broken = rows.Err(), conn.Conn().IsClosed()
			conn.Release()
		}
		impatient.Stop()
		if cancel(); !broken || p.closed() || time.Since(began) > p.patience {
			return nil, err
		}
		p.readers.Reset()
	}
}

func (p *postgres) closed() bool {
	select {
	case <-p.closing:
		return true
	default:
		return false
	}
}

// stream is rows that arrive as they are read. Ahead means that the first has arrived, and has not been given.
type stream struct {
	pgx.Rows
	ahead   bool
	release func()
}

func (s *stream) Next() bool {
	if s.ahead {
		s.ahead = false
		return true
	}
	return s.Rows.Next()
}

func (s *stream) Close() error {
	s.Rows.Close()
	s.release()
	return nil
}

// result is rows that have all been read, so that the transaction can run other statements meanwhile.
type result struct {
	types  *pgtype.Map
	fields []pgconn.FieldDescription
	rows   [][][]byte
	at     int
}

func (r *result) fill(rows pgx.Rows) error {
	for rows.Next() {
		row := slices.Clone(rows.RawValues())
		for i := range row {
			row[i] = bytes.Clone(row[i])
		}
		if r.rows = append(r.rows, row); r.fields == nil {
			r.fields = slices.Clone(rows.FieldDescriptions())
		}
	}
	return rows.Err()
}

func (r *result) Next() bool { r.at++; return r.at <= len(r.rows) }
func (r *result) Scan(into ...any) error {
	return pgx.ScanRow(r.types, r.fields, r.rows[r.at-1], into...)
}
func (r *result) Err() error   { return nil }
func (r *result) Close() error { return nil }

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
