package ledger_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
	"behest/internal/store/storetest"
)

// incompressible is text that neither compresses much nor repeats.
func incompressible(random *rand.Rand, size int) string {
	data := make([]byte, size*3/4)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return base64.StdEncoding.EncodeToString(data)
}

// fill appends calls of about a size to a run, in one transaction.
func (h *home) fill(run string, random *rand.Rand, calls, size int) {
	h.tb.Helper()
	h.update(run, func(tx *ledger.Tx, _ *tree.Run) {
		for range calls {
			deny(tx, incompressible(random, size/2+random.IntN(size)))
		}
	})
}

// sealedValues gives a tree's payloads and chunks as they are stored.
func (h *home) sealedValues(run string) []string {
	h.tb.Helper()
	values, err := store.Strings(h.store, `SELECT payload FROM entries WHERE tree = $1 AND payload IS NOT NULL
		UNION ALL SELECT data FROM chunks WHERE tree = $1`, entry.TreeOf(run))
	h.must(err)
	return values
}

// leftOnDisk counts the values of which some piece is in the files.
func (h *home) leftOnDisk(values []string) int {
	const piece = 16
	owners := map[string]int{}
	for i, value := range values {
		for at := 0; at+piece <= len(value); at += 4 * piece {
			owners[value[at:at+piece]] = i
		}
	}
	left := map[int]bool{}
	stored := storetest.Stored(h.tb, h.path)
	for at := 0; at+piece <= len(stored); at++ {
		if i, found := owners[string(stored[at:at+piece])]; found {
			left[i] = true
		}
	}
	return len(left)
}

func (h *home) fileSize() int64 {
	h.tb.Helper()
	h.must(h.store.Flush(h.tb.Context()))
	info, err := os.Stat(h.path)
	h.must(err)
	return info.Size()
}

func TestErasureReturnsItsDisk(t *testing.T) {
	storetest.OnlySQLite(t, "a file to measure")
	for name, size := range map[string]int{"rows that share pages": 2000, "rows of many pages": 200_000} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			random := rand.New(rand.NewPCG(1, 1))
			run, later := h.issue("erased"), h.issue("kept")
			empty := h.fileSize()
			h.fill(run, random, 3<<20/size, size)
			grown := h.fileSize() - empty
			h.fill(later, random, 10, 2000)
			h.erase(run)
			if kept := h.fileSize() - empty; kept > grown/4 {
				t.Errorf("the file grew by %d bytes, and keeps %d of them", grown, kept)
			}
			h.whole(int64(3<<20/size + 13))
		})
	}
}

func TestErasureLeavesNoCopyAmongOtherTreesRows(t *testing.T) {
	h := newHome(t)
	random := rand.New(rand.NewPCG(2, 2))
	runs := []string{h.issue("a"), h.issue("b"), h.issue("c"), h.issue("d")}
	for range 400 {
		h.fill(runs[random.IntN(len(runs))], random, 1+random.IntN(3), []int{100, 100, 600, 2000, 9000}[random.IntN(5)])
	}
	for _, run := range runs {
		values := h.sealedValues(run)
		if left := h.leftOnDisk(values); left != len(values) {
			t.Fatalf("before erasure, %d of %d values are on disk", left, len(values))
		}
		h.erase(run)
		if left := h.leftOnDisk(values); left > 0 {
			t.Errorf("pieces of %d of %d values are still on disk", left, len(values))
		}
	}
}

func TestAnErasureThatIsCutShortIsSoundAndIsFinished(t *testing.T) {
	h := newHome(t)
	run := h.issue("a private purpose")
	id := entry.TreeOf(run)
	const calls = 4000
	h.fill(run, rand.New(rand.NewPCG(3, 3)), calls, 20)
	h.fill(run, rand.New(rand.NewPCG(4, 4)), 1, 50_000)
	values := h.sealedValues(run)

	ctx, crash := context.WithCancel(t.Context())
	err := h.Erase(ctx, id, "owner", func(tx *ledger.Tx) ([]string, error) {
		tx.After(crash)
		return nil, nil
	})
	if err == nil || !strings.Contains(err.Error(), "is recorded") {
		t.Fatalf("the erasure gave %v", err)
	}
	h.reopen()
	if len(h.sealedValues(run)) == 0 {
		t.Fatal("nothing is left to delete")
	}
	h.whole(calls + 3)
	if err := h.Update(t.Context(), id, nil); !errors.Is(err, ledger.ErrErased) {
		t.Errorf("an update gave %v", err)
	}
	page, err := h.Records(id, 0, calls+3)
	h.must(err)
	if slices.ContainsFunc(page, func(r *ledger.Record) bool { return r.Payload != nil }) || bytes.Contains(h.export(true), []byte("a private")) {
		t.Error("a payload can still be read")
	}
	if codes := page[len(page)-1].Codes; codes[0] != "payloads=4002" {
		t.Errorf("the last entry says %v", codes)
	}

	h.must(h.FinishErasures(t.Context()))
	erasing, err := h.Erasing()
	h.must(err)
	if left := h.leftOnDisk(values); left > 0 || len(erasing) > 0 {
		t.Errorf("%d values are left, and %v are being erased", left, erasing)
	}
	h.whole(calls + 3)

	// From here on, a payload in the tree is somebody's edit.
	h.exec(h.editor(), `UPDATE entries SET payload = $1 WHERE tree = $2 AND seq = 2`, []byte(values[1]), id)
	if v := h.Verify(t.Context(), ledger.Anchors{}); v.OK {
		t.Error("a payload that was put back verifies")
	}
}
