package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"behest/internal/auth/people"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Answer is what a person says to a request.
type Answer struct {
	// Verdict is [entry.Approve], [entry.Deny] or [entry.Reply].
	Verdict string
	Note    string
	// Value is the reply. Result is what a call in doubt gave, if it happened.
	Value, Result any

	// Always adds a permit for the same call, with the Free arguments left open.
	Always bool
	Free   []string
	// Permits adds written ones.
	Permits *load.File
	// Times and For bound each permit that the answer adds.
	Times int
	For   time.Duration
}

// answering is one answer under way.
type answering struct {
	Answer
	by      people.Person
	world   *World
	offer   *Offer
	written *entry.Widening

	tx      *ledger.Tx
	run     *tree.Run
	request *tree.Request
}

// Answer records a person's answer and does what follows from it. If that sends
// a call, it waits for the outcome.
func (g *Gate) Answer(ctx context.Context, by people.Person, id string, answer Answer) (Reply, error) {
	a := &answering{Answer: answer, by: by, world: g.World()}
	// Reaching a connector takes time, so it is done between two looks at the request.
	var run, op string
	var continues bool
	err := a.update(ctx, g, id, func() error {
		if run = a.run.ID; a.request.Effect != nil {
			op, continues = a.request.Effect.Op, a.request.Kind == entry.Question && a.Verdict != entry.Deny
		}
		return a.suits()
	})
	sends := op != "" && (a.Verdict == entry.Approve || a.Value == Retry || continues)
	if err == nil && a.Permits != nil {
		a.written, err = g.readWidening(ctx, a.world, run, *a.Permits, false)
	}
	if err == nil {
		err = g.patiently(ctx, func() error {
			if a.world = g.World(); sends {
				connector, _ := operation.Split(op)
				if a.offer = g.Offer(ctx, a.world, connector); g.Paused.Load() {
					return ErrPaused
				}
			}
			return a.update(ctx, g, id, func() error { return g.apply(a) })
		})
	}
	if err != nil {
		return Reply{}, err
	}
	reply, err := g.Await(ctx, run, id, new(time.Duration))
	reply.Run = run
	return reply, err
}

// update runs fn if the request is open and the person may answer it.
func (a *answering) update(ctx context.Context, g *Gate, id string, fn func() error) error {
	missing, found := problem.NotFound.Errorf("there is no request %q; `behest requests` lists the open ones", id), false
	err := g.ledger.Update(ctx, entry.TreeOf(id), func(tx *ledger.Tx) error {
		r := tx.Tree.Requests[id]
		if found = r != nil; !found {
			return missing
		}
		a.tx, a.request, a.run = tx, r, tx.Tree.Runs[r.Run]
		concerns, err := Concerns(tx, a.world, a.by, r)
		switch {
		case err != nil:
			return err
		case !concerns:
			return problem.Forbidden.Errorf("%s, in the role %s, may not answer %s", a.by.Name, a.by.Role, id)
		case r.State != tree.Open && r.Effect != nil && r.Effect.Intent != nil && tx.Tree.Abandoned(r.Effect):
			return problem.Conflict.Errorf("%s is no longer open: it was %s. Its call is still in doubt: run `behest settle %s happened|not-happened`", id, r.State, r.Effect.ID)
		case r.State != tree.Open:
			return problem.Conflict.Errorf("%s is no longer open: it was %s", id, r.State)
		case !tx.Now.Before(r.Lapses):
			return problem.Conflict.Errorf("%s lapsed at %s", id, r.Lapses.Format(time.RFC3339))
		}
		return fn()
	})
	if !found && problem.Of(err) == problem.NotFound {
		return missing
	}
	return err
}

