package gate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"behest/internal/gate/facts"
	"behest/internal/gate/limit"
	"behest/internal/kernel/constraint"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
	"behest/internal/ledger"
	"behest/internal/load/permit"
	"behest/internal/problem"
	"behest/internal/record/decisioninput"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// Attempt is one decision of one call, within one transaction. Nothing of it is recorded until [Attempt.Enact].
type Attempt struct {
	Case    *decisioninput.Case
	Decided *entry.Decided

	gate *Gate
	tx   *ledger.Tx
	set  *upstream.Set
	op   *operation.Spec
	run  *tree.Run
	// step is nil for an outside agent's call.
	step *tree.Step
	// effect need not be in the tree yet.
	effect *tree.Effect
	// loggedOut means that op only stands in for the real operation, since its connector has no login.
	loggedOut bool

	// absence is why the call is to be deferred, and adapted the limit that its connector has adapted to. Queue sets both.
	absence *absence
	adapted int
	// refused is a new call that Enact has refused, which need not be in the tree.
	refused *tree.Effect
}

func (g *Gate) attempt(tx *ledger.Tx, set *upstream.Set, effect *tree.Effect, op *operation.Spec, loggedOut bool) (*Attempt, error) {
	c, err := facts.Case(tx, set, effect, op)
	if err != nil {
		return nil, err
	}
	return g.attemptOf(tx, set, c, effect, loggedOut), nil
}

func (g *Gate) attemptOf(tx *ledger.Tx, set *upstream.Set, c *decisioninput.Case, effect *tree.Effect, loggedOut bool) *Attempt {
	run := tx.Tree.Runs[effect.Run]
	return &Attempt{
		Case:      c,
		gate:      g,
		tx:        tx,
		set:       set,
		op:        c.Call.Op,
		run:       run,
		step:      run.Steps[effect.Step],
		effect:    effect,
		loggedOut: loggedOut,
	}
}

// Allowed reports whether the decision lets the call be sent.
func (a *Attempt) Allowed() bool { return a.Decided.Verdict == decision.Allow }

// Refusal is nil if a call that has been sent before is still allowed.
func (a *Attempt) Refusal() error {
	if a.Allowed() {
		return nil
	}
	return problem.Conflict.Errorf("it is no longer allowed: %s", decision.Explain(a.Decided.Reasons))
}

// sentBefore reports whether the call has been sent and has no outcome. It still has its lock, and cannot be deferred.
func (a *Attempt) sentBefore() bool { return a.Case.Resend || a.Case.Afresh }

func (a *Attempt) connector() string {
	name, _ := operation.Split(a.op.Name)
	return name
}

// prepare fixes the arguments. From here on, the value checked is the value recorded, shown and sent.
func (a *Attempt) prepare() error {
	args := a.Case.Call.Args
	if a.effect.Step != "" {
		// A step's arguments were computed, so they have not met the limits of the wire.
		if err := operation.CheckArgs(args); err != nil {
			return err
		}
	}
	if arg := a.op.OnDoubt.Arg; arg != "" {
		if _, given := args[arg]; given || constraint.Lookalike(args, arg) != nil {
			return fmt.Errorf("leave out %s, which Behest sets to the call's idempotency key", arg)
		}
	}
	properties := a.op.Input.Properties()
	budget := work.Standard("checking the arguments' names")
	for name := range properties {
		if !budget.Spend(constraint.CostOfLookalike(args, name)) {
			return budget.Err()
		}
		err := constraint.Lookalike(args, name)
		if err == nil {
			continue
		}
		if !budget.Spend(constraint.CostOfLookalike(properties, name)) || !declaresTwice(properties, name) {
			return cmp.Or(budget.Err(), err)
		}
	}
	args, err := decision.Prepare(&a.Case.Question, a.run.Dir)
	if err != nil {
		return fmt.Errorf("the arguments do not fit %s: %w", a.op.Name, err)
	}
	a.Case.Call.Args = args
	if err := a.checkBytes(args); err != nil {
		return err
	}
	_, err = limit.LockedRecord(a.op, args)
	return err
}

func declaresTwice(properties map[string]any, name string) bool {
	return constraint.Lookalike(properties, name) != nil
}

// stillFits checks a waiting call's recorded arguments against its real operation, and leaves them as they are.
func (a *Attempt) stillFits() error {
	recorded := a.Case.Call.Args
	defer func() { a.Case.Call.Args = recorded }()
	if err := a.prepare(); err != nil {
		return err
	}
	if value.Key(a.Case.Call.Args) != value.Key(recorded) {
		return errors.New("the grant now reads its arguments differently")
	}
	return nil
}

// queue gives an error for which [limit.AsBusy] holds if an allowed call cannot have its turn now,
// or has to be decided again. One that is not to be sent yet needs no turn.
func (a *Attempt) queue() error {
	if !a.Allowed() || a.loggedOut {
		return nil
	}
	if err := a.set.Confirm(a.tx); err != nil {
		return err
	}
	if err := a.tx.Room(); err != nil {
		return err
	}
	if err := a.set.KeepOpen(a.tx, a.connector()); err != nil {
		return err
	}
	if away := a.gate.absent(a.tx, a.connector()); away != nil {
		if a.sentBefore() || !deferrable(a.effect.Call(), a.op) {
			return away.busy(a.tx, a.op.Name)
		}
		a.absence = away
		return nil
	}
	a.adapted, _ = a.gate.upstreams.Bounds(a.connector(), a.tx.Now)
	return a.gate.limits.Queue(a.tx, a.needs())
}

