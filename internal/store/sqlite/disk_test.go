package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inTransaction runs statements as a batch would.
func inTransaction(t *testing.T, db *DB, run func(exec func(query string, args ...any))) {
	t.Helper()
	tx, err := db.writer.conn.Begin()
	check(t, err)
	run(func(query string, args ...any) {
		_, err := tx.Exec(query, args...)
		check(t, err)
	})
	check(t, tx.Commit())
}

func wantSound(t *testing.T, db *DB) {
	t.Helper()
	var verdict string
	check(t, db.readers.QueryRow(`PRAGMA integrity_check`).Scan(&verdict))
	if verdict != "ok" {
		t.Fatal(verdict)
	}
}

func TestRowsThatADeletionMovedLeaveNoCopy(t *testing.T) {
	// Without the scrub there are copies, which shows that these deletions are of the kind that needs it.
	for _, scrubbed := range []bool{false, true} {
		db := open(t)
		random := rand.New(rand.NewPCG(1, 1))
		const owners = 10
		inTransaction(t, db, func(exec func(string, ...any)) {
			exec(`CREATE TABLE t (owner INTEGER, value TEXT)`)
			for range 8000 {
				owner := random.IntN(owners)
				exec(`INSERT INTO t VALUES ($1, $2)`, owner, strings.Repeat(fmt.Sprintf("<owner %d>", owner), 1+random.IntN(1<<random.IntN(8))))
			}
		})
		if scrubbed {
			over, err := db.WillDelete(0)
			check(t, err)
			t.Cleanup(over)
		}
		copies := 0
		for owner := range owners - 1 {
			inTransaction(t, db, func(exec func(string, ...any)) {
				exec(`DELETE FROM t WHERE owner = $1`, owner)
			})
			_, err := db.writer.conn.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
			check(t, err)
			file, err := os.ReadFile(db.disk.path)
			check(t, err)
			copies += bytes.Count(file, fmt.Appendf(nil, "<owner %d>", owner))
		}
		if (copies == 0) != scrubbed {
			t.Errorf("scrubbed is %t, and %d copies were left", scrubbed, copies)
		}
		wantSound(t, db)
	}
}

func FuzzTheScrubReadsAnyLog(f *testing.F) {
	f.Add(append(make([]byte, logHeader+frameHeader), tableLeaf, 0, 0, 0, 1, 0, 16, 0, 0, 16, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2))
	f.Fuzz(func(t *testing.T, log []byte) {
		const pageSize = 20
		path := filepath.Join(t.TempDir(), "log")
		check(t, os.WriteFile(path, log, 0o600))
		var s scrubber
		check(t, s.readLog(path, pageSize))
		if len(s.pending) > len(log)/(frameHeader+pageSize) {
			t.Errorf("%d bytes name %d pages", len(log), len(s.pending))
		}
	})
}

// openUnshrinkable opens a file that was made with no auto_vacuum, which holds so many bytes and has 3 MiB of free pages.
func openUnshrinkable(t *testing.T, holds int) *DB {
	path := filepath.Join(t.TempDir(), "behest.db")
	old, err := sql.Open("sqlite", path+"?_pragma=synchronous(OFF)")
	check(t, err)
	_, err = old.Exec(fmt.Sprintf(`CREATE TABLE t (value BLOB); INSERT INTO t VALUES (zeroblob(%d)), (zeroblob(%d));
		DELETE FROM t WHERE rowid = 1`, 3<<20, holds))
	check(t, err)
	check(t, old.Close())
	db, err := Open(t.Context(), path, 50*time.Millisecond)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestAFileThatCannotShrinkIsRewrittenOnlyIfItHoldsLittle(t *testing.T) {
	for holds, rewritten := range map[int]bool{MaxRewrite - 1<<20: true, MaxRewrite: false} {
		db := openUnshrinkable(t, holds)
		before := db.disk.fileSize()
		check(t, db.Shrink(t.Context()))
		unreturned, err := db.Unreturned(t.Context())
		check(t, err)
		p, err := readPages(t.Context(), db.readers)
		check(t, err)
		if shrank := before-db.disk.fileSize() > 2<<20; shrank != rewritten || p.shrinks != rewritten || (unreturned < 2<<20) != rewritten {
			t.Errorf("holding %d, it went from %d to %d bytes, with %d unreturned: %+v", holds, before, db.disk.fileSize(), unreturned, p)
		}
		wantSound(t, db)
	}
}

func TestASnapshotCanShrinkAndLeavesItsSourceAlone(t *testing.T) {
	db := openUnshrinkable(t, 1000)
	path := filepath.Join(t.TempDir(), "copy.db")
	// A write that is under way neither waits for the snapshot nor shows in it.
	inTransaction(t, db, func(exec func(string, ...any)) {
		exec(`DELETE FROM t`)
		check(t, Snapshot(t.Context(), db.disk.path, path))
	})
	copied, err := Open(t.Context(), path, time.Second)
	check(t, err)
	defer copied.Close()
	var rows int
	check(t, copied.readers.QueryRow(`SELECT count(*) FROM t`).Scan(&rows))
	p, err := readPages(t.Context(), copied.readers)
	check(t, err)
	source, err := readPages(t.Context(), db.readers)
	check(t, err)
	if rows != 1 || !p.shrinks || p.free > 0 || source.shrinks {
		t.Errorf("the copy has %d rows and is %+v; the source is %+v", rows, p, source)
	}
}

func TestTheLogIsCutBackAfterALargeWrite(t *testing.T) {
	db := open(t)
	for _, size := range []int{2 * keptLog, 1} {
		inTransaction(t, db, func(exec func(string, ...any)) {
			exec(`INSERT INTO settings VALUES ($1, zeroblob($1))`, size)
		})
	}
	if size := db.disk.logSize(); size > keptLog {
		t.Errorf("the log has %d bytes", size)
	}
}

func TestOthersWriteWhileAFlushWaitsForAReader(t *testing.T) {
	db, err := Open(t.Context(), filepath.Join(t.TempDir(), "behest.db"), time.Hour)
	check(t, err)
	defer db.Close()
	reading, err := db.Query(`SELECT name FROM sqlite_schema`)
	check(t, err)
	reading.Next()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	flushed := make(chan error, 1)
	go func() { flushed <- db.Flush(ctx) }()
	for i := 0; i < 20 || db.FlushOwed(); i++ {
		inTransaction(t, db, func(exec func(string, ...any)) { exec(`INSERT INTO settings VALUES ($1, 'x')`, i) })
	}
	check(t, reading.Close())
	check(t, <-flushed)
	if size := db.disk.logSize(); size > 0 {
		t.Errorf("the log has %d bytes", size)
	}
}
