// Package schedule issues tasks on timetables: five fields of cron in some time zone, or an interval.
// A schedule is stored as a row of package trigger. Start at [Scheduler].
package schedule

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"behest/internal/ledger"
	"behest/internal/load/task"
	"behest/internal/problem"
	"behest/internal/run/trigger"
)

// Scheduler is a home's schedules.
type Scheduler struct {
	triggers *trigger.Store
	ledger   *ledger.View
	// issuing keeps two alarms from taking up one schedule at once.
	issuing sync.Mutex
}

// New gives the schedules among a home's triggers.
func New(triggers *trigger.Store, l *ledger.View) *Scheduler {
	return &Scheduler{triggers: triggers, ledger: l}
}

// Add keeps a schedule whose task has been checked, and fills in its first time.
func (s *Scheduler) Add(ctx context.Context, t *trigger.Trigger) error {
	first, err := next(t.Cron, s.ledger.Now())
	if err != nil {
		return err
	}
	t.Next = first
	return s.triggers.Add(ctx, t, "")
}

// IssueDue issues each schedule that is due. However many of its times were missed, it issues one run.
func (s *Scheduler) IssueDue(ctx context.Context) error {
	s.issuing.Lock()
	defer s.issuing.Unlock()
	now := s.ledger.Now()
	due, err := s.triggers.Due(now)
	if err != nil {
		return err
	}
	var unsaved error
	for _, row := range due {
		err := s.issue(ctx, &row.Trigger)
		if problem.Of(err) == problem.Unavailable || ctx.Err() != nil {
			return errors.Join(unsaved, err)
		}
		advance(&row.Trigger, now, err)
		unsaved = errors.Join(unsaved, s.triggers.SaveProgress(ctx, row))
	}
	return unsaved
}

// issue starts a schedule's run. Its time is its idempotency key, so a crash before that is saved issues no second one.
func (s *Scheduler) issue(ctx context.Context, t *trigger.Trigger) error {
	if !isOn(t.Cron, t.Next) {
		return errors.New("passed over, since that is no longer one of its times")
	}
	if t.LastRun != "" {
		// A run that cannot be found is not live.
		last, _ := s.ledger.Run(t.LastRun)
		if last.Live() {
			return fmt.Errorf("passed over, since %s was still %s", last.Run, last.State)
		}
	}
	run, err := s.triggers.Issue(ctx, t, task.Given{}, t.Next.Format(time.RFC3339))
	if err != nil {
		return err
	}
	t.LastRun = run
	return nil
}

// advance notes why a schedule's time passed with no run, if it did, and moves it to its next.
func advance(t *trigger.Trigger, now time.Time, failure error) {
	t.LastError = ""
	if failure != nil {
		t.LastError = fmt.Sprintf("at %s: %v", t.Next.Format(time.RFC3339), failure)
	}
	var err error
	t.Next, err = next(t.Cron, now)
	if err != nil {
		t.LastError = fmt.Sprintf("it has no further time: %v", err)
	}
}
