package gate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"behest/internal/connector"
	"behest/internal/gate/limit"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// A call that its upstream cannot take is deferred: recorded, charged nothing, and decided afresh when the
// upstream can. It keeps its id, its approvals and its place in a step, so no caller sees a failure.

// maxBackoff is the longest that a call which was turned away waits, unless its upstream asks for more.
const maxBackoff = 30 * time.Second

// absence is why an upstream takes no call now.
type absence struct {
	decision.Reason
	// until is zero if only a probe can end it.
	until time.Time
}

func throttled(name, message string, until time.Time) *absence {
	return &absence{decision.Reason{Code: tree.Throttled, Name: name, Message: message}, until}
}

// busy is the error of a call that cannot be deferred, and has to wait the absence out.
func (a *absence) busy(tx *ledger.Tx, op string) *limit.Busy {
	busy := &limit.Busy{For: upstream.SoonestProbe, Why: op + " was not sent: " + a.Message}
	if !a.until.IsZero() {
		busy.Pause = a.until.Sub(tx.Now)
		busy.For = min(busy.Pause, time.Minute)
	}
	return busy
}

// absent is nil if a connector takes calls. Its words quote nothing of the upstream's, which agents would read.
func (g *Gate) absent(tx *ledger.Tx, name string) *absence {
	if g.upstreams.IsDown(tx, name) {
		return &absence{Reason: decision.Reason{Code: tree.Outage, Name: name, Message: name + " is down"}}
	}
	if _, pause := g.upstreams.Bounds(name, tx.Now); tx.Now.Before(pause) {
		return throttled(name, name+" has asked for no calls until "+pause.Format(time.RFC3339), pause)
	}
	return nil
}

// turnedAway is the absence that a call has just met, with a wait that doubles each time.
func (g *Gate) turnedAway(tx *ledger.Tx, effect *tree.Effect, away *connector.Away) *absence {
	name, _ := operation.Split(effect.Op)
	next := tx.Now.Add(min(time.Second<<min(effect.Rejections, 10), maxBackoff))
	a := g.absent(tx, name)
	if a == nil {
		return throttled(name, name+" cannot take it now: "+upstream.StatusText(away), next)
	}
	if !a.until.IsZero() && a.until.Before(next) {
		a.until = next
	}
	return a
}

// deferrable is false for a call that is of use only now: to a client at the bridge, or to settle a doubt.
func deferrable(call *entry.Call, op *operation.Spec) bool {
	return call.Verifies == "" && !op.NeedsClient(call.Args)
}

// undecided is the record of a call that will be decided again, and so has no verdict.
func undecided(decided *entry.Decided) *entry.Decided {
	return &entry.Decided{
		Call:      decided.Call,
		Config:    decided.Config,
		Roles:     decided.Roles,
		Grant:     decided.Grant,
		Operation: decided.Operation,
		Effect:    decided.Effect,
	}
}

// deferCall records that a call waits. Unless the record is Kept, any intent of it must be known to have cost nothing.
func (g *Gate) deferCall(tx *ledger.Tx, effect *tree.Effect, a *absence, record *entry.Decided) error {
	wasSent := effect.Intent != nil
	if wasSent {
		if !record.Kept {
			if err := limit.RefundSends(tx, effect.ID, effect.Latest()); err != nil {
				return err
			}
		}
		limit.CloseCharges(tx, effect.ID)
		g.limits.Release(tx, effect)
		g.dropQuestion(tx, effect)
		closeRequestOf(tx, effect)
	}
	subject := About(entry.CallDeferred, effect)
	subject.Codes = []string{string(a.Code)}
	record.Reasons = []decision.Reason{a.Reason}
	record.Deadline = a.until
	tx.Append(subject, record)
	g.Wake(tx, tx.Tree.Runs[effect.Run])
	if wasSent {
		g.above.Settled(tx)
	}
	return tx.Err()
}

// Resume decides a deferred call afresh, if what it waits for is over.
// CatalogOf is asked only then, and may give nil to be asked later.
func (g *Gate) Resume(tx *ledger.Tx, set *upstream.Set, effect *tree.Effect, catalogOf func(connector string) *upstream.Catalog) error {
	if effect.State != tree.EffectWaiting || tx.Tree.Deferred[effect.ID] == nil {
		return nil
	}
	if tree.BehindRequest(effect.Reasons()) {
		if stillBehind(tx.Tree, effect, tx.Now) {
			return nil
		}
	} else {
		waits, err := g.waitForUpstream(tx, set, effect)
		if err != nil || waits {
			return err
		}
	}
	name, _ := operation.Split(effect.Op)
	catalog := catalogOf(name)
	if catalog == nil {
		return nil
	}
	cause := Cause{Why: Resumed, Set: set, Catalog: catalog, Request: effect.Request}
	return g.goOn(tx, effect, cause, func() { closeRequestOf(tx, effect) })
}

// waitForUpstream reports whether a deferred call has yet to wait for its upstream. It asks a person about one that has waited long.
func (g *Gate) waitForUpstream(tx *ledger.Tx, set *upstream.Set, effect *tree.Effect) (bool, error) {
	name, _ := operation.Split(effect.Op)
	a := g.absent(tx, name)
	asking := isOpen(effect.Request)
	backingOff := tx.Now.Before(effect.Deadline)
	waitedLong := tx.Now.Sub(effect.Stalled) >= upstream.MaxOutage
	switch {
	case !asking && waitedLong && (a != nil || backingOff) && !askedLately(tx, name):
		return true, g.askAboutOutage(tx, set, effect, cmp.Or(a, &absence{Reason: effect.Reasons()[0]}))
	case backingOff:
		return true, nil
	case asking && effect.Request.Reasons[0].Code == tree.Throttled:
		// No probe can show that such an upstream would take it, so it waits for the person.
		a = &absence{Reason: effect.Reasons()[0]}
	}
	switch {
	case a == nil:
		return false, nil
	case !a.until.IsZero():
		return true, a.busy(tx, effect.Op)
	case !effect.Deadline.IsZero():
		// Its time has come and no later one is known, so that is taken off the record.
		return true, g.deferCall(tx, effect, a, &entry.Decided{})
	}
	return true, nil
}

// askedLately keeps a tree to one request about a connector at a time, and lets a yes stand for all its calls.
func askedLately(tx *ledger.Tx, name string) bool {
	for _, r := range tx.Tree.Requests {
		if r.Kind != entry.AskRenewal || r.Reasons[0].Name != name || !WaitsForUpstream(r.Reasons) {
			continue
		}
		if r.State == tree.RequestOpen || r.State == tree.RequestApproved && tx.Now.Sub(r.Last().At) < upstream.MaxOutage {
			return true
		}
	}
	return false
}

// WaitsForUpstream reports whether these are the reasons of a deferred call.
func WaitsForUpstream(reasons []decision.Reason) bool {
	return slices.ContainsFunc(reasons, func(r decision.Reason) bool { return r.Code == tree.Outage || r.Code == tree.Throttled })
}

func (g *Gate) askAboutOutage(tx *ledger.Tx, set *upstream.Set, effect *tree.Effect, a *absence) error {
	const question = "Should it go on waiting? Approve to give this run's calls to %s another %s, or deny to drop this one."
	long := value.FormatDuration(upstream.MaxOutage)
	a.Message += ", and the call has waited for over " + long
	_, err := g.Open(tx, set, About("", effect), &entry.Asked{
		Kind:     entry.AskRenewal,
		Reasons:  []decision.Reason{a.Reason},
		Claim:    effect.Call().Claim,
		Question: fmt.Sprintf(question, a.Name, long),
	})
	return err
}
