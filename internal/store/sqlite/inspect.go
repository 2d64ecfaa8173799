package sqlite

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

	lite "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"behest/internal/store/driver"
	"behest/internal/store/reserve"
)

// Inspect looks at the file that [Open] would open, and creates, migrates and writes nothing.
func Inspect(ctx context.Context, path string) (driver.Found, error) {
	found, err := inspect(ctx, path)
	found.Name = path
	if err != nil {
		return found, fmt.Errorf("opening %s: %w", path, err)
	}
	return found, nil
}

func inspect(ctx context.Context, path string) (driver.Found, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return driver.Found{Lack: "is missing"}, nil
	case err != nil:
		return driver.Found{}, err
	case info.Size() == 0:
		// SQLite would delete the write-ahead log of an empty file, and that may be all that is left.
		return driver.Found{Lack: "is empty"}, nil
	}
	// SQLite keeps the log beside the file that a link leads to.
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return driver.Found{}, err
	}
	// A reader that is not told that the file is immutable leaves a write-ahead log behind.
	options := "?mode=ro&immutable=1"
	if log, err := os.Stat(path + "-wal"); err == nil && log.Size() > 0 {
		// The log is read through an index, in a file that SQLite may have to make.
		reserve.For(path).Lend(0)
		options = "?mode=ro&_pragma=busy_timeout(5000)"
	}
	db, err := sql.Open("sqlite", fileURI(path)+options)
	if err != nil {
		return driver.Found{}, err
	}
	defer db.Close()
	found, err := readHomeKey(ctx, db, path, info.Size())
	if isCorruption(err) {
		return damaged, nil
	}
	return found, err
}

func isCorruption(err error) bool {
	e, ok := errors.AsType[*lite.Error](err)
	return ok && (e.Code()&0xff == codes.SQLITE_CORRUPT || e.Code() == codes.SQLITE_NOTADB)
}

var damaged = driver.Found{Lack: "is cut short or damaged", Damaged: true}

func readHomeKey(ctx context.Context, db *sql.DB, path string, size int64) (driver.Found, error) {
	var pages, pageSize int64
	var hasTrees bool
	err := db.QueryRowContext(ctx, `SELECT page_count, page_size, EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'trees')
		FROM pragma_page_count, pragma_page_size`).Scan(&pages, &pageSize, &hasTrees)
	if err != nil {
		return driver.Found{}, err
	}
	// SQLite notices that a file is cut short only when it needs a lost page. Reading them all is slow, so it is done on suspicion.
	if !logHolds(path+"-wal", pageSize, size/pageSize+1, pages) {
		var verdict string
		if err := db.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&verdict); err != nil {
			return driver.Found{}, err
		}
		if verdict != "ok" || size%pageSize != 0 {
			return damaged, nil
		}
	}
	if !hasTrees {
		return driver.Found{Lack: driver.NoLedger}, nil
	}
	var found driver.Found
	err = db.QueryRowContext(ctx, driver.SelectHomeKey).Scan(&found.HomeKey)
	if errors.Is(err, sql.ErrNoRows) {
		return driver.Found{Lack: driver.NoLedger}, nil
	}
	return found, err
}

// logHolds reports whether a write-ahead log has a frame for each page from first to last.
func logHolds(path string, pageSize, first, last int64) bool {
	if first > last {
		return true
	}
	log, err := os.Open(path)
	if err != nil {
		return false
	}
	defer log.Close()
	present := map[int64]bool{}
	var number [4]byte // A frame begins with the number of its page.
	for at := int64(logHeader); ; at += frameHeader + pageSize {
		if _, err := log.ReadAt(number[:], at); err != nil {
			return errors.Is(err, io.EOF) && int64(len(present)) == last-first+1
		}
		if page := int64(binary.BigEndian.Uint32(number[:])); page >= first && page <= last {
			present[page] = true
		}
	}
}
