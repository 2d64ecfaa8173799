package flow_test

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/flow"
)

// finish makes every move, with a success for every call that is sent, until the run has none left.
func (p *player) finish() {
	for {
		moves, _ := flow.Next(p.tree, p.run(), p.now)
		if len(moves) == 0 {
			return
		}
		for _, move := range moves {
			p.make(move)
		}
		for _, effect := range tree.InOrder(p.tree.Unsettled) {
			p.happenToStep("ok", effect.Step, map[string]any{"id": effect.ID})
		}
	}
}

func TestWhichStepsOfItemsAFoldKeeps(t *testing.T) {
	const undone = `compensate: {call: {op: shop.undo}}`
	for _, row := range []struct{ name, steps, kept, keptForReaders string }{
		{"plain", `{each: [1, 2], steps: {a: {call: {op: shop.put}}}}`, "s s[0] s[1]", "s"},
		{"rounds", `{repeat: {max: 3, until: "steps.a == 1"}, steps: {a: {compute: "${{ iteration }}"}}}`, "s s[0] s[1]", "s"},
		{"nested", `{each: [1], steps: {a: {each: [1, 2], steps: {b: {compute: 1}}}}}`, "s s[0]", "s"},
		{"to compensate", `{each: [1], steps: {a: {compute: 1, ` + undone + `}}}`, "s s[0] s[0].a", "s s[0] s[0].a"},
		{
			"failed", `{each: [0, 1], max_failures: 1, steps: {a: {compute: "${{ 1 / item }}"}}}`,
			"s s[0] s[0].a s[1]", "s s[0] s[0].a",
		},
		{
			"skipped for a fault", `{each: [1], steps: {a: {each: [0], steps: {b: {compute: "${{ 1 / item }}", on_error: skip}}}}}`,
			"s s[0] s[0].a s[0].a[0] s[0].a[0].b", "s s[0] s[0].a s[0].a[0] s[0].a[0].b",
		},
	} {
		for readers, want := range map[bool]string{false: row.kept, true: row.keptForReaders} {
			p := newPlayer(t, "steps: {s: "+row.steps+"}")
			p.finish()
			folded := p.tree
			if readers {
				folded = p.refold((*tree.Tree).ForgetItems)
			}
			run := folded.Runs[root]
			if got := strings.Join(slices.Sorted(maps.Keys(run.Steps)), " "); got != want || run.State() != tree.RunDone {
				t.Errorf("%s, for readers %t: the run is %s and keeps %q, want %q", row.name, readers, run.State(), got, want)
			}
		}
	}
}

func TestAStepThatWasAskedAboutIsKept(t *testing.T) {
	p := newPlayer(t, `steps: {s: {each: [1], steps: {a: {call: {op: shop.put}}}}}`)
	p.drive()
	p.ask(entry.Subject{Step: "s[0].a"}, &entry.Asked{Kind: entry.AskQuestion})
	p.happen([]string{"answer", "yes"})
	p.happen([]string{"ok", "s[0].a"})
	p.finish()
	if p.run().State() != tree.RunDone || p.run().Steps["s[0].a"] == nil {
		t.Errorf("the run is %s, with the steps %v", p.run().State(), p.run().Steps)
	}
}

func TestWhatAFoldKeepsOfAnItemThatIsDone(t *testing.T) {
	const items = 1000
	p := newPlayer(t, fmt.Sprintf(`steps: {s: {repeat: {max: %d}, output: "${{ steps.pay.id }}", steps: {
		memo: {compute: "Invoice ${{ iteration }}"},
		pay: {call: {op: shop.put, args: {memo: "${{ steps.memo }}"}}}}}}`, items))
	p.finish()
	for name, c := range map[string]struct {
		prepare func(*tree.Tree)
		most    int
	}{"the writer's": {func(*tree.Tree) {}, 650}, "a reader's": {(*tree.Tree).ForgetItems, 400}} {
		before := heap()
		folded := p.refold(c.prepare)
		kept := heap() - before
		if kept/items > c.most || folded.Size() < kept/2 || folded.Size() > 2*kept {
			t.Errorf("%s fold keeps %d bytes for an item, and estimates %d", name, kept/items, folded.Size()/items)
		}
		t.Log(name, kept/items, folded.Size()/items)
		if got := words(folded.Runs[root].Effects[0].Result().V); got != " {id:eff_t_1}" {
			t.Errorf("in %s fold, the first call's result is %s", name, got)
		}
	}
}

func heap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// refold folds the player's entries into a new tree, from whole payloads.
func (p *player) refold(prepare func(*tree.Tree)) *tree.Tree {
	folded, err := p.log.Refold(prepare)
	if err != nil {
		p.Fatal(err)
	}
	return folded
}
