package gate

import (
	"fmt"
	"net/http"

	"behest/internal/connector"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/tree"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
)

// A doubt that its on_doubt could settle stalls while the upstream is away, and the sends that met the outage do not count.

func tries(effect *tree.Effect) int { return effect.Sends - effect.Spared }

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

// wait has a flight's call wait for its upstream. Void means that no send of it did anything.
func (g *Gate) wait(tx *ledger.Tx, w *World, f *flight, away *connector.Away, void bool) error {
	effect := tx.Tree.Effects[f.effect.ID]
	a := g.turnedAway(tx, effect, away)
	if void && deferrable(f.effect.Call, f.op) {
		return g.deferCall(tx, effect, a, &entry.Decided{})
	}
	return g.stall(tx, w, effect, a)
}

// stall has a doubt wait for an upstream. Nothing hangs on whether a read happened, so that is deferred like any call.
func (g *Gate) stall(tx *ledger.Tx, w *World, effect *tree.Effect, a *absence) error {
	if effect.Intent.Effect == operation.Read && effect.Verifies == nil && onDoubt(w.Config.Traits(effect.Op), operation.Read).Policy == operation.DoubtSafe {
		return g.deferCall(tx, effect, a, &entry.Decided{})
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
	} else if tries(&f.effect) >= MaxSends {
		g.suspect(name)
	}
}
