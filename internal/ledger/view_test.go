package ledger_test

import (
	"errors"
	"reflect"
	"sync"
	"testing"

	"behest/internal/kernel/grant"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
	"behest/internal/store/storetest"
)

// effectsSeen counts the effects that the view shows in a run's tree.
func (h *home) effectsSeen(run string) (n int) {
	h.tb.Helper()
	h.must(h.ReadRun(h.tb.Context(), run, func(s *ledger.Snapshot, _ *tree.Run) error {
		n = len(s.Tree.Effects)
		return nil
	}))
	return n
}

// secondNode opens the same database again. On SQLite it stands in for one only where it reads or keeps a projection.
func (h *home) secondNode() *home {
	other := &home{tb: h.tb, path: h.path, master: h.master}
	other.open()
	h.tb.Cleanup(func() { other.must(other.store.Close()) })
	return other
}

func TestAViewShowsOnlyWhatIsCommittedAndWaitsForNoWriter(t *testing.T) {
	h := newHome(t)
	run := h.issue("be read")
	h.call(run, "first")
	for _, failure := range []error{errors.New("it is rolled back"), nil} {
		err := h.UpdateRun(t.Context(), run, func(tx *ledger.Tx, _ *tree.Run) error {
			deny(tx, "second")
			// This would never return if it needed the lock that the transaction holds.
			return errors.Join(failure, h.Read(t.Context(), tx.Tree.ID, func(s *ledger.Snapshot) error {
				if len(s.Tree.Effects) != 1 {
					t.Errorf("the view shows %d effects before the commit, want 1", len(s.Tree.Effects))
				}
				return nil
			}))
		})
		if !errors.Is(err, failure) {
			t.Fatal(err)
		}
	}
	if n := h.effectsSeen(run); n != 2 {
		t.Errorf("the view shows %d effects, want the 2 that were committed", n)
	}
}

func TestAReaderCannotChangeWhatTheWriterDecidesOn(t *testing.T) {
	h := newHome(t)
	run := h.issue("be left alone")
	h.must(h.ReadRun(t.Context(), run, func(_ *ledger.Snapshot, r *tree.Run) error {
		r.Link.Grant.Permits = append(r.Link.Grant.Permits, &grant.Permit{Name: "planted"})
		return nil
	}))
	h.update(run, func(_ *ledger.Tx, r *tree.Run) {
		if len(r.Link.Grant.Permits) != 0 {
			t.Error("a permit that a reader added reached the writer")
		}
	})
}

