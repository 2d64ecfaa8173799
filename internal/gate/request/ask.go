package request

import (
	"context"
	"slices"
	"time"

	"behest/internal/gate"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/source"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// FromAgent is an agent's question, or its reason for wanting more.
type FromAgent struct {
	Run, Claim string
	Choices    []string
	// More is JSON with permits and a budget, or nil for a question.
	More []byte
	Hold *time.Duration
}

// Ask puts an agent's request to a person and waits for a while. An identical one that is still open is joined.
func (in *Inbox) Ask(ctx context.Context, from FromAgent) (gate.Reply, error) {
	set := in.upstreams.Current()
	asked := &entry.Asked{Kind: entry.AskQuestion, Claim: from.Claim, Choices: from.Choices}
	if from.More != nil {
		widening, err := in.readWidening(ctx, set, from.Run, source.File{Text: from.More}, true)
		if err != nil {
			return gate.Reply{}, err
		}
		asked = &entry.Asked{Kind: entry.AskWidening, Claim: from.Claim, Widening: widening}
	}
	var reply gate.Reply
	err := in.ledger.UpdateRun(ctx, from.Run, func(tx *ledger.Tx, run *tree.Run) error {
		in.gate.Abandon(tx, run)
		if r := askedAlready(tx.Tree, run, asked); r != nil {
			reply = gate.Reply{Request: r.ID, Repeat: true}
			return nil
		}
		id, reasons, err := in.gate.OpenAgentRequest(tx, set, entry.Subject{Run: run.ID}, asked)
		reply = gate.Reply{State: tree.EffectDenied, Request: id, Reasons: reasons}
		return err
	})
	if err != nil || reply.Request == "" {
		return reply, err
	}
	settled, err := in.gate.Await(ctx, from.Run, reply.Request, from.Hold)
	settled.Repeat = reply.Repeat
	return settled, err
}

// askedAlready finds an open request of the run's agent that asks the same, or nil.
func askedAlready(t *tree.Tree, run *tree.Run, asked *entry.Asked) *tree.Request {
	for _, r := range t.Open {
		if r.Run != run.ID || r.Effect != nil || r.Raises() || r.AboutFlood() {
			continue
		}
		if r.Claim == asked.Claim && slices.Equal(r.Choices, asked.Choices) && value.Text(r.Widening) == value.Text(asked.Widening) {
			return r
		}
	}
	return nil
}

// Withdraw closes a request, or drops a deferred call, that its agent no longer wants.
func (in *Inbox) Withdraw(ctx context.Context, run, id string) error {
	return in.ledger.UpdateRun(ctx, run, func(tx *ledger.Tx, _ *tree.Run) error {
		reply, err := gate.Find(tx, run, id)
		if err != nil {
			return err
		}
		if tx.Tree.Flooded != 0 {
			return problem.Conflict.Errorf("the run is suspended for a flood, and withdraws nothing until it is renewed")
		}
		if r := tx.Tree.Open[reply.Request]; r != nil && !aboutDoubt(r) && !r.Raises() {
			in.gate.Drop(tx, r)
			in.gate.Wake(tx, tx.Tree.Runs[r.Run])
			return nil
		}
		if e := tx.Tree.Deferred[reply.Effect]; e != nil && e.State == tree.EffectWaiting {
			gate.DropCall(tx, e, tree.EffectDenied, gate.Closure(tree.RequestClosed, "", ""))
		}
		return nil
	})
}

func aboutDoubt(r *tree.Request) bool { return r.Effect != nil && r.Effect.State == tree.EffectInDoubt }
