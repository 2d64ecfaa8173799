package gate

import (
	"fmt"
	"net/http"

	"behest/internal/connector"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// A doubt that its on_doubt could settle stalls while the upstream is away, and the sends that met the outage do not count.

// tries is how many of an effect's sends count toward [operation.MaxSends].
func tries(effect *tree.Effect) int { return effect.Sends - effect.UncountedSends }

func settlesItself(how operation.Doubt) bool {
	return how.Policy == operation.DoubtSafe || how.Policy == operation.DoubtKeyed || how.Policy == operation.DoubtVerify
}

// mayWait reports whether a send that met an absent upstream is to wait for it, rather than fail or follow its on_doubt at once.
func (f *flight) mayWait(tx *ledger.Tx, void bool) bool {
	effect := tx.Tree.Effects[f.effect.ID]
	switch {
	case effect.Sends != f.effect.Sends, tx.Tree.Runs[effect.Run].End != nil, tx.Tree.Abandoned(effect):
		return false
	case f.op.NeedsClient(f.effect.Call().Args):
		return false
	case void && deferrable(f.effect.Call(), f.op):
		return true
	}
	return settlesItself(f.op.OnDoubt) && tx.Tree.Unsettled[effect.ID] != nil
}

// mayBeBilled reports whether a provider that is up may have done a priced call's work. Such a call
// has only its on_doubt's few sends, since each could cost what no budget would see.
func (f *flight) mayBeBilled(tx *ledger.Tx, away *connector.Away) bool {
	pastGateway := away.Status == http.StatusBadGateway || away.Status == http.StatusGatewayTimeout
	return f.op.Price != nil && pastGateway && !f.gate.upstreams.IsDown(tx, f.connector())
}

// mayGoAgain reports whether a write that its upstream turned down is to be made again by itself, as a new call.
// One that costs something or needed a person is in doubt instead, and so is one that its grant has no room to repeat.
func (f *flight) mayGoAgain(tx *ledger.Tx, set *upstream.Set) bool {
	effect := tx.Tree.Effects[f.effect.ID]
	first := effect.Sends == 1 && effect.State == tree.EffectInFlight
	if !first || f.op.OnDoubt.Policy != operation.DoubtAsk || len(f.op.Cost) > 0 || !deferrable(effect.Call(), f.op) {
		return false
	}
	a, err := f.gate.Redecide(tx, effect, Cause{Why: TurnedDown, Set: set, Catalog: upstream.Only(f.op)})
	if err != nil {
		return false
	}
	return a.Allowed()
}

// waitForUpstream defers or stalls the flight's call. Void means that no send of it did anything.
func (f *flight) waitForUpstream(tx *ledger.Tx, set *upstream.Set, away *connector.Away, void bool) error {
	effect := tx.Tree.Effects[f.effect.ID]
	a := f.gate.turnedAway(tx, effect, away)
	// A read is atomic, so one that is answered with "busy" has cost nothing.
	busy := away.Busy() || away.Status == http.StatusServiceUnavailable
	safeRead := f.op.Effect == operation.Read && f.op.OnDoubt.Policy == operation.DoubtSafe
	if (void || busy && safeRead) && deferrable(f.effect.Call(), f.op) {
		return f.gate.deferCall(tx, effect, a, &entry.Decided{})
	}
	return f.gate.doubt(tx, set, effect).stall(a)
}

// probeBeforeDoubt probes the upstream of a call whose answer was lost, unless a resend is about to show as much.
// That spares the next write the same fate, and a call on its last send a request.
func (f *flight) probeBeforeDoubt() {
	g := f.gate
	switch {
	case !settlesItself(f.op.OnDoubt):
		g.background.Go(func() { g.upstreams.Suspect(f.connector()) })
	case tries(&f.effect) >= operation.MaxSends:
		g.upstreams.Suspect(f.connector())
	}
}

// stall has a doubt wait for an upstream. Nothing hangs on whether a read happened, so that is deferred like any call.
func (d doubt) stall(a *absence) error {
	g, tx, effect := d.gate, d.tx, d.effect
	if effect.Intent.Effect == operation.Read && effect.Verifies == nil && d.how().Policy == operation.DoubtSafe {
		return g.deferCall(tx, effect, a, &entry.Decided{Kept: billedEachSend(effect.Intent)})
	}
	recorded := effect.State == tree.EffectInDoubt && tx.Tree.Deferred[effect.ID] != nil && effect.Deadline.Equal(a.until)
	if !recorded {
		g.limits.ReleaseTurn(tx, effect)
		g.limits.Linger(tx, effect)
		g.dropQuestion(tx, effect)
		subject := About(entry.CallDoubt, effect)
		subject.Codes = []string{tree.Outage}
		reasons := []decision.Reason{{Code: codeInDoubt, Message: "no answer came"}, a.Reason}
		tx.Append(subject, &entry.Dropped{Reasons: reasons, Next: a.until})
		g.Wake(tx, d.run())
	}
	if err := tx.Err(); err != nil {
		return err
	}
	if tx.Now.Sub(effect.Stalled) < upstream.MaxOutage {
		return nil
	}
	return d.ask(fmt.Errorf("it has waited for %s for over %s", a.Name, value.FormatDuration(upstream.MaxOutage)))
}
