package ledger_test

import (
	"errors"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/secret/keys"
)

func TestConcurrentEntriesMakeOneChain(t *testing.T) {
	const writers, each = 16, 10
	h := newHome(t)
	runs := []string{h.issue("one"), h.issue("two")}
	h.reopen()
	var all sync.WaitGroup
	for w := range writers {
		all.Go(func() {
			for i := range 2 * each {
				var refusal error
				if i%2 == 1 {
					refusal = errors.New("refused")
				}
				err := h.UpdateRun(t.Context(), runs[w%2], func(tx *ledger.Tx, _ *tree.Run) error { deny(tx, "memo"); return refusal })
				if !errors.Is(err, refusal) {
					t.Error(err)
				}
			}
			if v := h.Verify(t.Context(), ledger.Anchors{}); !v.OK {
				t.Errorf("while others write: %s", v.Problem)
			}
		})
	}
	all.Wait()
	h.whole(2 + writers*each)
	h.update(runs[0], func(tx *ledger.Tx, _ *tree.Run) {
		if len(tx.Tree.Effects) != writers*each/2 {
			t.Errorf("the fold has %d effects", len(tx.Tree.Effects))
		}
	})
}

func TestAFailedTransactionLeavesNothing(t *testing.T) {
	//nolint:unparam // Those that return nil must fail all the same.
	for name, fail := range map[string]func(*ledger.Tx) error{
		"an error":         func(*ledger.Tx) error { return errors.New("refused") },
		"a panic":          func(*ledger.Tx) error { panic("broken") },
		"a bad statement":  func(tx *ledger.Tx) error { tx.Exec(`DELETE FROM nowhere`); return nil },
		"a bad payload":    func(tx *ledger.Tx) error { deny(tx, make(chan int)); return nil },
		"an unknown run":   func(tx *ledger.Tx) error { tx.Append(entry.Subject{Kind: entry.RunWaiting}, nil); return nil },
		"a refused commit": func(tx *ledger.Tx) error { tx.Exec(`INSERT INTO orphans VALUES ('none')`); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			h.checkAtCommit()
			run := h.issue("fail")
			grown, stop := h.Watch(entry.TreeOf(run))
			defer stop()
			ran := false
			err := h.UpdateRun(t.Context(), run, func(tx *ledger.Tx, _ *tree.Run) error {
				deny(tx, "lost")
				tx.After(func() { ran = true })
				return fail(tx)
			})
			if err == nil || ran || len(grown) > 0 {
				t.Fatalf("error %v, hook ran: %t, signals: %d", err, ran, len(grown))
			}
			h.update(run, func(tx *ledger.Tx, _ *tree.Run) {
				if tx.Tree.Seq != 1 || len(tx.Tree.Effects) > 0 {
					t.Error("the fold kept the lost entry")
				}
				deny(tx, "kept")
				tx.After(func() { ran = true })
			})
			if h.whole(2); !ran || len(grown) == 0 {
				t.Errorf("after a commit, hook ran: %t, signals: %d", ran, len(grown))
			}
		})
	}
}

// difference compares all of two folds, but for where they read their values, and the table, keyed by addresses, of what they share.
func difference(a, b *tree.Tree) string {
	readers := cmpopts.IgnoreInterfaces(struct{ tree.Cache }{})
	shared := cmp.FilterPath(func(p cmp.Path) bool { return p.String() == "shared" }, cmp.Ignore())
	return cmp.Diff(a, b, readers, shared, cmp.Exporter(func(reflect.Type) bool { return true }))
}

func TestReopeningFoldsToTheSameState(t *testing.T) {
	h := newHome(t)
	run := h.issue("fold")
	args := map[string]any{"id": value.Number("9007199254740993"), "text": "<é\u2028>"}
	h.pass(time.Minute + time.Nanosecond)
	h.update(run, func(tx *ledger.Tx, _ *tree.Run) {
		about := entry.Subject{Kind: entry.CallHeld, Run: run, Effect: "eff_1", Op: "bank.transfer"}
		tx.Append(about, &entry.Decided{Call: &entry.Call{Args: args}})
		about.Kind, about.Request = entry.RequestOpened, "req_1"
		tx.Append(about, &entry.Asked{Kind: entry.AskApproval, Lapses: tx.Now.Add(time.Hour)})
	})
	var before *tree.Tree
	h.update(run, func(tx *ledger.Tx, _ *tree.Run) { before = tx.Tree })
	h.reopen()
	h.pass(-time.Hour)
	h.update(run, func(tx *ledger.Tx, _ *tree.Run) {
		if diff := difference(before, tx.Tree); tx.Tree == before || diff != "" {
			t.Errorf("the tree was not folded again to the same state:\n%s", diff)
		}
		if !tx.Now.Equal(epoch.Add(time.Minute)) {
			t.Errorf("a clock set back gave %s", tx.Now)
		}
		if held, err := ledger.Payload[entry.Decided](tx, 2); err != nil || !reflect.DeepEqual(held.Call.Args, args) {
			t.Errorf("payload %+v, %v", held, err)
		}
	})
	if _, err := ledger.Open(t.Context(), h.store, keys.NewMaster().Ledger(), time.Now); err == nil {
		t.Error("another master key opened the ledger")
	}
}

