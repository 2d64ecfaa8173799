// Package recheck asks whether the access that a decision gave still holds. That access outlasts the decision:
// a tunnel or a stream stays open, and a result can be read again. It records nothing. Start at [New].
package recheck

import (
	"context"
	"errors"
	"slices"
	"time"

	"behest/internal/gate/facts"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/ledger"
	"behest/internal/record/decisioninput"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// Checker rechecks calls that have been sent.
type Checker struct {
	ledger    *ledger.Ledger
	upstreams *upstream.Registry
	terms     termsCache
}

// New makes a checker.
func New(l *ledger.Ledger, upstreams *upstream.Registry) *Checker {
	return &Checker{ledger: l, upstreams: upstreams}
}

// Within runs fn in a run's transaction, under the set that rules gives. It runs it again if that
// has been replaced meanwhile, or once it has read the earlier rules that [Checker.Call] needs.
func (c *Checker) Within(ctx context.Context, run string, rules func() *upstream.Set, fn func(*ledger.Tx, *upstream.Set, *tree.Run) error) error {
	for ctx.Err() == nil {
		set := rules()
		err := c.ledger.UpdateRun(ctx, run, func(tx *ledger.Tx, r *tree.Run) error {
			if err := set.Err(); err != nil {
				return err
			}
			// A pause stops new calls, and ends no access.
			if err := set.Confirm(tx); errors.Is(err, upstream.ErrOutdated) {
				return err
			}
			return fn(tx, set, r)
		})
		if errors.Is(err, upstream.ErrOutdated) {
			rules = c.upstreams.Current
			continue
		}
		unread, needsTerms := errors.AsType[unreadTerms](err)
		if !needsTerms {
			return err
		}
		if err := c.terms.read(c.ledger, unread.version); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// Call is [decision.Recheck] for a call that has its decision with it. Holder is the run that made the call, or one
// above it that was handed the result, for which the grants below its own do not count. Call it in [Checker.Within].
func (c *Checker) Call(tx *ledger.Tx, set *upstream.Set, holder *tree.Run, sent *tree.Effect) ([]decision.Reason, time.Time, error) {
	if sent.Intent.Config == set.Config.Version {
		return against(tx, set, holder, sent, nil)
	}
	terms, err := c.terms.find(sent.Intent.Config)
	if err != nil {
		return nil, time.Time{}, err
	}
	return against(tx, set, holder, sent, terms)
}

// Grants rechecks a call for its own run as if the operator's file had not changed, so any transaction may ask.
func Grants(tx *ledger.Tx, set *upstream.Set, effect *tree.Effect) ([]decision.Reason, error) {
	sent, err := withDecision(tx, effect)
	if err != nil {
		return nil, err
	}
	reasons, _, err := against(tx, set, tx.Tree.Runs[effect.Run], sent, nil)
	return reasons, err
}

// against rechecks a call that was decided under some terms, which are nil if they are the present ones.
func against(tx *ledger.Tx, set *upstream.Set, holder *tree.Run, sent *tree.Effect, terms decision.Terms) ([]decision.Reason, time.Time, error) {
	op := *set.Known(sent.Op)
	if set.Config.Traits(sent.Op).Effect == "" {
		op.Effect = sent.Intent.Effect // Its connector may not have been asked since the last edit.
	}
	c, err := facts.Case(tx, set, tree.NewEffect(sent.ID, sent.Run, "", sent.Op, sent.Call()), &op)
	if err != nil {
		return nil, time.Time{}, err
	}
	run := tx.Tree.Runs[sent.Run]
	if step := run.Steps[sent.Step]; step != nil {
		c.Call.Act = step.Act
	}
	was := decision.Allowed{
		Decision: sent.Intent.Decision,
		At:       sent.FirstSent,
		After:    sent.Intent.After,
		Roles:    rolesPassed(run, sent),
		Terms:    terms,
	}
	for name := range was.Roles {
		if err := c.Involve(name); err != nil {
			return nil, time.Time{}, err
		}
	}
	c.Policy = set.Config.Policy
	c.Chain = linksOf(holder)
	reasons, until := decision.Recheck(&c.Question, was)
	return reasons, until, nil
}

// withDecision gives a copy of an effect that was sent, with the call and the intent that the tree drops once it settles.
func withDecision(tx *ledger.Tx, e *tree.Effect) (*tree.Effect, error) {
	sent := e.With(e.Call())
	if sent.Intent != nil {
		return sent, nil
	}
	sent.Intent = &entry.Decided{}
	if err := tx.Snapshot().Outline(e.IntentEntry, sent.Intent); err != nil {
		return nil, err
	}
	return sent, nil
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
		link := decisioninput.RoleLink + sent.Intent.Roles[name]
		if slices.ContainsFunc(sent.Intent.Uses, func(u decision.Use) bool { return u.Link == link }) {
			roles[name] = link
		}
	}
	return roles
}

func chargedTo(sent *tree.Effect, link, permit string) bool {
	return slices.ContainsFunc(sent.Intent.Uses, func(u decision.Use) bool { return u.Link == link && u.Permit == permit })
}
