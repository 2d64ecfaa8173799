package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// StuckAfter is how long a run that should be moving may stand still before it is nudged, and again before it is flagged.
const StuckAfter = 5 * time.Minute

// Unstick nudges each run that stands still for no reason, and flags one that a nudge has not moved.
func (c *Coordinator) Unstick(ctx context.Context) error {
	now := c.ledger.Now()
	still, err := c.ledger.Stalled(now.Add(-StuckAfter))
	errs := []error{err}
	for _, s := range still {
		if s.Flagged || now.Sub(s.Nudged) < StuckAfter || c.gate.Paused() || c.ledger.IsSetAside(s.Tree) {
			continue
		}
		if why := c.diagnose(ctx, s); why != "" {
			errs = append(errs, c.nudge(ctx, s, why))
		}
	}
	return errors.Join(errs...)
}

// nudge has a tree read afresh and driven, unless another node just has. One that has been nudged before is also flagged.
func (c *Coordinator) nudge(ctx context.Context, s index.StalledTree, why string) error {
	subject := entry.Subject{Kind: entry.HomeRepair, State: "nudged", Run: entry.RunID(s.Tree)}
	var flag string
	if !s.Nudged.IsZero() {
		subject.State = "stuck"
		flag = fmt.Sprintf("nothing has happened since %s: %s", s.Since.Format(time.RFC3339), why)
	}
	return c.ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error {
		first, err := tx.Mark(s, flag)
		if err != nil || !first {
			return err
		}
		tx.Append(subject, map[string]any{"why": why})
		tx.After(func() {
			c.ledger.Refold(s.Tree)
			c.Wake(s.Tree)
		})
		return nil
	})
}

// diagnose says what is known of why a tree stands still, or nothing if it has a good reason to.
func (c *Coordinator) diagnose(ctx context.Context, s index.StalledTree) string {
	var why string
	err := c.ledger.Update(ctx, s.Tree, func(tx *ledger.Tx) error {
		if tx.Tree.Seq == s.Head && !excused(tx.Tree, tx.Now) {
			why = "it waits for no person, time or signal"
		}
		return nil
	})
	if err != nil && ctx.Err() == nil && !errors.Is(err, ledger.ErrErased) {
		return "its record cannot be read; run `behest verify`"
	}
	if busy, queued := c.whyQueued.Load(s.Tree); queued && why != "" && busy != "" {
		return busy.(string)
	}
	return why
}

// excused reports whether a tree waits for something that has a limit of its own, or that it has said it waits for.
func excused(t *tree.Tree, now time.Time) bool {
	for _, effect := range t.Unsettled {
		if now.Before(effect.Deadline) {
			return true
		}
	}
	moving := false
	for _, run := range t.Live {
		if len(run.Programs()) > 0 {
			return true
		}
		moving = moving || run.Workflow != nil && run.State() != tree.RunWaiting || run.Resumable()
	}
	return len(t.Deferred) > 0 || !moving && len(t.Unsettled) == 0
}
