package scenario

import (
	"context"
	"errors"
	"testing"

	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// compareIndex ends every scenario, so that the index of effects is held to each history that the gate really writes.
func (h *house) compareIndex() {
	if _, measures := h.TB.(*testing.B); h.server == nil || h.Failed() || measures {
		return
	}
	view := h.server.Ledger().View
	ctx := context.Background()
	runs, err := view.Runs(index.Filter{})
	if err != nil {
		h.Fatal(err)
	}
	// The server still runs, so only a tree that did not grow while the index was read can be compared.
	lengths := map[string]int64{}
	for _, run := range runs {
		id := entry.TreeOf(run.Run)
		if lengths[id], err = view.Length(id); err != nil {
			h.Fatal(err)
		}
	}
	effects, err := view.Effects(ctx, index.EffectFilter{})
	if err != nil {
		h.Fatal(err)
	}
	indexed := map[string]index.Effect{}
	for _, e := range effects {
		indexed[e.ID] = e
	}
	for id, length := range lengths {
		err := view.Read(ctx, id, func(s *ledger.Snapshot) error {
			if s.Tree.Seq == length {
				h.compareEffects(s.Tree, indexed)
			}
			return nil
		})
		if err != nil && !errors.Is(err, ledger.ErrErased) {
			h.Error(err)
		}
	}
}

func (h *house) compareEffects(t *tree.Tree, indexed map[string]index.Effect) {
	for id, e := range t.Effects {
		var want index.Effect
		if e.Child == nil {
			want = index.Effect{
				ID: id, Tree: t.ID, Run: e.Run, Op: e.Op, State: string(e.State), Issuer: t.Runs[e.Run].Issuer, At: e.Made, Entry: e.CallEntry,
			}
		}
		if indexed[id] != want {
			h.Errorf("the index has %+v for %s, and the fold %+v", indexed[id], id, want)
		}
	}
}
