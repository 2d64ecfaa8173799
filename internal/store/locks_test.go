package store

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"behest/internal/problem"
	"behest/internal/store/driver"
	"behest/internal/store/storetest"
)

// planted opens a store that has some trees, and the home's.
func planted(t *testing.T, trees ...string) *Store {
	s, _ := open(t)
	must(t, s.Write(t.Context(), func(tx *Tx) error {
		for _, id := range append(trees, HomeTree) {
			tx.Exec(`INSERT INTO trees (id) VALUES ($1)`, id)
		}
		return nil
	}))
	return s
}

func nothing(*Tx) error { return nil }

func start(ctx context.Context, s *Store, tree string, fn func(*Tx) error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- s.WriteTree(ctx, tree, fn) }()
	return result
}

// blocked is a function that stops, until proceed is closed.
type blocked struct {
	reached, proceed chan struct{}
	result           <-chan error
}

func newBlocked() *blocked {
	return &blocked{reached: make(chan struct{}), proceed: make(chan struct{})}
}

func (b *blocked) stop(*Tx) error {
	close(b.reached)
	<-b.proceed
	return nil
}

func (b *blocked) finish() error {
	close(b.proceed)
	return <-b.result
}

// startBlocked returns once a transaction runs, and has stopped ahead of fn.
func startBlocked(ctx context.Context, s *Store, tree string, fn func(*Tx) error) *blocked {
	b := newBlocked()
	b.result = start(ctx, s, tree, then(b.stop, fn))
	<-b.reached
	return b
}

func await(holds func() bool) {
	for !holds() {
		time.Sleep(100 * time.Microsecond)
	}
}

func waiting(s *Store, tree string) int {
	key := driver.Key{Tree: tree}
	defer s.locks.stopUsing(key)
	return s.locks.use(key).Waiting()
}

// enqueue returns once a transaction waits for its tree, which another must hold.
func enqueue(ctx context.Context, s *Store, tree string, fn func(*Tx) error) <-chan error {
	before := waiting(s, tree)
	result := start(ctx, s, tree, fn)
	await(func() bool { return waiting(s, tree) > before })
	return result
}

// awaitClaim returns once a transaction on the home's tree waits for others, and has stopped some.
func awaitClaim(s *Store, stopped int) {
	await(func() bool {
		home := &s.locks.home
		home.mu.Lock()
		defer home.mu.Unlock()
		return home.current != nil && home.current.stopped == stopped
	})
}

func headOf(t *testing.T, s *Store, tree string) int {
	t.Helper()
	return number(t, s, `SELECT head FROM trees WHERE id = '`+tree+`'`)
}

func query(scoped func(*Tx) Querier) func(*Tx) error {
	return func(tx *Tx) error {
		_, err := Strings(scoped(tx), `SELECT id FROM trees`)
		return err
	}
}

var (
	readLocal   = query(func(tx *Tx) Querier { return tx.Local() })
	readSettled = query(func(tx *Tx) Querier { return Settled(tx) })
	readShared  = query(func(tx *Tx) Querier { return tx })
)

func TestATransactionThatStandsStillHoldsUpNoOtherTree(t *testing.T) {
	for name, c := range map[string]struct{ before, beside func(*Tx) error }{
		"having done nothing":        {nothing, readShared},
		"having read its own rows":   {then(readLocal, readSettled), readShared},
		"having read its own change": {then(grow("slow"), readLocal), readShared},
		"having changed shared rows": {put("slow"), then(put("beside"), readShared)},
		"having read shared rows":    {then(grow("slow"), readShared), then(readLocal, readSettled)},
	} {
		t.Run(name, func(t *testing.T) {
			others := []string{"a", "b", "c", "d", "e", "f"}
			s := planted(t, append(others, "slow")...)
			slow := newBlocked()
			slow.result = start(t.Context(), s, "slow", then(then(c.before, slow.stop), grow("slow")))
			<-slow.reached
			must(t, s.WriteTree(t.Context(), "a", c.beside))
			for _, id := range others {
				must(t, s.WriteTree(t.Context(), id, then(grow(id), readLocal)))
			}
			if heads := number(t, s, `SELECT sum(head) FROM trees`); heads != len(others) {
				t.Errorf("%d changes are on disk, want the other trees' %d", heads, len(others))
			}
			must(t, slow.finish())
			if headOf(t, s, "slow") == 0 {
				t.Error("its own change was lost")
			}
		})
	}
}

