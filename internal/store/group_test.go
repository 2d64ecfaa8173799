package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"behest/internal/problem"
)

// together commits transactions as one group, and gives each one's error.
func together(s *Store, fns ...func(*Tx) error) (errs []error) {
	s.linger = time.Hour
	defer func() { s.linger = linger }()
	first := startBlocked(context.Background(), s, "", fns[0])
	results := []<-chan error{first.result}
	for _, fn := range fns[1:] {
		results = append(results, enqueue(context.Background(), s, "", fn))
	}
	close(first.proceed)
	for _, result := range results {
		errs = append(errs, <-result)
	}
	return errs
}

func then(first, second func(*Tx) error) func(*Tx) error {
	return func(tx *Tx) error { return errors.Join(first(tx), second(tx)) }
}

func TestAFailureStaysWithItsTransaction(t *testing.T) {
	//nolint:unparam // Those that return nil must fail all the same.
	for want, fail := range map[string]func(*Tx) error{
		"refused":   func(*Tx) error { return errors.New("refused") },
		": broken)": func(*Tx) error { panic("broken") },
		"unique":    then(put("lost"), put("after the failure")),
		"nowhere":   func(tx *Tx) error { _, _ = Strings(tx, `SELECT * FROM nowhere`); return nil },
		"json": func(tx *Tx) error {
			_, _ = Strings(tx, `SELECT json(column1) FROM (VALUES ('1'), ('{')) v`)
			return nil
		},
		": reading)": func(tx *Tx) error {
			return Each(tx, `SELECT name FROM settings`, nil, []any{new(string)}, func() error { panic("reading") })
		},
	} {
		t.Run(want, func(t *testing.T) {
			s, _ := open(t)
			if err := s.Write(t.Context(), then(put("lost"), fail)); err == nil || !strings.Contains(strings.ToLower(err.Error()), want) {
				t.Errorf("alone, it gave %v", err)
			}
			errs := together(s, put("a"), then(put("lost"), fail), put("b"))
			if errs[0] != nil || errs[2] != nil || errs[1] == nil || !strings.Contains(strings.ToLower(errs[1].Error()), want) {
				t.Errorf("in a group, it gave %v", errs)
			}
			holds(t, s, "a", "b")
		})
	}
}

func TestAGroupThatSQLiteRollsBackFailsWhole(t *testing.T) {
	s, _ := openFile(t)
	errs := together(s, put("a"), func(tx *Tx) error {
		tx.Exec(`INSERT OR ROLLBACK INTO settings VALUES ('a', 'x')`)
		return put("b")(tx)
	}, put("c"))
	for i, err := range errs[:2] {
		if problem.Of(err) != problem.Unavailable {
			t.Errorf("transaction %d gave %v", i, err)
		}
	}
	must(t, errs[2]) // It begins the next group.
	holds(t, s, "c")
}

func TestAReadThatEndsTheTransactionFailsItsGroup(t *testing.T) {
	s, _ := openFile(t)
	errs := together(s, put("a"), func(tx *Tx) error {
		// SQLite does this by itself when a read meets an I/O error or a full disk.
		_, err := Strings(tx, `SELECT 1; ROLLBACK; SELECT * FROM nowhere`)
		return err
	}, put("b"))
	for i, err := range errs[:2] {
		if problem.Of(err) != problem.Unavailable {
			t.Errorf("transaction %d gave %v", i, err)
		}
	}
	must(t, errs[2]) // It begins the next group.
	holds(t, s, "b")
}

func TestAQueryMayRunInsideItself(t *testing.T) {
	s, _ := open(t)
	must(t, s.Write(t.Context(), then(put("a"), put("b"))))
	const query = `SELECT name FROM settings ORDER BY name`
	for range 2 { // The second time, the query is prepared.
		var outer, seen string
		must(t, s.Write(t.Context(), func(tx *Tx) error {
			return Each(tx, query, nil, []any{&outer}, func() error {
				inner, err := Strings(tx, query)
				if seen += outer + ":" + strings.Join(inner, "") + " "; len(seen) > 100 {
					return errors.New("the outer query keeps starting again")
				}
				return err
			})
		}))
		if seen != "a:ab b:ab " {
			t.Fatalf("saw %q", seen)
		}
	}
}

