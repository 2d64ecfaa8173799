// Package storetest gives tests a database of the kind that the environment chooses, and starts a throwaway
// PostgreSQL on loopback for those that need one. Start at [Database].
package storetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver
	_ "modernc.org/sqlite"             // the driver
)

// Variable runs the suites on PostgreSQL when it is set to "postgres".
const Variable = "BEHEST_TEST_DATABASE"

// OnPostgres reports whether the suites run on PostgreSQL.
func OnPostgres() bool { return os.Getenv(Variable) == "postgres" }

// Database gives an empty database for store.Open.
func Database(tb testing.TB) string {
	if OnPostgres() {
		return Postgres(tb)
	}
	return filepath.Join(tb.TempDir(), "behest.db")
}

// OnlySQLite skips a test of what only SQLite has.
func OnlySQLite(tb testing.TB, what string) {
	if OnPostgres() {
		tb.Skip("only SQLite has " + what)
	}
}

// Once skips, on PostgreSQL, a costly test in which the database plays no part of its own.
func Once(tb testing.TB) {
	if OnPostgres() {
		tb.Skip("it has run on SQLite, and does not depend on the database")
	}
}

// OnlyPostgres skips a test of several nodes.
func OnlyPostgres(tb testing.TB) {
	if !OnPostgres() {
		tb.Skip("it needs PostgreSQL; run `make test-postgres`")
	}
}

// common is the server that a package's tests share. Its hundreds of schemas are each used for a moment, so none is vacuumed.
var common = sync.OnceValues(func() (*Server, error) {
	server, err := Start()
	if err != nil {
		return nil, err
	}
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, server.URL)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `ALTER SYSTEM SET autovacuum = off`); err != nil {
		return nil, err
	}
	_, err = conn.Exec(ctx, `SELECT pg_reload_conf()`)
	return server, err
})

// Postgres gives the URL of an empty schema, in a server that lasts as long as this process.
func Postgres(tb testing.TB) string {
	tb.Helper()
	server, err := common()
	must(tb, err)
	url, err := server.Schema()
	must(tb, err)
	return url
}

// Program gives the path of one of PostgreSQL's.
func Program(tb testing.TB, name string) string {
	dir, err := findPrograms()
	if err != nil {
		tb.Fatal(err)
	}
	return filepath.Join(dir, name)
}

// Schema makes an empty schema, and gives its URL.
func (s *Server) Schema() (string, error) {
	conn, err := pgx.Connect(context.Background(), s.URL)
	if err != nil {
		return "", err
	}
	defer conn.Close(context.Background())
	name := "t" + strings.ToLower(rand.Text()[:12])
	_, err = conn.Exec(context.Background(), `CREATE SCHEMA `+name)
	return s.URL + "&search_path=" + name, err
}

// Editor is a direct connection, for a test that changes the tables without Behest.
func Editor(tb testing.TB, database string) *sql.DB {
	tb.Helper()
	db, err := openDirectly(database)
	must(tb, err)
	tb.Cleanup(func() { _ = db.Close() })
	return db
}

func openDirectly(database string) (*sql.DB, error) {
	if isPostgres(database) {
		return sql.Open("pgx", database)
	}
	return sql.Open("sqlite", database+"?_pragma=busy_timeout(10000)&_pragma=synchronous(OFF)")
}

func isPostgres(database string) bool { return strings.HasPrefix(database, "postgres://") }

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Stored gives what a thief would get: SQLite's files as they lie, or every value in PostgreSQL's tables.
func Stored(tb testing.TB, database string) (all []byte) {
	tb.Helper()
	if !isPostgres(database) {
		main, err := os.ReadFile(database)
		must(tb, err)
		log, err := os.ReadFile(database + "-wal")
		must(tb, err)
		return append(main, log...)
	}
	conn, err := pgx.Connect(tb.Context(), database)
	must(tb, err)
	defer conn.Close(tb.Context())
	rows, _ := conn.Query(tb.Context(), `SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = current_schema()`)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	must(tb, err)
	for _, table := range tables {
		rows, _ := conn.Query(tb.Context(), `SELECT * FROM `+table) // The rows have its error.
		for rows.Next() {
			all = append(all, bytes.Join(rows.RawValues(), nil)...)
		}
		must(tb, rows.Err())
	}
	return all
}

// EndListeners ends the connections on which the stores with an application_name in their URL listen for
// notifications, as a restart or a firewall might, and counts them.
func EndListeners(tb testing.TB, database, application string) int {
	tb.Helper()
	const end = `SELECT count(pg_terminate_backend(pid, 60000)) FROM pg_stat_activity
		WHERE application_name = $1 AND query LIKE '%LISTEN behest%'`
	var ended int
	if err := Editor(tb, database).QueryRow(end, application).Scan(&ended); err != nil {
		tb.Fatal(err)
	}
	return ended
}
