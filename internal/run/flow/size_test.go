package flow_test

import (
	"fmt"
	"strings"
	"testing"

	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/flow"
)

func TestAWalkStopsOnceItsValuesAreLargeAndLeavesOutWhatWasTried(t *testing.T) {
	p := newPlayer(t, fmt.Sprintf(`steps: {all: {each: [1, 2, 3, 4], call: {op: shop.put, args: {text: %q}}}}`, strings.Repeat("a", 5000)))
	for range 2 {
		starts, _ := flow.Next(p.tree, p.run(), p.now)
		for _, move := range starts {
			p.make(move)
		}
	}
	part := flow.Part{Tried: map[string]bool{}, Enough: func(_, memory int) bool { return memory > 14_000 }}
	var got []string
	for cut := true; cut; {
		var moves []flow.Move
		moves, _, cut = flow.NextPart(p.tree, p.run(), p.now, part)
		for _, move := range moves {
			part.Tried[move.Step] = true
			got = append(got, move.Step)
		}
		got = append(got, "|")
	}
	if want := "all[0] all[1] all[2] | all[3] |"; strings.Join(got, " ") != want {
		t.Fatalf("the parts are %v, want %s", got, want)
	}
}

// endOfEach ends two items with texts that take so much memory in all, and gives how their `each` then ends.
func endOfEach(t *testing.T, rest string, memory int) *entry.Ended {
	p := newPlayer(t, `steps: {all: {each: [1, 2], compute: 1}}`+rest)
	p.log.Outlines = false
	for range 2 {
		starts, _ := flow.Next(p.tree, p.run(), p.now)
		for _, move := range starts {
			p.make(move)
		}
	}
	result := &origin.Value{V: strings.Repeat("a", memory/2-value.Footprint("")), Label: &origin.Label{}}
	for _, item := range []string{"all[0]", "all[1]"} {
		p.append(entry.Subject{Kind: entry.StepEnded, Step: item, State: string(tree.StepDone)}, &entry.Ended{Result: result})
	}
	moves, _ := flow.Next(p.tree, p.run(), p.now)
	return moves[0].Payload().(*entry.Ended)
}

func TestTheResultsOfAnEachHaveALimit(t *testing.T) {
	const read = `, output: "${{ size(steps.all) }}"`
	if ended := endOfEach(t, read, value.MaxFootprint); ended.Fault != nil || len(ended.Result.V.([]any)) != 2 {
		t.Errorf("at the limit it ends with %v", ended.Fault)
	}
	if ended := endOfEach(t, read, value.MaxFootprint+16); ended.Fault == nil || !strings.Contains(ended.Fault.Message, "128 MiB") {
		t.Errorf("past the limit it ends with %v", ended.Fault)
	}
}

func TestLargeResultsThatNothingReadsAreNotGathered(t *testing.T) {
	for rest, gathered := range map[string]bool{
		``:                                    false,
		`, output: "${{ size(errors.all) }}"`: false,
		`, output: "${{ steps.all[0] }}"`:     true,
	} {
		if ended := endOfEach(t, rest, 1<<20); ended.Result.V == nil {
			t.Errorf("with %q, results within 1 MiB are left out", rest)
		}
		if ended := endOfEach(t, rest, 1<<20+16); ended.Fault != nil || (ended.Result.V != nil) != gathered {
			t.Errorf("with %q, the fault is %v and gathered is not %v", rest, ended.Fault, gathered)
		}
	}
}
