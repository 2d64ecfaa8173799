package gate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"behest/internal/auth/people"
	"behest/internal/gate/facts"
	"behest/internal/gate/limit"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// The gate opens requests, and closes those that nobody answers. Package request takes the answers.

// Open opens a request about a run, a step or an effect, and charges it to the run's attention. It gives the request's id.
func (g *Gate) Open(tx *ledger.Tx, set *upstream.Set, subject entry.Subject, asked *entry.Asked) (string, error) {
	run := tx.Tree.Runs[subject.Run]
	asked.Lapses = tx.Now.Add(cmp.Or(answerWithin(asked.Reasons), run.AnswerWithin))
	if step := run.Steps[subject.Step]; step != nil && step.Fault == nil && !inDoubt(tx.Tree.Effects[subject.Effect]) {
		asked.Lapses = grant.Earliest(asked.Lapses, step.Deadline)
	}
	id := nextRequest(tx)
	subject.Kind = entry.RequestOpened
	subject.Request = id
	subject.State = string(asked.Kind)
	tx.Append(subject, asked)
	if asked.Raises() || asked.Kind == entry.AskNotice {
		return id, nil
	}
	role, err := people.RoleOf(tx, run.Issuer)
	if err != nil {
		return "", err
	}
	return id, limit.AddToRoleMeters(tx, set.Config.Roles, role, id, []operation.Charge{{Meter: operation.MeterRequests, Amount: value.Int(1)}})
}

// answerWithin is the shortest time that any reason gives for an answer, or 0.
func answerWithin(reasons []decision.Reason) time.Duration {
	var within time.Duration
	for _, r := range reasons {
		if r.AnswerWithin > 0 && (within == 0 || r.AnswerWithin < within) {
			within = r.AnswerWithin
		}
	}
	return within
}

// OpenAgentRequest opens a request in an agent's or a model's own words and gives its id, or says why it may not.
func (g *Gate) OpenAgentRequest(tx *ledger.Tx, set *upstream.Set, subject entry.Subject, asked *entry.Asked) (string, []decision.Reason, error) {
	if err := tx.Room(); err != nil {
		return "", nil, err
	}
	run := tx.Tree.Runs[subject.Run]
	barred, err := g.Barred(tx, set, run, subject.Step)
	if err != nil {
		return "", nil, err
	}
	if barred != nil && (run.End != nil || fromOutside(run, subject.Step)) {
		return "", []decision.Reason{*barred}, nil
	}
	issuer, err := facts.Env(tx, set).Person(run, run.Issuer)
	if err != nil {
		return "", nil, err
	}
	chain := []*grant.Link{issuer.Link}
	for _, r := range run.Chain() {
		chain = append(chain, r.Link)
	}
	strict := slices.ContainsFunc(run.Chain(), func(r *tree.Run) bool { return r.Grant.Strict })
	reasons := decision.Attention(chain, len(tx.Tree.Open) >= tree.MaxOpenRequests, false, tx.Now)
	if strict && asked.Widening != nil {
		reasons = append(reasons, denial(decision.CodeOutsideGrant, "this task denies whatever its grant does not permit"))
	}
	if reasons == nil {
		id, err := g.Open(tx, set, subject, asked)
		return id, nil, err
	}
	if fromOutside(run, subject.Step) {
		g.count(tx, run, subject.Step, reasons[0].Code)
	}
	if !lacksAttention(reasons[len(reasons)-1]) {
		return "", reasons, nil
	}
	raise, _ := planRaise(tx, reasons)
	return "", reasons, g.openRaise(tx, set, raise)
}

// Drop ends a request that is no longer wanted.
func (g *Gate) Drop(tx *ledger.Tx, r *tree.Request) { g.closeRequest(tx, r, tree.RequestClosed) }

// closeRequest ends a request that nobody answered, and with it the call that it held.
func (g *Gate) closeRequest(tx *ledger.Tx, r *tree.Request, state tree.RequestState) {
	tx.Append(AboutRequest(entry.RequestClosed, r, state), nil)
	switch {
	case r.Effect != nil && r.Effect.State == tree.EffectWaiting:
		DropCall(tx, r.Effect, tree.EffectDenied, Closure(state, "", ""))
	case inDoubt(r.Effect) && r.Kind != entry.AskQuestion:
		g.limits.Release(tx, r.Effect)
	}
}

// closeRequestOf closes the open request about a call, if it has one, and leaves the call as it is.
func closeRequestOf(tx *ledger.Tx, effect *tree.Effect) {
	if isOpen(effect.Request) {
		tx.Append(AboutRequest(entry.RequestClosed, effect.Request, tree.RequestClosed), nil)
	}
}

// dropQuestion closes what a call asked, once no answer can reach it.
func (g *Gate) dropQuestion(tx *ledger.Tx, effect *tree.Effect) {
	if effect.Question != nil {
		g.Drop(tx, effect.Question)
	}
}

// Closure says why a request that came to this state gave no yes.
func Closure(state tree.RequestState, by, note string) decision.Reason {
	switch state {
	case tree.RequestLapsed:
		return denial(decision.CodeLapsed, "nobody answered in time")
	case tree.RequestClosed:
		return denial(decision.CodeEnded, "the run has ended, or the request was withdrawn")
	default:
		if note != "" {
			note = ": " + note
		}
		return denial(decision.CodeRefused, fmt.Sprintf("%s said no%s", by, note))
	}
}

func isOpen(r *tree.Request) bool { return r != nil && r.State == tree.RequestOpen }

func inDoubt(effect *tree.Effect) bool { return effect != nil && effect.State == tree.EffectInDoubt }
