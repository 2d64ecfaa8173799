package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"behest/internal/store/reserve"
)

// Snapshot writes a database as it stood at one moment into an empty file, with no free pages, and able to shrink.
// It only reads the database, so a server that has it open goes on writing.
func Snapshot(ctx context.Context, path, to string) error {
	reserve.For(path).Lend(0)
	// The last connection to close removes the write-ahead log, unless it is read-only.
	db, err := sql.Open("sqlite", fileURI(path)+"?mode=rw&_pragma=busy_timeout(5000)")
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	p, err := readPages(ctx, db)
	if err != nil {
		return err
	}
	// A server on the same disk must not find it full because of the copy.
	dir := filepath.Dir(to)
	if need, free := p.used()+reserve.Floor, reserve.Free(dir); need > free {
		return fmt.Errorf("the copy needs %s in %s, where %s is free", humanize.IBytes(uint64(need)), dir, humanize.IBytes(uint64(free)))
	}
	// On a file that cannot shrink this writes nothing, and holds only for the copy.
	if !p.shrinks {
		if _, err := db.ExecContext(ctx, `PRAGMA auto_vacuum = INCREMENTAL`); err != nil {
			return err
		}
	}
	_, err = db.ExecContext(ctx, `VACUUM INTO $1`, to)
	return err
}

func readPages(ctx context.Context, db *sql.DB) (p pages, err error) {
	var mode int64
	err = db.QueryRowContext(ctx, selectPages).Scan(&p.each, &p.total, &p.free, &mode)
	p.shrinks = mode == incremental
	return p, err
}