func TestAnUrgentTransactionOvertakesAllThatItsTreeHasQueued(t *testing.T) {
	s := planted(t, "a")
	var order []string
	note := func(name string) func(*Tx) error {
		return then(grow("a"), func(*Tx) error {
			order = append(order, name)
			return nil
		})
	}
	running := startBlocked(t.Context(), s, "a", note("running"))
	want := []string{"running", "revoke", "cancel"}
	var results []<-chan error
	for i := range 64 {
		want = append(want, strconv.Itoa(i))
		results = append(results, enqueue(t.Context(), s, "a", note(strconv.Itoa(i))))
	}
	for _, name := range []string{"revoke", "cancel"} {
		results = append(results, enqueue(Urgent(t.Context()), s, "a", note(name)))
	}
	must(t, running.finish())
	for _, result := range results {
		must(t, <-result)
	}
	if !slices.Equal(order, want) || headOf(t, s, "a") != len(want) {
		t.Errorf("they ran in the order %q, and %d were committed", order, headOf(t, s, "a"))
	}
}

func TestATransactionIsUrgedOnlyByWhatIsUrgentOrTheHomes(t *testing.T) {
	s := planted(t, "a")
	for name, c := range map[string]struct {
		wait  func() <-chan error
		urged bool
	}{
		"a call":       {func() <-chan error { return enqueue(t.Context(), s, "a", nothing) }, false},
		"a revocation": {func() <-chan error { return enqueue(Urgent(t.Context()), s, "a", nothing) }, true},
		"the home": {func() <-chan error {
			defer awaitClaim(s, 0)
			return start(t.Context(), s, HomeTree, nothing)
		}, true},
	} {
		var urged bool
		running := startBlocked(t.Context(), s, "a", func(tx *Tx) error {
			urged = tx.Urged()
			return nil
		})
		waiter := c.wait()
		must(t, errors.Join(running.finish(), <-waiter))
		if urged != c.urged {
			t.Errorf("with %s waiting, Urged gave %v", name, urged)
		}
	}
}

func TestAnUrgentTransactionDoesNotWaitToShareItsCommit(t *testing.T) {
	s := planted(t, "a")
	s.linger = time.Hour
	revoke := startBlocked(Urgent(t.Context()), s, "a", grow("a"))
	next := newBlocked()
	next.result = enqueue(t.Context(), s, "a", next.stop)
	must(t, revoke.finish())
	must(t, next.finish())
}

func TestACommitWaitsOnlyAMomentForATransactionThatFollows(t *testing.T) {
	s := planted(t, "a")
	first := startBlocked(t.Context(), s, "a", grow("a"))
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	home := start(Urgent(ctx), s, HomeTree, nothing)
	awaitClaim(s, 0)
	next := enqueue(t.Context(), s, "a", grow("a"))
	must(t, first.finish()) // The home comes between the two, and on PostgreSQL waits for this commit.
	must(t, <-home)
	must(t, <-next)
}

func TestTransactionsOfOneTreeShareACommitUpToItsLimits(t *testing.T) {
	const marker = 200
	sized := func(size int) func(*Tx) error {
		text := string(slices.Repeat([]byte("x"), size))
		return then(grow("a"), func(tx *Tx) error {
			tx.Local().Exec(`UPDATE trees SET tag = $1 WHERE id = 'a'`, text)
			return nil
		})
	}
	for name, c := range map[string]struct{ count, size, committed int }{
		"within the count": {driver.MaxGroup - 1, 0, 0},
		"past the count":   {driver.MaxGroup + 1, 0, driver.MaxGroup},
		"within the size":  {1, driver.MaxGroupBytes - 2*marker, 0},
		"past the size":    {1, driver.MaxGroupBytes, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := planted(t, "a")
			s.linger = time.Hour
			first := startBlocked(t.Context(), s, "a", sized(c.size))
			results := []<-chan error{first.result}
			for range c.count - 1 {
				results = append(results, enqueue(t.Context(), s, "a", sized(c.size)))
			}
			last := newBlocked()
			last.result = enqueue(t.Context(), s, "a", last.stop)
			close(first.proceed)
			<-last.reached
			for _, result := range results[:c.committed] {
				must(t, <-result)
			}
			if got := headOf(t, s, "a"); got != c.committed {
				t.Errorf("%d were committed ahead of the last, want %d", got, c.committed)
			}
			must(t, last.finish())
			if got := headOf(t, s, "a"); got != c.count {
				t.Errorf("%d were committed in the end, want %d", got, c.count)
			}
		})
	}
}

func TestAQuietTreeWaitsForNoneOfAnothersQueue(t *testing.T) {
	s := planted(t, "busy", "quiet")
	s.linger = time.Hour
	megabyte := string(slices.Repeat([]byte("x"), 1<<20))
	quietDone := make(chan struct{})
	large := then(grow("busy"), func(tx *Tx) error {
		tx.Local().Exec(`UPDATE trees SET tag = $1 WHERE id = 'busy'`, megabyte)
		return nil
	})
	first := startBlocked(t.Context(), s, "busy", large)
	results := []<-chan error{first.result}
	for range 8 {
		results = append(results, enqueue(t.Context(), s, "busy", then(large, func(*Tx) error {
			<-quietDone
			return nil
		})))
	}
	close(first.proceed)
	must(t, s.WriteTree(t.Context(), "quiet", grow("quiet")))
	close(quietDone)
	for _, result := range results {
		must(t, <-result)
	}
}