// suits checks that the answer is of a sort that the request takes.
func (a *answering) suits() error {
	r := a.request
	wantsReply := r.Kind == entry.Question || r.Kind == entry.InDoubt || r.Kind == entry.AskNotice
	if text, ok := a.Value.(string); ok {
		if i := slices.IndexFunc(r.Choices, func(c string) bool { return strings.EqualFold(c, strings.ReplaceAll(text, "_", "-")) }); i >= 0 && !slices.Contains(r.Choices, text) {
			a.Value = r.Choices[i]
		}
	}
	if r.Form != nil && a.Verdict == entry.Reply {
		if a.Value = load.Filled(r.Form, a.Value); r.Form.Check(a.Value) != nil {
			return problem.Usage.Errorf("that does not fit the form of %s: %v; give each field with --field NAME=VALUE", r.ID, r.Form.Check(a.Value))
		}
	}
	text, _ := a.Value.(string)
	step := a.run.Steps[r.Step]
	switch {
	case a.Verdict == entry.Reply && !wantsReply:
		return problem.Usage.Errorf("%s takes a yes or a no: use `behest approve` or `behest deny`", r.ID)
	case a.Verdict == entry.Approve && wantsReply && r.Choices == nil, a.Verdict == entry.Reply && a.Value == nil && r.Choices == nil:
		return problem.Usage.Errorf("%s is a question: use `behest answer %[1]s TEXT`", r.ID)
	case a.Verdict != entry.Deny && r.Choices != nil && !slices.Contains(r.Choices, text):
		return problem.Usage.Errorf("%s takes one of these answers: `behest answer %[1]s %s`", r.ID, strings.Join(r.Choices, "|"))
	case a.Value == act.DoRetry && r.Kind == entry.Question && step != nil && step.SettledSince():
		return problem.Conflict.Errorf("%s has been settled as having happened, so a retry would repeat it; answer skip or fail", step.Effect.ID)
	case a.Always && r.Effect == nil:
		return problem.Usage.Errorf("--always needs a request about a call")
	case a.Always && r.StillAsks(a.run, a.tx.Now) != "" && (a.Free == nil || !r.WantsPermit()):
		return problem.Usage.Errorf("--always would change nothing, since no permit lifts this: %s. Approve the one call without it", r.StillAsks(a.run, a.tx.Now))
	case r.Raises() && (a.Times > 0 || a.For > 0) && a.Permits == nil:
		return problem.Usage.Errorf("%s adds no permit for --times or --for to bound; for another amount, give --permit a file with a budget", r.ID)
	case a.Free != nil && !a.Always:
		return problem.Usage.Errorf("--free goes with --always")
	case (a.Times > 0 || a.For > 0) && !a.Always && a.Permits == nil && r.Widening == nil:
		return problem.Usage.Errorf("--times and --for bound the permits that --always or --permit adds")
	case a.Result != nil && (r.Kind != entry.InDoubt || a.Value != Happened):
		return problem.Usage.Errorf("--result goes with the answer %s", Happened)
	}
	return nil
}

func (g *Gate) apply(a *answering) error {
	r := a.request
	if r.Kind == entry.AskNotice {
		a.record(tree.Answered)
		return nil
	}
	if a.Verdict != entry.Deny && (r.Kind != entry.InDoubt || a.Value == Retry) {
		if err := Answerable(a.tx, a.run); err != nil {
			return err
		}
	}
	g.wake(a.tx, a.run)
	switch {
	case a.Verdict == entry.Deny:
		return g.decline(a)
	case r.Kind == entry.Question:
		if r.Effect != nil {
			if err := g.mayGoOn(a); err != nil {
				return err
			}
		}
		a.record(tree.Answered)
	case r.Kind == entry.InDoubt:
		return g.settleDoubt(a)
	case r.Kind == entry.AskWidening:
		a.record(tree.Approved)
		if a.written == nil {
			a.written = r.Widening
		}
		return a.widen()
	default:
		return g.approve(a)
	}
	return nil
}

// decline ends a request with a no. A call that has been sent stays in doubt.
func (g *Gate) decline(a *answering) error {
	r, refusal := a.request, closure(tree.Denied, a.by.Name, a.Note)
	a.record(tree.Denied)
	switch {
	case r.Effect == nil:
	case r.Effect.State == tree.Waiting:
		drop(a.tx, r.Effect, tree.Denied, refusal)
	case r.Effect.Retrying:
		return g.askAboutDoubt(a.tx, a.world, r.Effect, fmt.Errorf("it may not be retried: %s", refusal.Message))
	case r.Kind == entry.InDoubt:
		g.release(a.tx, r.Effect, true)
	}
	return nil
}

// record appends the answer, which leaves the request in the given state.
func (a *answering) record(state string) {
	subject := aboutRequest(entry.RequestAnswered, a.request, state)
	subject.By = a.by.Name
	a.tx.Append(subject, &entry.Answered{Verdict: a.Verdict, Value: a.Value, Note: a.Note, Shown: a.shown()})
}

func (a *answering) shown() (keys []string) {
	for _, reason := range a.request.Reasons {
		keys = append(keys, reason.Key())
	}
	return keys
}
