package gate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Submission is a call that someone wants made. Every door ends in one.
type Submission struct {
	Op string
	// Offer is that of the operation's connector.
	Offer *Offer
	Args  origin.Value
	// Step is the path of the step that calls, or empty for an outside agent.
	Step       string
	Key, Claim string

	unreadable error
	verifies   string
	from       *Process
}

// Submit decides a call inside tx. An allowed call is sent once tx is on disk.
// Repeat reports that the call joined an earlier one, and nothing was decided.
// With a [*Busy] error, nothing has been recorded.
func (g *Gate) Submit(tx *ledger.Tx, w *World, run *tree.Run, p Submission) (effect *tree.Effect, repeat bool, err error) {
	if g.Paused.Load() {
		return nil, false, ErrPaused
	} else if w.unconfirmed != nil {
		return nil, false, w.unconfirmed
	}
	if p.Step == "" { // The coordinator does this before it moves a step.
		g.Abandon(tx, run)
	}
	effect = &tree.Effect{ID: entry.ID("eff", tx.Tree.ID, len(tx.Tree.Effects)+1), Run: run.ID, Step: p.Step}
	reject := func(state string, code decision.Code, cause error) (*tree.Effect, bool, error) {
		drop(tx, effect, state, decision.Reason{Code: code, Denies: true, Message: cause.Error()})
		return tx.Tree.Effects[effect.ID], false, tx.Err()
	}
	op, err := p.Offer.Find(p.Op)
	loggedOut := lacksLogin(p.Op, err) && p.verifies == ""
	if loggedOut {
		op, err = g.standIn(tx, w, p.Op)
	}
	if problem.Of(err) == problem.NotFound {
		// The name stays out of the entry, which cannot be erased: an agent wrote it.
		return reject(tree.Invalid, decision.CodeInvalid, err)
	} else if err != nil {
		return reject(tree.Failed, decision.CodeUnavailable, fmt.Errorf("%s was not sent: %w", p.Op, err))
	}
	effect.Op = op.Name
	args, isObject := p.Args.V.(map[string]any)
	if !isObject {
		return reject(tree.Invalid, decision.CodeInvalid, cmp.Or(p.unreadable, errors.New("the arguments must be an object")))
	}
	effect.Call = &entry.Call{Args: args, Origins: p.Args.Label, Key: p.Key, Claim: p.Claim, Verifies: p.verifies}
	t, err := convene(tx, w, effect, op)
	if err != nil {
		return nil, false, err
	}
	if err := t.prepare(); err != nil {
		return reject(tree.Invalid, decision.CodeInvalid, err)
	}
	if p.from != nil {
		fingerprint := tree.Fingerprint(op.Name, t.Call.Args)
		if beat, made := p.from.replay(t.step, func(b tree.TrailItem) bool { return b.Effect != nil && b.Effect.Fingerprint == fingerprint }); made {
			return beat.Effect, true, nil
		}
		// A program's calls may overlap, and a call that its last launch joined left no beat of its own to replay.
		for i, beat := range t.step.Trail {
			if e := beat.Effect; e != nil && e.Fingerprint == fingerprint && p.Key == "" &&
				(e.Pending() || i < t.step.Earlier && e.State == tree.Done && tx.Now.Sub(t.step.Launched) < window(op.Traits)) {
				return e, true, nil
			}
		}
	}
	if (t.step == nil || t.step.Chooses() && op.Price == nil) && p.verifies == "" {
		if earlier, err := joined(run, p, tree.Fingerprint(op.Name, t.Call.Args), window(op.Traits), tx.Now); err != nil {
			return reject(tree.Invalid, decision.CodeInvalid, err)
		} else if earlier != nil {
			return earlier, true, nil
		}
	}
	decided := t.decide()
	if decided.Call = effect.Call; loggedOut {
		err = g.holdForLogin(t, decided)
		return tx.Tree.Effects[effect.ID], false, cmp.Or(err, tx.Err())
	} else if decided.Verdict == decision.Allow {
		if err := g.queue(t); err != nil {
			return nil, false, err
		}
	} else if p.verifies != "" {
		return reject(tree.Denied, decided.Reasons[0].Code, errors.New(decision.Explain(decided.Reasons)))
	}
	err = g.enact(t, decided)
	return tx.Tree.Effects[effect.ID], false, cmp.Or(err, tx.Err())
}

