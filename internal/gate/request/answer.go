package request

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"behest/internal/auth/people"
	"behest/internal/gate"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/load/source"
	"behest/internal/load/task"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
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
	// Project goes with Always, and keeps that permit for the issuer's later runs.
	Project bool
	// Permits adds written ones.
	Permits *source.File
	// Times and For bound each permit that the answer adds.
	Times int
	For   time.Duration
}

// Reply is what came of an answer.
type Reply struct {
	gate.Reply
	// Kept is the id of the permit that it kept for the project.
	Kept string
}

// answering is one answer under way.
type answering struct {
	Answer
	inbox *Inbox
	by    people.Person
	set   *upstream.Set
	// catalog is that of the call's connector, if the answer may send the call.
	catalog *upstream.Catalog
	// written holds the permits and the budget that the answer adds.
	written *entry.Widening

	// These are set within each transaction.
	tx      *ledger.Tx
	run     *tree.Run
	request *tree.Request
	// pinned is the permit that Always adds, and widened says that the run has gained all that the answer adds.
	pinned  *grant.Permit
	widened bool
}

// ErrAboutChanges says that a person may give this answer, and that it is for the keeper of the run's folders to take.
var ErrAboutChanges = errors.New("the request is about changes to folders")

// Answer records a person's answer and does what follows from it. If that sends a call, it waits for the outcome.
func (in *Inbox) Answer(ctx context.Context, by people.Person, id string, answer Answer) (Reply, error) {
	a := &answering{Answer: answer, inbox: in, by: by, set: in.upstreams.Current()}
	// Reaching a connector takes time, so it is done between two looks at the request.
	var run, connector string
	var keeping *keeping
	err := a.update(ctx, id, func() error {
		var err error
		keeping, err = a.toKeep()
		if err != nil {
			return err
		}
		if err := a.suits(); err != nil {
			return err
		}
		if a.request.Changes != nil {
			return ErrAboutChanges
		}
		run = a.run.ID
		connector = a.connectorNeeded()
		return nil
	})
	if err != nil {
		return Reply{}, err
	}
	if keeping != nil {
		if err := in.projects.Fits(keeping.project, keeping.permit); err != nil {
			return Reply{}, err
		}
	}
	if a.Permits != nil {
		a.written, err = in.readWidening(ctx, a.set, run, *a.Permits, false)
		if err != nil {
			return Reply{}, err
		}
	}
	err = in.limits.Retry(ctx, func() error {
		a.set = in.upstreams.Current()
		if connector != "" {
			a.catalog = in.upstreams.Catalog(ctx, a.set, connector)
			if in.gate.Paused() {
				return gate.ErrPaused
			}
		}
		return a.update(ctx, id, a.apply)
	})
	if err != nil {
		return Reply{}, err
	}
	var reply Reply
	if keeping != nil && a.widened {
		reply.Kept, err = in.keep(ctx, keeping, id)
		if err != nil {
			return Reply{}, err
		}
	}
	reply.Reply, err = in.gate.Await(ctx, run, id, new(time.Duration))
	reply.Run = run
	return reply, err
}

// connectorNeeded names the connector of the call that the answer would send or carry on, if there is one.
func (a *answering) connectorNeeded() string {
	r := a.request
	continues := r.Kind == entry.AskQuestion && a.Verdict != entry.Deny
	sends := a.Verdict == entry.Approve || a.Value == gate.Retry
	if r.Effect == nil || !sends && !continues {
		return ""
	}
	connector, _ := operation.Split(r.Effect.Op)
	return connector
}

// update runs fn if the request is open and the person may answer it.
func (a *answering) update(ctx context.Context, id string, fn func() error) error {
	missing := problem.NotFound.Errorf("there is no request %q; `behest requests` lists the open ones", id)
	found := false
	err := a.inbox.ledger.Update(ctx, entry.TreeOf(id), func(tx *ledger.Tx) error {
		r := tx.Tree.Requests[id]
		found = r != nil
		if !found {
			return missing
		}
		a.tx = tx
		a.widened = false
		a.request = r
		a.run = tx.Tree.Runs[r.Run]
		if err := a.mayAnswer(); err != nil {
			return err
		}
		return fn()
	})
	if !found && problem.Of(err) == problem.NotFound {
		return missing
	}
	return err
}

