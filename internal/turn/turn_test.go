package turn_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/store"
	"behest/internal/store/storetest"
	"behest/internal/turn"
)

func open(t *testing.T) *store.Store {
	s, err := store.Open(t.Context(), storetest.Database(t), time.Second)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestOneHolderOverAllNodes(t *testing.T) {
	s := open(t)
	var holders, served atomic.Int32
	var callers sync.WaitGroup
	for range 3 {
		node := turn.New(s)
		for range 6 {
			callers.Go(func() {
				release, err := node.Take(t.Context(), "one")
				if err != nil {
					t.Error(err)
					return
				}
				defer release()
				if holders.Add(1) != 1 {
					t.Error("two hold one turn")
				}
				time.Sleep(2 * time.Millisecond)
				holders.Add(-1)
				served.Add(1)
			})
		}
	}
	if callers.Wait(); served.Load() != 18 {
		t.Errorf("%d of 18 had their turn", served.Load())
	}
}

func TestADeadHoldersTurnRunsOut(t *testing.T) {
	s := open(t)
	table := turn.New(s)
	for until, want := range map[time.Duration]error{time.Hour: context.DeadlineExceeded, -time.Second: nil} {
		if err := s.Write(t.Context(), func(tx *store.Tx) error {
			tx.Exec(`INSERT INTO turns VALUES ($1, 'dead', $2)`, until.String(), store.Micros(time.Now().Add(until)))
			return nil
		}); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		if want != nil {
			ctx, cancel = context.WithTimeout(ctx, 60*time.Millisecond)
		}
		release, err := table.Take(ctx, until.String())
		if cancel(); !errors.Is(err, want) {
			t.Errorf("a turn with %s left: got %v, want %v", until, err, want)
		} else if err == nil {
			release()
		}
	}
}
