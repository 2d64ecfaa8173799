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

// OnlyPostgres skips a test of several nodes.
func OnlyPostgres(tb testing.TB) {
	if !OnPostgres() {
		tb.Skip("it needs PostgreSQL; run `make test-postgres`")
	}
}

var common = sync.OnceValues(Start)

// Postgres gives the URL of an empty schema, in a server that lasts as long as this process.
func Postgres(tb testing.TB) string {
	tb.Helper()
	server, err := common()
	var url string
	if err == nil {
		url, err = server.Schema()
	}
	if err != nil {
		tb.Fatal(err)
	}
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

// Editor is a connection of someone who goes round Behest.
func Editor(tb testing.TB, database string) *sql.DB {
	tb.Helper()
	driver, source := "sqlite", database+"?_pragma=busy_timeout(10000)&_pragma=synchronous(OFF)"
	if strings.HasPrefix(database, "postgres://") {
		driver, source = "pgx", database
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = db.Close() })
	return db
}

// Stored gives what a thief would get: SQLite's files as they lie, or every value in PostgreSQL's tables.
func Stored(tb testing.TB, database string) (all []byte) {
	tb.Helper()
	must := func(err error) {
		if tb.Helper(); err != nil {
			tb.Fatal(err)
		}
	}
	if !strings.HasPrefix(database, "postgres://") {
		main, err := os.ReadFile(database)
		must(err)
		log, err := os.ReadFile(database + "-wal")
		must(err)
		return append(main, log...)
	}
	conn, err := pgx.Connect(tb.Context(), database)
	must(err)
	defer conn.Close(tb.Context())
	rows, _ := conn.Query(tb.Context(), `SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = current_schema()`)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	must(err)
	for _, table := range tables {
		for rows, _ = conn.Query(tb.Context(), `SELECT * FROM `+table); rows.Next(); {
			all = append(all, bytes.Join(rows.RawValues(), nil)...)
		}
		must(rows.Err())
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