func TestAWaiterWhoseContextEndsLeavesTheQueue(t *testing.T) {
	s := planted(t, "a", "b")
	running := startBlocked(t.Context(), s, "a", grow("a"))
	leaves := func(queue func(context.Context) <-chan error) {
		t.Helper()
		ctx, leave := context.WithCancel(t.Context())
		result := queue(ctx)
		leave()
		if err := <-result; !errors.Is(err, context.Canceled) {
			t.Errorf("it gave %v", err)
		}
	}
	leaves(func(ctx context.Context) <-chan error { return enqueue(ctx, s, "a", grow("a")) })
	leaves(func(ctx context.Context) <-chan error {
		home := start(Urgent(ctx), s, HomeTree, put("lost"))
		awaitClaim(s, 0)
		leaves(func(ctx context.Context) <-chan error {
			defer awaitClaim(s, 1)
			return start(ctx, s, "b", grow("b"))
		})
		return home
	})
	must(t, s.WriteTree(t.Context(), "b", grow("b")))
	must(t, running.finish())
	must(t, s.WriteTree(t.Context(), HomeTree, put("kept")))
	holds(t, s, "kept")
	if heads := number(t, s, `SELECT sum(head) FROM trees`); heads != 2 || len(s.locks.byKey) > 0 {
		t.Errorf("%d changes were made, and %d locks are left", heads, len(s.locks.byKey))
	}
}

func TestTheHomeWaitsForOneTransactionOfABusyTreeAndOthersDoNotWaitWithIt(t *testing.T) {
	s := planted(t, "busy", "quiet")
	running := startBlocked(t.Context(), s, "busy", grow("busy"))
	var seen []string
	queued := enqueue(t.Context(), s, "busy", func(tx *Tx) (err error) {
		seen, err = Strings(tx, `SELECT name FROM settings`)
		return err
	})
	home := start(t.Context(), s, HomeTree, put("changed"))
	awaitClaim(s, 0)
	must(t, s.WriteTree(t.Context(), "quiet", grow("quiet")))
	holds(t, s)
	must(t, errors.Join(running.finish(), <-home, <-queued))
	if len(seen) != 1 {
		t.Error("the busy tree's next transaction ran before the home's")
	}
}

func TestAnUrgentChangeToTheHomeComesBeforeAllButWhatEndsAccess(t *testing.T) {
	s := planted(t, "busy", "quiet", "revoked")
	running := startBlocked(t.Context(), s, "busy", grow("busy"))
	home := start(Urgent(t.Context()), s, HomeTree, put("disabled"))
	awaitClaim(s, 0)
	var seen []string
	later := start(t.Context(), s, "quiet", func(tx *Tx) (err error) {
		seen, err = Strings(tx, `SELECT name FROM settings`)
		return err
	})
	awaitClaim(s, 1)
	must(t, s.WriteTree(Urgent(t.Context()), "revoked", grow("revoked")))
	must(t, errors.Join(running.finish(), <-home, <-later))
	if len(seen) != 1 {
		t.Error("a later transaction ran before the home's")
	}
}

func TestOneThatHasSeenAChangeFailsWithIt(t *testing.T) {
	storetest.OnlySQLite(t, "commits that several trees share")
	for name, next := range map[string]func(*Tx) error{"a reader": nothing, "a writer": grow("a")} {
		t.Run(name, func(t *testing.T) {
			s := planted(t, "a", "b")
			s.linger = time.Hour
			first := startBlocked(t.Context(), s, "a", grow("a"))
			second := newBlocked()
			second.result = enqueue(t.Context(), s, "a", then(second.stop, next))
			close(first.proceed)
			<-second.reached
			spoiler := s.WriteTree(t.Context(), "b", func(tx *Tx) error {
				tx.Local().Exec(`INSERT INTO nowhere VALUES (1)`)
				return nil
			})
			for i, err := range []error{spoiler, <-first.result, second.finish()} {
				if problem.Of(err) != problem.Unavailable {
					t.Errorf("transaction %d gave %v", i, err)
				}
			}
			must(t, s.WriteTree(t.Context(), "a", grow("a")))
			if got := headOf(t, s, "a"); got != 1 {
				t.Errorf("the head is %d, want 1", got)
			}
		})
	}
}

func TestOnPostgreSQLOnlySoManyTreesRunAtOnceAndAnUrgentOneBesideThem(t *testing.T) {
	storetest.OnlyPostgres(t)
	trees := []string{"a", "b", "c", "d", "e", "f", "g", "h"}
	s := planted(t, append(trees, "ninth")...)
	var running []*blocked
	for _, id := range trees {
		running = append(running, startBlocked(t.Context(), s, id, grow(id)))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := s.WriteTree(ctx, "ninth", grow("ninth")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the ninth gave %v", err)
	}
	must(t, s.WriteTree(Urgent(t.Context()), "ninth", grow("ninth")))
	for _, b := range running {
		must(t, b.finish())
	}
}
