package store

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
)

const (
	// sweepEvery is the most that a lost alarm can delay a tree.
	sweepEvery = time.Minute
	// pollEvery is about how late an alarm rings.
	pollEvery = 200 * time.Millisecond
	// cooldown parts two fetches of a backlog. River's own would ring at most 160 alarms a second.
	cooldown = 10 * time.Millisecond
	// soon is how long River may take to elect a leader and have it release a scheduled job.
	soon = 25 * time.Second
)

// look is the only job: "look at this tree", or with no tree, at all that are due.
type look struct {
	Tree string `json:"tree"`
}

func (look) Kind() string { return "look" }

type alarms struct {
	client *river.Client[*sql.Tx]
	ring   func(ctx context.Context, tree string) error
}

func newAlarms(ctx context.Context, db *sql.DB) (*alarms, error) {
	quiet := slog.New(warnings{slog.Default().Handler()})
	driver := riversqlite.New(db)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	a, workers := &alarms{}, river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[look]) error { return a.ring(ctx, job.Args.Tree) }))
	a.client, err = river.NewClient(driver, &river.Config{
		Logger: quiet, Workers: workers, PollOnly: true, CompletedJobRetentionPeriod: time.Minute,
		FetchPollInterval: pollEvery, FetchCooldown: cooldown, Hooks: []rivertype.Hook{river.HookInsertBeginFunc(hasten)},
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 16}},
		PeriodicJobs: []*river.PeriodicJob{river.NewPeriodicJob(river.PeriodicInterval(sweepEvery),
			func() (river.JobArgs, *river.InsertOpts) { return look{}, &river.InsertOpts{MaxAttempts: 1} }, nil)},
	})
	return a, err
}

// hasten puts a near alarm straight in the queue, which still holds it until its
// time. A distant one stays out, since every poll scans the queue.
func hasten(_ context.Context, job *rivertype.JobInsertParams) error {
	if job.ScheduledAt != nil && time.Until(*job.ScheduledAt) < soon {
		job.State = rivertype.JobStateAvailable
	}
	return nil
}

// Alarm arranges for a tree to be looked at, no earlier than at.
func (tx *Tx) Alarm(tree string, at time.Time) {
	if tx.err == nil {
		// River rounds to the nearest millisecond, and an alarm that rang early would find nothing due.
		at = at.Add(time.Millisecond)
		_, tx.err = tx.store.alarms.client.InsertTx(context.Background(), tx.sql, look{tree}, &river.InsertOpts{ScheduledAt: at})
	}
}

// RingAlarms calls ring for each alarm as it falls due, and now and then with no
// tree, until ctx ends. Ring must be harmless when repeated.
func (s *Store) RingAlarms(ctx context.Context, ring func(ctx context.Context, tree string) error) error {
	s.alarms.ring = s.ringer(ring)
	if err := s.alarms.client.Start(ctx); err != nil && ctx.Err() != nil {
		return nil //nolint:nilerr // Being told to stop is no failure.
	} else if err != nil {
		return err
	}
	<-s.alarms.client.Stopped()
	return nil
}

// ringer has each sweep also make a flush that is owed.
func (s *Store) ringer(ring func(context.Context, string) error) func(context.Context, string) error {
	return func(ctx context.Context, tree string) error {
		err := ring(ctx, tree)
		if tree == "" && s.unflushed.Load() {
			err = errors.Join(err, s.Flush(ctx))
		}
		return err
	}
}

// warnings drops River's routine chatter.
type warnings struct{ slog.Handler }

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
