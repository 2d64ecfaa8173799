package run

import (
	"context"
	"slices"
	"time"

	"behest/internal/auth/people"
	"behest/internal/gate/request"
	"behest/internal/kernel/grant"
	"behest/internal/ledger"
	"behest/internal/load/task"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Renewal is a person's new decision about named permits, or about all that have stopped.
type Renewal struct {
	Permits []string
	task.Narrowing
	Note string
	// Seen is the entry that had last changed the grant when the person was told Shown.
	Seen  int64
	Shown []string
}

// Renewable gives the permits that a renewal of these names would be about.
func Renewable(run *tree.Run, names []string, now time.Time) ([]*grant.Permit, error) {
	permits, err := unended(run, names, now)
	if err != nil || len(names) > 0 {
		return permits, err
	}
	permits = slices.DeleteFunc(append(permits, lingering(run)...), func(p *grant.Permit) bool {
		state := run.Link.State(p, now)
		return state != grant.Expired && state != grant.Suspended && run.Link.Usage.Of(p.Name).Suspension == nil
	})
	if len(permits) == 0 && run.Link.Usage.Suspension == nil {
		return nil, problem.Conflict.Errorf("no permit of %s is suspended or expired; name one with --permit to renew it ahead of time", run.ID)
	}
	return permits, nil
}

// Renew restarts the clocks of permits, and gives back no use and no budget. Calls that were held only for them then go on.
func (c *Coordinator) Renew(ctx context.Context, by people.Person, id string, r Renewal) error {
	set := c.upstreams.Current()
	return c.govern(ctx, &by, id, func(tx *ledger.Tx, run *tree.Run, by string) error {
		c.gate.Abandon(tx, run)
		permits, err := Renewable(run, r.Permits, tx.Now)
		if err != nil {
			return err
		}
		if r.Seen != run.GrantEntry {
			return problem.Conflict.Errorf("the grant of %s has changed since it was shown; look again", id)
		}
		if err := request.Answerable(tx, run, permits...); err != nil {
			return err
		}
		renewed := &entry.Renewed{Permits: namesOf(permits), Shown: r.Shown, Note: r.Note}
		if r.Narrows() {
			for _, p := range permits {
				narrowed, err := r.Apply(p, run.Link.Usage.Of(p.Name).Count, run.Issued, set.Config, tx.Now)
				if err != nil {
					return err
				}
				renewed.Narrowed = append(renewed.Narrowed, narrowed)
			}
		}
		tx.Append(entry.Subject{Kind: entry.GrantRenewed, Run: id, By: by}, renewed)
		c.gate.CloseFloodRequest(tx)
		c.gate.RedecideHeld(tx)
		c.wakeAfter(tx)
		return nil
	})
}
