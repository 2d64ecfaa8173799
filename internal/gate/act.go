package gate

import (
	"cmp"
	"fmt"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/load/task"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// Offered stands where a connector's name would, in an agent's call of an Act.
const Offered = "behest"

// submitAct is [Gate.Submit] for an offered Act: a child run of one step, which begins with the Act's admission.
func (g *Gate) submitAct(tx *ledger.Tx, set *upstream.Set, run *tree.Run, s Submission) (*tree.Effect, bool, error) {
	if g.Paused() {
		return nil, false, ErrPaused
	}
	if err := tx.Room(); err != nil {
		return nil, false, err
	}
	barred, err := g.Barred(tx, set, run, "")
	if err != nil {
		return nil, false, err
	}
	effect := tree.NewEffect(nextEffect(tx), run.ID, "", "", nil)
	_, name := operation.Split(s.Op)
	contract := run.Offer[name]
	if contract == nil {
		return g.reject(tx, effect, tree.EffectInvalid, decision.CodeInvalid, fmt.Errorf("there is no tool %q", name))
	}
	effect.Op = s.Op
	args, err := s.object()
	if err != nil {
		return g.reject(tx, effect, tree.EffectInvalid, decision.CodeInvalid, err)
	}
	var within time.Duration
	if contract.Call != nil {
		within = OnceWithin(set.Config.Traits(contract.Call.Op))
	}
	earlier, err := joined(run, s, tree.Fingerprint(s.Op, args), within, tx.Now)
	if err != nil {
		return g.reject(tx, effect, tree.EffectInvalid, decision.CodeInvalid, err)
	}
	if earlier != nil {
		return earlier, true, nil
	}
	if len(s.closed) > 0 {
		return g.rejectClosed(tx, effect, s.closed)
	}
	if barred != nil {
		return g.drop(tx, effect, tree.EffectDenied, *barred), false, nil
	}
	issued := task.Invocation(contract, args)
	issued.Origins = s.Args.Label
	issued.Call = &entry.Call{Args: args, Origins: s.Args.Label, Key: s.Key, Claim: s.Claim}
	child, err := g.above.Spawn(tx, run, entry.Subject{Effect: effect.ID, Op: s.Op}, issued)
	if problem.Of(err) == problem.Conflict {
		return g.reject(tx, effect, tree.EffectDenied, decision.CodeEnded, err)
	}
	if err != nil {
		return nil, false, err
	}
	return child.For, false, nil
}

// replyOfAct says where the run stands that carries out a call of an Act.
func replyOfAct(t *tree.Tree, e *tree.Effect, reply Reply) Reply {
	child := e.Child
	reply.ofAct = true
	for _, deferred := range t.Deferred {
		if deferred.Run == child.ID {
			reply.State = tree.EffectWaiting
			reply.Reasons = deferred.Reasons()
		}
	}
	for _, r := range tree.InOrder(t.Open) {
		if r.Run != child.ID || child.State() != tree.RunWaiting {
			continue
		}
		reply.waitFor(r, r.Reasons)
		switch {
		case inDoubt(r.Effect):
			reply.State = tree.EffectInDoubt
		case r.Reasons == nil:
			reply.Reasons = []decision.Reason{{Code: decision.Code(entry.AskQuestion), Message: "the Act has a question for them"}}
		}
	}
	ended := child.End
	if ended == nil {
		return reply
	}
	late := child.LateSuccess()
	switch fault := ended.Fault; {
	case e.State == tree.EffectDone:
		reply.Result = &operation.Result{Structured: ended.Result().V}
	case fault == nil:
		reply.Reasons = []decision.Reason{denial(decision.CodeEnded, child.ID+" was "+string(child.State()))}
	case late != nil:
		text := fmt.Sprintf("The Act gave no output, but its call of %s (%s) did happen. Do not make it again.", late.Op, late.ID)
		reply.Result = new(operation.Failure(text))
	case fault.Kind == act.Failure:
		reply.Result = new(operation.Failure(fault.Message))
	default:
		reply.Reasons = []decision.Reason{denial(decision.Code(cmp.Or(fault.Code, fault.Kind)), fault.Message)}
	}
	return reply
}
