package gate

import (
	"cmp"
	"errors"
	"fmt"

	"behest/internal/gate/facts"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// Submission is a call that someone wants made. Every door ends in one.
type Submission struct {
	Op string
	// Catalog is that of the operation's connector.
	Catalog *upstream.Catalog
	Args    origin.Value
	// Unreadable is the error of [operation.ParseArgs], if Args has no value.
	Unreadable error
	// Step is the path of the step that calls, or empty for an outside agent.
	Step       string
	Key, Claim string
	// Replay, if set, finds the call that a program has made already with these checked arguments, or gives nil.
	Replay func(op *operation.Spec, fingerprint string) *tree.Effect

	// verifies names the call in doubt that this read is to settle.
	verifies string
	// closed says why the agent may no longer use some bytes among the arguments.
	closed []decision.Reason
}

// object gives the arguments, if they are an object.
func (s Submission) object() (map[string]any, error) {
	args, isObject := s.Args.V.(map[string]any)
	if !isObject {
		return nil, cmp.Or(s.Unreadable, errors.New("the arguments must be an object"))
	}
	return args, nil
}

// Submit decides a call inside tx. An allowed call is sent once tx is on disk.
// Repeat reports that the call joined an earlier one, and nothing was decided.
// A refused call of an agent or a program has no id if it was not stored.
// With an error for which [limit.AsBusy] holds, nothing has been recorded.
func (g *Gate) Submit(tx *ledger.Tx, set *upstream.Set, run *tree.Run, s Submission) (_ *tree.Effect, repeat bool, _ error) {
	if g.Paused() {
		return nil, false, ErrPaused
	}
	if err := tx.Room(); err != nil {
		return nil, false, err
	}
	if err := set.Err(); err != nil {
		return nil, false, err
	}
	if s.Step == "" { // The coordinator does this before it moves a step.
		g.Abandon(tx, run)
	}
	if err := g.suspendIfFlooding(tx, set, run, s.Step); err != nil {
		return nil, false, err
	}
	effect := tree.NewEffect(nextEffect(tx), run.ID, s.Step, "", &entry.Call{Verifies: s.verifies})
	op, err := s.Catalog.Find(s.Op)
	loggedOut := upstream.LacksLogin(s.Op, err) && s.verifies == ""
	if loggedOut {
		op, err = g.upstreams.StandIn(tx, set, s.Op)
	}
	if problem.Of(err) == problem.NotFound {
		// The name stays out of the entry, which cannot be erased: an agent wrote it.
		return g.reject(tx, effect, tree.EffectInvalid, decision.CodeInvalid, err)
	}
	if err != nil {
		return g.reject(tx, effect, tree.EffectFailed, decision.CodeUnavailable, notSent(s.Op, err))
	}
	effect.Op = op.Name
	args, err := s.object()
	if err != nil {
		return g.reject(tx, effect, tree.EffectInvalid, decision.CodeInvalid, err)
	}
	call := &entry.Call{Args: args, Origins: s.Args.Label, Key: s.Key, Claim: s.Claim, Verifies: s.verifies}
	effect = effect.With(call)
	c, err := facts.Unmetered(tx, set, effect, op)
	if err != nil {
		return nil, false, err
	}
	a := g.attemptOf(tx, set, c, effect, loggedOut)
	if err := a.prepare(); err != nil {
		return g.reject(tx, effect, tree.EffectInvalid, decision.CodeInvalid, err)
	}
	call.Args = a.Case.Call.Args
	earlier, err := a.repeats(s)
	if err != nil {
		return g.reject(tx, effect, tree.EffectInvalid, decision.CodeInvalid, err)
	}
	if earlier != nil {
		return earlier, true, nil
	}
	if len(s.closed) > 0 {
		return g.rejectClosed(tx, effect, s.closed)
	}
	if reason := barred(tx.Tree, run); reason != nil && s.verifies == "" && fromOutside(run, s.Step) {
		return g.drop(tx, effect, tree.EffectDenied, *reason), false, nil
	}

	a.Decided, err = facts.Decide(tx, c)
	if err != nil {
		return nil, false, err
	}
	a.Decided.Call = call
	if err := a.queue(); err != nil {
		return nil, false, err
	}
	if reasons := a.Decided.Reasons; s.verifies != "" && !a.Allowed() {
		return g.reject(tx, effect, tree.EffectDenied, reasons[0].Code, errors.New(decision.Explain(reasons)))
	}
	err = a.Enact()
	return cmp.Or(a.refused, tx.Tree.Effects[effect.ID]), false, cmp.Or(err, tx.Err())
}

// reject ends a new call without a decision, and gives what [Gate.Submit] then does.
func (g *Gate) reject(tx *ledger.Tx, e *tree.Effect, state tree.EffectState, code decision.Code, cause error) (*tree.Effect, bool, error) {
	dropped := g.drop(tx, e, state, denial(code, cause.Error()))
	return dropped, false, tx.Err()
}

func notSent(op string, cause error) error { return fmt.Errorf("%s was not sent: %w", op, cause) }
