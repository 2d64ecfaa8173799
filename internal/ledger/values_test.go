package ledger_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// heldBytes adds up the memory that a fold leads to, but for where it reads its values.
func heldBytes(v reflect.Value, seen map[uintptr]bool) (bytes int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Interface:
		if v.IsNil() || v.Elem().Type().Implements(reflect.TypeFor[tree.Cache]()) {
			return 0
		}
		return heldBytes(v.Elem(), seen)
	case reflect.Pointer:
		if v.IsNil() || seen[v.Pointer()] {
			return 0
		}
		seen[v.Pointer()] = true
		return int(v.Type().Elem().Size()) + heldBytes(v.Elem(), seen)
	case reflect.Struct:
		for i := range v.NumField() {
			bytes += heldBytes(v.Field(i), seen)
		}
	case reflect.Slice:
		for i := range v.Len() {
			bytes += int(v.Type().Elem().Size()) + heldBytes(v.Index(i), seen)
		}
	case reflect.Map:
		for key, element := range v.Seq2() {
			bytes += int(key.Type().Size()+element.Type().Size()) + heldBytes(key, seen) + heldBytes(element, seen)
		}
	default:
	}
	return bytes
}

func (h *home) foldBytes(run string) (bytes int) {
	h.update(run, func(tx *ledger.Tx, _ *tree.Run) { bytes = heldBytes(reflect.ValueOf(tx.Tree), map[uintptr]bool{}) })
	return bytes
}

func TestAFoldHoldsNoLargeValue(t *testing.T) {
	const times = 50
	large := func(i int) object { return object{"id": fmt.Sprint(i), "text": strings.Repeat("filler ", 10_000)} }
	source := &constraint.Source{Op: "bank.look", Field: "text"}
	for name, add := range map[string]func(h *home, run string, i int){
		"held calls":   func(h *home, run string, i int) { h.hold(run, large(i)) },
		"denied calls": func(h *home, run string, i int) { h.call(run, large(i)) },
		"signals": func(h *home, run string, i int) {
			h.update(run, func(tx *ledger.Tx, _ *tree.Run) {
				tx.Append(entry.Subject{Kind: entry.RunSignalled, Run: run}, &entry.Signalled{Name: "paid", Data: large(i)})
			})
		},
		"steps whose results are indexed": func(h *home, run string, i int) {
			h.step(run, fmt.Sprint("s", i), stepPayloads(large(i), large(i), large(i)))
			h.update(run, func(tx *ledger.Tx, _ *tree.Run) {
				tx.Tree.IndexResult(source, nil, operation.Result{Structured: large(i)})
				seen, err := tx.Tree.Occurrences(source, large(i)["text"])
				if err != nil || !reflect.DeepEqual(seen[i].Row(), large(i)) {
					h.tb.Errorf("result %d has another's row", i)
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			run := h.issue(name)
			for i := range times {
				add(h, run, i)
			}
			if each := h.foldBytes(run) / times; each > 1500 {
				t.Errorf("the fold holds %d bytes for each", each)
			}
		})
	}
}

func rows(count int) object {
	list := make([]any, count)
	for i := range list {
		list[i] = object{"a": true}
	}
	return object{"rows": list}
}

func TestAResultLargerThanTheCacheIsReadOnceForManyUses(t *testing.T) {
	h := newHome(t)
	run := h.issue("batch")
	other := h.issue("neighbour")
	h.step(run, "table", stepPayloads(nil, nil, rows(150_000)))
	h.reopen()
	read := h.CountReads()
	use := func() {
		h.must(h.look(run, func(r *tree.Run) {
			if list, _ := r.Steps["table"].Result().V.(object)["rows"].([]any); len(list) != 150_000 {
				t.Errorf("the table has %d rows", len(list))
			}
		}))
	}
	use()
	if h.ValueBytes() < 48<<20 {
		t.Fatalf("the result takes %d bytes, which fits the cache", h.ValueBytes())
	}
	for i := range 5 {
		h.step(other, fmt.Sprint("s", i), stepPayloads(nil, nil, rows(10_000)))
		read.Store(0)
		use()
		if read.Load() > 200 {
			t.Fatalf("to use it again read %d bytes", read.Load())
		}
	}
}

func TestValuesAtHandAreBounded(t *testing.T) {
	h := newHome(t)
	run := h.issue("reads")
	result := rows(3000)
	for i := range 30 {
		h.step(run, fmt.Sprint("s", i), stepPayloads(nil, nil, result))
	}
	if got := h.ValueBytes(); got == 0 || got > 12<<20 {
		t.Errorf("30 results of a megabyte in memory leave %d bytes at hand", got)
	}
	h.Refold(entry.TreeOf(run))
	if got := h.ValueBytes(); got != 0 {
		t.Errorf("without its fold, a tree has %d bytes at hand", got)
	}
}

func TestAPageOfLargePayloadsEndsEarly(t *testing.T) {
	h := newHome(t)
	run := h.issue("pages")
	args := object{"text": noise(rand.New(rand.NewPCG(1, 0)), 600_000)}
	for range 8 {
		h.hold(run, args)
	}
	page, err := h.Records(entry.TreeOf(run), 1, 1000)
	h.must(err)
	if len(page) != 4 || len(h.records(run)) != 9 {
		t.Errorf("a page has %d entries of 600,000 bytes, and all pages have %d entries", len(page), len(h.records(run)))
	}
}

func TestATransactionReadsBackWhatItHasAppended(t *testing.T) {
	h := newHome(t)
	memo := noise(rand.New(rand.NewPCG(1, 0)), 20_000)
	h.update(h.issue("own"), func(tx *ledger.Tx, r *tree.Run) {
		deny(tx, memo) // A denied call is never at hand.
		if got := r.Effects[0].Call().Args["memo"]; got != memo {
			t.Errorf("it read %.50q", got)
		}
	})
}

func TestABriefShowsFiftyArguments(t *testing.T) {
	args := object{}
	for i := range 50 {
		args[fmt.Sprintf("a%02d", i)] = true
	}
	if brief := entry.BriefArgs(args); !strings.HasSuffix(brief, " a49=true") {
		t.Errorf("50 are shown as %s", brief)
	}
	args["b"] = true
	if brief := entry.BriefArgs(args); !strings.HasSuffix(brief, " a49=true … (1 more)") {
		t.Errorf("51 are shown as %s", brief)
	}
}
