package gate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"behest/internal/connector"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/receipt"
	"behest/internal/record/tree"
)

// A call that its upstream cannot take is deferred: recorded, charged nothing, and decided afresh when the
// upstream can. It keeps its id, its approvals and its place in a step, so no caller sees a failure.

const (
	// maxOutage is how long a call waits for its upstream before a person is asked.
	maxOutage = time.Hour
	// maxBackoff is the longest that a call which was turned away waits, unless its upstream asks for more.
	maxBackoff = 30 * time.Second
)

// absence is why an upstream takes no call now. Until is zero if only a probe can end it.
type absence struct {
	decision.Reason
	until time.Time
}

func answers(away *connector.Away) string { return fmt.Sprintf("it answered %d", away.Status) }

// absent is nil if a connector takes calls. Its words quote nothing of the upstream's, which agents would read.
func (g *Gate) absent(tx *ledger.Tx, name string) *absence {
	if g.down(tx, name) {
		return &absence{Reason: decision.Reason{Code: tree.Outage, Name: name, Message: name + " is down"}}
	}
	if _, pause := g.upstream(name).bounds(tx.Now); tx.Now.Before(pause) {
		return &absence{decision.Reason{Code: tree.Throttled, Name: name, Message: name + " has asked for no calls until " + pause.Format(time.RFC3339)}, pause}
	}
	return nil
}

// turnedAway is the absence that a call has just met, with a wait that doubles each time.
func (g *Gate) turnedAway(tx *ledger.Tx, effect *tree.Effect, away *connector.Away) *absence {
	name, _ := operation.Split(effect.Op)
	next := tx.Now.Add(min(time.Second<<min(effect.Rejections, 10), maxBackoff))
	a := cmp.Or(g.absent(tx, name), &absence{decision.Reason{Code: tree.Throttled, Name: name, Message: name + " cannot take it now: " + answers(away)}, next})
	if !a.until.IsZero() && a.until.Before(next) {
		a.until = next
	}
	return a
}

// deferrable is false for a call that is of use only now: to a client at the bridge, or to settle a doubt.
func deferrable(call *entry.Call, op *operation.Spec) bool {
	return call.Verifies == "" && !op.NeedsClient(call.Args)
}

// dispatch sends an allowed call, or defers it.
func (g *Gate) dispatch(t *trial, decided *entry.Decided) error {
	if t.absence == nil {
		return g.intend(t, decided)
	}
	return g.deferCall(t.tx, t.effect, t.absence, undecided(decided))
}

// undecided is the record of a call that will be decided again, and so has no verdict.
func undecided(decided *entry.Decided) *entry.Decided {
	return &entry.Decided{Call: decided.Call, Config: decided.Config, Roles: decided.Roles, Grant: decided.Grant, Operation: decided.Operation, Effect: decided.Effect}
}

// deferCall records that a call waits. Unless the record is Kept, any intent of it must be known to have cost nothing.
func (g *Gate) deferCall(tx *ledger.Tx, effect *tree.Effect, a *absence, record *entry.Decided) error {
	if effect.Intent != nil {
		if !record.Kept {
			if err := voidRoles(tx, effect.ID, effect.Latest()); err != nil {
				return err
			}
		}
		// The call will be charged again under the same id, and a later refund must find only that charge.
		tx.Exec(`UPDATE charges SET effect = '' WHERE effect = $1`, effect.ID)
		g.release(tx, effect, true)
		g.dropQuestion(tx, effect)
		closeAbout(tx, effect)
		defer g.Review(tx)
	}
	subject := about(entry.CallDeferred, effect)
	subject.Codes, record.Reasons, record.Deadline = []string{string(a.Code)}, []decision.Reason{a.Reason}, a.until
	tx.Append(subject, record)
	g.wake(tx, tx.Tree.Runs[effect.Run])
	return tx.Err()
}

func closeAbout(tx *ledger.Tx, effect *tree.Effect) {
	if r := effect.Request; r != nil && r.State == tree.Open {
		tx.Append(aboutRequest(entry.RequestClosed, r, tree.Closed), nil)
	}
}

// Resume decides a deferred call afresh, if what it waits for is over. Offer is asked only then, and may give nil to be asked later.
func (g *Gate) Resume(tx *ledger.Tx, w *World, effect *tree.Effect, offer func(connector string) *Offer) error {
	if effect.State != tree.Waiting || tx.Tree.Deferred[effect.ID] == nil {
		return nil
	}
	name, _ := operation.Split(effect.Op)
	if tree.BehindRequest(effect.Reasons) {
		if stillBehind(tx.Tree, effect, tx.Now) {
			return nil
		}
		if offered := offer(name); offered != nil {
			return g.decideAgain(tx, w, effect, offered)
		}
		return nil
	}
	a, r := g.absent(tx, name), effect.Request
	asking := r != nil && r.State == tree.Open
	switch {
	case !asking && tx.Now.Sub(effect.Stalled) >= maxOutage && (a != nil || tx.Now.Before(effect.Deadline)) && !askedLately(tx, name):
		return g.askAboutOutage(tx, w, effect, cmp.Or(a, &absence{Reason: effect.Reasons[0]}))
	case tx.Now.Before(effect.Deadline):
		return nil
	case asking && r.Reasons[0].Code == tree.Throttled:
		// No probe can show that such an upstream would take it, so it waits for the person.
		a = &absence{Reason: effect.Reasons[0]}
	}
	switch {
	case a != nil && !a.until.IsZero():
		return a.busy(tx, effect.Op)
	case a != nil && !effect.Deadline.IsZero():
		return g.deferCall(tx, effect, a, &entry.Decided{})
	case a != nil:
		return nil
	}
	if offered := offer(name); offered != nil {
		return g.decideAgain(tx, w, effect, offered)
	}
	return nil
}

