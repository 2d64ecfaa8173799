// Package invocation makes the calls and asks the questions of a running program, in its step's name.
// What an earlier launch of the same program did is answered from the record. Start at [New].
package invocation

import (
	"context"
	"slices"
	"time"

	"behest/internal/gate"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// untilTornDown is how long a program waits for a person. It is ended long before.
var untilTornDown = new(24 * time.Hour)

// Parts is what a process acts through.
type Parts struct {
	Ledger    *ledger.Ledger
	Gate      *gate.Gate
	Upstreams *upstream.Registry
}

// Process is one launch of a program. It can act only while it is its step's present one.
type Process struct {
	Run, Step string
	// Launch is the entry that recorded its start.
	Launch int64

	parts Parts
	// replayed holds what it has been given of its earlier launches' trail. It is touched only in a transaction.
	replayed map[int]bool
}

// New gives the process that an entry launched for a step.
func New(parts Parts, run, step string, launch int64) *Process {
	return &Process{Run: run, Step: step, Launch: launch, parts: parts, replayed: map[int]bool{}}
}

var errEnded = problem.Conflict.Errorf("this invocation has ended")

func (p *Process) isPresent(run *tree.Run) bool {
	return run.End == nil && run.Steps[p.Step].Launch == p.Launch
}

// Read gives fn the process's step as it stands. Fn must not change it.
func (p *Process) Read(ctx context.Context, fn func(step *tree.Step, now time.Time) error) error {
	return p.parts.Ledger.ReadLive(ctx, p.Run, func(s *ledger.Snapshot, run *tree.Run) error {
		if !p.isPresent(run) {
			return errEnded
		}
		return fn(run.Steps[p.Step], s.Now)
	})
}

// within runs fn in a transaction, with the process's step.
func (p *Process) within(ctx context.Context, fn func(*ledger.Tx, *tree.Run, *tree.Step) error) error {
	return p.parts.Ledger.UpdateRun(ctx, p.Run, func(tx *ledger.Tx, run *tree.Run) error {
		if !p.isPresent(run) {
			return errEnded
		}
		return fn(tx, run, run.Steps[p.Step])
	})
}

// Call is [gate.Gate.Call] for a program.
func (p *Process) Call(ctx context.Context, call gate.Call) gate.Reply {
	g := p.parts.Gate
	s := gate.Submission{Op: call.Op, Step: p.Step, Claim: call.Claim}
	if call.Key != "" {
		s.Key = p.Step + " " + call.Key
	}
	s.Args.V, s.Unreadable = operation.ParseArgs(call.Args)
	var submitted gate.Reply
	err := g.Deciding(ctx, call.Op, func(set *upstream.Set, catalog *upstream.Catalog) error {
		return p.within(ctx, func(tx *ledger.Tx, run *tree.Run, step *tree.Step) error {
			leftInDoubt := func(item tree.TrailItem) bool { return item.Effect != nil && tx.Tree.Abandoned(item.Effect) }
			if slices.ContainsFunc(step.Trail, leftInDoubt) {
				return problem.Conflict.Errorf("an earlier call of this invocation is in doubt")
			}
			s.Catalog = catalog
			s.Args.Label = &origin.Label{Own: step.Input().Label.All().Union(step.Seen), DecidedBy: step.DecidedBy}
			s.Replay = func(op *operation.Spec, fingerprint string) *tree.Effect {
				return p.madeAlready(step, op, fingerprint, call.Key != "", tx.Now)
			}
			effect, repeat, err := g.Submit(tx, set, run, s)
			g.Wake(tx, run)
			if err != nil {
				return err
			}
			submitted = gate.Reply{State: effect.State, Effect: effect.ID, Reasons: effect.Reasons(), Repeat: repeat}
			return nil
		})
	})
	if err != nil {
		return gate.Refusal(err)
	}
	gate.Decided(ctx, submitted)
	if submitted.State != tree.EffectInFlight {
		gate.ForgetArguments(ctx, call)
	}
	if submitted.Effect == "" {
		return submitted
	}
	reply, err := g.Outwait(ctx, p.Run, submitted.Effect, untilTornDown)
	reply.Repeat = submitted.Repeat
	if err != nil {
		reply.State = tree.EffectInDoubt
		reply.Effect = submitted.Effect
		reply.Reasons = gate.Refusal(err).Reasons
	}
	return reply
}

// madeAlready finds the call of this step that stands for one which the program makes now, or nil.
func (p *Process) madeAlready(step *tree.Step, op *operation.Spec, fingerprint string, keyed bool, now time.Time) *tree.Effect {
	same := func(item tree.TrailItem) bool { return item.Effect != nil && item.Effect.Fingerprint == fingerprint }
	if item, made := p.replay(step, same); made {
		return item.Effect
	}
	if keyed {
		return nil
	}
	// A program's calls may overlap, and a call that its last launch joined left no item of its own to replay.
	justLaunched := now.Sub(step.Launched) < gate.OnceWithin(op.Traits)
	for i, item := range step.Trail {
		if same(item) && (item.Effect.Pending() || i < step.Earlier && item.Effect.State == tree.EffectDone && justLaunched) {
			return item.Effect
		}
	}
	return nil
}

// replay finds the first thing that an earlier launch did which fits, and has not been given to this one yet.
func (p *Process) replay(step *tree.Step, fits func(tree.TrailItem) bool) (tree.TrailItem, bool) {
	for i, item := range step.Trail[:step.Earlier] {
		if !p.replayed[i] && fits(item) {
			p.replayed[i] = true
			return item, true
		}
	}
	return tree.TrailItem{}, false
}

// Ask puts a program's question to a person, or gives the answer that an earlier launch waited for.
func (p *Process) Ask(ctx context.Context, question string, choices []string) (gate.Reply, error) {
	g := p.parts.Gate
	set := p.parts.Upstreams.Current()
	reply := gate.Reply{State: tree.EffectDenied}
	err := p.within(ctx, func(tx *ledger.Tx, run *tree.Run, step *tree.Step) error {
		same := func(item tree.TrailItem) bool { return item.Request != nil && item.Request.Claim == question }
		if item, asked := p.replay(step, same); asked {
			reply.Request = item.Request.ID
			return nil
		}
		g.Wake(tx, run)
		asked := &entry.Asked{Kind: entry.AskQuestion, Claim: question, Choices: choices}
		var err error
		reply.Request, reply.Reasons, err = g.OpenAgentRequest(tx, set, entry.Subject{Run: run.ID, Step: p.Step}, asked)
		return err
	})
	if err != nil || reply.Request == "" {
		return reply, err
	}
	return g.Await(ctx, p.Run, reply.Request, untilTornDown)
}
