package gate

import (
	"log/slog"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Reply is where an effect or a request stands.
type Reply struct {
	// Unproven means that the call may have happened, though it was answered with an error.
	Unproven bool
	// State is done, failed, waiting, denied, in_doubt or invalid.
	State   tree.EffectState
	Effect  string
	Request string
	Reasons []decision.Reason
	Repeat  bool
	// Run is set in the reply to a person.
	Run string
	// Result is the operation's own answer, if it gave one.
	Result *operation.Result
	// Answer is a person's, to a question or a widening.
	Answer *tree.Answer
	// Since is when the call or request was first made.
	Since time.Time
	// Withheld means that the result may not be read. Reasons then says why, and State still what became of the call.
	Withheld bool
	// RetryAfter is set for a bridged call that was not sent, since its upstream takes none for so long.
	RetryAfter time.Duration

	// sent is the call with its decision, where that is at hand. OfAct marks the call of an offered Act.
	sent  *tree.Effect
	ofAct bool
	// resultEntry is the entry that has Result, where that has yet to be read.
	resultEntry int64
	// undelivered means that the agent has yet to have this reply.
	undelivered bool
	// asking means that a person has yet to answer.
	asking bool
}

// Refusal is the reply to a call that could not be recorded, and so was not made.
func Refusal(err error) Reply {
	if ledger.Unsure(err) {
		// Its intent may be on record, and would then be treated as any call in doubt.
		return Reply{State: tree.EffectInDoubt, Reasons: []decision.Reason{{Code: decision.CodeUnavailable, Message: err.Error()}}}
	}
	if problem.Of(err) == problem.Internal {
		slog.Error("a call could not be decided", "error", err)
	}
	return Reply{State: tree.EffectDenied, Reasons: []decision.Reason{denial(decision.CodeUnavailable, err.Error())}}
}

// Find says where one of a run's effects or requests stands. It leaves a call's result unread.
func Find(tx *ledger.Tx, run, id string) (Reply, error) {
	effect := tx.Tree.Effects[id]
	request := tx.Tree.Requests[id]
	if request != nil {
		effect = request.Effect
		// What an offered Act waits for is what the call of it waits for.
		if call := tx.Tree.Runs[request.Run].For; call != nil && call.Run == run {
			effect = call
		}
	}
	switch {
	case effect != nil && effect.Run == run && effect.Verifies == nil && !operation.OnFolder(effect.Op):
		return stateOf(tx, effect), nil
	case request != nil && request.Run == run:
		return replyOfRequest(request), nil
	}
	return Reply{}, problem.NotFound.Errorf("this run has no call or request %q", id)
}

// ReplyOf says where an effect stands.
func ReplyOf(tx *ledger.Tx, e *tree.Effect) (Reply, error) {
	reply := stateOf(tx, e)
	if reply.resultEntry == 0 {
		return reply, nil
	}
	outcome, err := ledger.Payload[entry.Outcome](tx, reply.resultEntry)
	if err != nil {
		return reply, err
	}
	reply.Result = &outcome.Result
	reply.resultEntry = 0
	return reply, nil
}

// stateOf is [ReplyOf], with the result left unread.
func stateOf(tx *ledger.Tx, e *tree.Effect) Reply {
	reply := Reply{State: e.State, Effect: e.ID, Reasons: e.Reasons(), Since: e.Made, undelivered: e.Undelivered && !e.Pending()}
	if e.Request != nil {
		reply.Request = e.Request.ID
		reply.asking = isOpen(e.Request)
	}
	if e.Child != nil {
		return replyOfAct(tx.Tree, e, reply)
	}
	if tx.Tree.Unsettled[e.ID] != nil {
		reply.State = tree.EffectInFlight // or about to be sent again
	}
	if tx.Tree.Deferred[e.ID] != nil {
		reply.State = tree.EffectWaiting
	}
	if e.Question != nil {
		// The upstream's words are for the person alone.
		reply.waitFor(e.Question, []decision.Reason{{Code: decision.Code(entry.AskQuestion), Message: "its server has a question for them"}})
	}
	reply.Unproven = e.Unproven && !e.Late
	reply.resultEntry = e.ResultEntry
	if e.Late && e.State == tree.EffectFailed && e.Step == "" {
		// An agent that was left to think that it failed would make it again.
		reply.State = tree.EffectDone
		reply.resultEntry = e.LateEntry
	}
	return reply
}

// waitFor makes the reply one that waits for the answer to an open request.
func (r *Reply) waitFor(request *tree.Request, reasons []decision.Reason) {
	r.State = tree.EffectWaiting
	r.Request = request.ID
	r.Reasons = reasons
	r.asking = true
}

func replyOfRequest(r *tree.Request) Reply {
	reply := Reply{Request: r.ID, Since: r.Opened}
	last := r.Last()
	switch r.State {
	case tree.RequestOpen:
		reply.State = tree.EffectWaiting
	case tree.RequestApproved, tree.RequestAnswered:
		reply.State = tree.EffectDone
		reply.Answer = &last
	default:
		reply.State = tree.EffectDenied
		reply.Reasons = []decision.Reason{Closure(r.State, last.By, last.Note)}
	}
	return reply
}
