package gate

import (
	"cmp"
	"errors"
	"fmt"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Offered stands where a connector's name would, in an agent's call of an Act.
const Offered = "behest"

// Spawn starts a child run, for a step, a call of an offered Act, or a delegating agent. Its calls must
// pass every grant above it, so it can be given any grant at all. An error leaves nothing recorded.
func (g *Gate) Spawn(tx *ledger.Tx, above *tree.Run, subject entry.Subject, issued *entry.Issued) (*tree.Run, error) {
	if err := tx.Tree.CanSpawn(above); err != nil {
		return nil, problem.Conflict.Errorf("%w", err)
	}
	tree.Inherit(issued, above)
	subject.Kind, subject.Run, subject.By = entry.RunIssued, entry.ID("run", tx.Tree.ID, len(tx.Tree.Runs)), above.Issuer
	if tx.Append(subject, issued); tx.Err() != nil {
		return nil, tx.Err()
	}
	g.wake(tx, tx.Tree.Runs[subject.Run])
	return tx.Tree.Runs[subject.Run], nil
}

// invoke is [Gate.Submit] for an offered Act: a child run of one step, which begins with the Act's admission.
func (g *Gate) invoke(tx *ledger.Tx, w *World, run *tree.Run, p Submission) (*tree.Effect, bool, error) {
	if g.Paused.Load() {
		return nil, false, ErrPaused
	}
	effect := &tree.Effect{ID: entry.ID("eff", tx.Tree.ID, len(tx.Tree.Effects)+1), Run: run.ID}
	reject := func(state string, code decision.Code, cause error) (*tree.Effect, bool, error) {
		drop(tx, effect, state, decision.Reason{Code: code, Denies: true, Message: cause.Error()})
		return tx.Tree.Effects[effect.ID], false, tx.Err()
	}
	_, name := operation.Split(p.Op)
	contract := run.Offer[name]
	if contract == nil {
		return reject(tree.Invalid, decision.CodeInvalid, fmt.Errorf("there is no tool %q", name))
	}
	effect.Op = p.Op
	args, isObject := p.Args.V.(map[string]any)
	if !isObject {
		return reject(tree.Invalid, decision.CodeInvalid, cmp.Or(p.unreadable, errors.New("the arguments must be an object")))
	}
	if earlier, err := joined(run, p, tree.Fingerprint(p.Op, args), onceWithin(w, contract), tx.Now); err != nil {
		return reject(tree.Invalid, decision.CodeInvalid, err)
	} else if earlier != nil {
		return earlier, true, nil
	}
	issued := load.Invocation(contract, args)
	issued.Origins, issued.Call = p.Args.Label, &entry.Call{Args: args, Origins: p.Args.Label, Key: p.Key, Claim: p.Claim}
	child, err := g.Spawn(tx, run, entry.Subject{Effect: effect.ID, Op: p.Op}, issued)
	if problem.Of(err) == problem.Conflict {
		return reject(tree.Denied, decision.CodeEnded, err)
	} else if err != nil {
		return nil, false, err
	}
	return child.For, false, nil
}

// replyOfChild says where the run stands that carries out a call of an Act.
func replyOfChild(tx *ledger.Tx, e *tree.Effect, reply Reply) Reply {
	reply.ofAct = true
	for _, deferred := range tx.Tree.Deferred {
		if deferred.Run == e.Child.ID {
			reply.State, reply.Reasons = tree.Waiting, deferred.Reasons
		}
	}
	for _, r := range tree.InOrder(tx.Tree.Open) {
		if r.Run == e.Child.ID && e.Child.State() == tree.Waiting {
			reply.State, reply.Request, reply.Reasons, reply.asking = tree.Waiting, r.ID, r.Reasons, true
			if inDoubt(r.Effect) {
				reply.State = tree.InDoubt
			} else if r.Reasons == nil {
				reply.Reasons = []decision.Reason{{Code: entry.Question, Message: "the Act has a question for them"}}
			}
		}
	}
	late := e.Child.LateCulprit()
	switch ended := e.Child.End; {
	case ended == nil:
	case e.State == tree.Done:
		reply.Result = &operation.Result{Structured: ended.Result.V}
	case ended.Fault == nil:
		reply.Reasons = []decision.Reason{{Code: decision.CodeEnded, Denies: true, Message: e.Child.ID + " was " + e.Child.State()}}
	case late != nil:
		reply.Result = new(operation.Failure(fmt.Sprintf("The Act gave no output, but its call of %s (%s) did happen. Do not make it again.", late.Op, late.ID)))
	case ended.Fault.Kind == act.Failure:
		reply.Result = new(operation.Failure(ended.Fault.Message))
	default:
		reply.Reasons = []decision.Reason{{Code: decision.Code(cmp.Or(ended.Fault.Code, ended.Fault.Kind)), Denies: true, Message: ended.Fault.Message}}
	}
	return reply
}
