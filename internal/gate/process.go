package gate

import (
	"context"
	"slices"
	"time"

	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Process is one launch of a program. It can act only while it is its step's present one.
type Process struct {
	Run, Step string
	Launch    int64

	// replayed holds what it has been given of its earlier launches' trail. It is touched only in a transaction.
	replayed map[int]bool
}

// untilTornDown is how long a program waits for a person. It is ended long before.
var untilTornDown = new(24 * time.Hour)

// Within runs fn with the process's step.
func (g *Gate) Within(ctx context.Context, p *Process, fn func(*ledger.Tx, *tree.Run, *tree.Step) error) error {
	return g.ledger.UpdateRun(ctx, p.Run, func(tx *ledger.Tx, run *tree.Run) error {
		if step := run.Steps[p.Step]; step.Launch == p.Launch && run.End == nil {
			return fn(tx, run, step)
		}
		return problem.Conflict.Errorf("this invocation has ended")
	})
}

// replay finds the first thing that an earlier launch did which fits, and has not been given to this one yet.
func (p *Process) replay(step *tree.Step, fits func(tree.TrailItem) bool) (tree.TrailItem, bool) {
	for i, beat := range step.Trail[:step.Earlier] {
		if !p.replayed[i] && fits(beat) {
			if p.replayed == nil {
				p.replayed = map[int]bool{}
			}
			p.replayed[i] = true
			return beat, true
		}
	}
	return tree.TrailItem{}, false
}

// CallFrom is [Gate.Call] for a program. A call that an earlier launch made is answered from the record.
func (g *Gate) CallFrom(ctx context.Context, from *Process, call Call) Reply {
	p := Submission{Op: call.Op, Step: from.Step, Claim: call.Claim, from: from}
	if call.Key != "" {
		p.Key = from.Step + " " + call.Key
	}
	p.Args.V, p.unreadable = ParseArgs(call.Args)
	var reply Reply
	err := g.deciding(ctx, call.Op, func(w *World, offer *Offer) error {
		p.Offer = offer
		return g.Within(ctx, from, func(tx *ledger.Tx, run *tree.Run, step *tree.Step) error {
			if slices.ContainsFunc(step.Trail, func(b tree.TrailItem) bool { return b.Effect != nil && tx.Tree.Abandoned(b.Effect) }) {
				return problem.Conflict.Errorf("an earlier call of this invocation is in doubt")
			}
			p.Args.Label = &origin.Label{Own: step.Input.Label.All().Union(step.Seen), DecidedBy: step.DecidedBy}
			effect, repeat, err := g.Submit(tx, w, run, p)
			if g.wake(tx, run); err == nil {
				reply = Reply{Effect: effect.ID, Repeat: repeat}
			}
			return err
		})
	})
	if err != nil {
		return Refusal(err)
	}
	settled, err := g.Outwait(ctx, from.Run, reply.Effect, untilTornDown)
	if settled.Repeat = reply.Repeat; err != nil {
		settled.State, settled.Effect, settled.Reasons = tree.InDoubt, reply.Effect, Refusal(err).Reasons
	}
	return settled
}

// AskFrom puts a program's question to a person, or gives the answer that an earlier launch waited for.
func (g *Gate) AskFrom(ctx context.Context, from *Process, question string, choices []string) (Reply, error) {
	w, reply := g.World(), Reply{State: tree.Denied}
	err := g.Within(ctx, from, func(tx *ledger.Tx, run *tree.Run, step *tree.Step) (err error) {
		if beat, asked := from.replay(step, func(b tree.TrailItem) bool { return b.Request != nil && b.Request.Claim == question }); asked {
			reply.Request = beat.Request.ID
			return nil
		}
		g.wake(tx, run)
		reply.Request, reply.Reasons, err = g.OpenAgentRequest(tx, w, entry.Subject{Run: run.ID, Step: from.Step}, &entry.Asked{Kind: entry.Question, Claim: question, Choices: choices})
		return err
	})
	if err != nil || reply.Request == "" {
		return reply, err
	}
	return g.Await(ctx, from.Run, reply.Request, untilTornDown)
}

// Scrub removes known secrets from what a process wrote.
func (g *Gate) Scrub(text string) string { return g.scrub(text) }
