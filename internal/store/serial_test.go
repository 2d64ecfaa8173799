package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
)

// history is what one transaction saw. Each counter that it read it also raised, but for the home's.
type history struct {
	tree string
	// head and shared are the counters of its tree and of all trees before it, or -1 if it left them alone.
	head, shared int
	// home is the home's counter, which a transaction on that tree raises.
	home int
	// heads is the sum of all trees' counters, as a transaction on the home's tree found it.
	heads int
}

var errRefused = errors.New("refused")

// randomTransaction makes its steps in a random order, and checks that it sees its own changes throughout.
func randomTransaction(random *rand.Rand, h *history) func(*Tx) error {
	const homeCounter = `SELECT n FROM counters WHERE name = 'home'`
	raise := func(tx *Tx) error {
		row, _, err := HeadOf(tx.Local(), h.tree)
		h.head = int(row.Seq)
		tx.Local().Exec(`INSERT INTO marks VALUES ($1, $2)`, h.tree, h.head)
		return errors.Join(err, grow(h.tree)(tx))
	}
	countMarks := func(tx *Tx) error {
		var marks int64
		_, unread := One(tx.Local(), `SELECT count(*) FROM marks WHERE tree = $1`, []any{h.tree}, &marks)
		row, _, err := HeadOf(tx.Local(), h.tree)
		if marks != row.Seq {
			return fmt.Errorf("tree %s has %d marks at head %d", h.tree, marks, row.Seq)
		}
		return errors.Join(unread, err)
	}
	raiseShared := func(tx *Tx) error {
		_, unread := One(tx, `SELECT n FROM counters WHERE name = 'shared'`, nil, &h.shared)
		runtime.Gosched()
		var after int
		_, err := One(tx, `UPDATE counters SET n = n + 1 WHERE name = 'shared' RETURNING n`, nil, &after)
		if after != h.shared+1 {
			return fmt.Errorf("the shared counter went from %d to %d", h.shared, after)
		}
		return errors.Join(unread, err)
	}
	yield := func(*Tx) error {
		runtime.Gosched()
		return nil
	}
	steps := []func(*Tx) error{raise, countMarks, countMarks, raiseShared, yield, yield}
	steps = slices.DeleteFunc(steps, func(func(*Tx) error) bool { return random.IntN(3) == 0 })
	random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	if h.tree == HomeTree {
		steps = []func(*Tx) error{raiseShared, func(tx *Tx) error {
			_, err := One(tx, `SELECT sum(head) FROM trees`, nil, &h.heads)
			tx.Exec(`UPDATE counters SET n = n + 1 WHERE name = 'home'`)
			tx.Exec(`UPDATE trees SET hash = $1 WHERE id = $2`, fmt.Sprint(h.home), HomeTree)
			return err
		}}
	}
	if random.IntN(6) == 0 {
		steps = append(steps, func(*Tx) error { return errRefused })
	}
	return func(tx *Tx) error {
		if _, err := One(Settled(tx), homeCounter, nil, &h.home); err != nil {
			return err
		}
		for _, step := range steps {
			if err := step(tx); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestConcurrentTransactionsHaveASerialOrder(t *testing.T) {
	trees := []string{"a", "a", "a", "b", "b", "c", "d", "e", "f", HomeTree}
	for seed := range uint64(3) {
		s := planted(t, "a", "b", "c", "d", "e", "f")
		must(t, s.Write(t.Context(), func(tx *Tx) error {
			tx.Exec(`CREATE TABLE marks (tree TEXT, n INTEGER, PRIMARY KEY (tree, n))`)
			tx.Exec(`CREATE TABLE counters (name TEXT, n INTEGER)`)
			return nil
		}))
		must(t, s.Write(t.Context(), func(tx *Tx) error {
			tx.Exec(`INSERT INTO counters VALUES ('home', 0), ('shared', 0)`)
			return nil
		}))
		var mu sync.Mutex
		var committed []history
		var callers sync.WaitGroup
		for caller := range uint64(16) {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(seed, caller))
				for range 40 {
					h := history{tree: trees[random.IntN(len(trees))], head: -1, shared: -1}
					ctx, cancel := randomContext(t.Context(), random)
					err := s.WriteTree(ctx, h.tree, randomTransaction(random, &h))
					cancel()
					if err != nil && !errors.Is(err, errRefused) && !errors.Is(err, context.DeadlineExceeded) {
						t.Errorf("seed %d: %v", seed, err)
					}
					if err == nil {
						mu.Lock()
						committed = append(committed, h)
						mu.Unlock()
					}
				}
			})
		}
		callers.Wait()
		heads, shared := replay(t, committed)
		gotHeads := number(t, s, `SELECT count(*) FROM marks`)
		gotShared := number(t, s, `SELECT n FROM counters WHERE name = 'shared'`)
		if gotHeads != heads || gotShared != shared || heads == 0 {
			t.Errorf("seed %d: the disk has %d marks and a count of %d, want %d and %d", seed, gotHeads, gotShared, heads, shared)
		}
	}
}

// randomContext is now and then urgent, or about to end.
func randomContext(ctx context.Context, random *rand.Rand) (context.Context, context.CancelFunc) {
	switch random.IntN(8) {
	case 0:
		return context.WithCancel(Urgent(ctx))
	case 1:
		return context.WithTimeout(ctx, time.Duration(random.IntN(2000))*time.Microsecond)
	}
	return context.WithCancel(ctx)
}

// replay finds an order in which each transaction, run alone, sees what it saw. It gives the counters at the end.
func replay(t *testing.T, left []history) (heads, shared int) {
	t.Helper()
	head := map[string]int{}
	home := 0
	isNext := func(h history) bool {
		if h.tree == HomeTree {
			earlier := func(other history) bool { return other.home == home && other.tree != HomeTree }
			return h.home == home && h.shared == shared && h.heads == heads && !slices.ContainsFunc(left, earlier)
		}
		return h.home == home && (h.head < 0 || h.head == head[h.tree]) && (h.shared < 0 || h.shared == shared)
	}
	for len(left) > 0 {
		i := slices.IndexFunc(left, isNext)
		if i < 0 {
			t.Fatalf("none of %d transactions can come after heads %v, shared %d and home %d", len(left), head, shared, home)
		}
		h := left[i]
		left = slices.Delete(left, i, i+1)
		if h.head >= 0 {
			head[h.tree]++
			heads++
		}
		if h.shared >= 0 {
			shared++
		}
		if h.tree == HomeTree {
			home++
		}
	}
	return heads, shared
}
