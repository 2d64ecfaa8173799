package gate

import (
	"fmt"
	"net/http"
	"slices"

	"behest/internal/connector"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// A doubt that its on_doubt could settle stalls while the upstream is away, and the sends that met the outage do not count.

func tries(effect *tree.Effect) int { return effect.Sends - effect.UncountedSends }

func settlesItself(how operation.Doubt) bool {
	return how.Policy == operation.DoubtSafe || how.Policy == operation.DoubtKeyed || how.Policy == operation.DoubtVerify
}

// mayWait reports whether a send that met an absent upstream is to wait for it, rather than fail or follow its on_doubt at once.
func mayWait(tx *ledger.Tx, f *flight, void bool) bool {
	effect := tx.Tree.Effects[f.effect.ID]
	return effect.Sends == f.effect.Sends && tx.Tree.Runs[effect.Run].End == nil && !tx.Tree.Abandoned(effect) && !f.op.NeedsClient(f.effect.Call.Args) &&
		(void && deferrable(f.effect.Call, f.op) || settlesItself(f.op.OnDoubt) && tx.Tree.Unsettled[effect.ID] != nil)
}

// mayBeBilled reports whether a provider that is up may have done a priced call's work. Such a call
// has only its on_doubt's few sends, since each could cost what no budget would see.
func (g *Gate) mayBeBilled(tx *ledger.Tx, f *flight, away *connector.Away) bool {
	name, _ := operation.Split(f.op.Name)
	return f.op.Price != nil && (away.Status == http.StatusBadGateway || away.Status == http.StatusGatewayTimeout) && !g.down(tx, name)
}

// mayGoAgain reports whether a write that its upstream turned down is to be made again by itself, as a new call.
// One that costs something or needed a person is in doubt instead, and so is one that its grant has no room to repeat.
func mayGoAgain(tx *ledger.Tx, w *World, f *flight) bool {
	effect := tx.Tree.Effects[f.effect.ID]
	first := effect.Sends == 1 && effect.State == tree.InFlight
	if !first || f.op.OnDoubt.Policy != operation.DoubtAsk || len(f.op.Cost) > 0 || !deferrable(effect.Call, f.op) {
		return false
	}
	t, err := convene(tx, w, effect, f.op)
	if err != nil {
		return false
	}
	t.StartAfresh()
	return t.decide().Verdict == decision.Allow
}

// billedEachSend reports whether an intent is a read that costs something, such as a model call. No upstream takes its resend for the same call.
func billedEachSend(intent *entry.Decided) bool {
	return intent.Effect == operation.Read && slices.ContainsFunc(intent.Charges, func(c operation.Charge) bool { return c.Meter != operation.MeterCalls })
}

// wait has a flight's call wait for its upstream. Void means that no send of it did anything.
func (g *Gate) wait(tx *ledger.Tx, w *World, f *flight, away *connector.Away, void bool) error {
	effect := tx.Tree.Effects[f.effect.ID]
	a := g.turnedAway(tx, effect, away)
	// A read is atomic, so one that is answered with "busy" has cost nothing.
	busy := away.Busy() || away.Status == http.StatusServiceUnavailable
	void = void || busy && f.op.Effect == operation.Read && f.op.OnDoubt.Policy == operation.DoubtSafe
	if void && deferrable(f.effect.Call, f.op) {
		return g.deferCall(tx, effect, a, &entry.Decided{})
	}
	return g.stall(tx, w, effect, a)
}

// stall has a doubt wait for an upstream. Nothing hangs on whether a read happened, so that is deferred like any call.
func (g *Gate) stall(tx *ledger.Tx, w *World, effect *tree.Effect, a *absence) error {
	if effect.Intent.Effect == operation.Read && effect.Verifies == nil && w.Config.Traits(effect.Op).DoubtFor(operation.Read).Policy == operation.DoubtSafe {
		return g.deferCall(tx, effect, a, &entry.Decided{Kept: billedEachSend(effect.Intent)})
	}
	if effect.State != tree.InDoubt || tx.Tree.Deferred[effect.ID] == nil || !effect.Deadline.Equal(a.until) {
		g.release(tx, effect, false)
		g.linger(tx, effect)
		g.dropQuestion(tx, effect)
		subject := about(entry.CallDoubt, effect)
		subject.Codes = []string{tree.Outage}
		tx.Append(subject, &entry.Dropped{Reasons: []decision.Reason{{Code: codeInDoubt, Message: "no answer came"}, a.Reason}, Next: a.until})
		g.wake(tx, tx.Tree.Runs[effect.Run])
	}
	if tx.Err() == nil && tx.Now.Sub(effect.Stalled) >= maxOutage {
		return g.askAboutDoubt(tx, w, effect, fmt.Errorf("it has waited for %s for over %s", a.Name, value.FormatDuration(maxOutage)))
	}
	return nil
}

// beforeDoubt probes the upstream of a call whose answer was lost, unless a resend is about to show as much.
// That spares the next write the same fate, and a call on its last send a request.
func (g *Gate) beforeDoubt(f *flight) {
	name, _ := operation.Split(f.op.Name)
	if !settlesItself(f.op.OnDoubt) {
		g.spawn(func() { g.suspect(name) })
	} else if tries(&f.effect) >= operation.MaxSends {
		g.suspect(name)
	}
}
