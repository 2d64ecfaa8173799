package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"behest/internal/store/storetest"
)

// nodes opens one empty database several times at once, and plants some trees.
func nodes(t *testing.T, n int, trees ...string) (all []*Store, url string) {
	storetest.OnlyPostgres(t)
	t.Parallel()
	all, url = make([]*Store, n), storetest.Postgres(t)
	errs := make([]error, n)
	var opening sync.WaitGroup
	for i := range all {
		opening.Go(func() { all[i], errs[i] = Open(t.Context(), url, 5*time.Second) })
	}
	opening.Wait()
	must(t, errors.Join(errs...))
	for _, s := range all {
		t.Cleanup(func() { must(t, s.Close()) })
	}
	for _, id := range append(trees, HomeTree) {
		must(t, all[0].Write(t.Context(), func(tx *Tx) error { tx.Exec(`INSERT INTO trees (id) VALUES ($1)`, id); return nil }))
	}
	return all, url
}

// grow adds one to a tree's head, by reading it and writing it back.
func grow(id string) func(*Tx) error {
	return func(tx *Tx) error {
		h, _, err := HeadOf(tx.Local(), id)
		h.Seq++
		tx.Local().Exec(`UPDATE trees SET head = $1 WHERE id = $2`, h.Seq, id)
		tx.KeepHead(h)
		return err
	}
}

func number(t *testing.T, s *Store, query string) (n int) {
	t.Helper()
	_, err := One(s, query, nil, &n)
	must(t, err)
	return n
}

func TestNoUpdateIsLostAndNoneDeadlocks(t *testing.T) {
	trees := []string{"a", "b", "c", "d", "e"}
	all, _ := nodes(t, 3, trees...)
	must(t, all[0].Write(t.Context(), func(tx *Tx) error { tx.Exec(`CREATE TABLE counter AS SELECT 0 AS n`); return nil }))
	count := func(tx *Tx) error {
		var n int
		_, err := One(tx, `SELECT n FROM counter`, nil, &n)
		tx.Exec(`UPDATE counter SET n = $1`, n+1)
		return err
	}
	everyTree := func(tx *Tx) error { tx.Exec(`UPDATE trees SET sealed = head`); return nil }
	refused := errors.New("refused")
	var mu sync.Mutex
	var grown, counted int
	var writers sync.WaitGroup
	for w := range 24 {
		writers.Go(func() {
			random, s := rand.New(rand.NewPCG(1, uint64(w))), all[w%len(all)]
			for range 25 {
				id, grows, counts := trees[random.IntN(len(trees))], 0, 0
				var err error
				switch random.IntN(12) {
				case 0:
					err = s.WriteApart(t.Context(), "seal", everyTree)
				case 1:
					err, counts = s.WriteTree(t.Context(), HomeTree, then(count, everyTree)), 1
				case 2:
					err, counts = s.Write(t.Context(), count), 1
				case 3, 4:
					err, grows, counts = s.WriteTree(t.Context(), id, then(grow(id), count)), 1, 1
				case 5, 6:
					first := []func(*Tx) error{grow(id), then(grow(id), count)}[random.IntN(2)]
					if err = s.WriteTree(t.Context(), id, then(first, func(*Tx) error { return refused })); errors.Is(err, refused) {
						err = nil
					}
				default:
					err, grows = s.WriteTree(t.Context(), id, grow(id)), 1
				}
				if err != nil {
					t.Error(err)
				}
				mu.Lock()
				grown, counted = grown+grows, counted+counts
				mu.Unlock()
			}
		})
	}
	writers.Wait()
	if heads, n := number(t, all[1], `SELECT sum(head) FROM trees`), number(t, all[2], `SELECT n FROM counter`); heads != grown || n != counted {
		t.Errorf("the heads add up to %d and the counter is %d, want %d and %d", heads, n, grown, counted)
	}
}

func TestAFrozenNodeKeepsOnlyItsTreeAndOnlyForAWhile(t *testing.T) {
	others := []string{"b", "c", "d", "e", "f", "g", "h", "i"}
	all, _ := nodes(t, 2, append(others, "a")...)
	locked, thaw, woke, waited := make(chan struct{}), make(chan struct{}), make(chan error), make(chan error, 1)
	go func() {
		woke <- all[0].WriteTree(t.Context(), "a", then(func(*Tx) error { close(locked); <-thaw; return nil }, grow("a")))
	}()
	<-locked
	go func() { waited <- all[1].WriteTree(t.Context(), "a", grow("a")) }()
	for _, id := range others {
		must(t, all[1].WriteTree(t.Context(), id, grow(id)))
	}
	if len(waited) > 0 {
		t.Error("the other trees waited as long as the locked one")
	}
	err := <-waited
	close(thaw)
	if late := <-woke; err != nil || late == nil || number(t, all[1], `SELECT head FROM trees WHERE id = 'a'`) != 1 {
		t.Errorf("the one who waited got %v, and the one who woke %v", err, late)
	}
}

