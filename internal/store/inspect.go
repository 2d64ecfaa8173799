package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	lite "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// Found is what lies where a database should be.
type Found struct {
	// Name names the database, with no password.
	Name string
	// HomeKey is the encrypted key of the home's tree. Where it is nil, Lack says why, as in "is missing".
	HomeKey []byte
	Lack    string
	// Damaged means that something is there which cannot be read.
	Damaged bool
}

const (
	selectHomeKey = `SELECT key FROM trees WHERE id = '` + HomeTree + `'`
	noLedger      = "holds no ledger"
)

// Inspect looks at the database that [Open] would open, and creates, migrates and writes nothing.
func Inspect(ctx context.Context, where string) (Found, error) {
	if isPostgres(where) {
		return inspectPostgres(ctx, where)
	}
	found, err := inspectSQLite(ctx, where)
	found.Name = where
	if err != nil {
		return found, fmt.Errorf("opening %s: %w", where, err)
	}
	return found, nil
}

// PostgreSQL's codes for a database and a table that do not exist.
const (
	invalidCatalogName = "3D000"
	undefinedTable     = "42P01"
)

func inspectPostgres(ctx context.Context, url string) (Found, error) {
	config, name, err := postgresConfig(url)
	if err != nil {
		return Found{}, err
	}
	found := Found{Name: name}
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err == nil {
		defer conn.Close(ctx)
		err = conn.QueryRow(ctx, selectHomeKey).Scan(&found.HomeKey)
	}
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case refused && refusal.Code == invalidCatalogName:
		found.Lack = "does not exist"
	case refused && refusal.Code == undefinedTable, errors.Is(err, pgx.ErrNoRows):
		found.Lack = noLedger
	case err != nil:
		return found, cannotOpen(name, err)
	}
	return found, nil
}

func inspectSQLite(ctx context.Context, path string) (Found, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Found{Lack: "is missing"}, nil
	case err != nil:
		return Found{}, err
	case info.Size() == 0:
		// SQLite would delete the write-ahead log of an empty file, and that may be all that is left.
		return Found{Lack: "is empty"}, nil
	}
	// SQLite keeps the log beside the file that a link leads to.
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return Found{}, err
	}
	// A reader that is not told that the file is immutable leaves a write-ahead log behind.
	options := "?mode=ro&immutable=1"
	if log, err := os.Stat(path + "-wal"); err == nil && log.Size() > 0 {
		options = "?mode=ro&_pragma=busy_timeout(5000)"
	}
	db, err := sql.Open("sqlite", sqliteURI(path)+options)
	if err != nil {
		return Found{}, err
	}
	defer db.Close()
	found, err := readSQLite(ctx, db, path, info.Size())
	if e, ok := errors.AsType[*lite.Error](err); ok && (e.Code()&0xff == codes.SQLITE_CORRUPT || e.Code() == codes.SQLITE_NOTADB) {
		return damaged, nil
	}
	return found, err
}

var damaged = Found{Lack: "is cut short or damaged", Damaged: true}

func readSQLite(ctx context.Context, db *sql.DB, path string, size int64) (Found, error) {
	var pages, pageSize int64
	var hasTrees bool
	err := db.QueryRowContext(ctx, `SELECT page_count, page_size, EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'trees')
		FROM pragma_page_count, pragma_page_size`).Scan(&pages, &pageSize, &hasTrees)
	if err != nil {
		return Found{}, err
	}
	// SQLite notices that a file is cut short only when it needs a lost page. Reading them all is slow, so it is done on suspicion.
	if !logHolds(path+"-wal", pageSize, size/pageSize+1, pages) {
		var verdict string
		if err := db.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&verdict); err != nil {
			return Found{}, err
		}
		if verdict != "ok" || size%pageSize != 0 {
			return damaged, nil
		}
	}
	if !hasTrees {
		return Found{Lack: noLedger}, nil
	}
	var found Found
	err = db.QueryRowContext(ctx, selectHomeKey).Scan(&found.HomeKey)
	if errors.Is(err, sql.ErrNoRows) {
		return Found{Lack: noLedger}, nil
	}
	return found, err
}

// logHolds reports whether a write-ahead log has a frame for each page from first to last.
func logHolds(path string, pageSize, first, last int64) bool {
	const logHeader, frameHeader = 32, 24 // bytes; a frame begins with the number of its page
	if first > last {
		return true
	}
	log, err := os.Open(path)
	if err != nil {
		return false
	}
	defer log.Close()
	held := map[int64]bool{}
	var number [4]byte
	for at := int64(logHeader); ; at += frameHeader + pageSize {
		if _, err := log.ReadAt(number[:], at); err != nil {
			return errors.Is(err, io.EOF) && int64(len(held)) == last-first+1
		}
		if page := int64(binary.BigEndian.Uint32(number[:])); page >= first && page <= last {
			held[page] = true
		}
	}
}
