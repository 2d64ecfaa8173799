package sqlite

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func open(t *testing.T) *DB {
	db, err := Open(t.Context(), filepath.Join(t.TempDir(), "behest.db"), 50*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestPragmas(t *testing.T) {
	db := open(t)
	for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "secure_delete": "1", "busy_timeout": "50"} {
		var got string
		err := db.writer.conn.QueryRow("PRAGMA " + pragma).Scan(&got)
		if err != nil || got != want {
			t.Errorf("%s is %s, want %s: %v", pragma, got, want, err)
		}
	}
}

func TestAConnectionThatDoesNotSyncIsRefused(t *testing.T) {
	db := open(t)
	if _, err := db.writer.conn.Exec(`PRAGMA synchronous = NORMAL`); err != nil {
		t.Fatal(err)
	}
	if _, err := prepare(t.Context(), db.writer.conn); err == nil || !strings.Contains(err.Error(), "not WAL and FULL") {
		t.Errorf("it gave %v", err)
	}
}