func (a *Attempt) needs() limit.Needs {
	c := a.set.Config.Connectors[a.connector()]
	needs := limit.Needs{Op: a.op.Name, Parallel: permit.Tighter(c.Parallel, a.adapted), Adapted: a.adapted > 0, Rate: c.Rate, Per: c.Per}
	if !a.sentBefore() {
		needs.Record, _ = limit.LockedRecord(a.op, a.Case.Call.Args) // Prepare has refused a record that cannot be named.
	}
	return needs
}

// Enact records the decision, and does what it says.
func (a *Attempt) Enact() error {
	switch {
	case a.loggedOut:
		return a.holdForLogin()
	case a.Allowed() && a.absence != nil:
		return a.gate.deferCall(a.tx, a.effect, a.absence, undecided(a.Decided))
	case a.Allowed():
		return a.intend()
	case a.Decided.Verdict == decision.Ask:
		return a.hold()
	}
	return a.deny()
}

// record appends a decision that sends nothing, and gives its subject.
func (a *Attempt) record(kind entry.Kind) entry.Subject {
	subject := About(kind, a.effect)
	subject.Codes = codes(a.Decided.Reasons)
	a.tx.Append(subject, a.Decided)
	return subject
}

func (a *Attempt) deny() error {
	reasons := a.Decided.Reasons
	if slices.ContainsFunc(reasons, lacksAttention) {
		return a.withoutAttention()
	}
	a.recordDenial()
	if a.Case.Afresh {
		return a.gate.AskAboutDoubt(a.tx, a.set, a.effect, fmt.Errorf("its retry is denied: %s", decision.Explain(reasons)))
	}
	return nil
}

// hold puts a call to a person.
func (a *Attempt) hold() error {
	reasons := a.Decided.Reasons
	if r := a.coveringRenewal(); r != nil {
		reason := reasons[slices.IndexFunc(reasons, decision.Reason.Renews)]
		reason.Message += ", and " + r.ID + " asks to renew it"
		return a.deferBehind(reason)
	}
	subject := a.record(entry.CallHeld)
	asked := &entry.Asked{Kind: entry.AskApproval, Reasons: reasons, Claim: a.effect.Call().Claim}
	if decision.Renews(reasons) {
		asked.Kind = entry.AskRenewal
		asked.Renews = overtaken(a.run, a.tx.Now)
	}
	if a.Case.Afresh {
		asked.Question = "This call has been sent before, and may have happened. To send it again is a new call, and may make it happen twice."
	}
	_, err := a.gate.Open(a.tx, a.set, subject, asked)
	return err
}

// holdForLogin holds a call under a request for renewal. It has its real decision once somebody has logged in.
// Nobody is troubled for a call that no login could let through.
func (a *Attempt) holdForLogin() error {
	needed := upstream.LoginNeeded(a.connector()).Error()
	if reasons := a.Decided.Reasons; a.Decided.Verdict == decision.Deny {
		a.drop(tree.EffectDenied, denial(reasons[0].Code, decision.Explain(reasons)))
		return nil
	}
	if a.Case.Crowded {
		a.drop(tree.EffectFailed, denial(decision.CodeUnavailable, needed))
		return nil
	}
	reasons := []decision.Reason{{Code: decision.CodeLogin, Message: needed}}
	a.Decided.Decision = decision.Decision{Verdict: decision.Ask, Reasons: reasons}
	subject := a.record(entry.CallHeld)
	id, err := a.gate.Open(a.tx, a.set, subject, &entry.Asked{Kind: entry.AskRenewal, Reasons: reasons, Claim: a.effect.Call().Claim})
	if err != nil {
		return err
	}
	// The login may have come since the connector was asked.
	a.tx.After(func() {
		a.gate.background.Go(func() { a.gate.redecideLater(a.effect.Run, id, a.connector()) })
	})
	return nil
}

// intend records an intent, and sends the call once that is on disk.
func (a *Attempt) intend() error {
	tx, decided := a.tx, a.Decided
	if a.sentBefore() && a.needsClient() {
		a.gate.giveUp(tx, a.effect) // A resend needs the client's connection, which has closed.
		return nil
	}
	timeout := a.timeout()
	decided.Deadline = tx.Now.Add(timeout)
	decided.IdempotencyKey = a.effect.ID
	decided.Carrier = a.op.OnDoubt.Carrier()
	tookHolds := limit.Take(tx, a.effect.ID, a.needs(), decided.Deadline)
	decided.Holds = tookHolds || a.Case.Afresh && a.effect.Intent.Holds
	tx.Append(About(entry.CallIntent, a.effect), decided)
	if err := tx.Err(); err != nil {
		return err
	}
	if !a.Case.Resend {
		send := tx.Tree.Effects[a.effect.ID].Latest()
		if err := limit.ChargeSend(tx, a.set.Config.Roles, a.effect.ID, send); err != nil {
			return err
		}
	}
	if a.gate.ledger.Shared() && a.isBridged() && a.effect.Request != nil {
		a.gate.leaveForClient(tx, a.effect)
		return nil
	}
	a.fly(timeout)
	return nil
}

// timeout is the operation's. A read's is cut to what is left of its step's timeout and its Act's lifetime.
// A write's is not: a task could otherwise put its own writes in doubt at will.
func (a *Attempt) timeout() time.Duration {
	timeout := a.op.Timeout
	if a.op.Price != nil && a.needsClient() && a.set.Config.Traits(a.op.Name).Timeout == 0 {
		timeout = defaultRelayTimeout
	}
	if a.op.Effect != operation.Read || a.step == nil {
		return timeout
	}
	if deadline := a.step.Deadline; !deadline.IsZero() && a.tx.Now.Before(deadline) {
		timeout = min(timeout, deadline.Sub(a.tx.Now))
	}
	if a.step.Ran < a.step.Lifetime {
		timeout = min(timeout, a.step.Lifetime-a.step.Ran)
	}
	return timeout
}
