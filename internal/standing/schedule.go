package standing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/store"
)

// Ring issues each schedule that is due. However many times were missed, it issues one run.
func (b *Book) Ring(ctx context.Context) error {
	b.ringing.Lock()
	defer b.ringing.Unlock()
	now := b.ledger.Now()
	due, err := b.find(`due > 0 AND due <= $1`, store.Micros(now))
	for _, o := range due {
		o.LastError = ""
		if issueErr := b.tick(ctx, o); problem.Of(issueErr) == problem.Unavailable || ctx.Err() != nil {
			return errors.Join(err, issueErr)
		} else if issueErr != nil {
			o.LastError = fmt.Sprintf("at %s: %v", o.Next.Format(time.RFC3339), issueErr)
		}
		var timetableErr error
		o.Next, timetableErr = next(o.Cron, now)
		if timetableErr != nil {
			o.LastError = fmt.Sprintf("it has no further time: %v", timetableErr)
		}
		err = errors.Join(err, b.store.Write(ctx, func(tx *store.Tx) error { b.save(tx, o); return nil }))
	}
	return err
}

// tick issues a schedule's run. Its time is its key, so a crash before that is noted issues no second one.
func (b *Book) tick(ctx context.Context, o *Order) error {
	if !isOn(o.Cron, o.Next) {
		return errors.New("passed over, since that is no longer one of its times")
	}
	var last ledger.Summary
	if o.LastRun != "" {
		last, _ = b.ledger.Run(o.LastRun)
	}
	if last.Live() {
		return fmt.Errorf("passed over, since %s was still %s", last.Run, last.State)
	}
	run, err := b.Issue(ctx, o, load.Given{}, o.Next.Format(time.RFC3339))
	if err == nil {
		o.LastRun = run
	}
	return err
}
