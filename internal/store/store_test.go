package store

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"behest/internal/problem"
	"behest/internal/store/jobs"
	"behest/internal/store/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openAt(t *testing.T, path string) *Store {
	t.Helper()
	patience := 50 * time.Millisecond
	if storetest.OnPostgres() {
		patience = 5 * time.Second
	}
	s, err := Open(t.Context(), path, patience)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func open(t *testing.T) (s *Store, where string) {
	where = storetest.Database(t)
	return openAt(t, where), where
}

// openFile is for what only SQLite has.
func openFile(t *testing.T) (s *Store, path string) {
	storetest.OnlySQLite(t, "files and pragmas")
	path = filepath.Join(t.TempDir(), "behest.db")
	return openAt(t, path), path
}

func put(name string) func(*Tx) error {
	return func(tx *Tx) error {
		tx.Exec(`INSERT INTO settings VALUES ($1, 'x')`, name)
		return nil
	}
}

func holds(t *testing.T, s *Store, want ...string) {
	t.Helper()
	got, err := Strings(s, `SELECT name FROM settings ORDER BY name`)
	if must(t, err); !slices.Equal(got, want) {
		t.Fatalf("the store holds %q, want %q", got, want)
	}
}

func TestAReaderCannotWrite(t *testing.T) {
	s, _ := openFile(t)
	if _, err := Strings(s, `INSERT INTO settings VALUES ('a', 'x') RETURNING name`); err == nil {
		t.Error("a reader could write")
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	s, path := open(t)
	_, err := storetest.Editor(t, path).Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)
	must(t, err)
	must(t, s.Close())
	if _, err := Open(t.Context(), path, time.Second); err == nil || !strings.Contains(err.Error(), "use a newer Behest") {
		t.Fatalf("got %v", err)
	}
}

func TestAnyFolderCanBeAHome(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, folder := range []string{"my home", "a?mode=memory", "a#b", "100%", "a%20b", "a:b&ü", "/" + t.TempDir()} {
		must(t, os.MkdirAll(folder, 0o700))
		path := folder + "/behest.db"
		s := openAt(t, path)
		must(t, s.Write(t.Context(), put("kept")))
		for _, file := range []string{path, path + "-wal"} {
			if info, err := os.Stat(file); err != nil || info.Size() == 0 || info.Mode().Perm() != 0o600 {
				t.Fatalf("%s is not a private file with data in it: %v, %v", file, info, err)
			}
		}
		must(t, s.Close())
		holds(t, openAt(t, path), "kept")
	}
}

func TestAFlushThatAReaderBlocksIsOwed(t *testing.T) {
	const text = "soon to be deleted"
	s, path := openFile(t)
	onDisk := func() bool {
		main, err := os.ReadFile(path)
		must(t, err)
		log, err := os.ReadFile(path + "-wal")
		must(t, err)
		return bytes.Contains(append(main, log...), []byte(text))
	}
	must(t, s.Write(t.Context(), put(text)))
	reading, err := s.Query(`SELECT name FROM settings`)
	must(t, err)
	if !reading.Next() {
		t.Fatal("there is no row to stop at")
	}
	must(t, s.Write(t.Context(), func(tx *Tx) error { tx.Exec(`DELETE FROM settings`); return nil }))
	if err := s.Flush(t.Context()); problem.Of(err) != problem.Unavailable || !onDisk() {
		t.Fatalf("a blocked flush gave %v", err)
	}
	must(t, reading.Close())
	handlers := s.withOwedFlush(jobs.Handlers{Look: func(context.Context, string) error { return nil }})
	must(t, handlers.Look(t.Context(), ""))
	if onDisk() {
		t.Fatal("the sweep left the deleted row on disk")
	}
}