func TestSettledRowsAreRememberedOnlyUntilTheHomeChanges(t *testing.T) {
	all, _ := nodes(t, 2, "a")
	read := func() (names []string) {
		must(t, all[0].WriteTree(t.Context(), "a", func(tx *Tx) (err error) {
			names, err = Strings(Settled(tx), `SELECT name FROM settings ORDER BY name`)
			return err
		}))
		return names
	}
	var want []string
	for i := range 3 {
		want = append(want, strconv.Itoa(i))
		must(t, all[1].WriteTree(t.Context(), HomeTree, then(put(want[i]), func(tx *Tx) error {
			tx.Exec(`UPDATE trees SET hash = $1 WHERE id = $2`, want[i], HomeTree)
			return nil
		})))
		if first, again := read(), read(); !slices.Equal(first, want) || !slices.Equal(again, want) {
			t.Fatalf("read %q and %q, want %q", first, again, want)
		}
	}
}

func TestCommitsAreSynchronousWhateverTheURLSays(t *testing.T) {
	_, url := nodes(t, 1)
	s := openAt(t, url+"&synchronous_commit=off")
	must(t, s.Write(t.Context(), func(tx *Tx) error {
		setting, err := Strings(tx, `SHOW synchronous_commit`)
		if !slices.Equal(setting, []string{"on"}) {
			t.Errorf("it is %q", setting)
		}
		return err
	}))
}

func TestTextThatPostgreSQLRefusesIsMerelyNotFound(t *testing.T) {
	all, _ := nodes(t, 1, "a")
	for _, id := range []string{"a\x00", "\xff"} {
		must(t, all[0].WriteTree(t.Context(), id, func(tx *Tx) error {
			_, inside, err := HeadOf(tx.Local(), id)
			_, outside, other := HeadOf(all[0], id)
			if inside || outside {
				t.Errorf("%q was found", id)
			}
			return errors.Join(err, other)
		}))
	}
}

func TestADatabaseOnThisMachineHasItsClock(t *testing.T) {
	all, _ := nodes(t, 1)
	if drift, err := all[0].Drift(); err != nil || drift.Abs() > time.Millisecond {
		t.Errorf("got %s, %v", drift, err)
	}
}

func TestNoErrorQuotesThePassword(t *testing.T) {
	_, url := nodes(t, 1)
	_, server, _ := strings.Cut(url, "@")
	wrong := "postgres://behest:sesame@" + server
	for _, bad := range []string{wrong, wrong + "&sslmode=maybe&connect_timeout=soon", "postgres://behest:sesame%zz@127.0.0.1:x/", "postgres://behest:sesame/x@127.0.0.1/behest"} {
		if _, err := Open(t.Context(), bad, time.Second); err == nil || strings.Contains(err.Error(), "sesame") {
			t.Errorf("got %v", err)
		}
	}
}

func TestANodeIsSilentOnlyToOneThatWasItselfHeard(t *testing.T) {
	all, url := nodes(t, 3)
	a, b, successor, db := all[0], all[1], all[2], storetest.Editor(t, url)
	expect := func(edit string, want Presence) {
		t.Helper()
		_, err := db.Exec(edit)
		must(t, err)
		_, err = a.Heartbeat(t.Context())
		must(t, err)
		if got, err := a.PresenceOf(a, b.Node()); got != want || err != nil {
			t.Errorf("after %s it is %d, %v; want %d", edit, got, err, want)
		}
	}
	must(t, errors.Join(a.Join(t.Context(), "a", ""), b.Join(t.Context(), "b", "")))
	expect(`UPDATE nodes SET steady = 0`, Alive)
	expect(`UPDATE nodes SET seen = seen - 60e6 WHERE seat = 'b'`, Silent)
	expect(`UPDATE nodes SET seen = seen - 60e6`, Alive) // The database was away.
	must(t, successor.Join(t.Context(), "b", ""))
	expect(`SELECT 1`, Gone)
}

func TestOneWhoFreezesWhileWorkingAloneLosesItsPlaceAndOneWhoIsSlowDoesNot(t *testing.T) {
	all, url := nodes(t, 2)
	relay := storetest.NewRelay(t, url)
	frozen := openAt(t, relay.URL)
	must(t, all[0].Alone(t.Context(), "slow", func() error {
		must(t, frozen.Alone(t.Context(), "work", func() error {
			defer relay.Freeze()()
			return all[1].Alone(t.Context(), "work", func() error { return nil })
		}))
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if all[1].Alone(ctx, "slow", func() error { return nil }) == nil {
			t.Error("two worked at once")
		}
		return nil
	}))
}

func TestOnlyOneNodeWorksAlone(t *testing.T) {
	all, _ := nodes(t, 2)
	must(t, all[0].Alone(t.Context(), "work", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if all[1].Alone(ctx, "work", func() error { return nil }) == nil {
			t.Error("two worked at once")
		}
		return all[1].Alone(t.Context(), "other work", func() error { return nil })
	}))
	must(t, all[1].Alone(t.Context(), "work", func() error { return nil }))
}