// prepare fixes the arguments. From here on, the value checked is the value recorded, shown and sent.
func (t *trial) prepare() (err error) {
	if t.effect.Step != "" {
		// A step's arguments were computed, so they have not met the limits of the wire.
		if _, err := ParseArgs([]byte(value.Text(t.Call.Args))); err != nil {
			return err
		}
	}
	if arg := t.Call.Op.OnDoubt.Arg; arg != "" {
		if _, given := t.Call.Args[arg]; given || constraint.Lookalike(t.Call.Args, arg) != nil {
			return fmt.Errorf("leave out %s, which Behest sets to the call's idempotency key", arg)
		}
	}
	properties := t.Call.Op.Input.Properties()
	for name := range properties {
		if err := constraint.Lookalike(t.Call.Args, name); err != nil && !declaresTwice(properties, name) {
			return err
		}
	}
	if t.Call.Args, err = decision.Prepare(&t.Question, t.run.Dir); err != nil {
		return fmt.Errorf("the arguments do not fit %s: %w", t.Call.Op.Name, err)
	}
	t.effect.Call.Args = t.Call.Args
	_, err = t.lock()
	return err
}

func declaresTwice(properties map[string]any, name string) bool {
	return constraint.Lookalike(properties, name) != nil
}

// ParseArgs reads arguments strictly, and within the limits. None at all are an empty object.
func ParseArgs(raw []byte) (any, error) {
	if len(raw) > operation.MaxArgs {
		return nil, fmt.Errorf("the arguments are larger than %d MiB", operation.MaxArgs>>20)
	}
	if len(raw) == 0 || string(raw) == "null" {
		return map[string]any{}, nil
	}
	args, err := value.Parse(raw)
	if err != nil {
		return nil, fmt.Errorf("the arguments cannot be read: %w", err)
	}
	return args, nil
}

// enact records a decision, and does what it says.
func (g *Gate) enact(t *trial, decided *entry.Decided) error {
	switch decided.Verdict {
	case decision.Allow:
		return g.dispatch(t, decided)
	case decision.Ask:
		return g.holdCall(t, decided)
	}
	if slices.ContainsFunc(decided.Reasons, lacksAttention) {
		return g.withoutAttention(t, decided)
	}
	t.record(entry.CallDenied, decided)
	if t.Afresh {
		return g.askAboutDoubt(t.tx, t.world, t.effect, fmt.Errorf("its retry is denied: %s", decision.Explain(decided.Reasons)))
	}
	return nil
}

// record appends a decision that sends nothing, and gives its subject.
func (t *trial) record(kind entry.Kind, decided *entry.Decided) entry.Subject {
	subject := about(kind, t.effect)
	subject.Codes = codes(decided.Reasons)
	t.tx.Append(subject, decided)
	return subject
}

// holdCall puts a call to a person.
func (g *Gate) holdCall(t *trial, decided *entry.Decided) error {
	if r := renewalFor(t, decided.Reasons); r != nil {
		reason := decided.Reasons[slices.IndexFunc(decided.Reasons, decision.Reason.Renews)]
		reason.Message += ", and " + r.ID + " asks to renew it"
		return g.deferBehind(t, decided, reason)
	}
	subject := t.record(entry.CallHeld, decided)
	asked := &entry.Asked{Kind: entry.Approval, Reasons: decided.Reasons, Claim: t.effect.Call.Claim}
	if decision.Renews(decided.Reasons) {
		asked.Kind = entry.Renewal
		asked.Renews = overtaken(t.run, t.Now)
	}
	if t.Afresh {
		asked.Question = "This call has been sent before, and may have happened. To send it again is a new call, and may make it happen twice."
	}
	_, err := g.Open(t.tx, t.world, subject, asked)
	return err
}

// drop ends an effect that was never sent, with no decision.
func drop(tx *ledger.Tx, effect *tree.Effect, state string, reason decision.Reason) {
	subject := about(entry.CallDropped, effect)
	subject.State, subject.Codes = state, []string{string(reason.Code)}
	tx.Append(subject, &entry.Dropped{Reasons: []decision.Reason{reason}})
}

func codes(reasons []decision.Reason) (all []string) {
	for _, r := range reasons {
		all = append(all, string(r.Code))
	}
	return all
}
