package ledger_test

import (
	"bytes"
	"errors"
	"runtime"
	"testing"
	"time"
	"weak"

	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

func TestValuesAreNotOnDiskInClear(t *testing.T) {
	h := newHome(t)
	run, _, err := h.Issue(t.Context(), "clerk", "a private key", task("a private purpose"))
	h.must(err)
	h.call(run, "a private memo")
	if h.onDisk([]byte("a private")) || !h.onDisk([]byte("bank.transfer")) {
		t.Error("the files must name the operation, and hold no value")
	}
}

func TestRetainErasesPayloadsAndLeavesTheChain(t *testing.T) {
	h := newHome(t)
	run, other := h.issue("a private purpose"), h.issue("another purpose")
	id := entry.TreeOf(run)
	h.call(run, "a private memo")
	h.end(run)
	kept := h.seal()
	sealed, err := store.Strings(h.store, `SELECT key FROM trees WHERE id = $1
		UNION SELECT payload FROM entries WHERE tree = $1 UNION SELECT purpose FROM runs WHERE tree = $1`, id)
	h.must(err)
	expect := func(erased bool) {
		t.Helper()
		h.must(h.EraseIfDue(t.Context(), id))
		h.must(h.EraseIfDue(t.Context(), entry.TreeOf(other)))
		for _, secret := range sealed {
			if h.onDisk([]byte(secret)) == erased {
				t.Errorf("erased is %t, and so is whether %d encrypted bytes are on disk", erased, len(secret))
			}
		}
		if s, err := h.Run(run); err != nil || s.Erased != erased || (s.Purpose == "") != erased {
			t.Errorf("summary %+v, %v", s, err)
		}
		if file := h.export(true); bytes.Contains(file, []byte("a private")) == erased || !bytes.Contains(file, []byte("another purpose")) {
			t.Errorf("erased is %t, and the export is\n%s", erased, file)
		}
	}
	h.pass(time.Hour - time.Microsecond)
	expect(false)
	h.pass(time.Microsecond)
	expect(true)

	h.reopen()
	if v := h.Verify(t.Context(), ledger.Anchors{Checkpoint: kept}); !v.OK || v.Entries != 5 || v.Payloads != 1 {
		t.Errorf("verdict %+v", v)
	}
	if err := h.Update(t.Context(), id, nil); !errors.Is(err, ledger.ErrErased) {
		t.Errorf("an update gave %v", err)
	}
	if page, err := h.Records(id, 0, 10); err != nil || len(page) != 4 || page[1].Payload != nil || page[3].Kind != entry.TreeErased {
		t.Errorf("records %v, %v", page, err)
	}
	if due, err := h.Pressing(); err != nil || len(due) > 0 {
		t.Errorf("still pressing: %v, %v", due, err)
	}
}

func TestAnErasedTreeIsNeitherRememberedNorDue(t *testing.T) {
	h := newHome(t)
	run := h.issue("a private purpose")
	h.update(run, func(tx *ledger.Tx, _ *tree.Run) {
		tx.Append(entry.Subject{Kind: entry.RequestOpened, Run: run, Request: "req"}, &entry.Asked{Kind: entry.AskQuestion, Claim: "a private question"})
	})
	asks, err := h.Asks()
	h.must(err)
	listed := weak.Make(asks[0])
	h.update(run, func(tx *ledger.Tx, _ *tree.Run) {
		tx.Append(entry.Subject{Kind: entry.RequestClosed, Run: run, Request: "req", State: string(tree.RequestClosed)}, nil)
		tx.Append(entry.Subject{Kind: entry.GrantReceipt, Run: run}, &entry.Receipt{Number: 1, Run: run, Retry: tx.Now.Add(time.Minute)})
	})
	h.end(run)
	h.pass(time.Hour)
	h.must(h.EraseIfDue(t.Context(), entry.TreeOf(run)))
	if runtime.GC(); listed.Value() != nil {
		t.Error("its request is still in memory")
	}
	if due, err := h.Pressing(); err != nil || len(due) > 0 {
		t.Errorf("still pressing: %v, %v", due, err)
	}
}
