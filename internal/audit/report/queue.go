package report

import (
	"behest/internal/kernel/decision"
	"behest/internal/record/tree"
)

// queued lists what a run waits for that is no person, time or signal.
func queued(t *tree.Tree, run *tree.Run) (all []Wait) {
	for _, e := range tree.InOrder(t.Deferred) {
		if e.Run != run.ID || len(all) == Recent {
			continue
		}
		w := Wait{Run: run.ID, Step: e.Step, Until: e.Deadline, Effect: e.ID, Why: e.Op + " is held and goes on by itself: " + decision.Explain(e.Reasons)}
		if tree.BehindRequest(e.Reasons) {
			w.Why = e.Op + " is held until a person answers another request: " + decision.Explain(e.Reasons)
		}
		if e.State == tree.InDoubt {
			w.Why = e.Op + " is in doubt, and its on_doubt is followed once that can be done: " + decision.Explain(e.Reasons)
		}
		all = append(all, w)
	}
	if q := run.Queued(); q != nil {
		why := map[string]string{tree.Locked: q.Effect + " has the lock on its record, and is in doubt until that is settled",
			tree.Rated: "its connector is at its rate"}[q.Codes[0]]
		all = append(all, Wait{Run: run.ID, Step: q.Step, Effect: q.Effect, Why: q.Op + " has to wait: " + why})
	}
	return all
}