func TestReadersKeepUpWithAWriter(t *testing.T) {
	const calls = 40
	h := newHome(t)
	run := h.issue("be busy")
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			for seen := 0; seen < calls && !t.Failed(); {
				err := h.Read(t.Context(), entry.TreeOf(run), func(s *ledger.Snapshot) error {
					n := len(s.Tree.Effects)
					if n < seen || n%2 != 0 {
						t.Errorf("a reader saw %d effects after %d, and they are committed in pairs", n, seen)
					}
					seen = n
					return nil
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	for i := range calls / 2 {
		h.update(run, func(tx *ledger.Tx, _ *tree.Run) {
			deny(tx, i)
			deny(tx, i)
		})
	}
	readers.Wait()
}

func TestAViewSeesWhatAnotherNodeAppendsAndErases(t *testing.T) {
	h := newHome(t)
	run := h.issue("be shared")
	other := h.secondNode()
	for want := range 3 {
		if n := other.effectsSeen(run); n != want {
			t.Fatalf("the other node sees %d effects, want %d", n, want)
		}
		h.call(run, want)
	}
	h.erase(run)
	err := other.Read(t.Context(), entry.TreeOf(run), func(*ledger.Snapshot) error { return nil })
	if !errors.Is(err, ledger.ErrErased) {
		t.Errorf("reading an erased tree gave %v", err)
	}
}

func (h *home) erase(run string) {
	h.tb.Helper()
	h.must(h.Erase(h.tb.Context(), entry.TreeOf(run), "owner", func(*ledger.Tx) ([]string, error) { return nil, nil }))
}

func TestAViewShowsTheSuspensionThatAnEventHasJustCaused(t *testing.T) {
	h := newHome(t)
	run := h.issue("be suspended")
	h.effectsSeen(run)
	h.must(h.Update(t.Context(), entry.HomeTree, func(tx *ledger.Tx) error {
		tx.Announce("owner", entry.Notice{Person: "clerk", Kind: "person_disabled", Source: "a test"})
		return nil
	}))
	h.must(h.ReadRun(t.Context(), run, func(s *ledger.Snapshot, _ *tree.Run) error {
		var stopped entry.Stopped
		if s.Tree.Seq != 2 {
			t.Fatalf("the tree has %d entries, want its suspension as the second", s.Tree.Seq)
		}
		h.must(s.Payload(2, &stopped))
		if !stopped.Whole {
			t.Errorf("the suspension is %+v", stopped)
		}
		return nil
	}))
}

func TestAViewKnowsNoRunThatWasNeverIssued(t *testing.T) {
	h := newHome(t)
	for _, id := range []string{"run_nothing", h.issue("have no child") + "_2", ""} {
		err := h.ReadRun(t.Context(), id, func(*ledger.Snapshot, *tree.Run) error { return nil })
		if problem.Of(err) != problem.NotFound {
			t.Errorf("reading %q gave %v", id, err)
		}
	}
}

// It follows all that another package can reach from the handles: exported fields, results, and what callbacks are given.
func TestNoHandleLeadsBackToAWriter(t *testing.T) {
	writers := map[reflect.Type]bool{
		reflect.TypeFor[ledger.Ledger](): true,
		reflect.TypeFor[ledger.Tx]():     true,
		reflect.TypeFor[store.Store]():   true,
		reflect.TypeFor[store.Tx]():      true,
		reflect.TypeFor[store.Querier](): true, // One of these could be asserted to be a store.
	}
	for _, handle := range []any{&ledger.View{}, &ledger.Notes{}, &index.Projection{}} {
		for reached := range reachable(reflect.TypeOf(handle), map[reflect.Type]bool{}) {
			if writers[reached] {
				t.Errorf("%T leads to %s", handle, reached)
			}
		}
	}
	if !reachable(reflect.TypeFor[*ledger.Ledger](), map[reflect.Type]bool{})[reflect.TypeFor[store.Tx]()] {
		t.Error("the search does not find the transaction that a Ledger hands out")
	}
}

func reachable(t reflect.Type, seen map[reflect.Type]bool) map[reflect.Type]bool {
	if seen[t] {
		return seen
	}
	seen[t] = true
	for i := range t.NumMethod() {
		reachable(t.Method(i).Type, seen)
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Chan:
		reachable(t.Elem(), seen)
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			if field.IsExported() {
				reachable(field.Type, seen)
			}
		}
	case reflect.Func:
		for i := range t.NumIn() {
			reachable(t.In(i), seen)
		}
		for i := range t.NumOut() {
			reachable(t.Out(i), seen)
		}
	}
	return seen
}

func TestAViewOfAnAlteredTreeFails(t *testing.T) {
	h := newHome(t)
	run := h.issue("be altered")
	h.call(run, "memo")
	h.exec(storetest.Editor(t, h.path), `UPDATE entries SET entry = replace(entry, 'bank.transfer', 'bank.balances') WHERE seq = 2`)
	err := h.Read(t.Context(), entry.TreeOf(run), func(*ledger.Snapshot) error { return nil })
	if err == nil {
		t.Error("an altered tree was shown")
	}
}

func TestAWalkThatEndsEarlyStillRefusesAnAlteredEntry(t *testing.T) {
	h := newHome(t)
	run := h.issueAs("owner", "be kept from others")
	h.call(run, "first")
	id := entry.TreeOf(run)
	firstOnly := func(*tree.Tree, *entry.Entry, any) bool { return false }
	h.must(h.Walk(id, firstOnly))
	h.exec(h.editor(), `UPDATE entries SET entry = replace(entry, '"by":"owner"', '"by":"clerk"') WHERE tree = $1 AND seq = 1`, id)
	if err := h.Walk(id, firstOnly); err == nil {
		t.Error("the run was shown as another's")
	}
}
