package gate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"behest/internal/gate/limit"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/decisioninput"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// Why is a reason to decide a call again.
type Why int

// The causes.
const (
	// Approved is a person's yes to a held call.
	Approved Why = iota + 1
	// Renewed is the renewal or the login for which a held call waited.
	Renewed
	// Resumed is the end of the outage, or of the request, behind which a call was deferred.
	Resumed
	// PermitEnded asks whether the end of a permit denies a call that waits.
	PermitEnded
	// Resent is an on_doubt's sending of a call again.
	Resent
	// Retried is a person's `retry` of a call in doubt.
	Retried
	// TurnedDown asks whether a write that its upstream turned down would be allowed a second time.
	TurnedDown
	// Continued is a person's answer to the question of a call in flight.
	Continued
	// Claimed is a node's taking of an approved call whose client waits there.
	Claimed
)

// Cause is why a call is decided again, and under what.
type Cause struct {
	Why Why
	Set *upstream.Set
	// Catalog is that of the call's connector.
	Catalog *upstream.Catalog
	// Request is the one that the call waited under, if any.
	Request *tree.Request
	// Approve adds the approval to the case, or refuses to. Only [Approved] has it.
	Approve func(*decisioninput.Case) error
}

// countsAs says what a call that is decided again is charged, and which approvals it has.
type countsAs int

const (
	// firstSend has yet to be sent. It is charged, and keeps the approvals that it has gathered.
	// A retry that waits for approval counts so too: it has only the approvals given since its last send.
	firstSend countsAs = iota + 1
	// sameCall is charged nothing more, and keeps the approvals that its first send had.
	sameCall
	// newCall is charged again, and the approvals of its earlier sends do not count.
	newCall
	// newIfBilled is a newCall if each send of it is billed, and otherwise the sameCall.
	newIfBilled
	// newUnlessFree is the sameCall only where a second send can neither do nor cost anything more:
	// a free read, or a write whose key the provider still knows.
	newUnlessFree
)

// schemaCheck says when a call's arguments are checked again, against the operation as it is now.
type schemaCheck int

const (
	never schemaCheck = iota + 1
	always
	// afterLogin is for a call that has only been checked against a stand-in.
	afterLogin
)

// turn says how an allowed call stands to the limits that runs share.
type turn int

const (
	// waitsTurn has the caller try again later if others are ahead of it.
	waitsTurn turn = iota + 1
	// hasTurn is in flight already.
	hasTurn
	// noTurn is only asked about, and is not sent on this decision.
	noTurn
)

// rule is how a cause has a call decided.
type rule struct {
	counts countsAs
	schema schemaCheck
	turn   turn
	// makesRoom means that the call's own open request closes, so it does not count toward the most that may be open.
	makesRoom bool
	// mayAwaitLogin has the call held, not refused, if its connector has lost its login.
	mayAwaitLogin bool
}

var rules = map[Why]rule{
	Approved:    {counts: firstSend, schema: afterLogin, turn: waitsTurn},
	Renewed:     {counts: firstSend, schema: always, turn: waitsTurn, makesRoom: true},
	Resumed:     {counts: firstSend, schema: always, turn: waitsTurn, makesRoom: true, mayAwaitLogin: true},
	PermitEnded: {counts: firstSend, schema: never, turn: noTurn},
	Resent:      {counts: newIfBilled, schema: never, turn: waitsTurn},
	Retried:     {counts: newUnlessFree, schema: never, turn: waitsTurn},
	TurnedDown:  {counts: newCall, schema: never, turn: noTurn},
	Continued:   {counts: sameCall, schema: never, turn: hasTurn},
	Claimed:     {counts: sameCall, schema: never, turn: hasTurn},
}

// NotOffered is the error of a call whose operation cannot be had now. It reads as its cause does.
type NotOffered struct{ error }

func (e NotOffered) Unwrap() error { return e.error }

// unfit is the error of a call whose arguments no longer pass.
type unfit struct{ error }

func (e unfit) Unwrap() error { return e.error }

