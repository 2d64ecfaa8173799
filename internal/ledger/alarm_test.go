package ledger_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store/jobs"
)

func TestATreeThatFallsDueIsRung(t *testing.T) {
	h := newHome(t)
	h.pass(time.Since(epoch) - 72*time.Hour)
	run := h.issue("lie dormant")
	h.call(run, "one")
	h.seal()
	h.whole(2)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	rung := make(chan string, 1)
	h.must(h.store.RunJobs(ctx, jobs.Handlers{Look: func(_ context.Context, id string) error {
		if id != "" {
			rung <- id
			stop()
		}
		return nil
	}}))
	if len(rung) == 0 || <-rung != entry.TreeOf(run) {
		t.Fatal("the tree's alarm did not ring")
	}
}

func TestAnAlarmIsSetOnlyWhenNoneComesSoonEnough(t *testing.T) {
	h := newHome(t)
	expect := func(alarms int, pressing ...string) {
		t.Helper()
		set, err := h.store.PendingJobs(t.Context())
		h.must(err)
		due, err := h.Pressing()
		if h.must(err); len(set) != alarms || !slices.Equal(due, pressing) {
			t.Fatalf("%d alarms and %v pressing, want %d and %v", len(set), due, alarms, pressing)
		}
	}
	run := h.issue("wait")
	h.call(run, "one")
	expect(1)
	h.update(run, func(tx *ledger.Tx, _ *tree.Run) {
		tx.Append(entry.Subject{Kind: entry.RequestOpened, Run: run, Request: "req_1"}, &entry.Asked{Lapses: tx.Now.Add(time.Hour)})
	})
	expect(2)
	if asking, err := h.Asking(); err != nil || !slices.Equal(asking, []string{entry.TreeOf(run)}) {
		t.Fatalf("asking: %v, %v", asking, err)
	}
	h.pass(time.Hour)
	expect(2, entry.TreeOf(run))
	h.update(run, func(tx *ledger.Tx, _ *tree.Run) {
		tx.Append(entry.Subject{Kind: entry.RequestClosed, Run: run, Request: "req_1", State: string(tree.RequestLapsed)}, nil)
	})
	expect(3)
}
