package gate

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"behest/internal/auth/people"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Open opens a request about a run, a step or an effect, and charges it to the run's attention.
func (g *Gate) Open(tx *ledger.Tx, w *World, subject entry.Subject, asked *entry.Asked) (id string, err error) {
	run := tx.Tree.Runs[subject.Run]
	var within time.Duration
	for _, r := range asked.Reasons {
		if r.AnswerWithin > 0 && (within == 0 || r.AnswerWithin < within) {
			within = r.AnswerWithin
		}
	}
	asked.Lapses = tx.Now.Add(cmp.Or(within, run.AnswerWithin))
	if step := run.Steps[subject.Step]; step != nil && step.Fault == nil && !inDoubt(tx.Tree.Effects[subject.Effect]) {
		asked.Lapses = grant.Earliest(asked.Lapses, step.Deadline)
	}
	subject.Kind, subject.Request, subject.State = entry.RequestOpened, nextRequest(tx), asked.Kind
	tx.Append(subject, asked)
	if asked.Raises() || asked.Kind == entry.AskNotice {
		return subject.Request, nil
	}
	role, err := people.RoleOf(tx, run.Issuer)
	if err != nil {
		return "", err
	}
	return subject.Request, chargeRole(tx, w, roleLink+role, subject.Request, []operation.Charge{{Meter: operation.MeterRequests, Amount: value.Int(1)}})
}

func nextRequest(tx *ledger.Tx) string { return entry.ID("req", tx.Tree.ID, len(tx.Tree.Requests)+1) }

func inDoubt(effect *tree.Effect) bool { return effect != nil && effect.State == tree.InDoubt }

// AgentRequest is an agent's question, or its reason for wanting more.
type AgentRequest struct {
	Run, Claim string
	Choices    []string
	// More is JSON with permits and a budget, or nil for a question.
	More []byte
	Hold *time.Duration
}

// Ask puts an agent's plea to a person and waits for a while. An identical plea that is still open is joined.
func (g *Gate) Ask(ctx context.Context, plea AgentRequest) (Reply, error) {
	w, asked := g.World(), &entry.Asked{Kind: entry.Question, Claim: plea.Claim, Choices: plea.Choices}
	if plea.More != nil {
		var err error
		asked.Kind, asked.Choices = entry.AskWidening, nil
		if asked.Widening, err = g.readWidening(ctx, w, plea.Run, load.File{Text: plea.More}, true); err != nil {
			return Reply{}, err
		}
	}
	var reply Reply
	err := g.ledger.UpdateRun(ctx, plea.Run, func(tx *ledger.Tx, run *tree.Run) error {
		g.Abandon(tx, run)
		for _, r := range tx.Tree.Open {
			if r.Run == run.ID && r.Effect == nil && !r.Raises() && r.Claim == asked.Claim && slices.Equal(r.Choices, asked.Choices) && value.Text(r.Widening) == value.Text(asked.Widening) {
				reply = Reply{Request: r.ID, Repeat: true}
				return nil
			}
		}
		var err error
		reply.State = tree.Denied
		reply.Request, reply.Reasons, err = g.OpenAgentRequest(tx, w, entry.Subject{Run: run.ID}, asked)
		return err
	})
	if err != nil || reply.Request == "" {
		return reply, err
	}
	settled, err := g.Await(ctx, plea.Run, reply.Request, plea.Hold)
	settled.Repeat = reply.Repeat
	return settled, err
}

// OpenAgentRequest opens a request in an agent's or a model's own words, or says why it may not.
func (g *Gate) OpenAgentRequest(tx *ledger.Tx, w *World, subject entry.Subject, asked *entry.Asked) (id string, reasons []decision.Reason, err error) {
	run := tx.Tree.Runs[subject.Run]
	issuer, err := standing(tx, w, run, run.Issuer)
	chain, strict := []*grant.Link{issuer.Link}, false
	for _, r := range run.Chain() {
		chain, strict = append(chain, r.Link), strict || r.Grant.Strict
	}
	if reasons = decision.Attention(chain, len(tx.Tree.Open) >= tree.MaxOpenRequests, false, tx.Now); run.End != nil {
		reasons = append(reasons, closure(tree.Closed, "", ""))
	} else if strict && asked.Widening != nil {
		reasons = append(reasons, decision.Reason{Code: decision.CodeOutsideGrant, Denies: true, Message: "this task denies whatever its grant does not permit"})
	}
	switch {
	case err != nil:
	case reasons == nil:
		id, err = g.Open(tx, w, subject, asked)
	case lacksAttention(reasons[len(reasons)-1]):
		raise, _ := planRaise(tx, reasons)
		err = g.openRaise(tx, w, raise)
	}
	return id, reasons, err
}

// readWidening reads permits for a run. A file with no path is taken to lie beside the task.
func (g *Gate) readWidening(ctx context.Context, w *World, run string, file load.File, byAgent bool) (*entry.Widening, error) {
	var current grant.Grant
	err := g.ledger.UpdateRun(ctx, run, func(_ *ledger.Tx, r *tree.Run) error {
		current, file.Path = *r.Link.Grant, cmp.Or(file.Path, filepath.Join(r.Dir, "(request)"))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return load.Widening(file, byAgent, &current, g.Setting(ctx, w))
}

// Withdraw closes a request, or drops a deferred call, that its agent no longer wants.
func (g *Gate) Withdraw(ctx context.Context, run, id string) error {
	return g.ledger.UpdateRun(ctx, run, func(tx *ledger.Tx, _ *tree.Run) error {
		reply, err := find(tx, run, id)
		if r := tx.Tree.Open[reply.Request]; r != nil && !inDoubt(r.Effect) && !r.Raises() {
			g.Drop(tx, r)
			g.wake(tx, tx.Tree.Runs[r.Run])
		} else if e := tx.Tree.Deferred[reply.Effect]; e != nil && e.State == tree.Waiting {
			drop(tx, e, tree.Denied, closure(tree.Closed, "", ""))
		}
		return err
	})
}

// Drop ends a request that is no longer wanted.
func (g *Gate) Drop(tx *ledger.Tx, r *tree.Request) { g.closeRequest(tx, r, tree.Closed) }

func aboutRequest(kind entry.Kind, r *tree.Request, state string) entry.Subject {
	subject := entry.Subject{Kind: kind, Run: r.Run, Step: r.Step, Request: r.ID, State: state}
	if r.Effect != nil {
		subject.Effect, subject.Op = r.Effect.ID, r.Effect.Op
	}
	return subject
}

// closeRequest ends a request that nobody answered, and with it the call that it held.
func (g *Gate) closeRequest(tx *ledger.Tx, r *tree.Request, state string) {
	tx.Append(aboutRequest(entry.RequestClosed, r, state), nil)
	if r.Effect != nil && r.Effect.State == tree.Waiting {
		drop(tx, r.Effect, tree.Denied, closure(state, "", ""))
	} else if inDoubt(r.Effect) && r.Kind != entry.Question {
		g.release(tx, r.Effect, true)
	}
}

// closure says why a request that came to this state gave no yes.
func closure(state, by, note string) decision.Reason {
	switch {
	case state == tree.Lapsed:
		return decision.Reason{Code: decision.CodeLapsed, Denies: true, Message: "nobody answered in time"}
	case state == tree.Closed:
		return decision.Reason{Code: decision.CodeEnded, Denies: true, Message: "the run has ended, or the request was withdrawn"}
	case note != "":
		note = ": " + note
	}
	return decision.Reason{Code: decision.CodeRefused, Denies: true, Message: fmt.Sprintf("%s said no%s", by, note)}
}