func TestALockedDatabaseFailsTheWriteAndRecovers(t *testing.T) {
	s, path := openFile(t)
	other, err := sql.Open("sqlite", path+"?_txlock=immediate")
	must(t, err)
	defer other.Close()
	lock, err := other.Begin()
	must(t, err)
	if err := s.Write(t.Context(), put("lost")); problem.Of(err) != problem.Unavailable {
		t.Errorf("got %v", err)
	}
	holds(t, s)
	must(t, lock.Rollback())
	must(t, s.Write(t.Context(), put("kept")))
	holds(t, s, "kept")
}

func TestAFullDatabaseFailsTheWriteAndRecovers(t *testing.T) {
	s, _ := openFile(t)
	limit := func(pages int) {
		must(t, s.Write(t.Context(), func(tx *Tx) error {
			_, err := Strings(tx, `PRAGMA max_page_count = `+strconv.Itoa(pages))
			return err
		}))
	}
	large := func(tx *Tx) error { tx.Exec(`INSERT INTO settings VALUES ('large', zeroblob(1 << 20))`); return nil }
	limit(1) // It stops at the present size.
	if err := s.Write(t.Context(), then(put("lost"), then(large, put("lost too")))); problem.Of(err) != problem.Unavailable {
		t.Errorf("got %v", err)
	}
	holds(t, s)
	errs := together(s, put("a"), large, put("b"))
	if problem.Of(errs[1]) != problem.Unavailable {
		t.Errorf("in a group, it gave %v", errs)
	}
	// SQLite may undo the statement or the whole group. Either way, each is told the truth.
	var want []string
	for i, name := range []string{"a", "large", "b"} {
		if errs[i] == nil {
			want = append(want, name)
		}
	}
	holds(t, s, want...)
	limit(1 << 20)
	must(t, s.Write(t.Context(), large))
	holds(t, s, append(want, "large")...)
}

func TestAClosedStoreRefusesWrites(t *testing.T) {
	s, _ := open(t)
	must(t, s.Close())
	if err := s.Write(t.Context(), put("lost")); problem.Of(err) != problem.Unavailable {
		t.Fatalf("got %v", err)
	}
}

func TestSQLiteRemembersNothingThatHasChangedOrWasRolledBack(t *testing.T) {
	s, _ := openFile(t)
	must(t, s.Write(t.Context(), func(tx *Tx) error { tx.Exec(`INSERT INTO trees (id) VALUES ('a')`); return nil }))
	want := func(seq int64, names ...string) {
		t.Helper()
		for range 2 {
			must(t, s.WriteTree(t.Context(), "a", func(tx *Tx) error {
				h, _, err := HeadOf(tx.Local(), "a")
				got, unread := Strings(Settled(tx), `SELECT name FROM settings ORDER BY name`)
				if tx.KeepHead(h); h.Seq != seq || !slices.Equal(got, names) {
					t.Errorf("read %d and %q, want %d and %q", h.Seq, got, seq, names)
				}
				return errors.Join(err, unread)
			}))
		}
	}
	want(0)
	must(t, s.WriteTree(t.Context(), HomeTree, func(tx *Tx) error { tx.Local().Exec(`INSERT INTO settings VALUES ('x', '')`); return nil }))
	want(0, "x")
	must(t, s.Write(t.Context(), then(put("y"), func(tx *Tx) error { tx.Exec(`UPDATE trees SET head = 1`); return nil })))
	want(1, "x", "y")
	for _, fail := range []func(*Tx) error{
		func(*Tx) error { return errors.New("refused") },
		func(tx *Tx) error { tx.Local().Exec(`INSERT INTO nowhere VALUES (1)`); return nil },
	} {
		grow := func(tx *Tx) error {
			tx.Local().Exec(`UPDATE trees SET head = 2`)
			tx.KeepHead(Head{Seq: 2})
			return nil
		}
		if s.WriteTree(t.Context(), "a", then(grow, fail)) == nil {
			t.Fatal("it did not fail")
		}
		want(1, "x", "y")
	}
}
