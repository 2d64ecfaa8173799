package ledger_test

import (
	"testing"

	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

func (h *home) unsealed() int64 {
	h.tb.Helper()
	count, _, err := h.Unsealed()
	h.must(err)
	return count
}

func TestASealTakesInMoreTreesAndEntriesThanOneTransactionHolds(t *testing.T) {
	const trees, entries = 70, 4100
	h := newHome(t)
	var last string
	for range trees {
		last = h.issue("one of many")
	}
	h.update(last, func(tx *ledger.Tx, _ *tree.Run) {
		for range entries {
			deny(tx, "filler")
		}
	})
	h.seal()
	if left := h.unsealed(); left != 0 {
		t.Errorf("%d entries are left", left)
	}
	h.whole(trees + entries)
}

func TestASealBesideASlowTransactionHoldsUpNoTreeAndMissesNoEntry(t *testing.T) {
	h := newHome(t)
	slow := h.issue("slow")
	quiet := []string{h.issue("quiet"), h.issue("quiet too")}
	running, proceed, committed := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		committed <- h.Update(t.Context(), entry.TreeOf(slow), func(tx *ledger.Tx) error {
			deny(tx, "late")
			close(running)
			<-proceed
			return nil
		})
	}()
	<-running
	progress, stop := h.WatchFeed()
	defer stop()
	sealed := make(chan error)
	go func() {
		_, err := h.Seal(t.Context())
		sealed <- err
	}()
	<-progress
	for _, run := range quiet {
		var count int
		_, err := store.One(h.store, `SELECT sealed FROM trees WHERE id = $1`, []any{entry.TreeOf(run)}, &count)
		h.must(err)
		if count != 1 {
			t.Errorf("a quiet tree has %d entries sealed, want 1", count)
		}
		h.call(run, "meanwhile")
	}
	close(proceed)
	h.must(<-committed)
	h.must(<-sealed)
	h.seal()
	if left := h.unsealed(); left != 0 {
		t.Errorf("%d entries are left", left)
	}
	h.whole(6)
}
