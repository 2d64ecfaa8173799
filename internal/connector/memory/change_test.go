package memory

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/store"
)

func TestVersionsAreComparedAndNeverRepeat(t *testing.T) {
	h := newHome(t)
	h.gives("put", `"key": "a", "value": 1, "if_version": 0`, `{"version":1}`)
	h.refuses(h.call("put", `"key": "a", "value": 2, "if_version": 0`), "at version 1, not 0")
	h.gives("put", `"key": "a", "value": 2, "if_version": 1.0`, `{"version":2}`)
	h.refuses(h.call("forget", `"key": "a", "if_version": 1`), "at version 2, not 1")
	h.gives("forget", `"key": "a", "if_version": 2`, `{"forgotten":true}`)
	h.gives("forget", `"key": "a"`, `{"forgotten":false}`)
	h.refuses(h.call("put", `"key": "a", "value": 3, "if_version": 2`), "at version 0, not 2")
	h.gives("put", `"key": "a", "value": 3, "if_version": 0, "expires_in": 1`, `{"version":3}`)
	h.time = h.time.Add(time.Second)
	h.gives("put", `"key": "a", "value": 4, "if_version": 0`, `{"version":4}`)
}

func TestOneOfManyRacingPutsWins(t *testing.T) {
	h := newHome(t)
	var wins atomic.Int64
	var racers sync.WaitGroup
	for range 20 {
		call := h.call("put", `"key": "lock", "value": true, "if_version": 0`)
		racers.Go(func() {
			if _, err := h.Do(t.Context(), call); err == nil {
				wins.Add(1)
			}
		})
	}
	if racers.Wait(); wins.Load() != 1 {
		t.Errorf("%d puts won", wins.Load())
	}
}

func TestACallSentAgainChangesNothing(t *testing.T) {
	h := newHome(t)
	put, forget := h.call("put", `"key": "a", "value": "old", "if_version": 0`), h.call("forget", `"key": "a"`)
	h.send(put, `{"version":1}`)
	h.send(forget, `{"forgotten":true}`)
	h.send(put, `{"version":1}`)
	h.hasRows(0)
	h.gives("put", `"key": "a", "value": "new"`, `{"version":2}`)
	h.send(put, `{"version":1}`)
	h.send(forget, `{"forgotten":true}`)
	h.gives("get", `"key": "a"`, `"value":"new","version":2`)
}

func TestWhatHasExpiredIsHiddenAndThenPurged(t *testing.T) {
	h := newHome(t)
	h.gives("put", `"key": "a", "value": 1, "expires_in": 60`, "version")
	h.gives("put", `"key": "b", "value": 1, "expires_in": 120`, "version")
	h.gives("put", `"key": "kept", "value": 1, "expires_in": 1`, "version")
	h.gives("put", `"key": "kept", "value": 1`, "version")
	h.time = h.time.Add(time.Minute - time.Microsecond)
	h.gives("get", `"key": "a"`, `"expires_at":"2030-01-02T03:05:05Z","found":true`)
	h.time = h.time.Add(time.Microsecond)
	h.gives("get", `"key": "a"`, `"found":false`)
	h.finds(`"limit": 9`, "b kept")
	h.gives("forget", `"space": "other", "key": "a"`, "false")
	h.hasRows(2)
	h.time = h.time.Add(time.Minute)
	h.must(h.Purge(t.Context()))
	h.hasRows(1)
}

func TestATreesMemoryIsErasedInBatches(t *testing.T) {
	h := newHome(t)
	for i := range eraseRows + 1 {
		put := h.call("put", `"key": "k`+strconv.Itoa(i)+`", "value": 1`)
		put.Run = "run-1_" + strconv.Itoa(i)
		h.send(put, "version")
	}
	for _, want := range []int{eraseRows, 1} {
		var values int
		var more bool
		h.must(h.store.Write(t.Context(), func(tx *store.Tx) (err error) {
			values, more, err = EraseSome(tx, "run-1")
			return err
		}))
		if values != want || more != (want == eraseRows) {
			t.Errorf("it erased %d values, want %d; more is %t", values, want, more)
		}
	}
	h.hasRows(0)
}

func TestErasingARunLeavesWhatOthersWroteSince(t *testing.T) {
	h := newHome(t)
	h.gives("put", `"key": "a", "value": 1`, "version")
	h.gives("put", `"key": "b", "value": 1`, "version")
	later := h.call("put", `"key": "b", "value": 2`)
	later.Run = "run-2"
	h.send(later, "version")
	h.must(h.store.Write(t.Context(), func(tx *store.Tx) error { _, _, err := EraseSome(tx, "run-1"); return err }))
	h.finds(`"limit": 9`, "b")
}

func TestLimits(t *testing.T) {
	h := newHome(t)
	sized := func(size int) string { return fmt.Sprintf(`"key": "a", "value": %q`, strings.Repeat("x", size-2)) }
	h.gives("put", sized(maxValue), "version")
	h.refuses(h.call("put", sized(maxValue+1)), "256 KiB")

	h.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
		INSERT INTO memory SELECT $2, i, 1, '', 0, '', '' FROM n`, maxKeys-2, h.digest("notes"))
	h.gives("put", `"key": "last", "value": 1, "expires_in": 1`, "version")
	h.refuses(h.call("put", `"key": "b", "value": 1`), "full")
	h.gives("put", `"key": "a", "value": 1`, "version")
	h.gives("put", `"space": "other", "key": "b", "value": 1`, "version")
	h.time = h.time.Add(time.Second)
	h.gives("put", `"key": "b", "value": 1`, "version")
}

func TestABadCallChangesNothing(t *testing.T) {
	h := newHome(t)
	for _, test := range [][3]string{
		{"put", `"key": "a"`, "value"},
		{"put", `"key": "", "value": 1`, "key"},
		{"put", `"space": "", "key": "a", "value": 1`, "space"},
		{"put", `"key": "a", "value": 1, "expires_in": 0`, "expires_in"},
		{"put", `"key": "a", "value": 1, "expires_in": 1e18`, "expires_in"},
		{"put", `"key": "a", "value": 1, "origins": ["person"]`, "origins"},
		{"search", `"limit": 101`, "limit"},
		{"drop", `"key": "a"`, "no operation"},
	} {
		h.refuses(h.call(test[0], test[1]), test[2])
	}
	late := h.call("put", `"key": "a", "value": 1`)
	late.Deadline = h.time.Add(-time.Second)
	h.refuses(late, "deadline")
	h.hasRows(0)
	h.must(h.store.Close())
	h.refuses(h.call("put", `"key": "a", "value": 1`), "database")
}