func TestTheHomeRecordsOnlyWhatItCanReadBack(t *testing.T) {
	h := newHome(t)
	note := func(kind entry.Kind, payload any) error {
		return h.Note(t.Context(), kind, "owner", payload, func(*ledger.Tx) error { return nil })
	}
	h.must(note(entry.HomeServed, nil))
	if note(entry.HomeServed, []string{"no object"}) == nil || note("home.unknown", nil) == nil {
		t.Error("an unreadable entry was recorded")
	}
	h.reopen()
	h.must(note(entry.HomeServed, map[string]any{}))
	h.whole(2)
}

func TestTheSameKeyGivesTheSameRun(t *testing.T) {
	h := newHome(t)
	var runs [16]string
	var made atomic.Int32
	var all sync.WaitGroup
	for i := range runs {
		all.Go(func() {
			run, fresh, err := h.Issue(t.Context(), "clerk", "march", task("pay"))
			if runs[i] = run; err != nil {
				t.Error(err)
			} else if fresh {
				made.Add(1)
			}
		})
	}
	all.Wait()
	keyed, err := h.Keyed("clerk", "march", ledger.TermsOf(task("pay")))
	h.must(err)
	for _, run := range runs {
		if run != keyed || made.Load() != 1 {
			t.Fatalf("%d were made: %v, and the key finds %q", made.Load(), runs, keyed)
		}
	}
	if _, fresh, err := h.Issue(t.Context(), "controller", "march", task("pay")); err != nil || !fresh {
		t.Errorf("another issuer's key: fresh %t, %v", fresh, err)
	}
	h.whole(2)
}

func TestRunsAreListed(t *testing.T) {
	h := newHome(t)
	h.end(h.issue("old"))
	h.pass(time.Second)
	h.issue("new")
	for filter, want := range map[index.Filter]string{
		{}: "new old ", {Limit: 1}: "new ", {State: string(tree.RunDone)}: "old ", {Issuer: "clerk"}: "new old ", {Issuer: "controller"}: "",
	} {
		runs, err := h.Runs(filter)
		got := ""
		for _, run := range runs {
			got += run.Purpose + " "
		}
		if h.must(err); got != want {
			t.Errorf("%+v lists %q, want %q", filter, got, want)
		}
	}
	for _, id := range []string{"", "run_none", "run_home"} {
		_, err := h.Run(id)
		if problem.Of(err) != problem.NotFound || problem.Of(h.UpdateRun(t.Context(), id, nil)) != problem.NotFound {
			t.Errorf("run %q: %v", id, err)
		}
	}
}

func TestEntriesStaySmallWhateverThePayload(t *testing.T) {
	h := newHome(t)
	run := h.issue(strings.Repeat("p", 1<<16))
	h.call(run, strings.Repeat("m", 17<<20))
	h.call(run, "")
	page, err := h.Records(entry.TreeOf(run), 0, 100)
	if h.must(err); len(page) != 2 {
		t.Fatalf("a page of %d went past its size", len(page))
	}
	for _, r := range page {
		if len(r.Line) > 400 {
			t.Errorf("entry %d has %d bytes", r.Seq, len(r.Line))
		}
	}
	err = h.UpdateRun(t.Context(), run, func(tx *ledger.Tx, _ *tree.Run) error {
		deny(tx, strings.Repeat("m", ledger.MaxPayload))
		return tx.Err()
	})
	if !errors.Is(err, ledger.ErrTooLarge) || err.Error() != ledger.ErrTooLarge.Error() {
		t.Errorf("a payload past the limit gave %v", err)
	}
}

func BenchmarkUpdate(b *testing.B) {
	for name, callers := range map[string]int{"alone": 1, "64 callers": 64} {
		b.Run(name, func(b *testing.B) {
			h := newHome(b)
			run := h.issue("measure")
			var begun atomic.Int64
			var all sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			for range callers {
				all.Go(func() {
					for begun.Add(1) <= int64(b.N) {
						if err := h.Update(b.Context(), entry.TreeOf(run), func(tx *ledger.Tx) error { deny(tx, "memo"); return nil }); err != nil {
							b.Error(err)
						}
					}
				})
			}
			all.Wait()
		})
	}
}

func TestAShortTreeLeavesMemorySoonerThanALongOne(t *testing.T) {
	h := newHome(t)
	short, long := h.issue("short"), h.issue("long")
	h.update(long, func(tx *ledger.Tx, _ *tree.Run) {
		for range 5000 {
			deny(tx, "filler")
		}
	})
	folded := func(run string) (t *tree.Tree) {
		h.update(run, func(tx *ledger.Tx, _ *tree.Run) { t = tx.Tree })
		return t
	}
	wasShort, wasLong := folded(short), folded(long)
	h.EvictIdle(time.Now().Add(time.Minute))
	if folded(short) == wasShort || folded(long) != wasLong {
		t.Error("a minute on, only the long tree should have been kept")
	}
}
