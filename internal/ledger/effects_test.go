package ledger_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
	"behest/internal/store/storetest"
)

var (
	someOps     = []string{"bank.transfer", "bank.balance", "mail.send"}
	someIssuers = []string{"ann", "bob"}
)

// move is an entry that the gate may append about a call.
type move struct {
	kind    entry.Kind
	state   string
	payload any
}

// movesFrom lists what may follow for a call, which is nil before its first entry.
func movesFrom(e *tree.Effect) []move {
	decided := &entry.Decided{Effect: operation.Read}
	if e == nil {
		decided.Call = &entry.Call{Args: map[string]any{"memo": "a value"}}
	}
	afresh := &entry.Decided{Effect: operation.Read, Afresh: true}
	done := move{entry.CallOutcome, string(tree.EffectDone), &entry.Outcome{}}
	failed := move{entry.CallOutcome, string(tree.EffectFailed), &entry.Outcome{}}
	doubt := move{entry.CallDoubt, "", &entry.Dropped{}}
	switch {
	case e == nil || e.State == tree.EffectWaiting:
		return []move{
			{entry.CallIntent, "", decided}, {entry.CallIntent, "", decided}, {entry.CallHeld, "", decided}, {entry.CallDeferred, "", decided},
			{entry.CallDenied, "", decided}, {entry.CallDropped, string(tree.EffectInvalid), &entry.Dropped{}}, {entry.CallDropped, string(tree.EffectDenied), &entry.Dropped{}},
		}
	case e.State == tree.EffectInFlight:
		return []move{done, failed, doubt, doubt, {entry.CallDeferred, "", decided}, {entry.CallRedirected, "", decided}}
	case e.State == tree.EffectInDoubt:
		return []move{
			done, failed, {entry.CallDoubt, tree.DoubtClosed, &entry.Dropped{}}, {entry.CallIntent, "", decided},
			{entry.CallIntent, "", afresh}, {entry.CallHeld, "", afresh}, {entry.CallDenied, "", afresh},
		}
	}
	return []move{{entry.CallDelivered, "", nil}}
}

// appendAtRandom begins a call, or moves one of the latest on.
func appendAtRandom(tx *ledger.Tx, run *tree.Run, dice *rand.Rand) {
	subject := entry.Subject{Run: run.ID, Effect: entry.ID("eff", tx.Tree.ID, len(run.Effects)+1), Op: someOps[dice.IntN(len(someOps))]}
	var effect *tree.Effect
	if back := dice.IntN(4); back > 0 && back <= len(run.Effects) {
		effect = run.Effects[len(run.Effects)-back]
		subject.Effect = effect.ID
		subject.Op = effect.Op
	}
	moves := movesFrom(effect)
	next := moves[dice.IntN(len(moves))]
	subject.Kind = next.kind
	subject.State = next.state
	tx.Append(subject, next.payload)
}

// randomHistory fills a home. Where indexing is set, the index catches up at random points, so that pages end anywhere.
func (h *home) randomHistory(dice *rand.Rand, indexing bool) (runs []string) {
	for i := range 4 {
		runs = append(runs, h.issueAs(someIssuers[i%len(someIssuers)], "make calls"))
	}
	for range 40 {
		h.pass(time.Duration(dice.IntN(2)) * time.Minute)
		h.update(runs[dice.IntN(len(runs))], func(tx *ledger.Tx, run *tree.Run) {
			for range 1 + dice.IntN(15) {
				appendAtRandom(tx, run, dice)
			}
		})
		if indexing && dice.IntN(2) == 0 {
			h.must(h.IndexEffects(h.tb.Context()))
		}
	}
	return runs
}

// foldedEffects gives what the index should hold, newest first.
func (h *home) foldedEffects(runs []string) (all []index.Effect) {
	for _, id := range runs {
		h.update(id, func(tx *ledger.Tx, run *tree.Run) {
			for _, e := range tx.Tree.Effects {
				all = append(all, index.Effect{
					ID: e.ID, Tree: tx.Tree.ID, Run: e.Run, Op: e.Op, State: string(e.State), Issuer: run.Issuer, At: e.Made, Entry: e.CallEntry,
				})
			}
		})
	}
	slices.SortFunc(all, func(a, b index.Effect) int {
		return cmp.Or(b.At.Compare(a.At), cmp.Compare(b.Tree, a.Tree), cmp.Compare(b.Entry, a.Entry))
	})
	return all
}