// Redecide decides a recorded call again, from its recorded arguments, under the rules and roles of now. It records
// nothing: the caller records what ended the wait, and then calls [Attempt.Enact] if the call is to go on.
// With an error for which [limit.AsBusy] holds, the caller may try again.
func (g *Gate) Redecide(tx *ledger.Tx, effect *tree.Effect, cause Cause) (*Attempt, error) {
	rule, known := rules[cause.Why]
	if !known {
		return nil, fmt.Errorf("there is no cause %d for which to decide a call again", cause.Why)
	}
	op, err := cause.Catalog.Find(effect.Op)
	loggedOut := rule.mayAwaitLogin && upstream.LacksLogin(effect.Op, err)
	if loggedOut {
		op, err = g.upstreams.StandIn(tx, cause.Set, effect.Op)
	}
	if err != nil {
		return nil, NotOffered{err}
	}
	a, err := g.attempt(tx, cause.Set, effect, op, loggedOut)
	if err != nil {
		return nil, err
	}
	if rule.schema == always || rule.schema == afterLogin && cause.Request.AwaitsLogin() {
		if err := a.stillFits(); err != nil {
			return nil, unfit{problem.Conflict.Errorf("%w", err)}
		}
	}
	if rule.makesRoom && isOpen(cause.Request) {
		a.Case.Crowded = false
	}
	switch rule.counts.of(effect, cause.Set, tx.Now) {
	case sameCall:
		a.Case.Resend = true
	case newCall:
		a.Case.StartAfresh()
	default:
	}
	if cause.Approve != nil {
		if err := cause.Approve(a.Case); err != nil {
			return nil, err
		}
	}
	a.Decided = a.Case.Decide()
	if rule.turn == noTurn {
		return a, nil
	}
	err = a.queue()
	if _, behindOthers := errors.AsType[*limit.Busy](err); behindOthers && rule.turn == hasTurn {
		return a, nil
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

// of gives firstSend, sameCall or newCall.
func (c countsAs) of(effect *tree.Effect, set *upstream.Set, now time.Time) countsAs {
	var afresh bool
	switch c {
	case firstSend, sameCall, newCall:
		return c
	case newIfBilled:
		afresh = billedEachSend(effect.Intent)
	case newUnlessFree:
		afresh = billedEachSend(effect.Intent)
		if effect.Intent.Effect != operation.Read {
			afresh = !keyHolds(effect, set.Config.Traits(effect.Op).OnDoubt, now)
		}
	}
	if afresh {
		return newCall
	}
	return sameCall
}

// billedEachSend reports whether an intent is a read that costs something, such as a model call.
// No upstream takes its resend for the same call.
func billedEachSend(intent *entry.Decided) bool {
	costs := func(c operation.Charge) bool { return c.Meter != operation.MeterCalls }
	return intent.Effect == operation.Read && slices.ContainsFunc(intent.Charges, costs)
}

// keyHolds reports whether the provider would know the call again: it was sent with its key, and not too long ago.
func keyHolds(effect *tree.Effect, how operation.Doubt, now time.Time) bool {
	return how.Policy == operation.DoubtKeyed && effect.Intent.Carrier == how.Carrier() && now.Sub(effect.FirstSent) < how.Window
}

// goOn decides a waiting call again, and does what the decision says. A call whose operation has gone, or whose
// arguments no longer fit, ends. In either case endWait is called first. With an error, the call still waits.
func (g *Gate) goOn(tx *ledger.Tx, effect *tree.Effect, cause Cause, endWait func()) error {
	a, err := g.Redecide(tx, effect, cause)
	if _, gone := errors.AsType[NotOffered](err); gone {
		endWait()
		DropCall(tx, effect, tree.EffectFailed, denial(decision.CodeUnavailable, notSent(effect.Op, err).Error()))
		return nil
	}
	if _, invalid := errors.AsType[unfit](err); invalid {
		endWait()
		DropCall(tx, effect, tree.EffectInvalid, denial(decision.CodeInvalid, err.Error()))
		return nil
	}
	if err != nil {
		return err
	}
	endWait()
	return a.Enact()
}
