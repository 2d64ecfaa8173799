package run

import (
	"cmp"
	"context"
	"slices"
	"time"

	"behest/internal/auth/people"
	"behest/internal/kernel/grant"
	"behest/internal/ledger"
	"behest/internal/load/syntax"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// named finds a run's permits.
func named(run *tree.Run, names []string) ([]*grant.Permit, error) {
	var permits []*grant.Permit
	for _, name := range names {
		p := run.Link.Grant.Find(name)
		if p == nil {
			return nil, problem.Usage.Errorf("%s has no permit %q; %s", run.ID, name, syntax.Suggest(name, namesOf(run.Link.Grant.Permits)))
		}
		if !slices.Contains(permits, p) {
			permits = append(permits, p)
		}
	}
	return permits, nil
}

func namesOf(permits []*grant.Permit) []string {
	names := []string{}
	for _, p := range permits {
		names = append(names, p.Name)
	}
	return names
}

// unended gives the named permits, none of which may have ended, or given no names all that have not.
func unended(run *tree.Run, names []string, now time.Time) ([]*grant.Permit, error) {
	if run.End != nil {
		return nil, alreadyEnded(run)
	}
	if len(names) == 0 {
		final := func(p *grant.Permit) bool { return run.Link.State(p, now).Final() }
		return slices.DeleteFunc(slices.Clone(run.Link.Grant.Permits), final), nil
	}
	permits, err := named(run, names)
	if err != nil {
		return nil, err
	}
	for _, p := range permits {
		if state := run.Link.State(p, now); state.Final() {
			return nil, problem.Conflict.Errorf("the permit %s is %s, and nothing brings it back; issue the task anew", p.Name, state)
		}
	}
	return permits, nil
}

// lingering gives the permits for which [tree.Run.Lingers] holds.
func lingering(run *tree.Run) []*grant.Permit {
	return slices.DeleteFunc(slices.Clone(run.Link.Grant.Permits), func(p *grant.Permit) bool { return !run.MayStillCompensate(p) })
}

func because(did, by, note string) string {
	if note != "" {
		note = ": " + note
	}
	return by + " " + did + " it" + note
}

// Suspend stops named permits, or the whole grant, until a person renews them. The run keeps its state.
func (c *Coordinator) Suspend(ctx context.Context, by people.Person, id string, names []string, note string) error {
	return c.govern(ctx, &by, id, func(tx *ledger.Tx, run *tree.Run, by string) error {
		permits, err := unended(run, names, tx.Now)
		if err != nil {
			return err
		}
		whole := len(names) == 0
		if whole {
			permits = append(permits, lingering(run)...)
		}
		stopped := &entry.Stopped{Permits: namesOf(permits), Whole: whole, Why: because("suspended", by, note)}
		tx.Append(entry.Subject{Kind: entry.GrantSuspended, Run: id, By: by}, stopped)
		return nil
	})
}

// Revocation says what to revoke: named permits, or else the whole grant, with or without its compensations.
type Revocation struct {
	Permits    []string
	Compensate bool
	Note       string
}

// Revoke ends access for good, and has a receipt recorded. What has already been revoked is left as it is.
func (c *Coordinator) Revoke(ctx context.Context, by people.Person, id string, r Revocation) error {
	if r.Compensate && len(r.Permits) > 0 {
		return problem.Usage.Errorf("--compensate undoes a whole run, so it goes without --permit")
	}
	err := c.govern(ctx, &by, id, func(tx *ledger.Tx, run *tree.Run, by string) error {
		permits, err := named(run, r.Permits)
		if err != nil {
			return err
		}
		permits = slices.DeleteFunc(permits, run.Link.RevokedByName)
		// A failed run could be resumed, so there is still something to revoke.
		failed := run.State() == tree.RunFailed
		why := because("revoked", by, r.Note)
		switch {
		case run.End != nil && !failed, len(r.Permits) > 0 && len(permits) == 0:
			return nil
		case len(permits) > 0:
			tx.Append(entry.Subject{Kind: entry.GrantRevoked, Run: id, By: by}, &entry.Stopped{Permits: namesOf(permits), Why: why})
			return c.receipts.PermitsEnded(tx, run, permits, by)
		case r.Compensate && run.Compensates && !failed:
			c.stop(tx, run, tree.RunRevoked, by, why)
		default:
			c.gate.End(tx, run, tree.RunRevoked, by, &entry.Ended{Note: why, Fault: cmp.Or(run.End, &tree.Ending{}).Fault})
		}
		return nil
	})
	if err != nil || len(r.Permits) > 0 {
		return err
	}
	return c.takeBack(ctx, by, id)
}

// accountForEndedPermits gives a receipt for each permit of the tree's first run whose ends_on has come.
func (c *Coordinator) accountForEndedPermits(tx *ledger.Tx) error {
	run := tx.Tree.Live[entry.RunID(tx.Tree.ID)]
	if run == nil {
		return nil
	}
	var over []*grant.Permit
	for _, p := range run.Link.Grant.Permits {
		covers := func(r *entry.Receipt) bool { return r.Run == run.ID && slices.Contains(r.Permits, p.Name) }
		if p.EndsOn != "" && run.Link.Over(p) && !slices.ContainsFunc(tx.Tree.Receipts, covers) {
			over = append(over, p)
		}
	}
	if over == nil {
		return nil
	}
	return c.receipts.PermitsEnded(tx, run, over, "")
}