func randomFilter(dice *rand.Rand) (f index.EffectFilter) {
	maybe := func(choices ...string) string {
		if dice.IntN(2) == 0 {
			return ""
		}
		return choices[dice.IntN(len(choices))]
	}
	// Some bounds fall on an entry's time, and some a nanosecond to either side.
	moment := func() time.Time {
		if dice.IntN(2) == 0 {
			return time.Time{}
		}
		return epoch.Add(time.Duration(dice.IntN(25))*time.Minute + time.Duration(dice.IntN(3)-1))
	}
	return index.EffectFilter{
		Op:     maybe(someOps...),
		State:  maybe(string(tree.EffectDone), string(tree.EffectDenied), string(tree.EffectInDoubt), string(tree.EffectWaiting)),
		Issuer: maybe(someIssuers...),
		Since:  moment(),
		Until:  moment(),
		Limit:  dice.IntN(2) * 5,
	}
}

func selected(all []index.Effect, f index.EffectFilter) (some []index.Effect) {
	for _, e := range all {
		named := cmp.Or(f.Op, e.Op) == e.Op && cmp.Or(f.State, e.State) == e.State && cmp.Or(f.Issuer, e.Issuer) == e.Issuer
		timely := !e.At.Before(f.Since) && (f.Until.IsZero() || e.At.Before(f.Until))
		if named && timely && (f.Limit == 0 || len(some) < f.Limit) {
			some = append(some, e)
		}
	}
	return some
}

// expectIndex compares the index with the folds: all of it, and then through random filters.
func (h *home) expectIndex(folded []index.Effect, dice *rand.Rand) {
	h.tb.Helper()
	var f index.EffectFilter
	for range 25 {
		got, err := h.Effects(h.tb.Context(), f)
		h.must(err)
		if want := selected(folded, f); !slices.Equal(got, want) {
			h.tb.Fatalf("with %+v the index gives\n%v\nand the folds\n%v", f, got, want)
		}
		f = randomFilter(dice)
	}
	inDoubt, err := h.InDoubt()
	h.must(err)
	if want := len(selected(folded, index.EffectFilter{State: string(tree.EffectInDoubt)})); inDoubt != int64(want) {
		h.tb.Fatalf("the index counts %d calls in doubt, and the folds %d", inDoubt, want)
	}
}

func TestTheIndexOfEffectsEqualsTheFoldsAlsoAfterErasure(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := newHome(t)
			dice := rand.New(rand.NewPCG(seed, 0))
			// Without indexing, the index first meets a tree after its erasure, as in a home from before there was one.
			runs := h.randomHistory(dice, seed > 0)
			folded := h.foldedEffects(runs)
			h.erase(runs[0])
			h.expectIndex(folded, dice)
			h.erase(runs[1])
			h.reopen()
			h.expectIndex(folded, dice)
		})
	}
}

func TestTheIndexOfEffectsMovesToPostgreSQLAndCarriesOn(t *testing.T) {
	storetest.OnlyPostgres(t)
	from := &home{tb: t, path: filepath.Join(t.TempDir(), "behest.db")}
	from.open()
	t.Cleanup(func() { from.must(from.store.Close()) })
	dice := rand.New(rand.NewPCG(9, 0))
	runs := from.randomHistory(dice, true)
	runs = append(runs, from.randomHistory(dice, false)...)

	to := &home{tb: t, path: storetest.Postgres(t)}
	empty, err := store.Open(t.Context(), to.path, 5*time.Second)
	to.must(err)
	rows, err := store.Copy(t.Context(), from.store, empty)
	to.must(err)
	to.must(empty.Close())
	if rows["effects"] == 0 {
		t.Error("no row of the index was copied")
	}
	to.open()
	t.Cleanup(func() { to.must(to.store.Close()) })
	to.expectIndex(from.foldedEffects(runs), dice)
}
