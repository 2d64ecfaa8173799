package standing

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // A static binary may run where there is no zoneinfo.

	"github.com/robfig/cron/v3"

	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/store"
)

// next is the first time after now on a timetable, which is in UTC unless it begins with CRON_TZ=ZONE.
func next(timetable string, now time.Time) (time.Time, error) {
	spec := strings.TrimSpace(timetable)
	if !strings.HasPrefix(spec, "CRON_TZ=") {
		spec = "CRON_TZ=UTC " + spec
	}
	parsed, err := cron.ParseStandard(spec + " ")
	if err == nil && parsed.Next(now).IsZero() {
		err = errors.New("that time never comes")
	}
	if err != nil {
		return time.Time{}, problem.Usage.Errorf(`%q is not a timetable (%v); write five fields of cron, such as "0 9 * * MON-FRI"`, timetable, err)
	}
	return parsed.Next(now).UTC(), nil
}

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
		o.Next, _ = next(o.Cron, now)
		err = errors.Join(err, b.store.Write(ctx, func(tx *store.Tx) error { b.save(tx, o); return nil }))
	}
	return err
}

// tick issues a schedule's run. Its time is its key, so a crash before that is noted issues no second one.
func (b *Book) tick(ctx context.Context, o *Order) error {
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
