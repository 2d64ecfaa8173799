package ledger_test

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// copier saves the number of each entry in a table of index.Stats that has no key, so that a repeat would show.
type copier struct {
	seqs []int64
	// reading is called for each entry, and failure fails the save.
	reading func()
	failure error
}

func (c *copier) Add(e *entry.Entry, _ []byte) error {
	c.seqs = append(c.seqs, e.Seq)
	if c.reading != nil {
		c.reading()
	}
	return nil
}

func (c *copier) Save(tx *index.Tx) error {
	for _, seq := range c.seqs {
		tx.Exec(`INSERT INTO answers VALUES (0, $1)`, seq)
	}
	return c.failure
}

func (h *home) expectCopied(want ...string) {
	h.tb.Helper()
	got, err := store.Strings(h.Projection(index.Stats), `SELECT waited FROM answers ORDER BY waited`)
	h.must(err)
	if !slices.Equal(got, want) {
		h.tb.Fatalf("the projection holds %v, want %v", got, want)
	}
}

func TestAProjectionSavesEachEntryOnce(t *testing.T) {
	h := newHome(t)
	run := h.issue("be projected")
	h.call(run, "second")
	h.seal()
	ours := h.Projection(index.Stats)
	theirs := h.secondNode().Projection(index.Stats)

	failure := errors.New("the node dies")
	if _, err := ours.Step(t.Context(), &copier{failure: failure}); !errors.Is(err, failure) {
		t.Fatal(err)
	}
	h.expectCopied()

	// Another node takes the page while this one is reading it.
	overtake := sync.OnceFunc(func() {
		_, err := theirs.Step(t.Context(), &copier{})
		h.must(err)
	})
	_, err := ours.Step(t.Context(), &copier{reading: overtake})
	h.must(err)
	h.expectCopied("1", "2")

	h.call(run, "third")
	h.must(ours.CatchUp(t.Context(), func() index.Batch { return &copier{} }))
	h.expectCopied("1", "2", "3")
}

func TestCatchingUpGoesOnPastAFullPage(t *testing.T) {
	const calls = 2500
	h := newHome(t)
	h.update(h.issue("be long"), func(tx *ledger.Tx, _ *tree.Run) {
		for i := range calls {
			deny(tx, i)
		}
	})
	all, err := h.Effects(t.Context(), index.EffectFilter{})
	h.must(err)
	if len(all) != calls {
		t.Errorf("the index has %d effects, want %d", len(all), calls)
	}
}

func TestAPageIsDeliveredByOneNodeAndAgainUntilItIsDone(t *testing.T) {
	h := newHome(t)
	run := h.issue("come before the reader")
	h.seal()
	traces := h.Projection(index.Traces)
	var sent []int64
	deliver := func(done bool, meanwhile func()) {
		t.Helper()
		_, err := traces.Deliver(t.Context(), time.Minute, func(page []entry.Entry) (bool, error) {
			for _, e := range page {
				sent = append(sent, e.Seq)
			}
			meanwhile()
			return done, nil
		})
		h.must(err)
	}
	nothing := func() {}
	expect := func(want ...int64) {
		t.Helper()
		if !slices.Equal(sent, want) {
			t.Fatalf("entries %v were sent, want %v", sent, want)
		}
	}
	deliver(true, nothing)
	h.must(traces.Write(t.Context(), (*index.Tx).Follow))
	deliver(true, nothing)
	expect()

	h.call(run, "second")
	h.seal()
	deliver(false, func() { deliver(true, nothing) })
	expect(2)
	deliver(false, func() {
		h.pass(time.Minute) // The lease runs out, as if this node had frozen.
		deliver(true, nothing)
	})
	deliver(true, nothing)
	expect(2, 2, 2)
}

func TestAnOwnerCanTouchNoOtherTable(t *testing.T) {
	h := newHome(t)
	run := h.issue("be left alone")
	stats := h.Projection(index.Stats)
	err := stats.Write(t.Context(), func(tx *index.Tx) error {
		tx.Exec(`INSERT INTO answers VALUES (0, 1)`)
		tx.Exec(`DELETE FROM runs`)
		return nil
	})
	if err == nil {
		t.Error("a statement on another's table was accepted")
	}
	h.expectCopied()
	if _, err := store.Strings(stats, `SELECT id FROM runs`); err == nil {
		t.Error("another's table was read")
	}
	if _, err := store.Strings(stats, `DELETE FROM answers RETURNING day`); err == nil {
		t.Error("a write outside any transaction was accepted")
	}
	_, err = h.Run(run)
	h.must(err)
}

func TestNotesTakeOnlyTheOwnersKindsAndTables(t *testing.T) {
	h := newHome(t)
	notes := h.Notes(index.Proposals)
	add := func(kind entry.Kind, query string) error {
		return notes.Add(t.Context(), entry.Subject{Kind: kind}, map[string]any{}, func(tx *index.Tx, _ int64, _ time.Time) error {
			tx.Exec(query)
			return nil
		})
	}
	const own = `INSERT INTO verdicts VALUES ('subject', 'accepted', 1)`
	if add(entry.HomePerson, own) == nil {
		t.Error("another's kind of entry was accepted")
	}
	if add(entry.HomeProposal, `DELETE FROM people`) == nil {
		t.Error("a statement on another's table was accepted")
	}
	h.whole(0)
	h.must(add(entry.HomeProposal, own))
	h.whole(1)
}