func (a *answering) mayAnswer() error {
	r := a.request
	concerns, err := Concerns(a.tx, a.set, a.by, r)
	if err != nil {
		return err
	}
	switch {
	case !concerns:
		return problem.Forbidden.Errorf("%s, in the role %s, may not answer %s", a.by.Name, a.by.Role, r.ID)
	case r.State == tree.RequestClosed && r.Changes != nil:
		return nil // Their keeper names the request that has replaced it.
	case r.State != tree.RequestOpen && r.Effect != nil && r.Effect.Intent != nil && a.tx.Tree.Abandoned(r.Effect):
		return problem.Conflict.Errorf("%s is no longer open: it was %s. Its call is still in doubt: run `behest settle %s happened|not-happened`",
			r.ID, r.State, r.Effect.ID)
	case r.State != tree.RequestOpen:
		return problem.Conflict.Errorf("%s is no longer open: it was %s", r.ID, r.State)
	case !a.tx.Now.Before(r.Lapses):
		return problem.Conflict.Errorf("%s lapsed at %s", r.ID, r.Lapses.Format(time.RFC3339))
	}
	return nil
}

// suits puts the answer's value in the form that the request takes, and checks that the answer is of such a sort.
func (a *answering) suits() error {
	r := a.request
	if text, isText := a.Value.(string); isText {
		a.Value = choiceOf(r.Choices, text)
	}
	if r.Form != nil && a.Verdict == entry.Reply {
		a.Value = task.Filled(r.Form, a.Value)
		if err := r.Form.Check(a.Value); err != nil {
			return problem.Usage.Errorf("that does not fit the form of %s: %v; give each field with --field NAME=VALUE", r.ID, err)
		}
	}
	if err := a.verdictSuits(); err != nil {
		return err
	}
	return a.optionsSuit()
}

// choiceOf gives the choice that text spells in another case or with underscores, or else text.
func choiceOf(choices []string, text string) string {
	if slices.Contains(choices, text) {
		return text
	}
	for _, choice := range choices {
		if strings.EqualFold(choice, strings.ReplaceAll(text, "_", "-")) {
			return choice
		}
	}
	return text
}

func (a *answering) verdictSuits() error {
	r := a.request
	wantsReply := r.Kind == entry.AskQuestion || r.Kind == entry.AskInDoubt || r.Kind == entry.AskNotice
	text, _ := a.Value.(string)
	step := a.run.Steps[r.Step]
	switch {
	case a.Verdict == entry.Reply && !wantsReply:
		return problem.Usage.Errorf("%s takes a yes or a no: use `behest approve` or `behest deny`", r.ID)
	case a.Verdict == entry.Approve && wantsReply && r.Choices == nil, a.Verdict == entry.Reply && a.Value == nil && r.Choices == nil:
		return problem.Usage.Errorf("%s is a question: use `behest answer %[1]s TEXT`", r.ID)
	case a.Verdict != entry.Deny && r.Choices != nil && !slices.Contains(r.Choices, text):
		return problem.Usage.Errorf("%s takes one of these answers: `behest answer %[1]s %s`", r.ID, strings.Join(r.Choices, "|"))
	case a.Value == act.DoRetry && r.Kind == entry.AskQuestion && step != nil && step.SettledSince():
		return problem.Conflict.Errorf("%s has been settled as having happened, so a retry would repeat it; answer skip or fail", step.Effect.ID)
	}
	return nil
}

