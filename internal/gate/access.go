package gate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/question"
	"behest/internal/record/tree"
)

// One decision gives access that outlasts it: a tunnel or a stream stays open, and a result can be read again.
// This file asks whether that access still holds. Watcher.go and disclose.go act on the answer.

// accessState is what the gate keeps in memory for that. Its zero value is ready.
type accessState struct {
	terms   termsCache
	watcher watcher
	// closedTunnels has a key for each tunnel of this node that has closed, until that is on record.
	closedTunnels sync.Map
}

// withDecision gives a copy of an effect that was sent, with the call and the intent that the tree drops once it settles.
func withDecision(tx *ledger.Tx, e *tree.Effect) (*tree.Effect, error) {
	sent := *e
	if sent.Intent == nil {
		intent, err := ledger.Payload[entry.Decided](tx, e.IntentEntry)
		if err != nil {
			return nil, err
		}
		sent.Intent = intent
	}
	if sent.Call == nil {
		sent.Call = sent.Intent.Call
	}
	if sent.Call == nil {
		first, err := ledger.Payload[entry.Decided](tx, e.CallEntry)
		if err != nil {
			return nil, err
		}
		sent.Call = first.Call
	}
	return &sent, nil
}

// recheck is [decision.Recheck] for a call that has its decision with it. Holder is the run that made the call, or one
// above it that was handed the result, for which the grants below its own do not count. Call it within [Gate.rechecking].
func (g *Gate) recheck(tx *ledger.Tx, w *World, holder *tree.Run, sent *tree.Effect) ([]decision.Reason, time.Time, error) {
	var terms decision.Terms
	if sent.Intent.Config != w.Config.Version {
		var err error
		if terms, err = g.access.terms.find(sent.Intent.Config); err != nil {
			return nil, time.Time{}, err
		}
	}
	return recheckSince(tx, w, holder, sent, terms)
}

func recheckSince(tx *ledger.Tx, w *World, holder *tree.Run, sent *tree.Effect, terms decision.Terms) ([]decision.Reason, time.Time, error) {
	op := *w.known(sent.Op)
	if w.Config.Traits(sent.Op).Effect == "" {
		op.Effect = sent.Intent.Effect // Its connector may not have been asked since the last edit.
	}
	t, err := convene(tx, w, &tree.Effect{ID: sent.ID, Run: sent.Run, Op: sent.Op, Call: sent.Call}, &op)
	if err != nil {
		return nil, time.Time{}, err
	}
	if step := t.run.Steps[sent.Step]; step != nil {
		t.Call.Act = step.Act
	}
	was := decision.Allowed{Decision: sent.Intent.Decision, At: sent.FirstSent, After: sent.Intent.After, Roles: rolesPassed(t.run, sent), Terms: terms}
	for name := range was.Roles {
		if err := t.Involve(name); err != nil {
			return nil, time.Time{}, err
		}
	}
	t.Policy = w.Config.Policy
	t.Chain = linksOf(holder)
	reasons, until := decision.Recheck(&t.Question, was)
	return reasons, until, nil
}

func linksOf(run *tree.Run) (links []*grant.Link) {
	for _, r := range run.Chain() {
		links = append(links, r.Link)
	}
	return links
}

// rolesPassed finds the role that a call passed for its issuer, each approver, and whoever added a permit that it used.
func rolesPassed(run *tree.Run, sent *tree.Effect) map[string]string {
	names := []string{run.Issuer}
	for _, approval := range sent.Approvals {
		names = append(names, approval.By)
	}
	for _, link := range linksOf(run) {
		for _, p := range link.Grant.Permits {
			if p.AddedBy != "" && chargedTo(sent, link.ID, p.Name) {
				names = append(names, p.AddedBy)
			}
		}
	}
	roles := map[string]string{}
	for _, name := range names {
		link := question.RoleLink + sent.Intent.Roles[name]
		if slices.ContainsFunc(sent.Intent.Uses, func(u decision.Use) bool { return u.Link == link }) {
			roles[name] = link
		}
	}
	return roles
}

func chargedTo(sent *tree.Effect, link, permit string) bool {
	return slices.ContainsFunc(sent.Intent.Uses, func(u decision.Use) bool { return u.Link == link && u.Permit == permit })
}

// rechecking runs fn in a run's transaction, under the rules that world gives. It runs it again
// if those have been replaced meanwhile, or once it has read the earlier ones that fn needs.
func (g *Gate) rechecking(ctx context.Context, run string, world func() *World, fn func(*ledger.Tx, *World, *tree.Run) error) error {
	for ctx.Err() == nil {
		w := world()
		err := g.ledger.UpdateRun(ctx, run, func(tx *ledger.Tx, r *tree.Run) error {
			if w.unconfirmed != nil {
				return w.unconfirmed
			}
			// A pause stops new calls, and ends no access.
			if err := w.Confirm(tx); errors.Is(err, ErrOutdated) {
				return err
			}
			return fn(tx, w, r)
		})
		if unread, ok := errors.AsType[unreadTerms](err); ok {
			if err := g.access.terms.read(g.ledger, unread.version); err != nil {
				return err
			}
		} else if errors.Is(err, ErrOutdated) {
			world = g.World
		} else {
			return err
		}
	}
	return ctx.Err()
}
