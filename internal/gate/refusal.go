package gate

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// A refusal costs its caller nothing, so what it leaves in the ledger is bounded. An agent's or a program's refused
// call is stored whole, stored as an excerpt, or only counted. One of a run that has ended, or of a tree that is
// suspended for a flood (flood.go), leaves nothing. The levels that decide this are those of [tree.Uncharged].

const (
	// MaxDeniedArgs is the most bytes of arguments that a denial keeps whole.
	MaxDeniedArgs = 16 << 10
	// excerptLength is how many characters are kept of larger arguments, and of the reason why a call is invalid.
	excerptLength = 2000

	// A count is recorded once it has reached countBatch, or countDelay after it began.
	countBatch = 100
	countDelay = 10 * time.Second
)

// fromOutside reports whether a call is an agent's or a program's. Any other is a workflow's move, whose entry it needs.
func fromOutside(run *tree.Run, step string) bool { return step == "" || run.Steps[step].Launch != 0 }

// refuse ends a new call that is not to be sent, and gives it. Store appends its entry, if it is to have one.
// A call with no entry has no id, and is not in the tree.
func (g *Gate) refuse(tx *ledger.Tx, effect *tree.Effect, state tree.EffectState, reasons []decision.Reason, store func()) *tree.Effect {
	run := tx.Tree.Runs[effect.Run]
	verifies := effect.Call().Verifies != ""
	stores := !writesNothing(tx.Tree, run) && tx.Tree.UnchargedOf(run, effect.Step).Stores(tx.Now)
	if stores || verifies || !fromOutside(run, effect.Step) {
		store()
		return tx.Tree.Effects[effect.ID]
	}
	g.count(tx, run, effect.Step, reasons[0].Code)
	return effect.Counted(state, reasons, tx.Now)
}

// writesNothing reports whether a run's agent or program may add nothing to the ledger.
func writesNothing(t *tree.Tree, run *tree.Run) bool { return run.End != nil || t.Flooded != 0 }

// drop is [Gate.refuse] for a call that ends without a decision.
func (g *Gate) drop(tx *ledger.Tx, effect *tree.Effect, state tree.EffectState, reason decision.Reason) *tree.Effect {
	if fromOutside(tx.Tree.Runs[effect.Run], effect.Step) {
		reason.Message = fmt.Sprintf("%.*s", excerptLength, reason.Message)
	}
	return g.refuse(tx, effect, state, []decision.Reason{reason}, func() { DropCall(tx, effect, state, reason) })
}

// drop ends a call without a decision, whether it is new or has waited.
func (a *Attempt) drop(state tree.EffectState, reason decision.Reason) {
	if !a.isNew() {
		DropCall(a.tx, a.effect, state, reason)
		return
	}
	a.refused = a.gate.drop(a.tx, a.effect, state, reason)
}

// recordDenial ends a call that its decision denies, whether it is new or has waited.
func (a *Attempt) recordDenial() {
	if !a.isNew() {
		a.record(entry.CallDenied)
		return
	}
	a.refused = a.gate.refuse(a.tx, a.effect, tree.EffectDenied, a.Decided.Reasons, func() {
		a.shorten()
		a.record(entry.CallDenied)
	})
}

func (a *Attempt) isNew() bool { return a.tx.Tree.Effects[a.effect.ID] == nil }

// shorten puts an excerpt in the place of a large call from outside.
func (a *Attempt) shorten() {
	call := a.effect.Call()
	if !fromOutside(a.run, a.effect.Step) {
		return
	}
	text := value.Text(call.Args)
	if len(text) <= MaxDeniedArgs {
		return
	}
	a.Decided.Call = nil
	a.Decided.Excerpt = &entry.Excerpt{
		Text:   fmt.Sprintf("%.*s", excerptLength, text),
		Size:   len(text),
		Digest: tree.Fingerprint(a.effect.Op, call.Args),
		Key:    call.Key,
		Claim:  call.Claim,
	}
}

// CountRefusal counts what a door has refused a run's agent or, given its step, a program, without a call to show for it.
func (g *Gate) CountRefusal(ctx context.Context, run, step string, code decision.Code) {
	set := g.upstreams.Current()
	// The caller is refused whether or not this succeeds.
	_ = g.ledger.UpdateRun(ctx, run, func(tx *ledger.Tx, r *tree.Run) error {
		g.count(tx, r, step, code)
		return g.suspendIfFlooding(tx, set, r, step)
	})
}

// count notes a refusal that has no entry.
func (g *Gate) count(tx *ledger.Tx, run *tree.Run, step string, code decision.Code) {
	if writesNothing(tx.Tree, run) {
		return
	}
	subject := counter{run: run.ID, step: step}
	if step == "" {
		subject.run = entry.RunID(tx.Tree.ID)
	}
	id := tx.Tree.ID
	switch g.counts.add(id, subject, code) {
	case 1:
		time.AfterFunc(countDelay, func() { g.background.Go(func() { g.recordCountsOf(id) }) })
	case countBatch:
		g.recordCounts(tx)
	}
}

// recordCounts appends the tree's counts that this node has yet to record.
func (g *Gate) recordCounts(tx *ledger.Tx) {
	for _, c := range g.counts.take(tx.Tree.ID) {
		tx.Append(entry.Subject{Kind: entry.CallCounted, Run: c.run, Step: c.step, Codes: entry.CountedCodes(c.byCode)}, nil)
	}
}

func (g *Gate) recordCountsOf(id string) {
	if !g.counts.has(id) {
		return
	}
	err := g.ledger.Update(g.background.Context(), id, func(tx *ledger.Tx) error {
		g.recordCounts(tx)
		return nil
	})
	if err != nil {
		slog.Warn("a count of refusals could not be recorded", "tree", id, "error", err)
		g.counts.take(id)
	}
}

// counter names whose refusals a count is of: a program's step or, with no step, a tree's first run for all its agents.
type counter struct{ run, step string }

type refusalCount struct {
	counter
	byCode map[string]int
}

// refusalCounts holds, by tree, the refusals that the ledger does not yet tell of.
type refusalCounts struct {
	mu     sync.Mutex
	byTree map[string]*treeCounts
}

type treeCounts struct {
	total int
	all   []refusalCount
}

// add gives how many the tree then has.
func (c *refusalCounts) add(id string, of counter, code decision.Code) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := c.byTree[id]
	if counts == nil {
		counts = &treeCounts{}
		c.byTree[id] = counts
	}
	counts.total++
	for _, count := range counts.all {
		if count.counter == of {
			count.byCode[string(code)]++
			return counts.total
		}
	}
	counts.all = append(counts.all, refusalCount{of, map[string]int{string(code): 1}})
	return counts.total
}

func (c *refusalCounts) take(id string) []refusalCount {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := c.byTree[id]
	if counts == nil {
		return nil
	}
	delete(c.byTree, id)
	return counts.all
}

func (c *refusalCounts) has(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byTree[id] != nil
}

func (c *refusalCounts) trees() (ids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range c.byTree {
		ids = append(ids, id)
	}
	return ids
}