func (a *answering) optionsSuit() error {
	r := a.request
	bounded := a.Times > 0 || a.For > 0
	if r.Changes != nil && (a.Always || bounded || a.Permits != nil) {
		return problem.Usage.Errorf("%s takes a plain yes or no, since no permit covers held changes", r.ID)
	}
	if a.Always {
		if r.Effect == nil {
			return problem.Usage.Errorf("--always needs a request about a call")
		}
		if why := r.StillAsks(a.run, a.tx.Now); why != "" && (a.Free == nil || !r.WantsPermit()) {
			return problem.Usage.Errorf("--always would change nothing, since no permit lifts this: %s. Approve the one call without it", why)
		}
	}
	switch {
	case r.AboutFlood() && a.Permits != nil:
		return problem.Usage.Errorf("%s only renews the run, and takes no --permit", r.ID)
	case r.Raises() && bounded && a.Permits == nil:
		return problem.Usage.Errorf("%s adds no permit for --times or --for to bound; for another amount, give --permit a file with a budget", r.ID)
	case a.Free != nil && !a.Always:
		return problem.Usage.Errorf("--free goes with --always or --project")
	case bounded && !a.Always && a.Permits == nil && r.Widening == nil:
		return problem.Usage.Errorf("--times and --for bound the permits that --always or --permit adds")
	case a.Result != nil && (r.Kind != entry.AskInDoubt || a.Value != gate.Happened):
		return problem.Usage.Errorf("--result goes with the answer %s", gate.Happened)
	}
	return nil
}

// apply records the answer, and does what follows from it.
func (a *answering) apply() error {
	r := a.request
	if r.Kind == entry.AskNotice {
		a.record(tree.RequestAnswered)
		return nil
	}
	// A no, and a person's word on what happened, let nothing go on.
	if a.Verdict != entry.Deny && (r.Kind != entry.AskInDoubt || a.Value == gate.Retry) {
		if err := Answerable(a.tx, a.run); err != nil {
			return err
		}
	}
	a.inbox.gate.Wake(a.tx, a.run)
	switch {
	case a.Verdict == entry.Deny:
		return a.decline()
	case r.Kind == entry.AskQuestion:
		return a.reply()
	case r.Kind == entry.AskInDoubt:
		return a.settleDoubt()
	case r.AboutFlood():
		return a.endFlood()
	case r.Kind == entry.AskWidening:
		a.record(tree.RequestApproved)
		if a.written == nil {
			a.written = r.Widening
		}
		return a.widen()
	}
	return a.approve()
}

// reply answers a question.
func (a *answering) reply() error {
	if a.request.Effect != nil {
		err := a.mayContinue()
		if errors.Is(err, upstream.ErrOutdated) || gate.Halted(err) {
			return err
		}
		if err != nil {
			return fmt.Errorf("%s can only be denied now, since %w", a.request.ID, err)
		}
	}
	a.record(tree.RequestAnswered)
	return nil
}

// mayContinue refuses to carry on a call in flight which policy or a role has since ruled out.
func (a *answering) mayContinue() error {
	attempt, err := a.inbox.gate.Redecide(a.tx, a.request.Effect, a.cause(gate.Continued))
	if err != nil {
		return err
	}
	return attempt.Refusal()
}

func (a *answering) cause(why gate.Why) gate.Cause {
	return gate.Cause{Why: why, Set: a.set, Catalog: a.catalog, Request: a.request}
}

// decline ends a request with a no. A call that has been sent stays in doubt.
func (a *answering) decline() error {
	r := a.request
	refusal := gate.Closure(tree.RequestDenied, a.by.Name, a.Note)
	a.record(tree.RequestDenied)
	switch {
	case r.Effect == nil:
	case r.Effect.State == tree.EffectWaiting:
		gate.DropCall(a.tx, r.Effect, tree.EffectDenied, refusal)
	case r.Effect.Retrying:
		return a.inbox.gate.AskAboutDoubt(a.tx, a.set, r.Effect, fmt.Errorf("it may not be retried: %s", refusal.Message))
	case r.Kind == entry.AskInDoubt:
		a.inbox.limits.Release(a.tx, r.Effect)
	}
	return nil
}

// record appends the answer, which leaves the request in the given state.
func (a *answering) record(state tree.RequestState) {
	subject := gate.AboutRequest(entry.RequestAnswered, a.request, state)
	subject.By = a.by.Name
	a.tx.Append(subject, &entry.Answered{Verdict: a.Verdict, Value: a.Value, Note: a.Note, Shown: a.shown()})
}

// shown gives the keys of the reasons that the person was shown.
func (a *answering) shown() []string {
	var keys []string
	for _, reason := range a.request.Reasons {
		keys = append(keys, reason.Key())
	}
	return keys
}