func (a *absence) busy(tx *ledger.Tx, op string) *Busy {
	busy := &Busy{For: soonestProbe, why: op + " was not sent: " + a.Message}
	if !a.until.IsZero() {
		busy.pause = a.until.Sub(tx.Now)
		busy.For = min(busy.pause, time.Minute)
	}
	return busy
}

func (g *Gate) decideAgain(tx *ledger.Tx, w *World, effect *tree.Effect, offer *Offer) error {
	reject := func(state string, code decision.Code, cause error) error {
		closeAbout(tx, effect)
		drop(tx, effect, state, decision.Reason{Code: code, Denies: true, Message: cause.Error()})
		return nil
	}
	op, err := offer.Find(effect.Op)
	loggedOut := lacksLogin(effect.Op, err)
	if loggedOut {
		op, err = g.standIn(tx, w, effect.Op)
	}
	if err != nil {
		return reject(tree.Failed, decision.CodeUnavailable, fmt.Errorf("%s was not sent: %w", effect.Op, err))
	}
	t, err := convene(tx, w, effect, op)
	if err != nil {
		return err
	}
	if err := t.stillFits(); err != nil {
		return reject(tree.Invalid, decision.CodeInvalid, err)
	}
	t.Crowded = t.Crowded && (effect.Request == nil || effect.Request.State != tree.Open) // Its own request makes room.
	decided := t.decide()
	if decided.Verdict == decision.Allow && !loggedOut {
		if err := g.queue(t); err != nil {
			return err
		}
	}
	if closeAbout(tx, effect); loggedOut {
		return g.holdForLogin(t, decided)
	}
	return g.enact(t, decided)
}

// askedLately keeps a tree to one request about a connector at a time, and lets a yes stand for all its calls.
func askedLately(tx *ledger.Tx, name string) bool {
	for _, r := range tx.Tree.Requests {
		if r.Kind == entry.Renewal && r.Reasons[0].Name == name && WaitsForUpstream(r.Reasons) &&
			(r.State == tree.Open || r.State == tree.Approved && tx.Now.Sub(r.Last().At) < maxOutage) {
			return true
		}
	}
	return false
}

// WaitsForUpstream reports whether these are the reasons of a deferred call.
func WaitsForUpstream(reasons []decision.Reason) bool {
	return slices.ContainsFunc(reasons, func(r decision.Reason) bool { return r.Code == tree.Outage || r.Code == tree.Throttled })
}

func (g *Gate) askAboutOutage(tx *ledger.Tx, w *World, effect *tree.Effect, a *absence) error {
	a.Message += ", and the call has waited for over " + value.FormatDuration(maxOutage)
	_, err := g.Open(tx, w, about("", effect), &entry.Asked{Kind: entry.Renewal, Reasons: []decision.Reason{a.Reason}, Claim: effect.Call.Claim,
		Question: fmt.Sprintf("Should it go on waiting? Approve to give this run's calls to %s another %s, or deny to drop this one.", a.Name, value.FormatDuration(maxOutage))})
	return err
}

// dropDeferred ends a run's deferred calls with it.
func dropDeferred(tx *ledger.Tx, run *tree.Run) {
	for _, effect := range tree.InOrder(tx.Tree.Deferred) {
		if effect.Run == run.ID && effect.State == tree.Waiting {
			drop(tx, effect, tree.Denied, decision.Reason{Code: decision.CodeEnded, Denies: true, Message: "the run ended while the call was held"})
		}
	}
}

// dropBarred ends the deferred calls that the end of some permits now denies.
func (g *Gate) dropBarred(tx *ledger.Tx, w *World, s *receipt.Survey) error {
	for _, effect := range tree.InOrder(tx.Tree.Deferred) {
		if effect.State != tree.Waiting || !tx.Tree.Runs[effect.Run].Within(s.Run) {
			continue
		}
		t, err := convene(tx, w, effect, w.known(effect.Op))
		if err != nil {
			return err
		}
		if reason, barred := ending(t.decide(), s.Run, s.Receipt.Permits); barred {
			s.Deferred(effect)
			drop(tx, effect, tree.Denied, reason)
			g.wake(tx, tx.Tree.Runs[effect.Run])
		}
	}
	return nil
}
