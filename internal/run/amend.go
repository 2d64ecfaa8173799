package run

import (
	"context"
	"maps"
	"slices"
	"time"

	"behest/internal/auth/people"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/task"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Amend changes a run's inputs, and suspends the permits that depend on them, in their new form. Steps that have begun keep what they read.
func (c *Coordinator) Amend(ctx context.Context, by people.Person, id string, given task.Given, dir string) error {
	var issued *entry.Issued
	var since time.Time
	err := c.govern(ctx, &by, id, func(_ *ledger.Tx, run *tree.Run, _ string) error {
		if run.Above != nil {
			return problem.Usage.Errorf("%s is a child run; amend %s", id, run.Chain()[0].ID)
		}
		issued = run.Issued
		since = run.Link.Since
		return nil
	})
	if err != nil {
		return err
	}
	setting := c.setting(ctx)
	setting.Now = since
	amendment, err := task.Amend(issued, given.Anchored(task.FileOf(issued), dir), setting)
	if err != nil {
		return err
	}
	return c.govern(ctx, &by, id, func(tx *ledger.Tx, run *tree.Run, by string) error {
		c.gate.Abandon(tx, run)
		unended, err := unended(run, nil, tx.Now)
		if err != nil {
			return err
		}
		if !value.Equal(run.Grant.Input, issued.Grant.Input) {
			return problem.Conflict.Errorf("%s was amended meanwhile; look again", id)
		}
		amended, dependent, err := amendment.Onto(run.Link)
		if err != nil {
			return err
		}
		amended.Origins = &origin.Label{Own: run.Author, Parts: map[string]*origin.Label{}}
		if run.Origins != nil {
			maps.Copy(amended.Origins.Parts, run.Origins.Parts)
		}
		for _, name := range amendment.Changed {
			amended.Origins.Parts[name] = &origin.Label{Own: origin.Of(origin.Person, tx.Tree.Seq+1)}
		}
		tx.Append(entry.Subject{Kind: entry.GrantAmended, Run: id, By: by}, amended)
		tx.Retitle(run)
		dependent = slices.DeleteFunc(dependent, func(name string) bool { return !slices.Contains(namesOf(unended), name) })
		if len(dependent) > 0 {
			subject := entry.Subject{Kind: entry.GrantSuspended, Run: id, By: by, Codes: []string{"amended"}}
			tx.Append(subject, &entry.Stopped{Permits: dependent, Why: amended.Why})
		}
		c.wakeAfter(tx)
		return nil
	})
}
